// Which source pixels make an output pixel, and with what weights. Every back end uses this
// routine. Its float64 steps follow OpenCV's and Pillow's one by one, as rounding shows in pixels.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/layout.h"
namespace foveal::dialect {
#endif

// In the order of Weighting.
#define BY_NEAREST 0
#define BY_CENTRED 1
#define BY_LINEAR 2
#define BY_LINEAR_EXACT 3
#define BY_COVER 4
#define BY_CUBIC 5
#define BY_LANCZOS4 6
#define BY_AREA 7
#define BY_WHOLE_AREA 8
#define BY_HALVING 9
#define BY_BOX 10
#define BY_TRIANGLE 11
#define BY_KEYS 12
#define BY_LANCZOS3 13

// What the gather kernel asks the cache for before it starts.
#define ASKS_FOR_NOTHING 0
#define ASKS_FOR_STRIP 1
#define ASKS_FOR_TAPS 2

#define WINDOW_BITS 22
#define CURVE_BITS 14

// Source position `index` and the next. For bytes, `weights` has both weights, in 16 bits each;
// otherwise the second, in float32.
STRUCT(Taps) {
  int index;
  u32 weights;
};

// The position whose taps serve output number `index`. In a margin, any valid taps would do.
INLINE int position_of(Axis axis, int index) {
  return max(min(axis.first + index, axis.target - 1), 0);
}

// `axis`, with `source` and `table` set to the number and the first of the pixels that the box from
// `low` to `high` touches. There may be none.
INLINE Axis boxed(Axis axis, float low, float high) {
  const float length = (float)axis.source;
  const bool inside = low < high && low < length && high > 0.0f;
  axis.table = inside && low > 0.0f ? (int)low : 0;
  axis.source = inside ? (int)ceil(high < length ? high : length) - axis.table : 0;
  return axis;
}

#if HAS_FLOAT64

// OpenCV takes the reciprocal of target / source, which is not always source / target.
INLINE double opencv_step(Axis axis) { return 1.0 / ((double)axis.target / axis.source); }

// Pillow adds up its steps, and the rounding of that sum decides a centre on the edge of a pixel.
INLINE int centred_index(Axis axis, int position) {
  const double step = (double)axis.source / axis.target;
  double at = multiply64(position + 0.5, step);
  if (fabs(at - rint(at)) > multiply64(at, position + 2) / 0x1p51) return (int)at;
  at = step / 2;
  double limit = 1.0 / 0x1p26;
  int steps_below = 0;
  NO_UNROLL
  while (position > 0) {
    const double before = at;
    at += step;
    --position;
    ++steps_below;
    NO_UNROLL
    while (limit <= at) {
      limit += limit;
      steps_below = 0;
    }
    // Up to the next power of two, all steps after the first round alike.
    if (steps_below < 2) continue;
    const int alike = min(max((int)((limit - at) / (at - before)) - 1, 0), position);
    at += multiply64(alike, at - before);
    position -= alike;
  }
  return (int)at;
}

// Taps across a row are both inside it, so that one load can fetch them. Rows need clamping.
INLINE Taps taps_at(Axis axis, int position, int weighting, bool across, bool bytes) {
  const int last = axis.source - 1;
  const double step = opencv_step(axis);
  Taps taps = {(int)multiply64(position, step), 0};
  if (weighting == BY_CENTRED) taps.index = centred_index(axis, position);
  if (weighting < BY_LINEAR) {
    taps.index = min(taps.index, last);
    return taps;
  }
  const double centre = multiply64(position + 0.5, step) - 0.5;
  float fraction = 0.0f;
  float one = 2048.0f;
  if (weighting == BY_LINEAR) {
    taps.index = (int)floor((float)centre);
    fraction = (float)centre - (float)taps.index;
  } else if (weighting == BY_COVER) {
    const float past =
        (float)(position + 1 - multiply64(taps.index + 1, (double)axis.target / axis.source));
    fraction = past > 0.0f ? past - floor(past) : 0.0f;
  } else {
    const float levels = bytes ? 256.0f : 65536.0f;
    taps.index = (int)floor(centre);
    fraction = (float)rint(multiply64(centre - taps.index, levels)) / levels;
    one = across ? 4096.0f : 256.0f;  // sums across lose four bits
  }
  if (across && taps.index < 0) {
    taps.index = 0;
    fraction = 0.0f;
  }
  if (across && taps.index >= last) {
    taps.index = max(last - 1, 0);
    fraction = 1.0f;
  }
  taps.weights = bytes ? (u32)rint((1.0f - fraction) * one) | (u32)rint(fraction * one) << 16
                       : float_bits(fraction);
  // Where one row has all the weight, it is the second, and the first need not be read.
  if (bytes && !across && taps.weights >> 16 == 0) {
    taps.index -= 1;
    taps.weights <<= 16;
  }
  return taps;
}

// The taps around one output position.
STRUCT(Window) {
  int first;
  int count;
  int weighting;
  int source;
  bool portable;  // see sine()
  double centre;  // of an area, its start
  double scale;   // of distances; of an area, its length
  double total;
};

// Within 2 units in the last place, up to 4 pi, and the same on every device. Only weights that
// stay in float64 show the difference from Pillow's, so those come from the host's library.
INLINE double sine(double x, bool portable) {
#ifndef FOVEAL_KERNEL
  if (!portable) return std::sin(x);
#endif
  const int turns = (int)(multiply64(x, 0x1.45f306dc9c883p-2) + 0.25 + 0.25);
  x = x - multiply64(turns, 0x1.921fb544p1) - multiply64(turns, 0x1.0b4611a626331p-33);
  const double square = multiply64(x, x);
  double series = 0.0;
#define TERM(factorial) series = 1.0 / (factorial)-multiply64(series, square);
  TERM(51090942171709440000.0) TERM(121645100408832000.0) TERM(355687428096000.0);
  TERM(1307674368000.0) TERM(6227020800.0) TERM(39916800.0) TERM(362880.0);
  TERM(5040.0) TERM(120.0) TERM(6.0);
#undef TERM
  x -= multiply64(multiply64(series, square), x);
  return turns % 2 == 0 ? x : -x;
}

INLINE double sinc(double x, bool portable) {
  x = multiply64(x, 0x1.921fb54442d18p1);
  return x == 0.0 ? 1.0 : sine(x, portable) / x;
}

INLINE double radius_of(int weighting) {
  if (weighting == BY_LANCZOS4) return 4.0;
  if (weighting == BY_CUBIC) return 2.0;
  return weighting == BY_BOX ? 0.5 : weighting - BY_BOX;
}

INLINE double curve(Window window, double distance) {
  if (window.weighting == BY_BOX) return distance > -0.5 && distance <= 0.5 ? 1.0 : 0.0;
  const double x = fabs(distance);
  const double radius = radius_of(window.weighting);
  if (x >= radius) return 0.0;
  if (radius == 1.0) return 1.0 - x;
  if (radius > 2.0) return multiply64(sinc(x, window.portable), sinc(x / radius, window.portable));
  const double a = window.weighting == BY_CUBIC ? -0.75 : -0.5;
  if (x < 1.0) return multiply64(multiply64(multiply64(a + 2.0, x) - (a + 3.0), x), x) + 1.0;
  return multiply64(multiply64(multiply64(x - 5.0, x) + 8.0, x) - 4.0, a);
}

INLINE double window_height(Window window, int tap) {
  const int at = window.first + tap;
  if (window.weighting == BY_WHOLE_AREA || window.weighting == BY_HALVING) return 1.0;
  if (window.weighting == BY_AREA) {
    const double end = window.centre + window.scale;
    return (end < at + 1 ? end : at + 1) - (window.centre > at ? window.centre : at);
  }
  // Pillow cuts a window at the image's edge. OpenCV repeats the edge, which so gains weight.
  const bool pillow = window.weighting >= BY_BOX;
  const int to = !pillow && at == window.source - 1 ? at + 4 : at;
  double height = 0.0;
  NO_UNROLL
  for (int i = !pillow && at == 0 ? -4 : at; i <= to; ++i) {
    height += curve(window, multiply64(i - window.centre + (pillow ? 0.5 : 0.0), window.scale));
  }
  return height;
}

INLINE double window_reach(Axis axis, int weighting) {
  const double step = (double)axis.source / axis.target;
  return multiply64(radius_of(weighting), step < 1.0 ? 1.0 : step);
}

// No window along the axis has more taps.
INLINE int window_taps(Axis axis, int weighting) {
  if (axis.source == axis.target) return 1;
  int taps = 2 * (int)radius_of(weighting);
  if (weighting > BY_AREA) taps = axis.source / axis.target;
  if (weighting == BY_AREA) {
    // An area starts at least divisor / target before the end of its first pixel.
    int divisor = axis.target;
    for (int rest = axis.source % divisor; rest != 0;) {
      const int next = divisor % rest;
      divisor = rest;
      rest = next;
    }
    taps = (axis.source - divisor + axis.target - 1) / axis.target + 1;
  }
  if (weighting >= BY_BOX) taps = (int)ceil(multiply64(2.0, window_reach(axis, weighting))) + 1;
  return min(taps, axis.source);
}

// All but the total, which weigh_window() adds.
INLINE Window window_at(Axis axis, int position, int weighting, bool bytes) {
  const bool portable = bytes || weighting != BY_LANCZOS3;
  Window window = {position, 1, BY_WHOLE_AREA, axis.source, portable, 0.0, 1.0, 1.0};
  if (axis.source == axis.target) return window;
  window.weighting = weighting;
  int end = 0;
  if (weighting >= BY_BOX) {
    const double step = (double)axis.source / axis.target;
    const double reach = window_reach(axis, weighting);
    window.centre = multiply64(position + 0.5, step);
    window.scale = 1.0 / (step < 1.0 ? 1.0 : step);
    // NOLINTBEGIN(bugprone-incorrect-roundings): this is how Pillow rounds
    window.first = (int)(window.centre - reach + 0.5);
    end = (int)(window.centre + reach + 0.5);
    // NOLINTEND(bugprone-incorrect-roundings)
  } else if (weighting > BY_AREA) {
    window.first = position * (axis.source / axis.target);
    end = window.first + axis.source / axis.target;
  } else if (weighting == BY_AREA) {
    window.scale = opencv_step(axis);
    window.centre = multiply64(position, window.scale);
    const double rest = axis.source - window.centre;
    window.total = rest < window.scale ? rest : window.scale;
    // OpenCV leaves out slivers.
    window.first = (int)ceil(window.centre);
    if (window.first - window.centre > 1e-3) --window.first;
    end = (int)(window.centre + window.scale);
    if (window.centre + window.scale - end > 1e-3) ++end;
  } else {
    window.centre = (float)(multiply64(position + 0.5, opencv_step(axis)) - 0.5);
    window.first = (int)floor(window.centre) + 1 - (int)radius_of(weighting);
    end = window.first + 2 * (int)radius_of(weighting);
  }
  window.first = max(window.first, 0);
  window.count = min(end, axis.source) - window.first;
  return window;
}

// Curves are scaled to a total of 1.
INLINE bool is_curve(Window window) {
  return window.weighting < BY_AREA || window.weighting >= BY_BOX;
}

INLINE Window weigh_window(Window window) {
  if (!is_curve(window)) return window;
  window.total = 0.0;
  NO_UNROLL
  for (int tap = 0; tap < window.count; ++tap) window.total += window_height(window, tap);
  return window;
}

// Zero outside the window.
INLINE double window_weight(Window window, int tap) {
  return tap < 0 || tap >= window.count ? 0.0 : window_height(window, tap) / window.total;
}

// OpenCV's cubic of bytes is in fixed point too. With so few bits, sums across are exact, whether
// a back end adds up floats or integers.
INLINE double coarse_weight(double weight, int weighting, bool bytes) {
  if (!bytes || weighting != BY_CUBIC) return weight;
  return multiply64(rint(multiply64(weight, 1 << CURVE_BITS)), 1.0 / (1 << CURVE_BITS));
}

INLINE int fixed_weight(double weight) {
  const double scaled = multiply64(weight, 1 << WINDOW_BITS);
  return (int)(scaled < 0.0 ? scaled - 0.5 : scaled + 0.5);
}

#endif

// A float32 sum ends as (sum + sum_offset()) * sum_scale().
INLINE float sum_offset(int weighting) { return weighting == BY_HALVING ? 0.5f : -0.0f; }

INLINE float sum_scale(Axis x, Axis y, int weighting) {
  const i64 pixels = (i64)(x.source / x.target) * (y.source / y.target);
  return weighting == BY_WHOLE_AREA || weighting == BY_HALVING ? 1.0f / (float)pixels : 1.0f;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
