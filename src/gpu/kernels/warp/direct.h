// A warp's pixels, from taps that are read where they lie.

// Four rows of a fused source, unrolled, would take seconds to compile.
#if TAPS > 2 && (SOURCE_STEPS > 0 || STAGED)
#define EACH_ROW NO_UNROLL
#else
#define EACH_ROW UNROLL
#endif

// Whether a row of taps is blended straight from the words in memory.
#define READS_WORDS (PLAIN && TAPS * SAMPLES > 2 && TAPS > 1 && SAMPLE_TYPE < INT32)

STRUCT(Positions) {
  u32 x[SPAN_WORDS];
  u32 y[SPAN_WORDS];
};

// Those past the end of the row repeat its last one.
INLINE void find_positions(const Frame* frame, const Warp* warp, int x, int y, Positions* found) {
  const int last = frame->tiling.width - 1;
#if POSITIONS == MAPS
  const View map_x = frame->views[FIRST_INPUT];
  const View map_y = frame->views[FIRST_INPUT + 1];
  if (stepping_of(INPUT_FORMAT_0) == DENSE && stepping_of(INPUT_FORMAT_1) == DENSE &&
      x + SPAN - 1 <= last) {
    load_span(found->x, map_x, INPUT_FORMAT_0, x, y);
    load_span(found->y, map_y, INPUT_FORMAT_1, x, y);
    return;
  }
#endif
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    float position[2];
    position_of(frame, warp, min(x + k, last), y, position);
    found->x[k] = float_bits(position[0]);
    found->y[k] = float_bits(position[1]);
  }
}

// Whether the first tap lies from `margin` before the source to where the last one is that far
// past.
INLINE bool is_within(const Frame* frame, Spot spot, int margin) {
  const u32 start = ROUNDER_BITS + TAPS_BEFORE - margin;
  const int spare = 2 * margin - (TAPS - 1);
  return spot.x - start < (u32)max(frame->tiling.x.source + spare, 0) &&
         spot.y - start < (u32)max(frame->tiling.y.source + spare, 0);
}

// TAPS adjacent pixels. Those that would take many narrow loads come in a few whole words.
INLINE void load_run(u32 pixels[TAPS][OPERANDS][4], int operand, View view, int format, int x,
                     int y) {
  GLOBAL const u8* from = pixel_at(view, format, x, y);
  const int bytes = pixel_size(format);
  const int unit = unit_of(bytes, alignment_of(format));
  const bool adjacent = stepping_of(format) == DENSE && !shift_x_of(format);
  const bool in_words = adjacent && unit < 4 && TAPS * bytes > 3 * unit && bytes <= 8;
  u32 words[SPAN_WORDS];
  if (in_words) load_bytes(words, from, TAPS * bytes, 1);
  UNROLL
  for (int i = 0; i < TAPS; ++i) {
    if (in_words) {
      get_pixel(pixels[i][operand], words, i, format);
    } else {
      load_pixel(pixels[i][operand], adjacent ? from + i * bytes : pixel_at(view, format, x + i, y),
                 format);
    }
  }
}

#define LOAD_RUN(i, buffer, format) load_run(pixels[k], i, frame->views[i], format, x, y);

#define LOAD_WORDS(i, buffer, format)                                                         \
  load_bytes(words[k],                                                                        \
             pixel_at(frame->views[i], format, x, y) + tap_offset(row) * frame->views[i].row, \
             TAPS * pixel_size(format), unit_of(pixel_size(format), alignment_of(format)));

// For spots whose taps all lie in the source.
INLINE void sample_inside(const Frame* frame, const Spot* spots, bool coarse,
                          u32 samples[][SAMPLES]) {
  Blend blends[SPAN];
  EACH_ROW
  for (int row = 0; row < TAPS; ++row) {
#if READS_WORDS
    u32 words[SPAN][SPAN_WORDS];
    UNROLL
    for (int k = 0; k < SPAN; ++k) {
      const int x = spots[k].x - ROUNDER_BITS - TAPS_BEFORE;
      const int y = spots[k].y - ROUNDER_BITS;
      EACH_SOURCE(LOAD_WORDS)
    }
    UNROLL
    for (int k = 0; k < SPAN; ++k)
      blend_words(blends + k, spots[k], row, words[k], SAMPLES, coarse);
#else
    u32 pixels[SPAN][TAPS][OPERANDS][4];
    UNROLL
    for (int k = 0; k < SPAN; ++k) {
      const int x = spots[k].x - ROUNDER_BITS - TAPS_BEFORE;
      const int y = spots[k].y - ROUNDER_BITS + tap_offset(row);
      EACH_SOURCE(LOAD_RUN)
    }
    UNROLL
    for (int k = 0; k < SPAN; ++k) {
      u32 taps[TAPS][SAMPLES];
      UNROLL
      for (int i = 0; i < TAPS; ++i) {
        before(pixels[k][i], frame->uniforms, taps[i]);
        UNROLL
        for (int c = 0; c < SAMPLES; ++c) taps[i][c] = to_tap(taps[i][c]);
      }
      blend_row(blends + k, spots[k], row, taps);
    }
#endif
  }
  UNROLL
  for (int k = 0; k < SPAN; ++k) finish_blend(blends + k, samples[k]);
}

INLINE void fill_span(const Warp* warp, u32 samples[][SAMPLES]) {
  UNROLL
  for (int i = 0; i < SPAN * SAMPLES; ++i)
    samples[i / SAMPLES][i % SAMPLES] = warp->value[i % SAMPLES];
}

// False if the span needs the border rule, and so make_pixel().
INLINE bool sample_direct(const Frame* frame, const Warp* warp, const Positions* positions,
                          u32 samples[][SAMPLES]) {
  Spot spots[SPAN];
  bool inside = true;
  bool coarse = HAS_DOTS && TAPS == 2 && READS_WORDS && !STAGED;
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    spots[k] = spot_at(bits_float(positions->x[k]), bits_float(positions->y[k]));
    inside &= is_within(frame, spots[k], 0);
    coarse &= spots[k].x >= ROUNDER_BITS + COARSE_COLUMN;
  }
  if (inside) {
    coarse ? sample_inside(frame, spots, true, samples)
           : sample_inside(frame, spots, false, samples);
    return true;
  }
  bool outside = warp->border == BORDER_CONSTANT;
  UNROLL
  for (int k = 0; k < SPAN; ++k) outside &= !is_within(frame, spots[k], TAPS - 1);
  fill_span(warp, samples);
  return outside;
}
