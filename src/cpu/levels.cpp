// New levels from counts, and looking pixels up in those of their tiles.
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>

#include "cpu/pattern.hpp"
#include "cpu/sums.hpp"
#include "cpu/threads.hpp"

namespace foveal {
namespace cpu {
namespace {

class Leveller final : public Pattern {
  using Counts = std::array<int, BYTE_LEVELS>;

 public:
  Leveller(const Levels& levels, const Kernel& kernel) : levels_(levels), kernel_(kernel) {}

  void run(const Memory& memory) const override {
    run_tasks(kernel_.batch, [&](Tasks& tasks) {
      for (std::int64_t n = 0; tasks.next(n);) {
        for (int row = 0; row < kernel_.extents.front().height; ++row) run_row(memory, n, row);
      }
    });
  }

 private:
  void run_row(const Memory& memory, std::int64_t n, int row) const {
    Counts counts;
    const Cursor from = row_of(memory, kernel_.after.inputs[0], n, row);
    for (int v = 0; v < BYTE_LEVELS; ++v) counts[v] = element<int>(from.row + v * from.step, 0);
    const int total = std::accumulate(counts.begin(), counts.end(), 0);
    const Cursor to = row_of(memory, kernel_.outputs[0], n, row);
    if (levels_.levelling == dialect::kBestSplit) *to.row = best_split(counts, total);
    if (levels_.levelling == dialect::kEqualized) equalize(counts, total, to);
    if (levels_.levelling == dialect::kClipped) clip(counts, total, to);
  }

  static int best_split(const Counts& counts, int total) {
    std::int64_t total_sum = 0;
    for (int v = 0; v < BYTE_LEVELS; ++v) total_sum += 1L * v * counts[v];
    std::array<double, BYTE_LEVELS> scores;
    for (std::int64_t v = 0, upto = 0, sum = 0; v < BYTE_LEVELS; ++v) {
      upto += counts[v];
      sum += v * counts[v];
      scores[v] = dialect::split_score(upto, sum, total, total_sum);
    }
    return static_cast<int>(std::max_element(scores.begin(), scores.end()) - scores.begin());
  }

  static void equalize(const Counts& counts, int total, const Cursor& to) {
    const auto* first =
        std::find_if(counts.begin(), counts.end(), [](int count) { return count != 0; });
    const int lowest = first == counts.end() ? 0 : *first;
    for (int v = 0, upto = 0; v < BYTE_LEVELS; ++v) {
      upto += counts[v];
      to.row[v * to.step] = dialect::equalized_level(v, upto, lowest, total);
    }
  }

  void clip(Counts counts, int total, const Cursor& to) const {
    const int limit = dialect::clip_count(levels_.clip_limit, total);
    for (int& count : counts) count = std::min(count, limit);
    std::partial_sum(counts.begin(), counts.end(), counts.begin());
    for (int v = 0; v < BYTE_LEVELS; ++v) {
      to.row[v * to.step] =
          dialect::level_at(counts[v] + dialect::returned_excess(v, total - counts.back()), total);
    }
  }

  const Levels& levels_;
  const Kernel& kernel_;
};

/// Looks up rows of one image. A cell is the part between the centres of four tiles, whose levels
/// are packed into words so that a pixel needs one lookup.
class Cells {
 public:
  Cells(const TileLookup& lookup, const Extent& size, int channels, const std::uint8_t* levels)
      : lookup_(lookup),
        channels_(channels),
        levels_(levels),
        words_(1L * (lookup.tiles_x + 1) * channels * BYTE_LEVELS),
        found_(1L * kPiecePixels * channels) {
    const int width = static_cast<int>(size.width);
    const int height = static_cast<int>(size.height);
    const bool padded = dialect::pads_tiles(width, height, lookup.tiles_x, lookup.tiles_y);
    per_row_ = 1.0F / dialect::tile_side(height, lookup.tiles_y, padded);
    const float per_column = 1.0F / dialect::tile_side(width, lookup.tiles_x, padded);
    for (int x = 0; x < width; ++x) {
      const float at = dialect::among_tiles(x, per_column);
      const int cell = std::min(static_cast<int>(std::floor(at)) + 1, lookup.tiles_x);
      for (int c = 0; c < channels; ++c) {
        starts_.push_back((cell * channels + c) * BYTE_LEVELS);
        weights_.push_back(at - std::floor(at));
      }
    }
  }

  void look_up(const std::uint8_t* pixels, std::int64_t x, std::int64_t y, int count,
               std::uint8_t* results) {
    const float at = dialect::among_tiles(static_cast<int>(y), per_row_);
    pack_row(static_cast<int>(std::floor(at)));
    const int* starts = starts_.data() + x * channels_;
    const std::uint32_t* words = words_.data();
    std::uint32_t* found = found_.data();
    const int elements = count * channels_;
#pragma GCC unroll 4
    for (int i = 0; i < elements; ++i) found[i] = words[starts[i] + pixels[i]];
    sums().blend_tiles(found, weights_.data() + x * channels_, at - std::floor(at), results,
                       elements);
  }

 private:
  void pack_row(int upper) {
    if (std::exchange(packed_, upper) == upper) return;
    const int length = channels_ * BYTE_LEVELS;
    for (int cell = 0; cell <= lookup_.tiles_x; ++cell) {
      std::array<const std::uint8_t*, 4> tiles{};
      for (int k = 0; k < 4; ++k) {
        tiles[k] = levels_ + (std::clamp(upper + k / 2, 0, lookup_.tiles_y - 1) * lookup_.tiles_x +
                              std::clamp(cell - 1 + k % 2, 0, lookup_.tiles_x - 1)) *
                                 length;
      }
      for (int i = 0; i < length; ++i) {
        words_[cell * length + i] =
            tiles[0][i] | tiles[1][i] << 8 | tiles[2][i] << 16 | tiles[3][i] << 24;
      }
    }
  }

  const TileLookup& lookup_;
  int channels_;
  const std::uint8_t* levels_;
  float per_row_;
  /// For each element of a row.
  std::vector<int> starts_;
  std::vector<float> weights_;
  /// The cells below the centres of row `packed_` of the tiles.
  std::vector<std::uint32_t> words_;
  int packed_ = -2;
  std::vector<std::uint32_t> found_;
};

class TileLooker final : public Pattern {
 public:
  TileLooker(const TileLookup& lookup, const Kernel& kernel)
      : lookup_(lookup),
        kernel_(kernel),
        channels_(kernel.outputs[0].channels),
        chain_(kernel, {channels_}),
        runs_(cut_into_runs(kernel, kTaskBytes)) {}

  void run(const Memory& memory) const override {
    run_tasks(std::ssize(runs_), [&](Tasks& tasks) {
      SourceRows rows(chain_, memory, kPiecePixels);
      std::optional<Cells> cells;
      std::int64_t image = -1;
      for (std::int64_t task = 0; tasks.next(task);) {
        const Run& run = runs_[task];
        const std::uint8_t* levels = row_of(memory, kernel_.after.inputs[0], run.image, 0).row;
        if (std::exchange(image, run.image) != run.image) {
          cells.emplace(lookup_, item(kernel_.extents, image), channels_, levels);
        }
        look_up(memory, rows, run, *cells);
      }
    });
  }

 private:
  void look_up(const Memory& memory, SourceRows& rows, const Run& run, Cells& cells) const {
    std::array<std::uint8_t, 4L * kPiecePixels> packed;
    run.for_each_piece([&](std::int64_t x, std::int64_t y, int count) {
      const Cursor to = row_of(memory, kernel_.outputs[0], run.image, y);
      const bool dense = to.step == channels_;
      cells.look_up(rows.read(run.image, y, x, count)[0], x, y, count,
                    dense ? to.row + x * to.step : packed.data());
      for (int i = 0; !dense && i < count; ++i) {
        std::memcpy(to.row + (x + i) * to.step, packed.data() + i * channels_, channels_);
      }
    });
  }

  const TileLookup& lookup_;
  const Kernel& kernel_;
  int channels_;
  SourceChain chain_;
  std::vector<Run> runs_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<cpu::Pattern> Levels::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::Leveller>(*this, kernel);
}

std::unique_ptr<cpu::Pattern> TileLookup::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::TileLooker>(*this, kernel);
}

}  // namespace foveal
