// The layout of resampling tables. A table has `stride` quads for each output position.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/weights.h"
namespace foveal::dialect {
#endif

// In the order of Sampling.
#define NEAREST 0
#define LINEAR_FIXED 1
#define LINEAR_FLOAT 2
#define WINDOW 3
#define WINDOW_ACROSS 4
#define WINDOW_DOWN 5

#if HAS_FLOAT64

// For words of four pixels: each quad has the low, middle and signed high bytes of four weights,
// and then the window's first word times 256, plus its number of words.
INLINE void fill_word_weights(GLOBAL Quad* entry, int stride, Window window) {
  const int skipped = window.first % 4;
  const int words = (skipped + window.count + 3) / 4;
  NO_UNROLL
  for (int word = 0; word < stride; ++word) {
    u32 low = 0;
    u32 middle = 0;
    u32 high = 0;
    NO_UNROLL
    for (int i = 0; i < 4; ++i) {
      const u32 weight = fixed_window_weight(window, 4 * word + i - skipped);
      low |= (weight & 255) << 8 * i;
      middle |= (weight >> 8 & 255) << 8 * i;
      high |= (weight >> 16 & 255) << 8 * i;
    }
    entry[word] = make_quad(low, middle, high, window.first / 4 * 256 + words);
  }
}

// For single taps: (first, count), and then 8 bytes per tap, an int or a double.
INLINE void fill_tap_weights(GLOBAL Quad* entry, Window window, bool fixed) {
  entry[0] = make_quad(window.first, window.count, 0, 0);
  NO_UNROLL
  for (int tap = 0; tap < window.count; ++tap) {
    if (fixed) {
      ((GLOBAL i64*)(entry + 1))[tap] = fixed_window_weight(window, tap);
    } else {
      ((GLOBAL double*)(entry + 1))[tap] = window_weight(window, tap);
    }
  }
}

// Fills entry `index` of an image's two tables, counting x first.
INLINE void fill_entry(GLOBAL Quad* tables, Tiling tiling, int index, int sampling, int shape,
                       bool fixed) {
  const bool across = index < tiling.x.count;
  const Axis axis = across ? tiling.x : tiling.y;
  if (!across) index -= tiling.x.count;
  if (index >= axis.count) return;
  const int position = axis.first + index;
  GLOBAL Quad* entry = tables + axis.table + (i64)index * axis.stride;
  if (sampling == NEAREST) {
    *entry = make_quad(nearest_index(axis, position), 0, 0, 0);
  } else if (sampling < WINDOW) {
    *entry = linear_taps(axis, position, across, sampling == LINEAR_FIXED);
  } else if (sampling == WINDOW) {
    fill_word_weights(entry, axis.stride, window_at(axis, position, shape));
  } else if (across == (sampling == WINDOW_ACROSS)) {
    fill_tap_weights(entry, window_at(axis, position, shape), fixed);
  } else {
    *entry = make_quad(position, 0, 0, 0);
  }
}

#endif

STRUCT(TableArguments) {
  Tiling tiling;  // unless `ragged`, which finds one per image at the start of the tables
  int ragged;
  int sampling;
  int shape;
  int fixed;
};

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
