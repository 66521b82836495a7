// Border rules. The host compiler includes this file too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
#endif

// In the order of Border.
#define BORDER_CONSTANT 0
#define BORDER_REPLICATE 1
#define BORDER_REFLECT 2
#define BORDER_REFLECT101 3
#define BORDER_WRAP 4

// The position in [0, length) that stands for `i`, however far outside; -1 for the constant.
INLINE int border_index(int i, int length, int border) {
  if (i >= 0 && i < length) return i;
  if (border == BORDER_CONSTANT) return -1;
  if (border == BORDER_REPLICATE || length == 1) return i < 0 ? 0 : length - 1;
  const int skipped = border == BORDER_REFLECT101 ? 1 : 0;
  const int period = border == BORDER_WRAP ? length : 2 * (length - skipped);
  // Most lie so near that they need no division.
  const int rest = i > -period && i < period ? i : i % period;
  const int turn = rest < 0 ? rest + period : rest;
  return turn < length ? turn : period - turn - 1 + skipped;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
