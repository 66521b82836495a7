// Looking pixels up in the levels of their tiles.
#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "cpu/after_rows.hpp"
#include "cpu/pattern.hpp"
#include "cpu/running_loops.hpp"
#include "cpu/threads.hpp"
#include "cpu/tile_grid.hpp"

namespace foveal {
namespace cpu {
namespace {

/// Tile (x, y) has place (x % columns, y % rows) among these.
struct LevelTables {
  const std::uint8_t* levels;
  int columns;
  int rows;

  int place(int x, int y) const { return y % rows * columns + x % columns; }
};

/// The levels of two rows of tiles, which a thread makes for itself as it moves over the cells. Of
/// uint16 it keeps just the four around one cell, and only the values that may occur there.
template <class Level>
class NearbyLevels {
  static constexpr int kLevels = 1 << 8 * sizeof(Level);
  static constexpr bool kBytes = kLevels == BYTE_LEVELS;

 public:
  NearbyLevels(const TileLookup& lookup, int channels, SourceRows& rows)
      : how_(*lookup.own_levels),
        tile_levels_(1L * channels * kLevels),
        channels_(channels),
        rows_(rows),
        columns_(kBytes ? lookup.tiles_x : 2),
        made_(2L * columns_),
        counts_(std::make_unique_for_overwrite<int[]>((kBytes ? columns_ : 1) * tile_levels_)),
        levels_(std::make_unique_for_overwrite<Level[]>(2L * columns_ * tile_levels_)) {}

  LevelTables tables() const {
    return {reinterpret_cast<const std::uint8_t*>(levels_.get()), columns_, 2};
  }

  /// Calls `use(first, end)` for runs of the cells of row `y`, while it holds their levels.
  template <class Use>
  void for_each_run(std::int64_t image, const TileGrid& grid, int y, Use use) {
    const std::array rows{grid.down.tile_of_cell(y, 0), grid.down.tile_of_cell(y, 1)};
    const Values values = kBytes ? Values{0, kLevels} : values_in(image, grid, rows);
    const int cells = kBytes ? grid.across.count + 1 : 1;
    for (int x = 0; x <= grid.across.count; x += cells) {
      const int end = std::min(x + cells, grid.across.count);
      for (const int row : rows) {
        Made made{image, std::min(x, end - 1), row, values};
        if (std::exchange(made_[tables().place(made.x, row)], made) != made) make(made, end, grid);
      }
      use(x, x + cells);
    }
  }

 private:
  /// From the first up to the second.
  using Values = std::pair<int, int>;
  struct Made {
    std::int64_t image = -1;
    int x = 0;
    int y = 0;
    Values values;
    bool operator==(const Made&) const = default;
  };

  /// No value has a bit less than all have, or one more than any has.
  Values values_in(std::int64_t image, const TileGrid& grid, std::array<int, 2> rows) const {
    Level all = kLevels - 1;
    Level any = 0;
    for (int row = rows[0]; row <= rows[1]; ++row) {
      grid.for_each_piece(row, 0, grid.across.count, [&](int x, int y, int count) {
        const std::uint8_t* pixels = rows_.read(image, y, x, count)[0];
        Level own_all = all;
        Level own_any = any;
        for (int i = 0, end = count * channels_; i < end; ++i)
          own_all &= element<Level>(pixels, i), own_any |= element<Level>(pixels, i);
        all = own_all, any = own_any;
      });
    }
    return {all, any + 1};
  }

  /// Those of `from` and the tiles after it, up to `end`.
  void make(const Made& from, int end, const TileGrid& grid) {
    const int count_tables = (end - from.x) * channels_;
    const auto [lowest, beyond] = from.values;
    for (int k = 0; k < count_tables; ++k)
      std::fill_n(&counts_[1L * k * kLevels + lowest], beyond - lowest, 0);
    int tile = 0;
    int left = grid.across.side;
    grid.for_each_piece(from.y, from.x, end, [&](int x, int y, int count) {
      for (const std::uint8_t* pixels = rows_.read(from.image, y, x, count)[0]; count > 0;) {
        const int part = std::min(count, left);
        add_counts(pixels, part, &counts_[tile * tile_levels_]);
        pixels += sizeof(Level) * part * channels_;
        count -= part;
        left -= part;
        if (left != 0) continue;
        left = grid.across.side;
        if (++tile == end - from.x) tile = 0;
      }
    });
    Level* levels = &levels_[tables().place(from.x, from.y) * tile_levels_];
    for (std::int64_t at = 0; at < 1L * count_tables * kLevels; at += kLevels)
      running_loops().make_levels[sizeof(Level) - 1](how_, &counts_[at], levels + at, lowest,
                                                     beyond);
  }

  void add_counts(const std::uint8_t* pixels, int count, int* counts) const {
    const int step = channels_;
    for (int c = 0; c < step; ++c, counts += kLevels) {
#pragma GCC unroll 4
      for (int i = c; i < count * step; i += step) ++counts[element<Level>(pixels, i)];
    }
  }

  const Levels& how_;
  std::int64_t tile_levels_;
  int channels_;
  SourceRows& rows_;
  int columns_;
  /// What each place holds. For bytes, the first of a row speaks for it all.
  std::vector<Made> made_;
  std::unique_ptr<int[]> counts_;
  std::unique_ptr<Level[]> levels_;
};

/// Looks up rows of one image. The levels of a cell's four tiles, if bytes, are packed into words
/// so that a pixel needs one lookup.
class Cells {
 public:
  Cells(const TileGrid& grid, const Operand& result, LevelTables tables)
      : grid_(grid),
        channels_(result.channels),
        level_count_(1 << 8 * size_of(result.type)),
        tables_(tables),
        per_row_(1.0F / grid.down.side),
        weights_(1L * grid.across.length * channels_),
        words_(level_count_ == BYTE_LEVELS ? (grid.across.count + 1L) * channels_ * BYTE_LEVELS
                                           : 0),
        found_(2L * std::min(kPiecePixels, grid.across.length) * channels_) {
    const float per_column = 1.0F / grid.across.side;
    for (int cell = 0, x = 0; cell <= grid.across.count; ++cell) {
      for (ends_.push_back(grid.across.cell_start(cell + 1)); x < ends_.back(); ++x) {
        std::fill_n(&weights_[1L * x * channels_], channels_,
                    dialect::among_tiles(x, per_column) - static_cast<float>(cell - 1));
      }
    }
  }

  void look_up(const std::uint8_t* pixels, std::int64_t x, std::int64_t y, int count,
               std::uint8_t* results) {
    const float at = dialect::among_tiles(static_cast<int>(y), per_row_);
    const int row = dialect::cell_at(at, grid_.down.count);
    const bool bytes = level_count_ == BYTE_LEVELS;
    if (bytes) pack_row(row);
    for (int cell = 0, first = 0; first < count; ++cell) {
      const int end = static_cast<int>(std::clamp<std::int64_t>(ends_[cell] - x, first, count));
      for (int c = 0; c < channels_ && first < end; ++c) {
        bytes ? find_bytes(pixels, cell, c, first, end)
              : find_wide(pixels, cell, row, c, first, end);
      }
      first = end;
    }
    running_loops().blend_tiles[bytes ? 0 : 1](found_.data(), weights_.data() + x * channels_,
                                               at - std::floor(at), results, count * channels_);
  }

 private:
  /// Where the levels of tile `k` of a cell start, in levels.
  std::int64_t tile_start(int cell, int row, int k) const {
    return 1L * channels_ * level_count_ *
           tables_.place(grid_.across.tile_of_cell(cell, k % 2),
                         grid_.down.tile_of_cell(row, k / 2));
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

  void find_wide(const std::uint8_t* pixels, int cell, int row, int c, int first, int end) {
    const std::ptrdiff_t step = channels_;
    std::array<const std::uint16_t*, 4> tiles{};
    for (int k = 0; k < 4; ++k) {
      tiles[k] = reinterpret_cast<const std::uint16_t*>(tables_.levels) + tile_start(cell, row, k) +
                 1L * c * level_count_;
    }
    std::uint32_t* found = found_.data();
#pragma GCC unroll 2
    for (std::ptrdiff_t i = first * step + c; i < end * step; i += step) {
      const auto at = element<std::uint16_t>(pixels, i);
      found[2 * i] = tiles[0][at] | std::uint32_t{tiles[1][at]} << 16;
      found[2 * i + 1] = tiles[2][at] | std::uint32_t{tiles[3][at]} << 16;
    }
  }

  void pack_row(int row) {
    if (std::exchange(packed_, row) == row) return;
    const int length = channels_ * BYTE_LEVELS;
    for (int cell = 0; cell <= grid_.across.count; ++cell) {
      std::array<const std::uint8_t*, 4> tiles{};
      for (int k = 0; k < 4; ++k) tiles[k] = tables_.levels + tile_start(cell, row, k);
      for (int i = 0; i < length; ++i) {
        words_[cell * length + i] =
            tiles[0][i] | tiles[1][i] << 8 | tiles[2][i] << 16 | tiles[3][i] << 24;
      }
    }
  }

  TileGrid grid_;
  int channels_;
  int level_count_;
  LevelTables tables_;
  float per_row_;
  /// The column after the last of each cell.
  std::vector<int> ends_;
  /// For each element of a row.
  std::vector<float> weights_;
  /// Row `packed_` of the cells.
  std::vector<std::uint32_t> words_;
  int packed_ = -1;
  std::vector<std::uint32_t> found_;
};

class TileLooker final : public Pattern {
 public:
  TileLooker(const TileLookup& lookup, const Kernel& kernel)
      : lookup_(lookup),
        kernel_(kernel),
        chain_(kernel, {kernel.samples[0].channels}),
        after_(kernel),
        runs_(lookup.own_levels ? runs_of_cells() : cut_into_runs(kernel, kTaskBytes)) {}

  void run(const Memory& memory) const override {
    run_tasks(std::ssize(runs_), [&](Tasks& tasks) {
      Worker worker{{chain_, memory, kPiecePixels}, {after_, memory, kPiecePixels}};
      if (!lookup_.own_levels) return from_tables(tasks, memory, worker);
      lookup_.own_levels->levels == BYTE_LEVELS ? from_counts<std::uint8_t>(tasks, worker)
                                                : from_counts<std::uint16_t>(tasks, worker);
    });
  }

 private:
  struct Worker {
    SourceRows rows;
    AfterRows results;
    std::int64_t image = -1;
    std::optional<Cells> cells{};

    void look_up(std::int64_t x, std::int64_t y, int count) {
      cells->look_up(rows.read(image, y, x, count)[0], x, y, count, results.open(image, y, x)[0]);
      results.close(count);
    }
  };

  TileGrid grid_of(std::int64_t image) const {
    return {item(kernel_.extents, image), lookup_.tiles_x, lookup_.tiles_y};
  }

  /// Runs whose units are rows of cells.
  std::vector<Run> runs_of_cells() const {
    std::vector<Run> runs;
    for (std::int64_t n = 0; n < kernel_.batch; ++n) {
      const TileGrid grid = grid_of(n);
      const std::int64_t each = divide_up(kTaskBytes / 8, 1L * grid.across.length * grid.down.side);
      for (std::int64_t first = 0; first <= grid.down.count; first += each)
        runs.push_back({n, 1, first, std::min(first + each, grid.down.count + 1L)});
    }
    return runs;
  }

  void from_tables(Tasks& tasks, const Memory& memory, Worker& worker) const {
    for (std::int64_t task = 0; tasks.next(task);) {
      const Run& run = runs_[task];
      if (std::exchange(worker.image, run.image) != run.image) {
        const std::uint8_t* levels = row_of(memory, kernel_.after.inputs[0], run.image, 0).row;
        worker.cells.emplace(grid_of(run.image), kernel_.samples[0],
                             LevelTables{levels, lookup_.tiles_x, lookup_.tiles_y});
      }
      run.for_each_piece(
          [&](std::int64_t x, std::int64_t y, int count) { worker.look_up(x, y, count); });
    }
  }

  template <class Level>
  void from_counts(Tasks& tasks, Worker& worker) const {
    NearbyLevels<Level> nearby(lookup_, kernel_.samples[0].channels, worker.rows);
    for (std::int64_t task = 0; tasks.next(task);) {
      const Run& run = runs_[task];
      const TileGrid grid = grid_of(run.image);
      if (std::exchange(worker.image, run.image) != run.image)
        worker.cells.emplace(grid, kernel_.samples[0], nearby.tables());
      for (auto row = static_cast<int>(run.first); row < run.end; ++row) {
        const int top = grid.down.cell_start(row);
        const int bottom = grid.down.cell_start(row + 1);
        if (top == bottom) continue;
        nearby.for_each_run(run.image, grid, row, [&](int first, int end) {
          const int left = grid.across.cell_start(first);
          const int right = grid.across.cell_start(end);
          for (int y = top; y < bottom; ++y) {
            for (int x = left; x < right; x += kPiecePixels)
              worker.look_up(x, y, std::min(right - x, kPiecePixels));
          }
        });
      }
    }
  }

  const TileLookup& lookup_;
  const Kernel& kernel_;
  SourceChain chain_;
  AfterChain after_;
  std::vector<Run> runs_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<cpu::Pattern> TileLookup::on_cpu(const Kernel& kernel) const {
  return std::make_unique<cpu::TileLooker>(*this, kernel);
}

}  // namespace foveal
