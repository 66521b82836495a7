// A warp's pixels, from taps that are read where they lie.

// Pixels that are sampled together. Several cubic ones take long to compile, unless they are plain.
#define TOGETHER (TAPS > 2 && (STAGED || !PLAIN) ? 1 : COLUMNS)

// Whether a row of taps is blended straight from the words in memory.
#define READS_WORDS (PLAIN && TAPS * SAMPLES > 2 && TAPS > 1 && SAMPLE_TYPE < INT32)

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
    } else if (adjacent) {
      load_pixel(pixels[i][operand], from + i * bytes, format);
    } else {
      read_pixel(pixels[i][operand], view, format, x + i, y);
    }
  }
}

#define LOAD_RUN(i, buffer, format) load_run(pixels[k], i, frame->views[i], format, x, y);

// `rows` below `from`. Left alone, the compiler adds the parts of each address up again.
INLINE GLOBAL u8* rows_below(GLOBAL u8* from, View view, u32 rows) {
#if PTX_ARCH
  i64 address = (i64)from;
  asm("mad.lo.s64 %0, %1, %2, %0;" : "+l"(address) : "l"((i64)rows), "l"(view.row));
  return global_pointer(address);
#else
  return from + rows * view.row;
#endif
}

// The taps `down` rows from (x, y). Rows that are aligned share their place in a word.
INLINE void load_taps(u32* words, View view, int format, int x, int y, int down) {
  GLOBAL const u8* from = rows_below(pixel_at(view, format, x, 0), view, y);
  const int unit = unit_of(pixel_size(format), alignment_of(format));
  if (unit < 4 && alignment_of(format) >= 4) {
    load_shifted(words, word_start(from) + down * view.row, (u32)(size_t)from & 3,
                 TAPS * pixel_size(format));
  } else {
    load_bytes(words, from + down * view.row, TAPS * pixel_size(format), unit);
  }
}

#define LOAD_WORDS(i, buffer, format) \
  load_taps(words[k], frame->views[i], format, x, y, tap_offset(row));

// For spots whose taps all lie in the source.
INLINE void sample_inside(const Frame* frame, const Spot* spots, bool coarse,
                          u32 results[][SAMPLES]) {
  Blend blends[TOGETHER];
  UNROLL
  for (int row = 0; row < TAPS; ++row) {
#if READS_WORDS
    u32 words[TOGETHER][SPAN_WORDS];
    UNROLL
    for (int k = 0; k < TOGETHER; ++k) {
      const int x = spots[k].x - ROUNDER_BITS - TAPS_BEFORE;
      const int y = spots[k].y - ROUNDER_BITS;
      EACH_SOURCE(LOAD_WORDS)
    }
    UNROLL
    for (int k = 0; k < TOGETHER; ++k)
      blend_words(blends + k, spots[k], row, words[k], SAMPLES, coarse);
#else
    u32 pixels[TOGETHER][TAPS][OPERANDS][4];
    UNROLL
    for (int k = 0; k < TOGETHER; ++k) {
      const int x = spots[k].x - ROUNDER_BITS - TAPS_BEFORE;
      const int y = spots[k].y - ROUNDER_BITS + tap_offset(row);
      EACH_SOURCE(LOAD_RUN)
    }
    UNROLL
    for (int k = 0; k < TOGETHER; ++k) {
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
  for (int k = 0; k < TOGETHER; ++k) finish_blend(blends + k, results[k]);
}

INLINE void fill_pixel(const Warp* warp, u32* results) {
  UNROLL
  for (int c = 0; c < SAMPLES; ++c)
    results[c] = TAPS == 1 ? warp->value[c] : float_bits(to_float(warp->value[c], SAMPLE_TYPE));
}

// False if the pixels need the border rule.
INLINE bool sample_together(const Frame* frame, const Warp* warp, float positions[][2],
                            u32 results[][SAMPLES]) {
  Spot spots[TOGETHER];
  bool inside = true;
  bool coarse = HAS_DOTS && TAPS == 2 && READS_WORDS && !STAGED;
  UNROLL
  for (int k = 0; k < TOGETHER; ++k) {
    spots[k] = spot_at(positions[k][0], positions[k][1]);
    inside &= is_within(frame, spots[k], 0);
    coarse &= spots[k].x >= ROUNDER_BITS + COARSE_COLUMN;
  }
  if (inside) {
    coarse ? sample_inside(frame, spots, true, results)
           : sample_inside(frame, spots, false, results);
    return true;
  }
  bool outside = warp->border == BORDER_CONSTANT;
  UNROLL
  for (int k = 0; k < TOGETHER; ++k) {
    outside &= !is_within(frame, spots[k], TAPS - 1);
    fill_pixel(warp, results[k]);
  }
  return outside;
}

// It overwrites `positions`.
INLINE void sample_direct(const Frame* frame, const Warp* warp, float positions[][2],
                          u32 results[][SAMPLES]) {
  if (TOGETHER > 1 && sample_together(frame, warp, positions, results)) return;
  // The arrays move along, since registers cannot be indexed.
  NO_UNROLL
  for (int k = 0; k < COLUMNS; ++k) {
    UNROLL
    for (int i = SAMPLES; i < COLUMNS * SAMPLES; ++i)
      results[i / SAMPLES - 1][i % SAMPLES] = results[i / SAMPLES][i % SAMPLES];
    if (TOGETHER > 1 || !sample_together(frame, warp, positions, results + COLUMNS - 1))
      sample_anywhere(frame, warp, positions[0], results[COLUMNS - 1]);
    UNROLL
    for (int i = 2; i < 2 * COLUMNS; ++i) positions[i / 2 - 1][i % 2] = positions[i / 2][i % 2];
  }
}
