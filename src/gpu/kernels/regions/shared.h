// What the host and the kernels of plan/regions.hpp agree on.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
#endif

// A tile has so many pixels, in rows of REGION_TILE_WIDTH.
#define REGION_TILE_PIXELS 8192
#define REGION_TILE_HEIGHT (REGION_TILE_PIXELS / REGION_TILE_WIDTH)
// The most parts in which an image's roots are counted.
#define REGION_PARTS 1024

STRUCT(RegionParameters) {
  int diagonals;  // whether pixels that share only a corner are joined
  int capacity;
  int parts;
};

// The 32-bit words in a row of a plane of bits. The CPU takes them two at a time.
INLINE int plane_words(int width) { return (width + 63) >> 6 << 1; }

INLINE float mean_position(i64 sum, int count) {
  return (float)(int)(sum / count) + (float)(int)(sum % count) / (float)count;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
