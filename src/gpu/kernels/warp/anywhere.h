// A warp's pixels one at a time, with the border rule.

INLINE void position_of(const Frame* frame, const Warp* warp, int x, int y, float* position) {
#if POSITIONS == MAPS
  position[0] = *(GLOBAL const float*)pixel_at(frame->views[FIRST_INPUT], INPUT_FORMAT_0, x, y);
  position[1] = *(GLOBAL const float*)pixel_at(frame->views[FIRST_INPUT + 1], INPUT_FORMAT_1, x, y);
#else
  find_position(warp, (float)x, start_of_row(warp, (float)y), false, position);
#endif
}

// `x` and `y` come from border_index(). The read is made even for the constant, so that those of
// several taps are in flight together.
INLINE void read_or_fill(const Frame* frame, const Warp* warp, int x, int y, u32* channels) {
  read_source(frame, max(x, 0), max(y, 0), channels);
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) channels[c] = (x | y) < 0 ? warp->value[c] : channels[c];
}

// As fetch_ahead(), which takes a whole cache line, but only for the part that is wanted.
INLINE void touch(GLOBAL const u8* byte) {
#if PTX_ARCH >= 90 && defined(__CUDA_ARCH__)
  u32 unused;
  asm volatile("ld.volatile.global.u8 %0, [%1];" : "=r"(unused) : "l"(byte));
#endif
}

#define TOUCH_PIXEL(i, buffer, format) touch(pixel_at(frame->views[i], format, x, y));

INLINE void sample_anywhere(const Frame* frame, const Warp* warp, const float* position,
                            u32* results) {
  const Spot spot = bounded_spot_at(position[0], position[1]);
  int columns[TAPS];
  UNROLL
  for (int i = 0; i < TAPS; ++i) {
    columns[i] =
        border_index(spot.x - ROUNDER_BITS - TAPS_BEFORE + i, frame->tiling.x.source, warp->border);
  }
  int lines[TAPS];
  UNROLL
  for (int row = 0; row < TAPS; ++row) {
    lines[row] =
        border_index(spot.y - ROUNDER_BITS + tap_offset(row), frame->tiling.y.source, warp->border);
  }
  if (TINY && BEGINS_LATE) {
    UNROLL
    for (int row = 0; row < TAPS; ++row) {
      const int x = max(columns[0], 0);
      const int y = max(lines[row], 0);
      EACH_SOURCE(TOUCH_PIXEL)
    }
    begin_kernel();
  }
  Blend blend;
#if TAPS > 2 && (SOURCE_STEPS > 0 || !TINY)
  NO_UNROLL
#else
  UNROLL
#endif
  for (int row = 0; row < TAPS; ++row) {
    u32 taps[TAPS][SAMPLES];
    UNROLL
    for (int i = 0; i < TAPS; ++i) {
      read_or_fill(frame, warp, columns[i], lines[0], taps[i]);
      UNROLL
      for (int c = 0; c < SAMPLES; ++c) taps[i][c] = to_tap(taps[i][c]);
    }
    blend_row(&blend, spot, row, taps);
    UNROLL
    for (int i = 1; i < TAPS; ++i) lines[i - 1] = lines[i];
  }
  finish_blend(&blend, results);
}
