// Exchanges rows and columns through a tile of SIDE x SIDE pixels in local memory. A thread loads
// spans from STACK rows, so that each of its columns is whole words. The tiling is the source's.

#define PIXEL_BYTES (SAMPLES * SAMPLE_BYTES)
#define STACK_WORDS (STACK * PIXEL_BYTES / 4)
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
    for (int i = 0; i < STACK; ++i) put_pixel(words, i, samples[i][k], OUTPUT_FORMAT_0);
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
    store_pixel(pixel, pixel_at(frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, y, x),
                OUTPUT_FORMAT_0);
  }
}

INLINE void store_column(const Frame* frame, int left, int top, int item,
                         LOCAL_POINTER const u32* tile) {
  const int x = item / ACROSS;
  const int y = item % ACROSS * SPAN;
  const int count = min(frame->tiling.height - top - y, SPAN);
  if (left + x >= frame->tiling.width / SPAN * SPAN || count <= 0) return;
  u32 words[SPAN_WORDS];
  UNROLL
  for (int i = 0; i < SPAN * PIXEL_BYTES / 4; ++i) {
    words[i] = tile[column_start(x) + y / STACK * STACK_WORDS + i];
  }
  store_span(words, frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, top + y, left + x, count);
}

// For a whole tile of an aligned result: adjacent threads store adjacent vectors, even where that
// cuts through pixels.
INLINE void store_vectors(const Frame* frame, int left, int top, LOCAL_POINTER const u32* tile) {
  const int vectors = SIDE * PIXEL_BYTES / 16;
  UNROLL
  for (int first = 0; first < SIDE * vectors; first += THREADS) {
    const int x = (u32)(first + THREAD) / vectors;
    const int vector = (u32)(first + THREAD) % vectors;
    if (x >= SIDE) continue;
    LOCAL_POINTER const u32* from = tile + column_start(x) + 4 * vector;
    GLOBAL u8* to = pixel_at(frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, top, left + x);
    ((GLOBAL Quad*)to)[vector] = make_quad(from[0], from[1], from[2], from[3]);
  }
}

KERNEL void turn(KERNEL_PARAMETERS) {
  LOCAL u32 tile[SIDE * PITCH + ACROSS * SKEW];
  OPEN_FRAME
  const int row = (u32)GROUP_X / frame.tiling.columns;
  const int left = (GROUP_X - row * frame.tiling.columns) * SIDE;
  if (row > frame.tiling.height / SIDE) return;
  const int top = row * SIDE;
  UNROLL
  for (int first = 0; first < ACROSS * SIDE / STACK; first += THREADS) {
    if (first + THREAD < ACROSS * SIDE / STACK)
      stage_spans(&frame, left, top, first + THREAD, tile);
  }
  if (left + SIDE >= frame.tiling.width) move_last_columns(&frame, top);
  BARRIER();
  if (ROWS_OF_VECTORS && left + SIDE <= frame.tiling.width && top + SIDE <= frame.tiling.height) {
    store_vectors(&frame, left, top, tile);
    return;
  }
  NO_UNROLL
  for (int item = THREAD; item < ACROSS * SIDE; item += THREADS)
    store_column(&frame, left, top, item, tile);
}
