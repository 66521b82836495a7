// The map pattern where some inputs are the same in every row, as values for each channel are:
// those in the bits of FIXED_ROWS. A thread takes its span from SPANS rows, so it loads them, and
// runs the steps that depend on nothing else, only once. Rows are whole aligned spans.

#define ROW_OF(i) ((FIXED_ROWS >> i & 1) != 0 ? 0 : row)
#define LOAD_STACKED(i, buffer, format) \
  if (ROW_OF(i) == row) load_span(stack[row][i], frame->views[i], format, x, y);
#define GET_STACKED(i, buffer, format) get_span_pixel(pixels[i], stack[ROW_OF(i)][i], k, format);
// Through store_span(), NVRTC may split pairs into words.
#define STORE_STACKED(i, buffer, format)                                                     \
  store_words(words[i],                                                                      \
              frame->views[i].start + y * frame->views[i].row + (i64)x * pixel_size(format), \
              SPAN * pixel_size(format), alignment_of(format));

INLINE void map_rows(const Frame* frame, int x, int top) {
  u32 stack[SPANS][OPERANDS][SPAN_WORDS];
  UNROLL
  for (int row = 0; row < SPANS; ++row) {
    const int y = min(top + row, frame->tiling.height - 1);
    EACH_INPUT(LOAD_STACKED)
  }
  UNROLL
  for (int row = 0; row < SPANS; ++row) {
    u32 words[OPERANDS][SPAN_WORDS];
    UNROLL
    for (int k = 0; k < SPAN; ++k) {
      u32 pixels[OPERANDS][4];
      EACH_INPUT(GET_STACKED)
      after(pixels, frame->uniforms, 0, 0);
      EACH_OUTPUT(PUT_SPAN_PIXEL)
    }
    const int y = top + row;
    if (y < frame->tiling.height) {
      EACH_OUTPUT(STORE_STACKED)
    }
  }
}

KERNEL void map_stack(KERNEL_PARAMETERS) {
  OPEN_FRAME
  const int index = GROUP_X * THREADS + THREAD;
  const int band = row_of(&frame, index);
  if (band * SPANS < frame.tiling.height)
    map_rows(&frame, (index - band * frame.tiling.columns) * SPAN, band * SPANS);
}
