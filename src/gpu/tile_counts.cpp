#include "gpu/tile_counts.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/arithmetic.hpp"
#include "gpu/sweeps.hpp"

namespace foveal::gpu::sweeps {
namespace {

// Measured on an H100.
/// A tile of uint16 with more pixels than this gets a compute unit to itself.
constexpr std::int64_t kFewTilePixels = 2048;
/// It holds all the levels of such a tile, or half of its counts.
constexpr int kWideArenaBytes = 128 << 10;
constexpr int kUsualArenaBytes = 32 << 10;
constexpr int kLevellingThreads = 1024;
constexpr int kCellThreads = 512;
/// What a thread's registers hold: levels of a tile, or pixels of a cell.
constexpr int kHeldLevels = 32;
constexpr int kHeldPixels = 36;
constexpr int kCountedSpan = 8;

/// Local memory beside the arena.
constexpr int kRoomBytes = 2 << 10;

bool is_wide(const Levels& how, std::int64_t pixels, const Traits& traits) {
  return how.levels != BYTE_LEVELS && pixels > kFewTilePixels && traits.large_groups;
}

int arena_bytes_for(const Levels& how, bool wide, const Traits& traits) {
  if (wide && traits.large_arena_bytes >= kWideArenaBytes + kRoomBytes) return kWideArenaBytes;
  if (wide) return std::min(traits.local_bytes - kRoomBytes, kSixthBytes);
  const auto room = static_cast<int>(std::bit_floor<unsigned>(traits.local_bytes - kRoomBytes));
  return std::min({4 * how.levels, kUsualArenaBytes, room});
}

/// Its parameters start with the tiles across and down, and the clip limit.
PatternWork begin_work(LaunchShape shape, std::string entry, const Levels& how, int tiles_x,
                       int tiles_y, int arena_bytes) {
  const bool large = arena_bytes == kWideArenaBytes;
  const auto limit = std::bit_cast<std::array<int, 2>>(how.clip_limit);
  shape.arena_words = arena_bytes / 4;
  shape.spans = 1;
  PatternLaunch launch{
      std::move(entry),
      {"kernels/bins.h", "kernels/bits.h", "kernels/border.h", "kernels/local.h", "kernels/sweep.h",
       "kernels/tile_sweep.h", "kernels/tile_counts.h"},
      option("LEVELLING", static_cast<int>(how.levelling)) + option("HAS_LARGE_ARENA", +large),
      0,
      {tiles_x, tiles_y, limit[0], limit[1]}};
  if (large) launch.large_arena_bytes = arena_bytes + static_cast<int>(sizeof(dialect::Quad));
  return {std::move(shape), {std::move(launch)}};
}

/// A cell is cut into strips and bands. A piece's threads are whole rows of a strip.
struct Pieces {
  int strips;
  int bands;
  int held;

  std::int64_t count() const { return 1L * strips * bands; }
};

/// The fewest pieces, and for those the fewest pixels to a thread. Each such number is compiled.
Pieces pieces_of(const Extent& cell, int threads, int most_held) {
  const auto fewest = static_cast<int>(divide_up(cell.width, threads));
  Pieces best{};
  for (const int ninths : {1, 3, 6, 9}) {
    const int held = most_held * ninths / 9;
    for (int strips = fewest; strips < fewest + 8; ++strips) {
      const std::int64_t rows = held * (threads / divide_up(cell.width, strips));
      const Pieces pieces{strips, static_cast<int>(divide_up(cell.height, rows)), held};
      if (best.held == 0 || pieces.count() < best.count()) best = pieces;
    }
  }
  return best;
}

}  // namespace

std::int64_t most_tile_pixels(const Kernel& kernel, int tiles_x, int tiles_y) {
  std::int64_t most = 0;
  for (const Extent& size : kernel.extents)
    most = std::max(most, tile_pixels(size, tiles_x, tiles_y));
  return most;
}

PatternWork tile_levels(const Histogram& histogram, const Levels& how, const Plan& plan,
                        const Kernel& kernel, const Traits& traits) {
  require_float64(traits, how.levelling != dialect::kEqualized);
  const bool wide =
      is_wide(how, most_tile_pixels(kernel, histogram.tiles_x, histogram.tiles_y), traits);
  PatternWork work =
      begin_work(span_shape(plan, kernel, traits), "tile_levels", how, histogram.tiles_x,
                 histogram.tiles_y, arena_bytes_for(how, wide, traits));
  PatternLaunch& launch = work.launches.front();
  launch.threads = wide ? kLevellingThreads : kThreads;
  const int held = std::min(how.levels / launch.threads, kHeldLevels);
  const int parts = how.levelling == dialect::kBestSplit ? 1 : how.levels / held / launch.threads;
  launch.files.insert(launch.files.end(), {"kernels/splits.h", "kernels/tile_levels.h"});
  launch.options +=
      option("MASKED", +histogram.masked) + option("HELD", held) + option("SPACED", 1);
  launch.groups = 1L * histogram.tiles() * histogram.channels * parts;
  return work;
}

PatternWork cell_lookup(const TileLookup& lookup, const Plan& plan, const Kernel& kernel,
                        const Traits& traits) {
  Levels in_tables;
  in_tables.levels = 1 << 16;
  const bool counts = lookup.own_levels.has_value();
  const Levels how = lookup.own_levels.value_or(in_tables);
  require_float64(traits, how.levelling == dialect::kClipped);
  const std::int64_t pixels = most_tile_pixels(kernel, lookup.tiles_x, lookup.tiles_y);
  const bool wide = is_wide(how, pixels, traits);
  const int arena_bytes = arena_bytes_for(how, wide, traits);
  const bool staged = !counts && wide;
  const bool has_arena = counts || staged;

  const SpanRange read = span_range(kernel.before.inputs);
  const int span = counts ? std::max(read.least, std::min(read.most, kCountedSpan)) : 1;
  LaunchShape shape = fusing_shape(plan, kernel, span, 1);
  shape.span = span;
  for (const Extent& size : kernel.extents) shape.tilings.push_back(tiling_of(size, 1));
  PatternWork work = begin_work(std::move(shape), "cell_lookup", how, lookup.tiles_x,
                                lookup.tiles_y, has_arena ? arena_bytes : 0);
  PatternLaunch& launch = work.launches.front();
  launch.threads = wide ? kCellThreads : pixels <= kThreads ? kThreads / 2 : kThreads;
  // Each piece fills the arena anew, so only that is worth many registers.
  const Pieces pieces =
      pieces_of(tile_size(kernel.largest(), lookup.tiles_x, lookup.tiles_y), launch.threads,
                kHeldPixels / (wide        ? 1
                               : has_arena ? 2
                                           : 4));
  launch.files.insert(launch.files.end(), {"kernels/tile_blend.h", "kernels/cell_lookup.h"});
  launch.options += option("MASKED", 0) + option("HELD", pieces.held) + option("SPACED", 0) +
                    option("COUNTED", +counts) + option("STAGED", +staged);
  launch.groups = pieces.count() * (lookup.tiles_x + 1) * (lookup.tiles_y + 1);
  launch.parameters.insert(launch.parameters.end(), {pieces.strips, pieces.bands});
  return work;
}

}  // namespace foveal::gpu::sweeps
