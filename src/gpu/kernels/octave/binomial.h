// The filter of an octave along one axis. The host compiler includes this file too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/border.h"
namespace foveal::dialect {
#endif

// Halving blurs five pixels. Doubling repeats each pixel and blurs four of those, which equals
// five with zeros between. Integers are exact, so only floats need this very order.
#define BLUR_FIVE(a, b, c, d, e, TIMES) ((a) + (e) + TIMES((b) + (d), 4) + TIMES(c, 6))
#define BLUR_FOUR(a, b, c, d, TIMES) ((a) + (d) + TIMES((b) + (c), 3))
#define PRODUCT(value, weight) ((value) * (weight))

// Both axes together gain this many bits.
#define GAINED_BITS(doubles) ((doubles) ? 6 : 8)

// The source pixel of tap `tap` for result pixel `i`, before any border.
INLINE int tap_position(bool doubles, int i, int tap) {
  return doubles ? (i + tap - 1) >> 1 : 2 * i + tap - 2;
}

// Doubling reflects the image that has zeros between its pixels.
INLINE int source_index(bool doubles, int i, int length, int border) {
  return doubles ? min(i < 0 ? -i : i, length - 1) : border_index(i, length, border);
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
