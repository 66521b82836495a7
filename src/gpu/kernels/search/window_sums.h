// The fixed-point windows of follow.h. The host compiler includes this file too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
#define FOLLOWER_TEMPLATE template <class Follower>
namespace foveal::dialect {
#else
#define FOLLOWER_TEMPLATE
#endif

#define WEIGHT_BITS 14
#define PIXEL_FRACTION_BITS 5
// The sums down one column of a window this high fit 32 bits.
#define MAX_FOLLOWED_SIDE 63

STRUCT(FollowParameters) {
  int width, height;  // of the window
  int iterations;
  int points;
  u32 least_step_squared;  // the bits of a float, as the next is
  u32 least_eigenvalue;
};

STRUCT(LevelSize) { int width, height; };

// A window's first pixel, and the weights of the four around each of its positions, row by row.
STRUCT(WindowSampling) {
  int x, y;
  int weights[4];
};

STRUCT(WindowSums) { i64 sums[3]; };

INLINE LevelSize level_size(int width, int height, int level) {
  const LevelSize size = {((width - 1) >> level) + 1, ((height - 1) >> level) + 1};
  return size;
}

// Levels no larger than the window are left out.
INLINE int usable_levels(int width, int height, FollowParameters how, int most) {
  int levels = 1;
  while (levels < most && level_size(width, height, levels).width > how.width &&
         level_size(width, height, levels).height > how.height) {
    ++levels;
  }
  return levels;
}

// A level is larger than the window, so one reflection reaches all pixels that count.
INLINE int mirrored(int i, int length) {
  const int away = max(i, -i);
  return max(min(away, 2 * length - 2 - away), 0);
}

// Scharr's weights across a derivative.
INLINE int scharr_sum(int before, int here, int after) { return 3 * (before + after) + 10 * here; }

// Between two pixels of a row and the two below them, with `bits` more bits.
INLINE int between(WindowSampling sampling, const int* upper, const int* lower, int bits) {
  return (upper[0] * sampling.weights[0] + upper[1] * sampling.weights[1] +
          lower[0] * sampling.weights[2] + lower[1] * sampling.weights[3] +
          (1 << (WEIGHT_BITS - bits - 1))) >>
         (WEIGHT_BITS - bits);
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
