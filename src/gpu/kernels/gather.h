// The resample pattern where each output pixel fetches its own taps. A thread keeps the columns of
// one span and walks down consecutive rows. Each sampling has a sample_span(), which may keep a
// `Kept` from one row for the next.

STRUCT(Columns) {
  GLOBAL const Quad* entries[SPAN];
  Quad taps[SPAN];
};

#if SAMPLING == NEAREST

STRUCT(Kept) {
  int rows[2];
  u32 samples[SPAN][4];
};

INLINE void sample_span(const Frame* frame, const Columns* columns, GLOBAL const Quad* entry,
                        Quad down, Kept* kept, u32 samples[SPAN][4]) {
  if ((int)down.x != kept->rows[0]) {
    UNROLL
    for (int k = 0; k < SPAN; ++k) read_source(frame, columns->taps[k].x, down.x, kept->samples[k]);
    kept->rows[0] = down.x;
  }
  UNROLL
  for (int i = 0; i < SPAN * SAMPLES; ++i)
    samples[i / SAMPLES][i % SAMPLES] = kept->samples[i / SAMPLES][i % SAMPLES];
}

#elif SAMPLING == LINEAR_FIXED || SAMPLING == LINEAR_FLOAT

// The upper and the lower source row, blended across.
STRUCT(Kept) {
  int rows[2];
  u32 sums[2][SPAN][4];
};

// Where `before` only picks channels, both taps of bytes pass through it as one `left`, in the form
// that the dot product takes.
#define PAIRED (SAMPLING == LINEAR_FIXED && SOURCE_STEPS == 0)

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
    UNROLL
    for (int c = 0; PAIRED && c < channels_of(format); ++c) {
      left[c] = pick_bytes(words[0], words[1], c | (c + channels_of(format)) << 4);
    }
  } else {
    load_pixel(left, from, format);
    load_pixel(right, adjacent ? from + bytes : pixel_at(view, format, x + 1, y), format);
    UNROLL
    for (int c = 0; PAIRED && c < channels_of(format); ++c)
      left[c] = pick_bytes(left[c], right[c], 0x40);
  }
}

#define LOAD_PAIR(i, buffer, format) \
  load_pair(pairs[k][0][i], pairs[k][1][i], frame->views[i], format, columns->taps[k].x, y);

INLINE void load_row(const Frame* frame, const Columns* columns, int y,
                     u32 pairs[SPAN][2][OPERANDS][4]) {
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    EACH_SOURCE(LOAD_PAIR)
  }
}

INLINE float blend_floats(float a, float b, Quad taps) {
  return multiply32(a, bits_float(taps.z)) + multiply32(b, bits_float(taps.w));
}

// In fixed point, OpenCV drops low bits at each step of these two.
INLINE u32 blend_across(u32 left, u32 right, Quad taps) {
  if (PAIRED) return dot_pair(left, taps.z | taps.w << 16) >> 4;
  if (SAMPLING == LINEAR_FIXED) return (left * taps.z + right * taps.w) >> 4;
  return float_bits(blend_floats(to_float(left, SAMPLE_TYPE), to_float(right, SAMPLE_TYPE), taps));
}

INLINE u32 blend_down(u32 upper, u32 lower, Quad taps) {
  if (SAMPLING == LINEAR_FIXED)
    return (((upper * taps.z + (2 << 16)) & 0xffff0000) + lower * taps.w) >> 18;
  return from_float(blend_floats(bits_float(upper), bits_float(lower), taps), SAMPLE_TYPE);
}

INLINE void blend_row(const Frame* frame, const Columns* columns, u32 pairs[SPAN][2][OPERANDS][4],
                      u32 sums[SPAN][4]) {
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    u32 left[4];
    u32 right[4];
    before(pairs[k][0], frame->uniforms, left);
    before(pairs[k][1], frame->uniforms, right);
    UNROLL
    for (int c = 0; c < SAMPLES; ++c)
      sums[k][c] = blend_across(left[c], right[c], columns->taps[k]);
  }
}

INLINE void sample_span(const Frame* frame, const Columns* columns, GLOBAL const Quad* entry,
                        Quad down, Kept* kept, u32 samples[SPAN][4]) {
  u32 pairs[2][SPAN][2][OPERANDS][4];
  if ((int)down.x == kept->rows[1]) {
    load_row(frame, columns, down.y, pairs[1]);
    UNROLL
    for (int i = 0; i < SPAN * SAMPLES; ++i)
      kept->sums[0][i / SAMPLES][i % SAMPLES] = kept->sums[1][i / SAMPLES][i % SAMPLES];
    blend_row(frame, columns, pairs[1], kept->sums[1]);
  } else if ((int)down.x != kept->rows[0] || (int)down.y != kept->rows[1]) {
    load_row(frame, columns, down.x, pairs[0]);
    load_row(frame, columns, down.y, pairs[1]);
    blend_row(frame, columns, pairs[0], kept->sums[0]);
    blend_row(frame, columns, pairs[1], kept->sums[1]);
  }
  kept->rows[0] = down.x;
  kept->rows[1] = down.y;
  UNROLL
  for (int i = 0; i < SPAN * SAMPLES; ++i) {
    const int k = i / SAMPLES;
    const int c = i % SAMPLES;
    samples[k][c] = blend_down(kept->sums[0][k][c], kept->sums[1][k][c], down);
  }
}

#else

STRUCT(Kept) { int rows[2]; };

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

INLINE void sample_span(const Frame* frame, const Columns* columns, GLOBAL const Quad* entry,
                        Quad down, Kept* kept, u32 samples[SPAN][4]) {
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    sample(frame, SAMPLING == WINDOW_ACROSS ? columns->entries[k] : entry, columns->taps[k], down,
           samples[k]);
  }
}

#endif

INLINE void gather_tile(const Frame* frame, GLOBAL const Quad* tables) {
  const Tiling tiling = frame->tiling;
  const int tile_row = row_of(frame, GROUP_X);
  const int first =
      (GROUP_X - tile_row * tiling.columns) * tiling.tile_width + THREAD % LANES * SPAN;
  const int rows = tiling.tile_height / (THREADS / LANES);
  const int top = tile_row * tiling.tile_height + THREAD / LANES * rows;
  const int bottom = min(top + rows, tiling.height);
  if (first >= tiling.width || top >= bottom) return;
  const int count = min(tiling.width - first, SPAN);

  Quad next = *entry_of(tables, tiling.y, top);
  Columns columns;
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    columns.entries[k] = entry_of(tables, tiling.x, first + min(k, count - 1));
    columns.taps[k] = *columns.entries[k];
  }
  begin_kernel();
  Kept kept;
  kept.rows[0] = kept.rows[1] = -1;
  NO_UNROLL
  for (int y = top; y < bottom; ++y) {
    const Quad down = next;
    next = *entry_of(tables, tiling.y, min(y + 1, bottom - 1));
    u32 samples[SPAN][4];
    sample_span(frame, &columns, entry_of(tables, tiling.y, y), down, &kept, samples);
    u32 words[OPERANDS][SPAN_WORDS];
    UNROLL
    for (int k = 0; k < SPAN; ++k) {
      u32 pixels[OPERANDS][4];
      const int x = first + min(k, count - 1);
      EACH_INPUT(LOAD_PIXEL)
      after(pixels, frame->uniforms, 0, samples[k]);
      EACH_OUTPUT(PUT_SPAN_PIXEL)
    }
    const int x = first;
    EACH_OUTPUT(STORE_SPAN)
  }
}

KERNEL void gather(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  gather_tile(&frame, tables);
}
