// Reading each pixel of one tile once, in any order, as sweep.h does for an image. Threads walk
// down the columns of the image's whole spans that reach into the tile, and then stride over what
// is left of it on the right, which may be padding.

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

// A thread takes every `width`th column from `column` on, and every `step`th row from `row` on.
STRUCT(Walk) {
  u32 column;
  u32 width;
  u32 row;
  u32 step;
};

// Narrow strips leave few threads over, unless the tile has too few rows for them.
INLINE Walk walk_of(Box box, u32 own, u32 stride) {
  const u32 most = max(stride / box.height, 32u);
  const u32 last = max(box.columns, 1u) - 1;
  const u32 width = last / (last / most + 1) + 1;
  const u32 step = stride / width;
  const Walk walk = {own < step * width ? own % width : box.columns, width, own / width, step};
  return walk;
}

INLINE void load_tile_spans(const Frame* frame, Box box, int x, u32 row, u32 step, Spans* spans) {
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    if (row + s * step >= box.height) continue;
    int y = box.top + row + s * step;
    u32(*words)[SPAN_WORDS] = spans->words[s];
    if (y >= frame->tiling.height) y = border_index(y, frame->tiling.height, BORDER_REFLECT101);
    EACH_SOURCE(LOAD_SPAN)
  }
}

// A bit for each pixel of the span at `x` that lies in the tile.
INLINE u32 pixels_inside(Box box, int x) {
  return ~0u << max(box.left - x, 0) & ~0u >> max(x + 32 - box.left - box.width, 0);
}

INLINE void read_tile_leftover(const Frame* frame, Box box, u32 at, u32* samples) {
  const u32 pixels = box.left + box.width - box.rest;
  read_source(frame, border_index(box.rest + at % pixels, frame->tiling.width, BORDER_REFLECT101),
              border_index(box.top + at / pixels, frame->tiling.height, BORDER_REFLECT101),
              samples);
}

// Expands to COUNT(samples, wanted) for the pixels of thread `own` of `stride`. Those beside the
// tile are not wanted.
#define SWEEP_TILE(frame, box, own, stride, COUNT)                                             \
  u32 samples[SPAN][SAMPLES];                                                                  \
  const Walk walk = walk_of(box, own, stride);                                                 \
  NO_UNROLL                                                                                    \
  for (u32 column = walk.column; column < box.columns; column += walk.width) {                 \
    const int x = (box.left / SPAN + column) * SPAN;                                           \
    const u32 inside = pixels_inside(box, x);                                                  \
    NO_UNROLL                                                                                  \
    for (u32 row = walk.row; row < box.height; row += SPANS * walk.step) {                     \
      Spans spans;                                                                             \
      load_tile_spans(frame, box, x, row, walk.step, &spans);                                  \
      UNROLL                                                                                   \
      for (int s = 0; s < SPANS; ++s) {                                                        \
        if (row + s * walk.step >= box.height) continue;                                       \
        run_span(frame, spans.words[s], samples);                                              \
        UNROLL                                                                                 \
        for (int k = 0; k < SPAN; ++k) COUNT(samples[k], (inside >> k & 1) != 0);              \
      }                                                                                        \
    }                                                                                          \
  }                                                                                            \
  NO_UNROLL                                                                                    \
  for (u32 at = own; at < (u32)(box.left + box.width - box.rest) * box.height; at += stride) { \
    read_tile_leftover(frame, box, at, samples[0]);                                            \
    COUNT(samples[0], true);                                                                   \
  }
