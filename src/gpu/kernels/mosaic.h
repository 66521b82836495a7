// Three colours from a mosaic of 2x2 cells, for inner_spans.h. The parameters are the column and
// row, in a cell, of the result's first channel; its third is diagonally opposite.
//
// The arithmetic works on all the samples of a word at once, in forms that never carry.
#define ENTRY mosaic
#define SIZE (SAMPLE_TYPE == UINT8 ? 1 : 2)
#define ONES (SIZE == 1 ? 0x01010101u : 0x00010001u)
#define WORDS (SPAN * SIZE / 4)

// Two samples' mean rounded down, and in the lowest bit of `odd` whether that lost a half.
STRUCT(Mean) {
  u32 down;
  u32 odd;
};

INLINE Mean mean_of(u32 a, u32 b) {
  const Mean mean = {(a & b) + (((a ^ b) & ~ONES) >> 1), a ^ b};
  return mean;
}

INLINE u32 rounded(Mean mean) { return mean.down + (mean.odd & ONES); }

INLINE u32 mean_of_four(Mean a, Mean b) {
  const Mean both = mean_of(a.down, b.down);
  return both.down + ((both.odd | (a.odd & b.odd)) & ONES);
}

INLINE u32 blend_bits(u32 mask, u32 set, u32 clear) { return (set & mask) | (clear & ~mask); }

// A word of each channel, from (x, y) on. `middle` has the samples to the left, those of the pixels
// and those to the right, and `outer` the means of the samples above and below them.
INLINE void interpolate(const int* parameters, int x, int y, const u32* middle, const Mean* outer,
                        u32* channels) {
  const u32 even = SIZE == 1 ? 0x00ff00ff : 0x0000ffff;
  const u32 green = ((x ^ y ^ parameters[0] ^ parameters[1]) & 1) != 0 ? even : ~even;
  const u32 swapped = 0 - ((y ^ parameters[1]) & 1);
  const Mean sides = mean_of(middle[0], middle[2]);
  const u32 own = blend_bits(green, rounded(sides), middle[1]);
  const u32 other = blend_bits(green, rounded(outer[1]), mean_of_four(outer[0], outer[2]));
  channels[0] = blend_bits(swapped, other, own);
  channels[1] = blend_bits(green, middle[1], mean_of_four(sides, outer[1]));
  channels[2] = blend_bits(swapped, own, other);
  channels[3] = ~0u;
}

INLINE void read_column(const Frame* frame, int x, int y, int shift, u32* middle, Mean* outer) {
  u32 samples[3];
  UNROLL
  for (int i = 0; i < 3; ++i) read_source(frame, x, y - 1 + i, samples + i);
  *middle = samples[1] << shift;
  *outer = mean_of(samples[0] << shift, samples[2] << shift);
}

// The outermost pixels repeat their inner neighbours.
INLINE int inside(int i, int length) { return max(min(i, length - 2), 1); }

INLINE void make_pixel(const Frame* frame, const int* parameters, int x, int y, u32* pixel) {
  x = inside(x, frame->tiling.width);
  y = inside(y, frame->tiling.height);
  u32 middle[3];
  Mean outer[3];
  UNROLL
  for (int i = 0; i < 3; ++i) read_column(frame, x - 1 + i, y, 0, middle + i, outer + i);
  interpolate(parameters, x, y, middle, outer, pixel);
  UNROLL
  for (int c = 0; c < 4; ++c) pixel[c] = get_element(pixel + c, 0, SIZE);
}

// A word of each channel as packed pixels.
INLINE void interleave(const u32* channels, u32* words) {
  const int count = RESULT_CHANNELS;
  UNROLL
  for (int i = 0; i < 4; ++i) {
    if (i >= count) continue;
    words[i] = channels[0];
    UNROLL
    for (int c = 1; c < 4; ++c) {
      u32 picks = 0;
      UNROLL
      for (int byte = 0; byte < 4; ++byte) {
        const int element = (4 * i + byte) / SIZE;
        const int from = element / count * SIZE + byte % SIZE;
        picks |= (element % count == c ? 4 + from : c == 1 ? from : byte) << 4 * byte;
      }
      if (c < count) words[i] = pick_bytes(words[i], channels[c], picks);
    }
  }
}

INLINE void make_span(const Frame* frame, const int* parameters, int x, int row) {
  const int y = inside(row, frame->tiling.height);
  u32 words[1][SPAN_WORDS];
  u32 samples[SPAN][RESULT_SAMPLES];
  u32 rows[3][SPAN_WORDS];
  u32 middle[WORDS + 2];
  Mean outer[WORDS + 2];
  UNROLL
  for (int i = 0; i < 3; ++i) {
    read_source_words(frame, x, y - 1 + i, FORMAT(SAMPLE_TYPE, 1, DENSE, 0, 0, 1), rows[i]);
  }
  read_column(frame, x - 1, y, 32 - 8 * SIZE, middle, outer);
  read_column(frame, x + SPAN, y, 0, middle + WORDS + 1, outer + WORDS + 1);
  UNROLL
  for (int i = 0; i < WORDS; ++i) {
    middle[i + 1] = rows[1][i];
    outer[i + 1] = mean_of(rows[0][i], rows[2][i]);
  }
  UNROLL
  for (int i = 0; i < WORDS; ++i) {
    u32 beside[3] = {0, middle[i + 1], 0};
    Mean around[3];
    around[1] = outer[i + 1];
    UNROLL
    for (int right = 0; right < 2; ++right) {
      const int at = i + right;
      const int bytes = right ? SIZE : 4 - SIZE;
      beside[2 * right] = shift_bytes(middle[at], middle[at + 1], bytes);
      around[2 * right].down = shift_bytes(outer[at].down, outer[at + 1].down, bytes);
      around[2 * right].odd = shift_bytes(outer[at].odd, outer[at + 1].odd, bytes);
    }
    u32 channels[4];
    interpolate(parameters, x, y, beside, around, channels);
    interleave(channels, words[0] + i * RESULT_CHANNELS);
    UNROLL
    for (int k = 0; k < 4 / SIZE * RESULT_CHANNELS; ++k) {
      const int c = k % RESULT_CHANNELS;
      samples[i * 4 / SIZE + k / RESULT_CHANNELS][c] =
          get_element(channels + c, k / RESULT_CHANNELS, SIZE);
    }
  }
  if (PLAIN_RESULT) write_words(frame, x, row, words);
  if (!PLAIN_RESULT) write_span(frame, x, row, samples);
}
