// The arcs of a ring of 16 pixels. The host compiler includes this file too, and works in bytes.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
using Level = u8;
#define LOCAL_POINTER
#define ARC_INLINE [[gnu::always_inline]] inline
#define ARC_UNROLL _Pragma("GCC unroll 16")
#else
#define Level int
#define ARC_INLINE INLINE
#define ARC_UNROLL UNROLL
#endif

#define RING_RADIUS 3

STRUCT(PeakParameters) {
  int width, height;  // of the result
  int threshold;
  int suppress;
};

// How far across pixel k of the ring lies. That of k + 4 is how far down.
ARC_INLINE int ring_offset(int k) {
  const int size = min(min(k % 8, 8 - k % 8), RING_RADIUS);
  return k % 16 < 8 ? size : -size;
}

ARC_INLINE Level darker(Level a, Level b) { return a < b ? a : b; }
ARC_INLINE Level brighter(Level a, Level b) { return a < b ? b : a; }

ARC_INLINE Level contrast(Level centre, Level bright, Level dark) {
  return brighter(brighter(bright, centre) - centre, centre - darker(dark, centre));
}

// No arc is stronger than this, as each has one of any two opposite pixels.
ARC_INLINE Level arc_bound(Level centre, Level above, Level below, Level left, Level right) {
  return contrast(centre, darker(brighter(above, below), brighter(left, right)),
                  brighter(darker(above, below), darker(left, right)));
}

// By how much the best arc of nine pixels is brighter or darker than the centre. The two arcs from
// 2k and 2k + 1 share their inner eight.
ARC_INLINE Level arc_strength(Level centre, const Level* ring) {
  Level low[8], high[8];
  ARC_UNROLL
  for (int k = 0; k < 8; ++k) {
    low[k] = darker(ring[2 * k + 1], ring[(2 * k + 2) % 16]);
    high[k] = brighter(ring[2 * k + 1], ring[(2 * k + 2) % 16]);
  }
  Level bright = 0;
  Level dark = 255;
  ARC_UNROLL
  for (int k = 0; k < 8; ++k) {
    const Level least =
        darker(darker(low[k], low[(k + 1) % 8]), darker(low[(k + 2) % 8], low[(k + 3) % 8]));
    const Level most = brighter(brighter(high[k], high[(k + 1) % 8]),
                                brighter(high[(k + 2) % 8], high[(k + 3) % 8]));
    bright = brighter(bright, darker(least, brighter(ring[2 * k], ring[(2 * k + 9) % 16])));
    dark = darker(dark, brighter(most, darker(ring[2 * k], ring[(2 * k + 9) % 16])));
  }
  return contrast(centre, bright, dark);
}

// Each row points at the pixel's own column.
ARC_INLINE Level unless_rivalled(LOCAL_POINTER const u8* above, LOCAL_POINTER const u8* middle,
                                 LOCAL_POINTER const u8* below) {
  Level rival = brighter(brighter(middle[-1], middle[1]), 1);
  ARC_UNROLL
  for (int i = -1; i <= 1; ++i) rival = brighter(rival, brighter(above[i], below[i]));
  return middle[0] > rival ? middle[0] : 0;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
