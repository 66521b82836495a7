// The move that packs planes into a video frame. See ops/moves.hpp.
#include <algorithm>
#include <array>
#include <optional>

#include "cpu/move_rows.hpp"
#include "cpu/row_copies.hpp"
#include "cpu/sweep.hpp"
#include "gpu/kernels/packing.h"
#include "ops/moves.hpp"

namespace foveal::cpu {
namespace {

/// The kernel without the steps that only its other source planes need.
Kernel with_planes(Kernel kernel, int first, int count) {
  Program& program = kernel.before;
  program.results = {program.results.begin() + first, program.results.begin() + first + count};
  std::vector<int> needed = program.results;
  for (auto i = std::ssize(program.steps) - 1; i >= 0; --i) {
    const Step& step = program.steps[i];
    if (std::find_first_of(needed.begin(), needed.end(), step.results.begin(),
                           step.results.end()) == needed.end()) {
      program.steps.erase(program.steps.begin() + i);
    } else {
      needed.insert(needed.end(), step.inputs.begin(), step.inputs.end());
    }
  }
  return kernel;
}

/// Whether every other row and column of the sources are just longer strides.
bool can_skip(const Kernel& kernel) {
  const auto is_plain = [](const Operand& input) {
    return !input.mosaic && input.shift_x + input.shift_y == 0;
  };
  const auto is_number = [](const Uniform& uniform) { return uniform.period == 1; };
  return std::ranges::all_of(kernel.before.inputs, is_plain) &&
         std::ranges::all_of(kernel.uniforms, is_number);
}

Kernel even_positions(Kernel kernel) {
  for (Operand& input : kernel.before.inputs) {
    for (Place& place : input.places) place.step *= 2, place.row *= 2;
  }
  return kernel;
}

/// One thread's way to write the planes of a frame, whatever its step.
class FrameRows {
 public:
  FrameRows(const Kernel& kernel, const Memory& memory)
      : rows_(memory, kernel.outputs.front()),
        bytes_(kernel.outputs.front().pixel_bytes()),
        streamed_(is_streamed(kernel)) {}

  /// `height` rows, which lie `apart` rows apart in `pixels`.
  void write(int plane, std::int64_t image, std::int64_t y, std::int64_t x, const void* pixels,
             std::int64_t count, int height, int apart = 1) {
    const Cursor to = rows_.cursor(image, y);
    const std::int64_t line = count * bytes_;
    RowPairs rows{static_cast<const std::uint8_t*>(pixels), apart * line, to.row + x * to.step,
                  rows_.pitch(), height};
    if (to.step == bytes_ && !streamed_ && height > 1) return copy_rows(rows, line);
    for (; rows.count > 0; rows.next()) {
      if (streamed_ && to.step == bytes_) {
        streamers_[plane].copy(rows.to, rows.from, line);
      } else {
        copy_pixels(rows.from, bytes_, rows.to, to.step, count, bytes_);
      }
    }
  }

 private:
  RowFinder rows_;
  int bytes_;
  bool streamed_;
  std::array<Streamer, 3> streamers_;
};

class SubsampleRows final : public Pattern {
 public:
  SubsampleRows(const Kernel& kernel, const moves::Subsample& how)
      : kernel_(kernel),
        packing_(how.packing),
        skips_rows_(packing_ == PACK_QUARTERS || packing_ == PACK_PAIRS),
        reads_even_(skips_rows_ && can_skip(kernel)),
        chroma_kernel_(reads_even_   ? even_positions(with_planes(kernel, 1, 2))
                       : skips_rows_ ? with_planes(kernel, 1, 2)
                                     : kernel),
        chroma_(chroma_kernel_),
        runs_(cut_into_runs(kernel, kTaskBytes / 4)),
        size_(size_of(kernel.outputs.front().type)),
        split_(splitter(size_, 2, false)),
        join_(joiner(size_, 2)),
        sum_(pair_summer()) {
    if (skips_rows_)
      luma_.emplace(with_planes(kernel, 0, 1).before, kernel.outputs, kernel.uniforms);
  }

  void run(const Memory& memory) const override {
    run_tasks(std::ssize(runs_), [&](Tasks& tasks) {
      std::optional<Strips> luma;
      if (luma_) luma.emplace(*luma_, is_streamed(kernel_));
      SourceRows chroma(chroma_, memory, kPiecePixels);
      FrameRows result(kernel_, memory);
      const Workspace lines(3 * kLineBytes);
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t image = runs_[task].image;
        runs_[task].for_each_block([&](std::int64_t x, std::int64_t y, int count, int height) {
          if (!luma) {
            return pack_all({image, x, y, count, height},
                            chroma.read_rows(image, y, height, x, count), result, lines.data());
          }
          luma->run_rows(x, count, height, [&](std::int64_t k) {
            memory.seek(kernel_.before.inputs, image, y + k, luma->inputs.data());
            memory.seek(kernel_.outputs, image, y + k, luma->outputs.data());
          });
          const int shift = reads_even_ ? 1 : 0;
          for (std::int64_t row = round_up(y, 2), rows = 1; row < y + height; row += 2 * rows) {
            if (reads_even_) rows = divide_up(y + height - row, 2);
            const Block block{image, x, row, count, static_cast<int>(rows)};
            pack_chroma(
                block,
                chroma.read_rows(image, row >> shift, block.height, x >> shift, count >> shift),
                result, lines.data());
          }
        });
      }
    });
  }

 private:
  static constexpr std::int64_t kLineBytes = 2L * kPiecePixels;

  struct Block {
    std::int64_t image, x, y;
    int width, height;
  };

  void pack_all(const Block& block, std::span<const std::uint8_t* const> planes, FrameRows& result,
                std::uint8_t* lines) const {
    const auto [image, x, y, count, rows] = block;
    if (packing_ == PACK_WHOLE) {
      const std::int64_t height = item(kernel_.extents, image).height;
      for (int i = 0; i < 3; ++i) result.write(i, image, y + i * height, x, planes[i], count, rows);
      return;
    }
    sum_(reinterpret_cast<const std::int32_t*>(planes[1]),
         reinterpret_cast<const std::int32_t*>(planes[2]), lines, 1L * count * rows);
    std::array<const void*, 2> halves{planes[0], lines};
    if (packing_ == PACK_FIRST_ODD) std::swap(halves[0], halves[1]);
    join_(halves.data(), lines + kLineBytes, count * rows);
    result.write(0, image, y, x, lines + kLineBytes, count, rows);
  }

  /// The block's height counts its even rows, which are all that `planes` have.
  void pack_chroma(const Block& block, std::span<const std::uint8_t* const> planes,
                   FrameRows& result, std::uint8_t* lines) const {
    const auto [image, x, y, count, rows] = block;
    const auto [width, height] = item(kernel_.extents, image);
    std::array<const void*, 2> even{planes[0], planes[1]};
    for (int i = 0; i < 2 && !reads_even_; ++i) {
      const std::array<void*, 2> even_and_odd{lines + (i + 1) * kLineBytes, lines};
      split_(planes[i], even_and_odd.data(), count / 2);
      even[i] = even_and_odd[0];
    }
    if (packing_ == PACK_PAIRS) {
      join_(even.data(), lines, count / 2 * rows);
      return result.write(0, image, height + y / 2, x, lines, count, rows);
    }
    // Each row of the frame holds two of these.
    for (int i = 0; i < 2; ++i) {
      for (int k = 0; k < std::min(rows, 2); ++k) {
        const std::int64_t half_row = (y + i * height) / 2 + k;
        result.write(i, image, height + half_row / 2, (x + half_row % 2 * width) / 2,
                     static_cast<const std::uint8_t*>(even[i]) + k * count / 2 * size_, count / 2,
                     (rows + 1 - k) / 2, 2);
      }
    }
  }

  const Kernel& kernel_;
  int packing_;
  bool skips_rows_;
  bool reads_even_;
  std::optional<Chain> luma_;
  /// Unless it skips rows, this gives the luma too.
  Kernel chroma_kernel_;
  SourceChain chroma_;
  std::vector<Run> runs_;
  int size_;
  Split split_;
  Join join_;
  PairSums sum_;
};

}  // namespace

std::unique_ptr<Pattern> make_move(const Kernel& kernel, const moves::Subsample& how) {
  return std::make_unique<SubsampleRows>(kernel, how);
}

}  // namespace foveal::cpu
