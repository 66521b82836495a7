// The votes and block windows patterns.
#include "plan/votes.hpp"

#include "cpu/tiles/peak_loops.hpp"
#include "cpu/tiles/tiles.hpp"
#include "gpu/kernels/routine/arrays.h"

namespace foveal {
namespace cpu::votes {
namespace {

using dialect::places_in;

/// Makes the rows of blocks that start in `band`. Each row of votes goes to all that it lies in.
void tally_band(const Votes& pattern, const Kernel& kernel, const SourceChain& chain,
                const Memory& memory, const Band& band) {
  constexpr int kStripBlocks = 32;
  const dialect::VoteParameters& how = pattern.how;
  const int across = places_in(static_cast<int>(band.size.width), how.block_width, how.step_x);
  const std::int64_t top = divide_up(band.first, how.step_y);
  const std::int64_t bottom = std::min<std::int64_t>(
      divide_up(band.end, how.step_y),
      places_in(static_cast<int>(band.size.height), how.block_height, how.step_y));
  if (top >= bottom) return;
  const std::int64_t open_rows = divide_up(how.block_height, how.step_y);
  const std::int64_t widest = (kStripBlocks - 1) * how.step_x + how.block_width;
  const std::int64_t row_tallies = widest * tally_slots(how);
  const int length = block_length(how);
  std::vector<float> tallies(open_rows * row_tallies + SPARE_NUMBERS);
  std::vector<float> block(length);
  SourceRows source(chain, memory, widest);
  const Pixels result(memory, kernel.outputs[0], band.image);

  const auto finish = [&](std::int64_t row, int first, int count, float* own) {
    for (int k = 0; k < count; ++k) {
      float* to = how.planar != 0 ? block.data() : result.at<float>((first + k) * length, row);
      peak_loops().finish_block(how, own + k * how.step_x * tally_slots(how),
                                &pattern.weights[how.block_height * how.cells_down], to);
      float* planes = result.at<float>(first + k, row);
      for (int i = 0; how.planar != 0 && i < length; ++i) planes[i * across] = to[i];
    }
    std::fill_n(own, row_tallies, 0);
    if (first == 0) std::fill_n(result.at<float>(across * length, row), SPARE_NUMBERS, 0);
  };
  for (int first = 0; first < across; first += kStripBlocks) {
    const int count = std::min(across - first, kStripBlocks);
    const int columns = (count - 1) * how.step_x + how.block_width;
    for (auto y = top * how.step_y; y < (bottom - 1) * how.step_y + how.block_height; ++y) {
      const auto votes = source.read(band.image, y, first * how.step_x, columns);
      for (auto row = std::min(y / how.step_y, bottom - 1);
           row >= top && y - row * how.step_y < how.block_height; --row) {
        const std::int64_t within = y - row * how.step_y;
        float* own = &tallies[row % open_rows * row_tallies];
        peak_loops().vote(how, reinterpret_cast<const float*>(votes[0]),
                          reinterpret_cast<const float*>(votes[1]), columns,
                          &pattern.weights[within * how.cells_down], own);
        if (within == how.block_height - 1) finish(row, first, count, own);
      }
    }
  }
}

/// One row of an image's windows.
struct WindowRow {
  std::int64_t image;
  int row, blocks, across, down;
};

void gather(const dialect::WindowParameters& how, const Kernel& kernel, const Memory& memory,
            const WindowRow& at) {
  const Pixels blocks(memory, kernel.after.inputs[0], at.image);
  const Pixels result(memory, kernel.outputs[0], at.image);
  for (int window = 0; window < at.across; ++window) {
    auto* to = result.at<std::uint8_t>(0, at.row * at.across + window);
    for (int x = 0; x < how.blocks_across; ++x) {
      const int column = window * how.window_step_x + x * how.block_step_x;
      for (int y = 0; y < how.blocks_down; ++y, to += how.length * result.step()) {
        copy_pixels(blocks.at<std::uint8_t>(column * how.length,
                                            at.row * how.window_step_y + y * how.block_step_y),
                    4, to, result.step(), how.length, 4);
      }
    }
  }
}

void score(const dialect::WindowParameters& how, const Kernel& kernel, const Memory& memory,
           const WindowRow& at) {
  const Pixels blocks(memory, kernel.after.inputs[0], at.image);
  const Pixels model(memory, kernel.after.inputs[1], at.image);
  const Pixels result(memory, kernel.outputs[0], at.image);
  const int count = how.blocks_across * how.blocks_down;
  std::vector<float> weights(count * how.length + 1);
  copy_pixels(model.at<std::uint8_t>(0), model.step(),
              reinterpret_cast<std::uint8_t*>(weights.data()), 4, count * how.length + how.biased,
              4);
  const std::int64_t pitch = at.across + SPARE_NUMBERS;
  std::vector<float> parts(SCORE_PARTS * pitch);
  for (int block = 0; block < count; ++block) {
    const float* numbers =
        blocks.at<float>(block / how.blocks_down * how.block_step_x,
                         at.row * how.window_step_y + block % how.blocks_down * how.block_step_y);
    peak_loops().add_products(numbers, at.blocks, how.window_step_x, &weights[block * how.length],
                              how.length, at.across, &parts[block % SCORE_PARTS * pitch]);
  }
  for (int x = 0; x < at.across; ++x) {
    float sum = weights.back();
    for (int k = 0; k < SCORE_PARTS; ++k) sum += parts[k * pitch + x];
    const bool hit = sum >= dialect::bits_float(how.threshold);
    *result.at<std::uint32_t>(at.row * at.across + x) = hit ? dialect::descending_key(sum) : 0;
  }
  if (at.row == 0) result.clear(at.down * at.across, how.capacity, 4);
}

}  // namespace
}  // namespace cpu::votes

std::unique_ptr<cpu::Pattern> Votes::on_cpu(const Kernel& kernel) const {
  using namespace cpu;
  return pattern_of(
      [this, &kernel, chain = std::make_shared<SourceChain>(kernel)](const Memory& memory) {
        const std::vector<Band> bands = cut_into_bands(kernel, 2 * how.block_height);
        for_each_task(std::ssize(bands), [&](std::int64_t k) {
          votes::tally_band(*this, kernel, *chain, memory, bands[k]);
        });
      });
}

std::unique_ptr<cpu::Pattern> BlockWindows::on_cpu(const Kernel& kernel) const {
  using namespace cpu;
  std::vector<votes::WindowRow> rows;
  for (std::int64_t n = 0; n < kernel.batch; ++n) {
    const Extent& size = item(kernel.extents, n);
    const int blocks = blocks_in_row(how, static_cast<int>(size.width));
    const int down = windows_down(how, static_cast<int>(size.height));
    for (int row = 0; row < down; ++row)
      rows.push_back({n, row, blocks, windows_across(how, blocks), down});
  }
  return pattern_of([this, &kernel, rows](const Memory& memory) {
    for_each_task(std::ssize(rows), [&](std::int64_t k) {
      (kernel.after.inputs.size() == 1 ? votes::gather : votes::score)(how, kernel, memory,
                                                                       rows[k]);
    });
  });
}

}  // namespace foveal
