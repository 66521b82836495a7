// The source inside a border, for inner_spans.h. The parameters are the constant's four channels,
// the rows above the source, and the border rule.
#define ENTRY extend

INLINE int source_row(const Frame* frame, const int* parameters, int y) {
  return border_index(y - parameters[4], frame->tiling.y.source, parameters[5]);
}

INLINE void make_pixel(const Frame* frame, const int* parameters, int x, int y, u32* pixel) {
  const int row = source_row(frame, parameters, y);
  const int column = border_index(x - frame->tiling.x.first, frame->tiling.x.source, parameters[5]);
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) pixel[c] = parameters[c];
  if (row >= 0 && column >= 0) read_source(frame, column, row, pixel);
}

INLINE void make_span(const Frame* frame, const int* parameters, int x, int y, u32* words) {
  const int row = source_row(frame, parameters, y);
  if (row < 0) {
    UNROLL
    for (int k = 0; k < SPAN; ++k) put_pixel(words, k, (const u32*)parameters, OUTPUT_FORMAT_0);
    return;
  }
  read_source_words(frame, x - frame->tiling.x.first, row, OUTPUT_FORMAT_0, words);
}
