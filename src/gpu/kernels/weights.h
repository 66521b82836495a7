// Which source pixels make an output pixel, and with what weights. Every back end uses this
// routine. Its float64 steps follow OpenCV's and Pillow's one by one, as rounding shows in pixels.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/layout.h"
namespace foveal::dialect {
#endif

#define LINEAR_BITS 11
#define WINDOW_BITS 22

#if HAS_FLOAT64

// OpenCV takes the reciprocal of target / source, which is not always source / target.
INLINE double opencv_step(Axis axis) { return 1.0 / ((double)axis.target / axis.source); }

INLINE int nearest_index(Axis axis, int position) {
  return min((int)floor(multiply64(position, opencv_step(axis))), axis.source - 1);
}

// Two taps as (index, index, weight, weight); the weights are fixed point or float32 bits.
// Across a row the taps are always adjacent, so that one load can fetch both.
INLINE Quad linear_taps(Axis axis, int position, bool across, bool fixed) {
  const float at = (float)(multiply64(position + 0.5, opencv_step(axis)) - 0.5);
  int index = (int)floor(at);
  float fraction = at - (float)index;
  const int last = axis.source - 1;
  if (across && index < 0) {
    index = 0;
    fraction = 0.0f;
  }
  if (across && index >= last) {
    index = max(last - 1, 0);
    fraction = 1.0f;
  }
  const float rest = 1.0f - fraction;
  const float one = 1 << LINEAR_BITS;
  return make_quad(min(max(index, 0), last), min(index + 1, last),
                   fixed ? (u32)rint(rest * one) : float_bits(rest),
                   fixed ? (u32)rint(fraction * one) : float_bits(fraction));
}

// Pillow's window around one output position.
STRUCT(Window) {
  int first;
  int count;
  int shape;  // 0 for a triangle, 1 for a cubic; its radius is one more
  double centre;
  double narrowing;
  double total;
};

INLINE double window_height(Window window, int tap) {
  const double x = fabs(multiply64(tap + window.first - window.centre + 0.5, window.narrowing));
  if (window.shape == 0) return x < 1.0 ? 1.0 - x : 0.0;
  if (x < 1.0) return multiply64(multiply64(multiply64(1.5, x) - 2.5, x), x) + 1.0;
  if (x < 2.0) return multiply64(multiply64(multiply64(x - 5.0, x) + 8.0, x) - 4.0, -0.5);
  return 0.0;
}

INLINE double window_reach(Axis axis, int shape) {
  const double step = (double)axis.source / axis.target;
  return multiply64(shape + 1, step < 1.0 ? 1.0 : step);
}

// No window along the axis has more taps.
INLINE int window_taps(Axis axis, int shape) {
  return min((int)ceil(multiply64(2.0, window_reach(axis, shape))) + 1, axis.source);
}

INLINE Window window_at(Axis axis, int position, int shape) {
  const double step = (double)axis.source / axis.target;
  const double reach = window_reach(axis, shape);
  Window window;
  window.shape = shape;
  window.centre = multiply64(position + 0.5, step);
  window.narrowing = 1.0 / (step < 1.0 ? 1.0 : step);
  // NOLINTBEGIN(bugprone-incorrect-roundings): this is how Pillow rounds
  window.first = max((int)(window.centre - reach + 0.5), 0);
  window.count = min((int)(window.centre + reach + 0.5), axis.source) - window.first;
  // NOLINTEND(bugprone-incorrect-roundings)
  window.total = 0.0;
  NO_UNROLL
  for (int tap = 0; tap < window.count; ++tap) window.total += window_height(window, tap);
  return window;
}

// Zero outside the window.
INLINE double window_weight(Window window, int tap) {
  return tap < 0 || tap >= window.count ? 0.0 : window_height(window, tap) / window.total;
}

INLINE int fixed_window_weight(Window window, int tap) {
  const double scaled = multiply64(window_weight(window, tap), 1 << WINDOW_BITS);
  return (int)(scaled < 0.0 ? scaled - 0.5 : scaled + 0.5);
}

#endif

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
