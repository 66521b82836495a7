// Looks bytes up in the levels of their tiles. A work-group takes a patch LANES spans wide, and a
// thread one span of SPANS rows.
//
// If the cells of a patch fit the arena, their four levels are packed into words there, so that a
// pixel needs one lookup.

#define PATCH_WIDTH (LANES * SPAN)
#define PATCH_HEIGHT (THREADS / LANES * SPANS)

STRUCT(Patch) {
  Tiles across;
  Tiles down;
  GLOBAL const u8* levels;
  // The cells in the arena.
  int first_x;
  int first_y;
  int columns;
  LOCAL_POINTER u32* arena;
};

// Where the levels of tile `k` of a cell start: upper left and right, then lower left and right.
INLINE u32 first_level(const Patch* patch, int cell_x, int cell_y, int k) {
  return (tile_of_cell(cell_y, k / 2, patch->down.count) * patch->across.count +
          tile_of_cell(cell_x, k % 2, patch->across.count)) *
         SAMPLES * BYTE_LEVELS;
}

// For the pixels from (left, top) to (right, bottom). A thread packs four levels at a time.
INLINE void pack_cells(Patch* patch, int left, int top, int right, int bottom) {
  patch->first_x = between_tiles(left, patch->across).cell;
  patch->first_y = between_tiles(top, patch->down).cell;
  patch->columns = between_tiles(right, patch->across).cell - patch->first_x + 1;
  const int rows = between_tiles(bottom, patch->down).cell - patch->first_y + 1;
  const int each = SAMPLES * BYTE_LEVELS / 4;
  const float per_cell = 1.0f / (float)patch->columns;
  _Pragma("unroll 2") for (int at = THREAD; at < rows * patch->columns * each; at += THREADS) {
    const int cell = (u32)at / each;
    const int row = (int)(((float)cell + 0.5f) * per_cell);
    u32 words[4];
    UNROLL
    for (int k = 0; k < 4; ++k) {
      const u32 first =
          first_level(patch, patch->first_x + cell - row * patch->columns, patch->first_y + row, k);
      words[k] = ((GLOBAL const u32*)patch->levels)[first / 4 + at - cell * each];
    }
    u32 four[4];
    UNROLL
    for (int i = 0; i < 4; ++i) {
      const u32 pairs = i < 2 ? 0x5140 : 0x7362;
      four[i] = pick_bytes(pick_bytes(words[0], words[1], pairs),
                           pick_bytes(words[2], words[3], pairs), i % 2 == 0 ? 0x5410 : 0x7632);
    }
    ((LOCAL_POINTER Quad*)patch->arena)[at] = make_quad(four[0], four[1], four[2], four[3]);
  }
}

INLINE void blend_pixel(u32* pixel, const Patch* patch, Between across, Between down) {
  const int cell = (down.cell - patch->first_y) * patch->columns + across.cell - patch->first_x;
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    const u32 packed =
        ARENA_WORDS != 0 ? patch->arena[(cell * SAMPLES + c) * BYTE_LEVELS + pixel[c]] : 0;
    u32 four[4];
    UNROLL
    for (int k = 0; k < 4; ++k) {
      const u32 at = first_level(patch, across.cell, down.cell, k) + c * BYTE_LEVELS + pixel[c];
      four[k] = ARENA_WORDS != 0 ? pick_bytes(packed, LEVEL_BIAS, 0x7440 + k)
                                 : patch->levels[at] | LEVEL_BIAS;
    }
    pixel[c] = blend_four(four, across, down);
  }
}

// The pixels that are left at the end of rows `y` and on.
INLINE void look_up_end(const Frame* frame, const Patch* patch, int x, int y) {
  const int pixels = frame->tiling.width - x;
  const int rows = min(frame->tiling.height - y, PATCH_HEIGHT);
  NO_UNROLL
  for (int at = THREAD; at < pixels * rows; at += THREADS) {
    const int column = x + at % pixels;
    const int row = y + at / pixels;
    u32 pixel[4];
    read_source(frame, column, row, pixel);
    blend_pixel(pixel, patch, between_tiles(column, patch->across),
                between_tiles(row, patch->down));
    write_pixel(frame, frame->uniforms, column, row, pixel);
  }
}

INLINE void look_up_patch(const Frame* frame, Patch* patch) {
  const int width = frame->tiling.width;
  const int height = frame->tiling.height;
  const int columns = (width + PATCH_WIDTH - 1) / PATCH_WIDTH;
  const int left = GROUP_X % columns * PATCH_WIDTH;
  const int top = GROUP_X / columns * PATCH_HEIGHT;
  const int x = left + THREAD % LANES * SPAN;
  const int first = top + THREAD / LANES * SPANS;
  Spans spans;
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    const int y = first + s;
    u32(*words)[SPAN_WORDS] = spans.words[s];
    if (x + SPAN > width || y >= height) continue;
    EACH_SOURCE(LOAD_SPAN)
  }
  if (ARENA_WORDS != 0 && top < height) {
    pack_cells(patch, left, top, min(left + PATCH_WIDTH, width) - 1,
               min(top + PATCH_HEIGHT, height) - 1);
  }
  BARRIER();
  Between across[SPAN];
  UNROLL
  for (int k = 0; k < SPAN; ++k) across[k] = between_tiles(x + k, patch->across);
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    if (x + SPAN > width || first + s >= height) continue;
    u32 samples[SPAN][SAMPLES];
    run_span(frame, spans.words[s], samples);
    const Between down = between_tiles(first + s, patch->down);
    UNROLL
    for (int k = 0; k < SPAN; ++k) blend_pixel(samples[k], patch, across[k], down);
    write_span(frame, x, first + s, samples);
  }
  if (left + PATCH_WIDTH > width) look_up_end(frame, patch, width / SPAN * SPAN, top);
}

KERNEL void tile_lookup(KERNEL_PARAMETERS) {
  LOCAL Quad arena[ARENA_WORDS / 4 + 1];
  OPEN_FRAME_EARLY
  const int tiles_x = arguments.parameters[0];
  const int tiles_y = arguments.parameters[1];
  Patch patch = {tiles_along(&frame, tiles_x, tiles_y, true),
                 tiles_along(&frame, tiles_x, tiles_y, false),
                 frame.views[FIRST_INPUT].start,
                 0,
                 0,
                 0,
                 (LOCAL_POINTER u32*)arena};
  begin_kernel();
  look_up_patch(&frame, &patch);
}
