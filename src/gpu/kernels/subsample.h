// Three source planes into one image, as PACKING says. A thread takes a span of ROWS rows, or two
// pixels of the columns that fill no span. The tiling is the source's, with a column per thread.

#define ROWS (PACKING == PACK_QUARTERS || PACKING == PACK_PAIRS ? 2 : 1)
#define SIZE element_size(OUTPUT_FORMAT_0)

// Stores `count` elements, from pixel (x, y) on.
INLINE void store_run(const Frame* frame, int x, int y, const u32* elements, int count) {
  const int format = OUTPUT_FORMAT_0;
  const View view = frame->views[FIRST_OUTPUT];
  const int bytes = count * SIZE;
  GLOBAL u8* to = pixel_at(view, format, x, y);
  if (stepping_of(format) == DENSE && bytes % 4 == 0 && ((u32)(size_t)to & 3) == 0) {
    u32 words[SPAN_WORDS];
    UNROLL
    for (int i = 0; i < 2 * SPAN; ++i) {
      if (i < count) put_element(words, i, SIZE, elements[i]);
    }
    if (((u32)(size_t)to & (unit_of(bytes, 16) - 1)) == 0) {
      store_words(words, to, bytes, unit_of(bytes, 16));
    } else {
      store_words(words, to, bytes, 4);
    }
    return;
  }
  UNROLL
  for (int i = 0; i < 2 * SPAN; ++i) {
    if (i >= count) continue;
    const int channels = channels_of(format);
    store_element(elements[i], pixel_at(view, format, x + i / channels, y) + i % channels * SIZE,
                  format);
  }
}

// Stores the first `count` of each row's samples.
INLINE void pack(const Frame* frame, int x, int y, u32 samples[][SPAN][SAMPLES], int count) {
  const int height = frame->tiling.height;
  u32 run[2 * SPAN];
  if (PACKING >= PACK_FIRST_EVEN) {
    UNROLL
    for (int k = 0; k < SPAN; ++k) {
      const int sum = samples[0][k & ~1][1 + k % 2] + samples[0][k | 1][1 + k % 2];
      run[2 * k + (PACKING == PACK_FIRST_ODD)] = samples[0][k][0];
      run[2 * k + (PACKING == PACK_FIRST_EVEN)] = from_int(sum >> PACK_FRACTION_BITS, UINT8);
    }
    store_run(frame, x, y, run, 2 * count);
    return;
  }
  UNROLL
  for (int i = 0; i < (PACKING == PACK_WHOLE ? 3 : 2); ++i) {
    UNROLL
    for (int k = 0; k < SPAN; ++k) run[k] = ROWS == 1 ? samples[0][k][i] : samples[i % ROWS][k][0];
    store_run(frame, x, y + i * (ROWS == 1 ? height : 1), run, count);
  }
  if (PACKING == PACK_PAIRS) {
    UNROLL
    for (int k = 0; k < SPAN; ++k) run[k] = samples[0][k & ~1][1 + k % 2];
    store_run(frame, x, height + y / 2, run, count);
  }
  UNROLL
  for (int i = 0; i < (PACKING == PACK_QUARTERS ? 2 : 0); ++i) {
    UNROLL
    for (int k = 0; k < SPAN / 2; ++k) run[k] = samples[0][2 * k][1 + i];
    const int half_row = (y + i * height) / 2;
    store_run(frame, (x + half_row % 2 * frame->tiling.width) / 2, height + half_row / 2, run,
              count / 2);
  }
}

KERNEL void subsample(KERNEL_PARAMETERS) {
  OPEN_FRAME
  const int index = GROUP_X * THREADS + THREAD;
  const int row = (u32)index / frame.tiling.columns;
  if (row >= frame.tiling.height / ROWS) return;
  const int y = row * ROWS;
  const int column = index - row * frame.tiling.columns;
  const int spans = frame.tiling.width / SPAN;
  u32 samples[ROWS][SPAN][SAMPLES] = {{{0}}};
  if (column < spans) {
    UNROLL
    for (int i = 0; i < ROWS; ++i) read_source_span(&frame, column * SPAN, y + i, samples[i]);
    pack(&frame, column * SPAN, y, samples, SPAN);
    return;
  }
  const int count = PACKING == PACK_WHOLE ? 1 : 2;
  const int x = spans * SPAN + (column - spans) * count;
  if (x >= frame.tiling.width) return;
  UNROLL
  for (int i = 0; i < ROWS * count; ++i) {
    read_source(&frame, x + i % count, y + i / count, samples[i / count][i % count]);
  }
  pack(&frame, x, y, samples, count);
}
