// Reading each pixel of one tile once, in any order, as sweep.h does for an image. Threads stride
// over the image's whole spans that reach into the tile, and then over what is left of it on the
// right, which may be padding.

STRUCT(Box) {
  int left;
  int top;
  int width;
  int height;
  // Of spans, and the first pixel after them.
  u32 columns;
  int rest;
};

INLINE Box box_of_tile(const Frame* frame, int tiles_x, int tiles_y, int tile) {
  const bool padded = pads_tiles(frame->tiling.width, frame->tiling.height, tiles_x, tiles_y);
  Box box;
  box.width = tile_side(frame->tiling.width, tiles_x, padded);
  box.height = tile_side(frame->tiling.height, tiles_y, padded);
  box.left = tile % tiles_x * box.width;
  box.top = tile / tiles_x * box.height;
  box.rest = max(min(frame->tiling.width / SPAN * SPAN, box.left + box.width), box.left);
  box.columns = box.rest == box.left ? 0 : (box.rest - 1) / SPAN - box.left / SPAN + 1;
  return box;
}

// Their positions are columns.
INLINE void load_tile_spans(const Frame* frame, Box box, u32 first, u32 stride, Spans* spans) {
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    const u32 at = first + s * stride;
    const int x = (box.left / SPAN + at % box.columns) * SPAN;
    int y = box.top + at / box.columns;
    u32(*words)[SPAN_WORDS] = spans->words[s];
    spans->positions[s] = -1;
    if (at >= box.columns * box.height) continue;
    if (y >= frame->tiling.height) y = border_index(y, frame->tiling.height, BORDER_REFLECT101);
    spans->positions[s] = x;
    EACH_SOURCE(LOAD_SPAN)
  }
}

INLINE bool has_column(Box box, int x) { return (u32)(x - box.left) < (u32)box.width; }

INLINE void read_tile_leftover(const Frame* frame, Box box, u32 at, u32* samples) {
  const u32 pixels = box.left + box.width - box.rest;
  read_source(frame, border_index(box.rest + at % pixels, frame->tiling.width, BORDER_REFLECT101),
              border_index(box.top + at / pixels, frame->tiling.height, BORDER_REFLECT101),
              samples);
}

// Expands to COUNT(samples, wanted) for the pixels of thread `own` of `stride`. Those beside the
// tile are not wanted.
#define SWEEP_TILE(frame, box, own, stride, COUNT)                                               \
  u32 samples[SPAN][SAMPLES];                                                                    \
  NO_UNROLL                                                                                      \
  for (u32 at = own; at < box.columns * box.height; at += SPANS * stride) {                      \
    Spans spans;                                                                                 \
    load_tile_spans(frame, box, at, stride, &spans);                                             \
    UNROLL                                                                                       \
    for (int s = 0; s < SPANS; ++s) {                                                            \
      if (spans.positions[s] < 0) continue;                                                      \
      run_span(frame, spans.words[s], samples);                                                  \
      UNROLL                                                                                     \
      for (int k = 0; k < SPAN; ++k) COUNT(samples[k], has_column(box, spans.positions[s] + k)); \
    }                                                                                            \
  }                                                                                              \
  NO_UNROLL                                                                                      \
  for (u32 at = own; at < (u32)(box.left + box.width - box.rest) * box.height; at += stride) {   \
    read_tile_leftover(frame, box, at, samples[0]);                                              \
    COUNT(samples[0], true);                                                                     \
  }
