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

INLINE void make_span(const Frame* frame, const int* parameters, int x, int y) {
  const int row = source_row(frame, parameters, y);
  u32 words[1][SPAN_WORDS];
  if (row < 0) {
    UNROLL
    for (int k = 0; k < SPAN; ++k) put_pixel(words[0], k, (const u32*)parameters, RESULT_FORMAT);
  } else {
    read_source_words(frame, x - frame->tiling.x.first, row, RESULT_FORMAT, words[0]);
  }
  write_words(frame, x, y, words);
}

#if PLAIN && PLAIN_RESULT && SPAN * SAMPLES % 3 == 0
#define FILLS_BY_VECTORS

// Spans of three channels are three vectors long, so adjacent threads would be far apart. Where the
// row is a plain copy, each takes one vector from each third of the spans that start at `first`.
INLINE bool fill_vectors(const Frame* frame, const int* parameters, int first, int x, int y) {
  const int row = source_row(frame, parameters, y);
  if (row < 0 || SPAN * pixel_size(OUTPUT_FORMAT_0) != 48 ||
      alignment_of(OUTPUT_FORMAT_0) < element_size(OUTPUT_FORMAT_0)) {
    return false;
  }
  const u32 skipped = first - frame->tiling.x.first;
  const u32 spans = (frame->tiling.x.count - skipped) / SPAN;
  const u32 own = (u32)(x - first) / SPAN;
  GLOBAL const u8* from = pixel_at(frame->views[0], OUTPUT_FORMAT_0, skipped, row);
  GLOBAL u8* to = pixel_at(frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, first, y);
  u32 words[3][SPAN_WORDS];
#define LOAD_THIRD(i, buffer, format) \
  load_bytes(words[k], from + 16 * (own + k * spans), 16, alignment_of(format));
  UNROLL
  for (int k = 0; k < 3; ++k) {
    EACH_SOURCE(LOAD_THIRD)
  }
  UNROLL
  for (int k = 0; k < 3; ++k) store_words(words[k], to + 16 * (own + k * spans), 16, 16);
  return true;
}
#endif
