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

// For thread `own` of `stride`.
#define FOR_EACH_TILE_SPANS(first, box, own, stride) \
  for (u32 first = own; first < box.columns * box.height; first += SPANS * stride)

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

#define FOR_EACH_TILE_LEFTOVER(at, box, own, stride) \
  for (u32 at = own; at < (u32)(box.left + box.width - box.rest) * box.height; at += stride)

INLINE void read_tile_leftover(const Frame* frame, Box box, u32 at, u32* samples) {
  const u32 pixels = box.left + box.width - box.rest;
  read_source(frame, border_index(box.rest + at % pixels, frame->tiling.width, BORDER_REFLECT101),
              border_index(box.top + at / pixels, frame->tiling.height, BORDER_REFLECT101),
              samples);
}
