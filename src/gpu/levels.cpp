// The launches of the patterns that make levels from counts, and look pixels up in those of tiles.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/arithmetic.hpp"
#include "gpu/sweeps.hpp"
#include "gpu/tile_counts.hpp"
#include "plan/histogram.hpp"

namespace foveal {
namespace gpu::sweeps {
namespace {

// Measured on an H100.
constexpr int kLevelsPerThread = 8;
/// Each takes a long division, so a few rows of them are spread over more threads.
constexpr int kSplitsPerThread = 2;
constexpr int kFewSplitRows = 4;
/// Of a thread that looks up in tiles: the most pixels of a row, and bytes in all.
constexpr int kLookedUpSpan = 8;
constexpr int kLookedUpBytes = 64;
constexpr int kCellBytes = 24 << 10;
constexpr int kSmallTileThreads = 512;
constexpr int kSmallTileTables = 72;

/// Up to here, rounding moves the edge of a cell by less than half a pixel.
constexpr std::int64_t kMaxPackedSide = 1 << 20;
/// Numbers that kernels/levels.h keeps of each part of a row.
constexpr int kLevelNotes = 6;
/// See kernels/small_tiles.h.
constexpr int kSmallTableBytes = 2 * (BYTE_LEVELS + 16);

PatternWork small_tiles(const TileLookup& lookup, double clip_limit, const Plan& plan,
                        const Kernel& kernel, const Traits& traits) {
  require_float64(traits, true);
  LaunchShape shape = fusing_shape(plan, kernel, 1, 1);
  for (const Extent& size : kernel.extents) shape.tilings.push_back(tiling_of(size, 1));
  const int tables = std::min(kSmallTileTables, (traits.local_bytes - 64) / kSmallTableBytes);
  shape.arena_words = tables * kSmallTableBytes / 4;
  const int tiles = tables / kernel.samples.front().channels;
  // Whole rows of tiles if three of them fit, and otherwise squares.
  const int columns = 3 * lookup.tiles_x <= tiles ? std::max(lookup.tiles_x, 2)
                                                  : static_cast<int>(std::sqrt(tiles));
  const auto blocks = [](int count, int each) {
    return divide_up(std::max(count - 1, 1), each - 1);
  };
  const std::int64_t across = blocks(lookup.tiles_x, columns);
  // Few images are cut into more blocks, though neighbours then share a row of tiles.
  const std::int64_t cells =
      divide_up(across * lookup.tiles_y * kernel.batch, 1L * traits.compute_units);
  const int rows = static_cast<int>(std::min<std::int64_t>(cells + 1, tiles / columns));
  const auto limit = std::bit_cast<std::array<int, 2>>(clip_limit);
  return {std::move(shape),
          {{"small_tiles",
            {"kernels/bins.h", "kernels/border.h", "kernels/local.h", "kernels/tile_blend.h",
             "kernels/small_tiles.h"},
            option("WHOLE_ROWS", +(across == 1)),
            across * blocks(lookup.tiles_y, rows),
            {lookup.tiles_x, lookup.tiles_y, columns, rows, limit[0], limit[1]},
            traits.large_groups ? kSmallTileThreads : kThreads}}};
}

}  // namespace
}  // namespace gpu::sweeps

gpu::PatternWork Levels::on_gpu(const Plan& plan, const Kernel& kernel,
                                const gpu::Traits& traits) const {
  using namespace gpu::sweeps;
  static_assert(gpu::kThreads == BYTE_LEVELS);
  require_float64(traits, levelling != dialect::kEqualized);
  const auto limit = std::bit_cast<std::array<int, 2>>(clip_limit);
  // Tiles are many, so few threads take each.
  const int threads = levels == BYTE_LEVELS && levelling == dialect::kClipped
                          ? levels / kLevelsPerThread
                          : gpu::kThreads;
  const bool few = kernel.batch * kernel.extents.front().height <= kFewSplitRows;
  const int each = levelling == dialect::kBestSplit && few ? kSplitsPerThread : kLevelsPerThread;
  const auto parts = static_cast<int>(divide_up(levels, 1L * threads * each));
  const int passes = parts == 1 ? 1 : levelling == dialect::kEqualized ? 2 : 3;
  const std::int64_t groups = kernel.extents.front().height * parts;
  gpu::PatternWork work{gpu::span_shape(plan, kernel, traits), {}};
  if (parts > 1) work.shape.table_quads = divide_up(kernel.batch * groups * kLevelNotes, 4);
  for (int pass = 0; pass < passes; ++pass) {
    work.launches.push_back(
        {"levels",
         {"kernels/bins.h", "kernels/bits.h", "kernels/splits.h", "kernels/levels.h"},
         option("LEVELLING", static_cast<int>(levelling)) + option("LEVELS", levels) +
             option("PARTS", parts) + option("LEVEL_NOTES", kLevelNotes) + option("PASS", pass) +
             option("LAST_PASS", passes - 1),
         pass == 2 && levelling == dialect::kBestSplit ? groups / parts : groups,
         {limit[0], limit[1]},
         threads});
  }
  return work;
}

gpu::PatternWork TileLookup::on_gpu(const Plan& plan, const Kernel& kernel,
                                    const gpu::Traits& traits) const {
  using namespace gpu::sweeps;
  const Operand& result = kernel.samples.front();
  const std::int64_t pixels = most_tile_pixels(kernel, tiles_x, tiles_y);
  if (own_levels && has_small_tiles(*own_levels, pixels))
    return small_tiles(*this, own_levels->clip_limit, plan, kernel, traits);
  if (own_levels || result.type != DType::uint8) return cell_lookup(*this, plan, kernel, traits);
  const gpu::SpanRange read = gpu::span_range(kernel.before.inputs);
  const gpu::SpanRange written = gpu::result_spans(kernel);
  const int span =
      std::max({std::min({kLookedUpSpan, read.most, written.most}), read.least, written.least});
  gpu::LaunchShape shape = gpu::fusing_shape(plan, kernel, span, span);
  int bytes = result.channels;
  for (const Operand& source : kernel.before.inputs) bytes = std::max(bytes, source.pixel_bytes());
  const bool large = most_pixels(kernel) * kernel.batch * bytes >=
                     3L * kLookedUpBytes * gpu::kThreads * traits.compute_units;
  shape.spans = std::max(kLookedUpBytes / (large ? 1 : 4) / (shape.span * bytes), 1);
  const Extent patch{1L * gpu::kLanes * shape.span, 1L * gpu::kThreads / gpu::kLanes * shape.spans};
  std::int64_t groups = 0;
  std::int64_t cells = 0;
  for (const Extent& size : kernel.extents) {
    shape.tilings.push_back(gpu::tiling_of(size, 1));
    groups =
        std::max(groups, divide_up(size.width, patch.width) * divide_up(size.height, patch.height));
    const auto reached = [](std::int64_t length, std::int64_t image, std::int64_t tiles) {
      return std::min(length / std::max<std::int64_t>(image / tiles, 1) + 2, tiles + 1);
    };
    cells = std::max(cells, reached(patch.width, size.width, tiles_x) *
                                reached(patch.height, size.height, tiles_y));
  }
  const int room = std::min(kCellBytes, traits.local_bytes - 64) / 4;
  const bool exact = std::max(kernel.largest().width, kernel.largest().height) <= kMaxPackedSide;
  if (exact && cells * result.channels * BYTE_LEVELS <= room) shape.arena_words = room;
  return {std::move(shape),
          {{"tile_lookup",
            {"kernels/bins.h", "kernels/sweep.h", "kernels/result_span.h", "kernels/tile_blend.h",
             "kernels/tile_lookup.h"},
            option("MASKED", 0),
            groups,
            {tiles_x, tiles_y}}}};
}

}  // namespace foveal
