// Histograms' bins and tiles, and the levels made from their counts. The host compiler includes
// this too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
#endif

enum Binning { kBinPerValue, kEvenBins, kListedEdges, kStoredEdges };
enum Levelling { kBestSplit, kEqualized, kClipped };

#define BYTE_LEVELS 256
#define MAX_LISTED_EDGES 8

// One side of a tile. If `count` tiles do not divide both sides of the image, both are padded.
INLINE int tile_side(int length, int count, bool padded) {
  return length / count + (padded ? 1 : 0);
}

INLINE bool pads_tiles(int width, int height, int tiles_x, int tiles_y) {
  return width % tiles_x != 0 || height % tiles_y != 0;
}

// Where pixel `at` lies among the centres of the tiles.
INLINE float among_tiles(int at, float per_pixel) {
  return multiply32((float)at, per_pixel) - 0.5f;
}

// A cell is the part between the centres of tiles, so there is one more cell than `count` tiles.
INLINE int cell_at(float position, int count) { return min((int)floor(position) + 1, count); }

// The first pixel of a cell, or `length` after the last.
INLINE int cell_start(int cell, int side, int count, int length) {
  if (cell == 0 || cell > count) return cell == 0 ? 0 : length;
  const float per_pixel = 1.0f / (float)side;
  int at = min(cell * side - side / 2, length);
  // Rounding may have moved the edge.
  while (at > 0 && cell_at(among_tiles(at - 1, per_pixel), count) >= cell) --at;
  while (at < length && cell_at(among_tiles(at, per_pixel), count) < cell) ++at;
  return at;
}

// The first or the second tile of a cell.
INLINE int tile_of_cell(int cell, int second, int count) {
  return min(max(cell - 1 + second, 0), count - 1);
}

INLINE float blend_levels(float a, float b, float weight) {
  return multiply32(a, 1.0f - weight) + multiply32(b, weight);
}

// The one of `levels` below which `count` of `total` pixels lie.
INLINE int level_at(int count, int total, int levels) {
  return min((int)rint(multiply32((float)count, (float)(levels - 1) / (float)total)), levels - 1);
}

// `upto` pixels are at `level` or below it, and `lowest` at the lowest level that occurs.
INLINE int equalized_level(int level, int upto, int lowest, int total, int levels) {
  return lowest == total ? level : level_at(max(upto - lowest, 0), total - lowest, levels);
}

// `upto` pixels are at `level` or below it once an `excess` is clipped off. All bins get an equal
// share of that back, and evenly spaced ones the rest.
INLINE int clipped_level(int level, int upto, int excess, int total, int levels) {
  const int rest = excess % levels;
  const int spacing = levels / max(rest, 1);
  // Exactly level / spacing, in steps that vectorise.
  const int passed = (int)multiply32((float)level + 0.5f, 1.0f / (float)spacing);
  return level_at(upto + excess / levels * (level + 1) + min(passed + 1, rest), total, levels);
}

#if HAS_FLOAT64
#ifdef FOVEAL_KERNEL
// A clip limit comes as two parameters.
INLINE double double_of(int low, int high) { return bits_double((i64)high << 32 | (u32)low); }
#endif

STRUCT(EvenBins) {
  double scale;
  double shift;
  float low;
  float high;
  int count;
};

INLINE EvenBins even_bins(int count, float low, float high) {
  const double scale = count / ((double)high - low);
  const EvenBins bins = {scale, -multiply64(scale, low), low, high, count};
  return bins;
}

// -1 outside the range.
INLINE int even_bin(float value, EvenBins bins) {
  const bool inside = (value >= bins.low) & (value < bins.high);
  const double at = multiply64(inside ? value : bins.low, bins.scale) + bins.shift;
  return inside ? min(max((int)at, 0), bins.count - 1) : -1;
}

INLINE int clip_count(double clip_limit, int total, int levels) {
  const double limit = multiply64(clip_limit, total) / levels;
  return clip_limit > 0 && limit < total ? max((int)limit, 1) : total;
}

// In proportion to the variance between the first `count` pixels, which add up to `sum`, and the
// rest.
INLINE double split_score(i64 count, i64 sum, i64 total, i64 total_sum) {
  if (count == 0 || count == total) return 0;
  const double gap =
      multiply64((double)sum, (double)total) - multiply64((double)total_sum, (double)count);
  return multiply64(gap, gap) / (double)(count * (total - count));
}
#endif

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
