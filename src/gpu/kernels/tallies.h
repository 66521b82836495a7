// What a reduction keeps for one channel, and its results. The host compiler includes this too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
inline i64 double_bits(double value) { return std::bit_cast<i64>(value); }
inline double bits_double(i64 bits) { return std::bit_cast<double>(bits); }
using std::fma;
using std::sqrt;
#endif

enum Statistic {
  kSum,
  kNonzeros,
  kNormL1,
  kNormL2,
  kMoments,
  kNormInf,
  kExtremes,
  kLocatedExtremes
};

STRUCT(Reduction) {
  int statistic;
  bool float_pixels;
  bool float_sums;
  bool float32_moments;
};

// Either the sum and the sum of squares, as integers or as the bits of doubles; or the least
// ranked() element and the least of their complements.
STRUCT(Tally) {
  i64 first;
  i64 second;
  i64 count;
};

#define UNRANKED 0x7fffffffffffffffL

INLINE bool finds_extremes(Reduction how) { return how.statistic >= kNormInf; }
INLINE bool sums_squares(Reduction how) {
  return how.statistic == kNormL2 || how.statistic == kMoments;
}

// Integers that order as floats do, and back.
INLINE int flip_float(int bits) { return bits ^ (bits >> 31 & 0x7fffffff); }
INLINE int key_of_float(float value) { return flip_float((int)float_bits(value + 0.0f)); }

// Orders by key, and equal keys by their position in the image.
INLINE i64 ranked(int key, int position) { return (i64)key * 0x100000000L + position; }

INLINE Tally empty_tally(Reduction how) {
  const i64 none = finds_extremes(how) ? UNRANKED : 0;
  const Tally tally = {none, none, 0};
  return tally;
}

INLINE i64 merge_values(i64 a, i64 b, Reduction how) {
  if (finds_extremes(how)) return a < b ? a : b;
#if HAS_FLOAT64
  if (how.float_sums) return double_bits(bits_double(a) + bits_double(b));
#endif
  return a + b;
}

INLINE void merge_tally(Tally* tally, Tally other, Reduction how) {
  tally->first = merge_values(tally->first, other.first, how);
  tally->second = merge_values(tally->second, other.second, how);
  tally->count += other.count;
}

// The bits of the least (0) or the greatest (1) element; zero if there was none.
INLINE int extreme_of(Tally tally, int which, Reduction how) {
  if (tally.first == UNRANKED) return 0;
  const int key = (int)(which == 0 ? tally.first >> 32 : ~tally.second >> 32);
  return how.float_pixels ? flip_float(key) : key;
}

// Its x (axis 0) or y; -1 if there was none.
INLINE int coordinate_of(Tally tally, int which, int axis, int width) {
  const u32 position = (u32)(which == 0 ? tally.first : tally.second);
  const u32 row = position / (u32)max(width, 1);
  return tally.first == UNRANKED ? -1 : (int)(axis == 0 ? position - row * width : row);
}

#if HAS_FLOAT64
INLINE double real_sum(i64 sum, Reduction how) {
  return how.float_sums ? bits_double(sum) : (double)sum;
}

INLINE double real_extreme(Tally tally, int which, Reduction how) {
  const int bits = extreme_of(tally, which, how);
  return how.float_pixels ? (double)bits_float((u32)bits) : (double)bits;
}

// One of Newton's steps corrects the product, so that exact quotients stay exact.
INLINE double mean_of(i64 sum, i64 count, double share, Reduction how) {
  if (how.float_sums) return bits_double(sum) / (double)count;
  const double near = multiply64((double)sum, share);
  return fma(fma(-near, (double)count, (double)sum), share, near);
}

INLINE double real_result(Tally tally, double share, int which, Reduction how) {
  if (how.statistic == kNormL1) return real_sum(tally.first, how);
  if (how.statistic == kNormL2) return sqrt(real_sum(tally.second, how));
  if (how.statistic == kNormInf) {
    const double low = fabs(real_extreme(tally, 0, how));
    const double high = fabs(real_extreme(tally, 1, how));
    return low < high ? high : low;
  }
  if (tally.count == 0) return 0;
  const double mean = mean_of(tally.first, tally.count, share, how);
  if (which == 0) return mean;
  const double variance = mean_of(tally.second, tally.count, share, how) - multiply64(mean, mean);
  return variance < 0 ? 0 : sqrt(variance);
}
#endif

// The bits of one over a count. A GPU can work this out while it waits for the sums.
INLINE i64 share_of(i64 count, Reduction how) {
#if HAS_FLOAT64
  if (how.statistic == kMoments) return double_bits(1 / (double)count);
#endif
  return 0;
}

// The bits of result 0 or 1, in the low end. `share` is share_of() the tally's count.
INLINE i64 result_of(Tally tally, i64 share, int which, Reduction how) {
  if (how.statistic >= kExtremes) return extreme_of(tally, which, how);
#if HAS_FLOAT64
  if (how.statistic >= kNormL1) {
    const double result = real_result(tally, bits_double(share), which, how);
    return how.float32_moments ? (i64)float_bits((float)result) : double_bits(result);
  }
#endif
  return tally.first;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
