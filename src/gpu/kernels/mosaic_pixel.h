// One pixel of a mosaic that is read where it lies, with the bits that mosaic.h would store. The
// host compiler includes this file too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
#endif

// Along each axis, the phase of a mosaic's Place has its length, and where in a cell the first
// channel lies.
INLINE int mosaic_phase(int length, int first) { return 2 * (length - 2) + first; }

// The outermost pixels repeat their inner neighbours.
INLINE int inner_position(int i, int phase) { return max(min(i, phase >> 1), 1); }

// 1 if the first channel is not sampled at inner position `i`.
INLINE int parity_of(int i, int phase) { return (i ^ phase) & 1; }

INLINE u32 mosaic_sample(GLOBAL const unsigned char* at, int size) {
  return size == 1 ? *at : *(GLOBAL const unsigned short*)at;
}

// Three colours and an opaque fourth channel, from a sample of `size` bytes and the sums of those
// beside it, above and below it, and at its corners.
INLINE void mix_colours(u32* pixel, u32 centre, u32 across, u32 down, u32 corners, int size,
                        int odd_x, int odd_y) {
  const bool green = odd_x != odd_y;
  const u32 own = green ? (across + 1) >> 1 : centre;
  const u32 other = ((green ? 2 * down : corners) + 2) >> 2;
  pixel[0] = odd_y != 0 ? other : own;
  pixel[1] = green ? centre : (across + down + 2) >> 2;
  pixel[2] = odd_y != 0 ? own : other;
  pixel[3] = size == 1 ? 0xff : 0xffff;
}

// The same around the inner sample `at`.
INLINE void demosaic_pixel(u32* pixel, GLOBAL const unsigned char* at, i64 pitch, int size,
                           int odd_x, int odd_y) {
  GLOBAL const unsigned char* above = at - pitch;
  GLOBAL const unsigned char* below = at + pitch;
  const u32 across = mosaic_sample(at - size, size) + mosaic_sample(at + size, size);
  const u32 down = mosaic_sample(above, size) + mosaic_sample(below, size);
  const u32 corners = mosaic_sample(above - size, size) + mosaic_sample(above + size, size) +
                      mosaic_sample(below - size, size) + mosaic_sample(below + size, size);
  mix_colours(pixel, mosaic_sample(at, size), across, down, corners, size, odd_x, odd_y);
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
