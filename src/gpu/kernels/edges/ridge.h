// Where a gradient's magnitude peaks across an edge. The host compiler includes this file too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
using std::abs;
#endif

// Sobel's taps, `offset` from the centre.
INLINE int smoothing_tap(int radius, int offset) {
  const int away = max(offset, -offset);
  return away > radius ? 0
                       : (radius == 1   ? 0x0102
                          : radius == 2 ? 0x010406
                                        : 0x01060f14) >>
                                 8 * away &
                             255;
}

INLINE int slope_tap(int radius, int offset) {
  const int away = max(offset, -offset);
  const int size = away > radius ? 0
                                 : (radius == 1   ? 0x0010
                                    : radius == 2 ? 0x0120
                                                  : 0x1450) >>
                                           4 * away &
                                       15;
  return offset < 0 ? -size : size;
}

// The widest taps' sums are divided by 16, half to even, to fit 16 bits.
INLINE int scaled_slope(int sum, int radius) {
  return radius < 3 ? sum : (sum + 7 + (sum >> 4 & 1)) >> 4;
}

// tan 22.5 degrees is 13573 / 2^15, and tan 67.5 degrees is 2 more. With the narrowest taps, floats
// hold every number exactly, and a GPU is twice as fast at those.
#if defined(FOVEAL_KERNEL) && RADIUS == 1
typedef float Slope;
INLINE float size_of_slope(float slope) { return fabs(slope); }
INLINE float greater_slope(float a, float b) { return fmax(a, b); }
INLINE float squared_length(float dx, float dy) { return fma(dx, dx, dy * dy); }
INLINE bool is_level(float x, float y) { return y < x * (13573.0f / 32768); }
INLINE bool is_upright(float x, float y) { return fma(x, -2.0f, y) > x * (13573.0f / 32768); }
INLINE bool is_rising(float dx, float dy) { return dx * dy < 0; }
#else
typedef int Slope;
INLINE int size_of_slope(int slope) { return abs(slope); }
INLINE int greater_slope(int a, int b) { return max(a, b); }
INLINE int squared_length(int dx, int dy) { return dx * dx + dy * dy; }
INLINE bool is_level(int x, int y) { return y * 32768 < x * 13573; }
INLINE bool is_upright(int x, int y) { return (y - 2 * x) * 32768 > x * 13573; }
INLINE bool is_rising(int dx, int dy) { return (dx ^ dy) < 0; }
#endif

INLINE Slope ridge_magnitude(Slope dx, Slope dy, bool squared) {
  return squared ? squared_length(dx, dy) : size_of_slope(dx) + size_of_slope(dy);
}

// What a magnitude must exceed to be a peak. Each row points at the pixel's own column. A tie goes
// to the left or upper pixel, and on a diagonal to neither.
INLINE Slope ridge_bar(Slope dx, Slope dy, const Slope* above, const Slope* middle,
                       const Slope* below) {
  const Slope level = greater_slope(middle[-1], middle[1] - 1);
  const Slope upright = greater_slope(above[0], below[0] - 1);
  const Slope rising = greater_slope(above[1], below[-1]);
  const Slope falling = greater_slope(above[-1], below[1]);
  const Slope diagonal = is_rising(dx, dy) ? rising : falling;
  const Slope steep = is_upright(size_of_slope(dx), size_of_slope(dy)) ? upright : diagonal;
  return is_level(size_of_slope(dx), size_of_slope(dy)) ? level : steep;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
