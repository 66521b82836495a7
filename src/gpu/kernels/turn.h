// Exchanges rows and columns through a tile of SIDE x SIDE pixels in local memory. A thread loads
// spans from STACK rows, so that each of its columns is whole words. The tiling is the source's.

#define PIXEL_BYTES (SAMPLES * SAMPLE_BYTES)
#define STACK_WORDS (STACK * PIXEL_BYTES / 4)
#define DOWN_FIRST (!ROWS_OF_VECTORS)
#define ACROSS (SIDE / SPAN)
#define PITCH (SIDE * PIXEL_BYTES / 4 + 1)
#define SKEW (ACROSS < 32 ? 32 / ACROSS : 1)

// The first word of a source column. Pitch and skew spread both passes over the banks.
INLINE int column_start(int column) { return column * PITCH + column / SPAN * SKEW; }

INLINE void stage_spans(const Frame* frame, int left, int top, int item, LOCAL_POINTER u32* tile) {
  const int x = item % ACROSS * SPAN;
  const int y = item / ACROSS * STACK;
  if (left + x + SPAN > frame->tiling.width || top + y >= frame->tiling.height) return;
  u32 samples[STACK][SPAN][SAMPLES];
  UNROLL
  for (int i = 0; i < STACK; ++i) {
    read_source_span(frame, left + x, min(top + y + i, frame->tiling.height - 1), samples[i]);
  }
  LOCAL_POINTER u32* to = tile + column_start(x) + y / STACK * STACK_WORDS;
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    u32 words[STACK_WORDS];
    UNROLL
    for (int i = 0; i < STACK; ++i) put_pixel(words, i, samples[i][k], RESULT_FORMAT);
    UNROLL
    for (int i = 0; i < STACK_WORDS; ++i) to[k * PITCH + i] = words[i];
  }
}

// The last columns of the source, which fill no span, go straight to the result.
INLINE void move_last_columns(const Frame* frame, int top) {
  const int count = frame->tiling.width % SPAN;
  NO_UNROLL
  for (int item = THREAD; item < count * SIDE; item += THREADS) {
    const int x = frame->tiling.width - count + item / SIDE;
    const int y = top + item % SIDE;
    if (y >= frame->tiling.height) continue;
    u32 pixel[4];
    read_source(frame, x, y, pixel);
    write_pixel(frame, frame->uniforms, y, x, pixel);
  }
}

INLINE void store_column(const Frame* frame, int left, int top, int item,
                         LOCAL_POINTER const u32* tile) {
  const int x = item / ACROSS;
  const int y = item % ACROSS * SPAN;
  const int count = min(frame->tiling.height - top - y, SPAN);
  if (left + x >= frame->tiling.width / SPAN * SPAN || count <= 0) return;
  LOCAL_POINTER const u32* from = tile + column_start(x) + y / STACK * STACK_WORDS;
  u32 words[1][SPAN_WORDS];
  UNROLL
  for (int i = 0; i < SPAN * PIXEL_BYTES / 4; ++i) words[0][i] = from[i];
  if (count == SPAN) {
    write_words(frame, top + y, left + x, words);
    return;
  }
  NO_UNROLL
  for (int k = 0; k < count; ++k) {
    u32 pixel[4];
    UNROLL
    for (int c = 0; c < SAMPLES; ++c) {
      const int byte = k * PIXEL_BYTES + c * SAMPLE_BYTES;
      pixel[c] = from[byte / 4] >> byte % 4 * 8 & ~0u >> (32 - 8 * SAMPLE_BYTES);
    }
    write_pixel(frame, frame->uniforms, top + y + k, left + x, pixel);
  }
}

// For a plain result: adjacent threads store adjacent vectors, even where that cuts through pixels.
INLINE void store_vectors(const Frame* frame, int left, int top, LOCAL_POINTER const u32* tile) {
  const int vectors = SIDE * PIXEL_BYTES / 16;
  const int columns = min(frame->tiling.width / SPAN * SPAN - left, SIDE);
  const int length = min(frame->tiling.height - top, SIDE) * PIXEL_BYTES;
  UNROLL
  for (int first = 0; first < SIDE * vectors; first += THREADS) {
    const int x = (u32)(first + THREAD) / vectors;
    GLOBAL u8* to = pixel_at(frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, top, left + x);
    const u32 head = ROWS_OF_VECTORS ? 0 : (0 - (u32)(size_t)to) % 16;
    const int at = head + (u32)(first + THREAD) % vectors * 16;
    if (x >= columns || at + 16 > length) continue;
    LOCAL_POINTER const u32* from = tile + column_start(x) + at / 4;
    u32 words[4];
    UNROLL
    for (int i = 0; i < 4; ++i) {
      words[i] = ROWS_OF_VECTORS ? from[i] : shift_bytes(from[i], from[i + 1], head % 4);
    }
    store_words(words, to + at, 16, 16);
  }
  if (ROWS_OF_VECTORS && length % 16 == 0) return;
  // The bytes before the first vector and after the last.
  NO_UNROLL
  for (int x = THREAD / 16; x < columns; x += THREADS / 16) {
    GLOBAL u8* to = pixel_at(frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, top, left + x);
    LOCAL_POINTER const u8* from = (LOCAL_POINTER const u8*)(tile + column_start(x));
    const int head = min((int)((0 - (u32)(size_t)to) % 16), length);
    const int last = length - (length - head) % 16 + THREAD % 16;
    if (THREAD % 16 < head) to[THREAD % 16] = from[THREAD % 16];
    if (length > 0 && last < length) to[last] = from[last];
  }
}

KERNEL void turn(KERNEL_PARAMETERS) {
  LOCAL u32 tile[SIDE * PITCH + ACROSS * SKEW + 1];
  OPEN_FRAME
  // Tiles that share sectors of the result run together, which spares reading those first.
  const int outer = row_of(&frame, GROUP_X);
  const int inner = GROUP_X - outer * frame.tiling.columns;
  const int left = min(DOWN_FIRST ? outer : inner, frame.tiling.width / SIDE + 1) * SIDE;
  const int top = min(DOWN_FIRST ? inner : outer, frame.tiling.height / SIDE + 1) * SIDE;
  UNROLL
  for (int first = 0; first < ACROSS * SIDE / STACK; first += THREADS) {
    if (first + THREAD < ACROSS * SIDE / STACK)
      stage_spans(&frame, left, top, first + THREAD, tile);
  }
  if (left < frame.tiling.width && left + SIDE >= frame.tiling.width)
    move_last_columns(&frame, top);
  BARRIER();
  if (PLAIN_RESULT) {
    store_vectors(&frame, left, top, tile);
    return;
  }
  NO_UNROLL
  for (int item = THREAD; item < ACROSS * SIDE; item += THREADS)
    store_column(&frame, left, top, item, tile);
}
