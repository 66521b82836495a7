// The resample pattern where each output pixel fetches its own taps. A thread keeps the columns of
// one span and walks down its tile.

#if SAMPLING == NEAREST

INLINE void sample(const Frame* frame, GLOBAL const Quad* entry, Quad across, Quad down,
                   u32* samples) {
  read_source(frame, across.x, down.x, samples);
}

#elif SAMPLING == LINEAR_FIXED || SAMPLING == LINEAR_FLOAT

// Two adjacent pixels. Those that would take many narrow loads come in a few whole words.
INLINE void load_pair(u32* left, u32* right, View view, int format, int x, int y) {
  GLOBAL const u8* from = pixel_at(view, format, x, y);
  const int bytes = pixel_size(format);
  const bool adjacent = stepping_of(format) == DENSE && !shift_x_of(format);
  if (adjacent && channels_of(format) >= 3 && element_size(format) < 4 &&
      unit_of(bytes, alignment_of(format)) < 4) {
    u32 words[4];
    load_bytes(words, from, 2 * bytes, 1);
    get_pixel(left, words, 0, format);
    get_pixel(right, words, 1, format);
  } else {
    load_pixel(left, from, format);
    load_pixel(right, adjacent ? from + bytes : pixel_at(view, format, x + 1, y), format);
  }
}

#define LOAD_PAIR(i, buffer, format) load_pair(left[i], right[i], frame->views[i], format, x, y);

INLINE void read_pair(const Frame* frame, int x, int y, u32 taps[2][4]) {
  u32 left[OPERANDS][4];
  u32 right[OPERANDS][4];
  EACH_SOURCE(LOAD_PAIR)
  before(left, frame->uniforms, taps[0]);
  before(right, frame->uniforms, taps[1]);
}

INLINE float blend(float a, float b, Quad taps) {
  return multiply32(a, bits_float(taps.z)) + multiply32(b, bits_float(taps.w));
}

INLINE void sample(const Frame* frame, GLOBAL const Quad* entry, Quad across, Quad down,
                   u32* samples) {
  u32 upper[2][4];
  u32 lower[2][4];
  read_pair(frame, across.x, down.x, upper);
  read_pair(frame, across.x, down.y, lower);
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
#if SAMPLING == LINEAR_FIXED
    // OpenCV drops low bits at each of these steps.
    const u32 above = (upper[0][c] * across.z + upper[1][c] * across.w) >> 4;
    const u32 below = (lower[0][c] * across.z + lower[1][c] * across.w) >> 4;
    samples[c] = ((above * down.z >> 16) + ((below * down.w + (2 << 16)) >> 16)) >> 2;
#else
    const float above =
        blend(to_float(upper[0][c], SAMPLE_TYPE), to_float(upper[1][c], SAMPLE_TYPE), across);
    const float below =
        blend(to_float(lower[0][c], SAMPLE_TYPE), to_float(lower[1][c], SAMPLE_TYPE), across);
    samples[c] = from_float(blend(above, below, down), SAMPLE_TYPE);
#endif
  }
}

#else

// One pass of Pillow's window: in fixed point for bytes, and otherwise in float64.
INLINE void sample(const Frame* frame, GLOBAL const Quad* entry, Quad across, Quad down,
                   u32* samples) {
  const bool is_across = SAMPLING == WINDOW_ACROSS;
#if SAMPLE_TYPE == UINT8
  int sums[4] = {0, 0, 0, 0};
#else
  double sums[4] = {0.0, 0.0, 0.0, 0.0};
#endif
  for (int tap = 0; tap < (int)(is_across ? across.y : down.y); ++tap) {
    u32 channels[4];
    read_source(frame, across.x + (is_across ? tap : 0), down.x + (is_across ? 0 : tap), channels);
    UNROLL
    for (int c = 0; c < SAMPLES; ++c) {
#if SAMPLE_TYPE == UINT8
      sums[c] += (int)channels[c] * (int)((GLOBAL const i64*)(entry + 1))[tap];
#else
      sums[c] +=
          multiply64(to_float(channels[c], SAMPLE_TYPE), ((GLOBAL const double*)(entry + 1))[tap]);
#endif
    }
  }
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
#if SAMPLE_TYPE == UINT8
    samples[c] = from_int((sums[c] + (1 << (WINDOW_BITS - 1))) >> WINDOW_BITS, UINT8);
#else
    samples[c] =
        from_float((float)(SAMPLE_TYPE < FLOAT16 ? floor(sums[c] + 0.5) : sums[c]), SAMPLE_TYPE);
#endif
  }
}

#endif

INLINE void gather_tile(const Frame* frame, GLOBAL const Quad* tables) {
  const Tiling tiling = frame->tiling;
  const int tile_row = row_of(frame, GROUP_X);
  const int first =
      (GROUP_X - tile_row * tiling.columns) * tiling.tile_width + THREAD % LANES * SPAN;
  if (first >= tiling.width) return;
  const int count = min(tiling.width - first, SPAN);

  GLOBAL const Quad* column_entries[SPAN];
  Quad columns[SPAN];
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    column_entries[k] = entry_of(tables, tiling.x, first + min(k, count - 1));
    columns[k] = *column_entries[k];
  }
  const int top = tile_row * tiling.tile_height;
  const int bottom = min(top + tiling.tile_height, tiling.height);
  NO_UNROLL
  for (int y = top + THREAD / LANES; y < bottom; y += THREADS / LANES) {
    GLOBAL const Quad* row_entry = entry_of(tables, tiling.y, y);
    const Quad row = *row_entry;
    u32 words[OPERANDS][SPAN_WORDS];
    UNROLL
    for (int k = 0; k < SPAN; ++k) {
      u32 samples[4];
      sample(frame, SAMPLING == WINDOW_ACROSS ? column_entries[k] : row_entry, columns[k], row,
             samples);
      u32 pixels[OPERANDS][4];
      const int x = first + min(k, count - 1);
      EACH_INPUT(LOAD_PIXEL)
      after(pixels, frame->uniforms, 0, samples);
      EACH_OUTPUT(PUT_SPAN_PIXEL)
    }
    const int x = first;
    EACH_OUTPUT(STORE_SPAN)
  }
}

KERNEL void gather(KERNEL_PARAMETERS) {
  OPEN_FRAME
  gather_tile(&frame, tables);
}
