// New levels from counts, and looking pixels up in those of their tiles.
#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "cpu/after_rows.hpp"
#include "cpu/pattern.hpp"
#include "cpu/running_loops.hpp"
#include "cpu/threads.hpp"
#include "gpu/kernels/border.h"

namespace foveal {
namespace cpu {
namespace {

template <class Level>
class Leveller final : public Pattern {
  static constexpr int kLevels = 1 << 8 * sizeof(Level);
  using Counts = std::span<const int, kLevels>;

 public:
  Leveller(const Levels& levels, const Kernel& kernel) : levels_(levels), kernel_(kernel) {}

  void run(const Memory& memory) const override {
    const std::int64_t rows = kernel_.extents.front().height;
    const std::int64_t each = divide_up(kTaskBytes, 4L * kLevels);
    run_tasks(divide_up(kernel_.batch * rows, each), [&](Tasks& tasks) {
      for (std::int64_t task = 0; tasks.next(task);) {
        const std::int64_t end = std::min((task + 1) * each, kernel_.batch * rows);
        for (std::int64_t at = task * each; at < end; ++at) run_row(memory, at / rows, at % rows);
      }
    });
  }

 private:
  void run_row(const Memory& memory, std::int64_t n, std::int64_t row) const {
    const Counts counts(
        reinterpret_cast<const int*>(row_of(memory, kernel_.after.inputs[0], n, row).row), kLevels);
    auto* to = reinterpret_cast<Level*>(row_of(memory, kernel_.outputs[0], n, row).row);
    if (levels_.levelling == dialect::kBestSplit) {
      *to = best_split(counts);
    } else {
      running_loops().make_levels[sizeof(Level) - 1](levels_, counts.data(), to);
    }
  }

  static int best_split(Counts counts) {
    const int total = std::accumulate(counts.begin(), counts.end(), 0);
    std::int64_t total_sum = 0;
    for (int v = 0; v < kLevels; ++v) total_sum += 1L * v * counts[v];
    double top = 0;
    int best = 0;
    for (std::int64_t v = 0, upto = 0, sum = 0; v < kLevels; ++v) {
      if (counts[v] == 0) continue;
      upto += counts[v];
      sum += v * counts[v];
      const double score = dialect::split_score(upto, sum, total, total_sum);
      if (score > top) top = score, best = static_cast<int>(v);
    }
    return best;
  }

  const Levels& levels_;
  const Kernel& kernel_;
};

/// Looks up rows of one image. A cell is the part between the centres of four tiles. Their levels,
/// if bytes, are packed into words so that a pixel needs one lookup.
class Cells {
 public:
  Cells(const TileLookup& lookup, const Extent& size, const Operand& result,
        const std::uint8_t* levels)
      : lookup_(lookup),
        channels_(result.channels),
        level_count_(1 << 8 * size_of(result.type)),
        levels_(levels),
        ends_(lookup.tiles_x + 1),
        weights_(size.width * channels_),
        words_(1L * (lookup.tiles_x + 1) * channels_ * BYTE_LEVELS),
        found_(2L * kPiecePixels * channels_) {
    const int width = static_cast<int>(size.width);
    const int height = static_cast<int>(size.height);
    const bool padded = dialect::pads_tiles(width, height, lookup.tiles_x, lookup.tiles_y);
    per_row_ = 1.0F / dialect::tile_side(height, lookup.tiles_y, padded);
    const float per_column = 1.0F / dialect::tile_side(width, lookup.tiles_x, padded);
    for (int x = 0; x < width; ++x) {
      const float at = dialect::among_tiles(x, per_column);
      // As `at` is over -1, this is one more than its floor.
      const int cell = at < 0 ? 0 : static_cast<int>(at) + 1;
      ends_[std::min(cell, lookup.tiles_x)] = x + 1;
      std::fill_n(&weights_[1L * x * channels_], channels_, at - static_cast<float>(cell - 1));
    }
  }

  void look_up(const std::uint8_t* pixels, std::int64_t x, std::int64_t y, int count,
               std::uint8_t* results) {
    const float at = dialect::among_tiles(static_cast<int>(y), per_row_);
    const int upper = static_cast<int>(std::floor(at));
    const bool bytes = level_count_ == BYTE_LEVELS;
    if (bytes) pack_row(upper);
    for (int cell = 0, first = 0; first < count; ++cell) {
      const int end = static_cast<int>(std::clamp<std::int64_t>(ends_[cell] - x, first, count));
      for (int c = 0; c < channels_ && first < end; ++c) {
        bytes ? find_bytes(pixels, cell, c, first, end)
              : find_wide(pixels, cell, upper, c, first, end);
      }
      first = end;
    }
    running_loops().blend_tiles[bytes ? 0 : 1](found_.data(), weights_.data() + x * channels_,
                                               at - std::floor(at), results, count * channels_);
  }

 private:
  /// Where the levels of a tile start, in levels. Tiles past the grid are the nearest in it.
  std::int64_t tile_start(int x, int y) const {
    return 1L * channels_ * level_count_ *
           (std::clamp(y, 0, lookup_.tiles_y - 1) * lookup_.tiles_x +
            std::clamp(x, 0, lookup_.tiles_x - 1));
  }

  /// Channel `c` of the pixels from `first` up to `end`.
  void find_bytes(const std::uint8_t* pixels, int cell, int c, int first, int end) {
    const std::ptrdiff_t step = channels_;
    const std::uint32_t* words = words_.data() + (cell * step + c) * BYTE_LEVELS;
    std::uint32_t* found = found_.data();
#pragma GCC unroll 4
    for (std::ptrdiff_t i = first * step + c; i < end * step; i += step)
      found[i] = words[pixels[i]];
  }

  void find_wide(const std::uint8_t* pixels, int cell, int upper, int c, int first, int end) {
    const std::ptrdiff_t step = channels_;
    std::array<const std::uint16_t*, 4> tiles{};
    for (int k = 0; k < 4; ++k) {
      tiles[k] = reinterpret_cast<const std::uint16_t*>(levels_) +
                 tile_start(cell - 1 + k % 2, upper + k / 2) + 1L * c * level_count_;
    }
    std::uint32_t* found = found_.data();
#pragma GCC unroll 2
    for (std::ptrdiff_t i = first * step + c; i < end * step; i += step) {
      const auto at = element<std::uint16_t>(pixels, i);
      found[2 * i] = tiles[0][at] | std::uint32_t{tiles[1][at]} << 16;
      found[2 * i + 1] = tiles[2][at] | std::uint32_t{tiles[3][at]} << 16;
    }
  }

  void pack_row(int upper) {
    if (std::exchange(packed_, upper) == upper) return;
    const int length = channels_ * BYTE_LEVELS;
    for (int cell = 0; cell <= lookup_.tiles_x; ++cell) {
      std::array<const std::uint8_t*, 4> tiles{};
      for (int k = 0; k < 4; ++k) tiles[k] = levels_ + tile_start(cell - 1 + k % 2, upper + k / 2);
      for (int i = 0; i < length; ++i) {
        words_[cell * length + i] =
            tiles[0][i] | tiles[1][i] << 8 | tiles[2][i] << 16 | tiles[3][i] << 24;
      }
    }
  }

  const TileLookup& lookup_;
  int channels_;
  int level_count_;
  const std::uint8_t* levels_;
  float per_row_;
  /// The column after the last of each cell, or 0 if it has none.
  std::vector<int> ends_;
  /// For each element of a row.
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
        chain_(kernel, {kernel.samples[0].channels}),
        after_(kernel),
        runs_(cut_into_runs(kernel, kTaskBytes)) {}

  void run(const Memory& memory) const override {
    run_tasks(std::ssize(runs_), [&](Tasks& tasks) {
      SourceRows rows(chain_, memory, kPiecePixels);
      AfterRows results(after_, memory, kPiecePixels);
      std::optional<Cells> cells;
      std::vector<std::uint8_t> own_levels;
      std::int64_t image = -1;
      for (std::int64_t task = 0; tasks.next(task);) {
        const Run& run = runs_[task];
        if (std::exchange(image, run.image) != run.image) {
          if (lookup_.own_levels) own_levels = make_levels(*lookup_.own_levels, rows, image);
          const std::uint8_t* levels = lookup_.own_levels
                                           ? own_levels.data()
                                           : row_of(memory, kernel_.after.inputs[0], image, 0).row;
          cells.emplace(lookup_, item(kernel_.extents, image), kernel_.samples[0], levels);
        }
        run.for_each_piece([&](std::int64_t x, std::int64_t y, int count) {
          cells->look_up(rows.read(image, y, x, count)[0], x, y, count,
                         results.open(image, y, x)[0]);
          results.close(count);
        });
      }
    });
  }

 private:
  /// Of all the tiles of a small image.
  std::vector<std::uint8_t> make_levels(const Levels& how, SourceRows& rows,
                                        std::int64_t image) const {
    const int width = static_cast<int>(item(kernel_.extents, image).width);
    const int height = static_cast<int>(item(kernel_.extents, image).height);
    const int channels = kernel_.samples[0].channels;
    const bool padded = dialect::pads_tiles(width, height, lookup_.tiles_x, lookup_.tiles_y);
    const int across = dialect::tile_side(width, lookup_.tiles_x, padded);
    const int down = dialect::tile_side(height, lookup_.tiles_y, padded);
    std::vector<std::uint8_t> row(1L * across * lookup_.tiles_x * channels);
    std::vector<int> counts(1L * lookup_.tiles_x * channels * BYTE_LEVELS);
    std::vector<std::uint8_t> levels(counts.size() * lookup_.tiles_y);
    const auto at = [&](int x) { return row.data() + 1L * x * channels; };
    for (int y = 0; y < down * lookup_.tiles_y; ++y) {
      const int line = dialect::border_index(y, height, BORDER_REFLECT101);
      for (int x = 0; x < width; x += kPiecePixels) {
        const int count = std::min<int>(kPiecePixels, width - x);
        std::copy_n(rows.read(image, line, x, count)[0], count * channels, at(x));
      }
      for (int x = width; x < across * lookup_.tiles_x; ++x)
        std::copy_n(at(dialect::border_index(x, width, BORDER_REFLECT101)), channels, at(x));
      for (int table = 0; table < lookup_.tiles_x * channels; ++table) {
        const std::uint8_t* values = at(table / channels * across) + table % channels;
        int* own = counts.data() + 1L * table * BYTE_LEVELS;
        for (int i = 0; i < across * channels; i += channels) ++own[values[i]];
      }
      if ((y + 1) % down != 0) continue;
      for (std::size_t first = 0; first < counts.size(); first += BYTE_LEVELS)
        running_loops().make_levels[0](how, &counts[first],
                                       &levels[y / down * counts.size() + first]);
      std::ranges::fill(counts, 0);
    }
    return levels;
  }

  const TileLookup& lookup_;
  const Kernel& kernel_;
  SourceChain chain_;
  AfterChain after_;
  std::vector<Run> runs_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<cpu::Pattern> Levels::on_cpu(const Kernel& kernel) const {
  if (levels == BYTE_LEVELS) return std::make_unique<cpu::Leveller<std::uint8_t>>(*this, kernel);
  return std::make_unique<cpu::Leveller<std::uint16_t>>(*this, kernel);
}

std::unique_ptr<cpu::Pattern> TileLookup::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::TileLooker>(*this, kernel);
}

}  // namespace foveal
