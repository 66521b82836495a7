// Looks pixels up in the levels of their tiles. A work-group takes a patch LANES spans wide, and a
// thread one span of SPANS rows.
//
// A cell is the part between the centres of four tiles. If the cells of a patch fit the arena,
// their four levels are packed into words there, so that a pixel needs one lookup.

#define LEVELS (SAMPLE_TYPE == UINT8 ? BYTE_LEVELS : 65536)
#define PATCH_WIDTH (LANES * SPAN)
#define PATCH_HEIGHT (THREADS / LANES * SPANS)

// The tiles along one axis.
STRUCT(Tiles) {
  int count;
  float per_pixel;
};

// A pixel's cell along one axis, and the weight of the cell's second tile.
STRUCT(Between) {
  int cell;
  float weight;
};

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

INLINE Between between_tiles(int at, Tiles tiles) {
  const float position = among_tiles(at, tiles.per_pixel);
  const Between between = {min((int)floor(position) + 1, tiles.count), position - floor(position)};
  return between;
}

// Level `at` of a cell's tiles: upper left and right, then lower left and right.
INLINE void load_levels(const Patch* patch, int cell_x, int cell_y, u32 at, u32* four) {
  UNROLL
  for (int k = 0; k < 4; ++k) {
    const int x = min(max(cell_x - 1 + k % 2, 0), patch->across.count - 1);
    const int y = min(max(cell_y - 1 + k / 2, 0), patch->down.count - 1);
    const u32 index = (y * patch->across.count + x) * SAMPLES * LEVELS + at;
    four[k] =
        LEVELS == BYTE_LEVELS ? patch->levels[index] : ((GLOBAL const u16*)patch->levels)[index];
  }
}

// For the pixels from (left, top) to (right, bottom).
INLINE void pack_cells(Patch* patch, int left, int top, int right, int bottom) {
  patch->first_x = between_tiles(left, patch->across).cell;
  patch->first_y = between_tiles(top, patch->down).cell;
  patch->columns = between_tiles(right, patch->across).cell - patch->first_x + 1;
  LOCAL_POINTER u32* to = patch->arena + THREAD;
  for (int y = patch->first_y; y <= between_tiles(bottom, patch->down).cell; ++y) {
    for (int x = patch->first_x; x < patch->first_x + patch->columns; ++x) {
      UNROLL
      for (int c = 0; c < SAMPLES; ++c, to += LEVELS) {
        u32 four[4];
        load_levels(patch, x, y, c * LEVELS + THREAD, four);
        *to = four[0] | four[1] << 8 | four[2] << 16 | four[3] << 24;
      }
    }
  }
}

INLINE void blend_pixel(u32* pixel, const Patch* patch, Between across, Between down) {
  const int cell = (down.cell - patch->first_y) * patch->columns + across.cell - patch->first_x;
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    u32 four[4];
    float levels[4];
    if (ARENA_WORDS == 0) load_levels(patch, across.cell, down.cell, c * LEVELS + pixel[c], four);
    if (ARENA_WORDS != 0) four[0] = patch->arena[(cell * SAMPLES + c) * LEVELS + pixel[c]];
    UNROLL
    for (int k = 0; k < 4; ++k) {
      // As the low bits of 2^23, which is quicker than a conversion.
      const u32 bits =
          ARENA_WORDS == 0 ? four[k] | 0x4b000000 : pick_bytes(four[0], 0x4b000000, 0x7440 + k);
      levels[k] = bits_float(bits) - 0x1p23f;
    }
    pixel[c] =
        from_float(blend_levels(blend_levels(levels[0], levels[1], across.weight),
                                blend_levels(levels[2], levels[3], across.weight), down.weight),
                   SAMPLE_TYPE);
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
  LOCAL u32 arena[ARENA_WORDS + 1];
  OPEN_FRAME_EARLY
  const int tiles_x = arguments.parameters[0];
  const int tiles_y = arguments.parameters[1];
  const bool padded = pads_tiles(frame.tiling.width, frame.tiling.height, tiles_x, tiles_y);
  Patch patch = {{tiles_x, 1.0f / (float)tile_side(frame.tiling.width, tiles_x, padded)},
                 {tiles_y, 1.0f / (float)tile_side(frame.tiling.height, tiles_y, padded)},
                 frame.views[FIRST_INPUT].start,
                 0,
                 0,
                 0,
                 arena};
  begin_kernel();
  look_up_patch(&frame, &patch);
}
