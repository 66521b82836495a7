// The layouts of resampling tables.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/resample/weights.h"
namespace foveal::dialect {
#endif

// A Taps for each output position.
#define AS_TAPS 0
// The others have `stride` quads for each position. Here each quad is for a word of four pixels: it
// has the low, middle and signed high bytes of their weights, and then the window's first word
// times 256, plus its number of words.
#define AS_WORDS 1
// (first, count, the bits of sum_scale(), skipped), and then a weight per tap, padded with zeros to
// a multiple of four. A window may start early, with `skipped` zeros: see TableArguments.
#define AS_FLOATS 2
#define AS_INTS 3
#define AS_DOUBLES 4

STRUCT(TableArguments) {
  Tiling tiling;  // unless `ragged`, which finds one per image at the start of the tables
  int ragged;
  int layout;
  int weighting;
  int bytes;
  int run;   // if not 0, a window across stays inside the row when padded to a multiple of this
  int ring;  // if not 0, each window down has just so many taps, the padding first
  int span;  // if not 0, a window across starts at a multiple of this
};

#if HAS_FLOAT64

INLINE void fill_window(GLOBAL Quad* entry, int stride, Window window, int skipped,
                        TableArguments how) {
  const int layout = how.layout;
  const int words = (skipped + window.count + 3) / 4;
  const int taps = layout == AS_WORDS ? 4 * stride : (stride - 1) * (layout == AS_DOUBLES ? 2 : 4);
  Quad packed = make_quad(0, 0, 0, window.first / 4 * 256 + words);
  NO_UNROLL
  for (int i = 0; i < taps; ++i) {
    const double weight =
        coarse_weight(window_weight(window, i - skipped), how.weighting, how.bytes != 0);
    const u32 fixed = fixed_weight(weight);
    if (layout == AS_DOUBLES) {
      ((GLOBAL double*)(entry + 1))[i] = weight;
    } else if (layout != AS_WORDS) {
      ((GLOBAL u32*)(entry + 1))[i] = layout == AS_INTS ? fixed : float_bits((float)weight);
    } else {
      packed.x = packed.x >> 8 | fixed << 24;
      packed.y = packed.y >> 8 | fixed >> 8 << 24;
      packed.z = packed.z >> 8 | fixed >> 16 << 24;
      if (i % 4 == 3) entry[i / 4] = packed;
    }
  }
}

// Fills entry `index` of an image's two tables, counting x first.
INLINE void fill_entry(GLOBAL Quad* tables, Tiling tiling, int index, TableArguments how) {
  const bool across = index < tiling.x.count;
  const Axis axis = across ? tiling.x : tiling.y;
  if (!across) index -= tiling.x.count;
  if (index >= axis.count) return;
  const int position = position_of(axis, index);
  if (how.layout == AS_TAPS) {
    ((GLOBAL Taps*)(tables + axis.table))[index] =
        taps_at(axis, position, how.weighting, across, how.bytes != 0);
    return;
  }
  GLOBAL Quad* entry = tables + axis.table + (i64)index * axis.stride;
  const Window window = weigh_window(window_at(axis, position, how.weighting, how.bytes != 0));
  int skipped = how.layout == AS_WORDS ? window.first % 4 : 0;
  if (across && how.run != 0)
    skipped = max(window.first + (window.count + how.run - 1) / how.run * how.run - axis.source, 0);
  if (across && how.span != 0) skipped = window.first % how.span;
  if (!across && how.ring != 0) skipped = how.ring - window.count;
  *entry = make_quad(window.first - skipped, window.count + skipped,
                     float_bits(sum_scale(tiling.x, tiling.y, how.weighting)), skipped);
  fill_window(entry, axis.stride, window, skipped, how);
}

#endif

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
