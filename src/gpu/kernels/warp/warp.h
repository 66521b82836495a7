// The warp pattern. A work-group makes a tile. Adjacent threads make adjacent pixels, so that their
// taps lie close together, and each makes COLUMNS of them, LANES apart, in several rows.
// With SPANNED, where maps and results are aligned, a thread takes a span in whole tiles instead.
// The parameters are a matrix, the constant's four channels, the border rule, how many
// work-groups run at once, as whole images and further tiles, and the tiles of an image.

// Unsigned, these take one instruction.
#define LANE ((int)((u32)THREAD % LANES))
#define TEAM ((int)((u32)THREAD / LANES))
#define ROWS_AT_ONCE (THREADS / LANES)

INLINE Tile tile_at(const Frame* frame, int index) {
  const int row = row_of(frame, index);
  const int top = row * frame->tiling.tile_height;
  const Tile tile = {(index - row * frame->tiling.columns) * (COLUMNS * LANES), top,
                     min(top + frame->tiling.tile_height, frame->tiling.height)};
  return tile;
}

INLINE bool is_whole(const Frame* frame, Tile tile) {
  return tile.left + COLUMNS * LANES <= frame->tiling.width;
}

// A thread's pixel `k`. Those past the end of the row repeat its last one, and are not stored.
INLINE int column_of(const Frame* frame, Tile tile, int k) {
  return min(tile.left + LANE + k * LANES, frame->tiling.width - 1);
}

// Whether a thread steps the address of its results from row to row. That saves a tenth of its
// instructions, but takes registers.
#define STEPS_DOWN (POSITIONS == MAPS && !SPANNED)

// With STEPS_DOWN, `stepped` is the thread's first pixel of row `y` in the first output.
INLINE void store_results(const Frame* frame, Tile tile, bool whole, int y, GLOBAL u8* stepped,
                          u32 results[][SAMPLES]) {
  const int x = tile.left + LANE;
#if SPANNED
  if (whole) {
    u32 samples[COLUMNS][SAMPLES];
    UNROLL
    for (int i = 0; i < COLUMNS * SAMPLES; ++i)
      samples[i / SAMPLES][i % SAMPLES] = to_sample(results[i / SAMPLES][i % SAMPLES]);
    write_span(frame, tile.left + LANE * SPAN, y, samples);
    return;
  }
#endif
  const View view = frame->views[FIRST_OUTPUT];
  GLOBAL u8* start = pixel_at(view, OUTPUT_FORMAT_0, x, 0);
  UNROLL
  for (int k = 0; k < COLUMNS; ++k) {
    const int skipped = k * LANES * pixel_size(OUTPUT_FORMAT_0);
    u32 samples[SAMPLES];
    UNROLL
    for (int c = 0; c < SAMPLES; ++c) samples[c] = to_sample(results[k][c]);
    if (!whole && x + k * LANES >= frame->tiling.width) continue;
    if (PLAIN_RESULT) {
      store_pixel(samples, (STEPS_DOWN ? stepped : rows_below(start, view, y)) + skipped,
                  OUTPUT_FORMAT_0);
    } else {
      write_pixel(frame, frame->uniforms, x + k * LANES, y, samples);
    }
  }
}

INLINE void find_positions(const Frame* frame, const Warp* warp, Tile tile, int y,
                           float positions[][2]) {
#if SPANNED
  if (is_whole(frame, tile)) {
    u32 words[2][SPAN_WORDS];
    load_span(words[0], frame->views[FIRST_INPUT], INPUT_FORMAT_0, tile.left + LANE * SPAN, y);
    load_span(words[1], frame->views[FIRST_INPUT + 1], INPUT_FORMAT_1, tile.left + LANE * SPAN, y);
    UNROLL
    for (int i = 0; i < 2 * COLUMNS; ++i) positions[i / 2][i % 2] = bits_float(words[i % 2][i / 2]);
    return;
  }
#elif POSITIONS == MAPS
  if (!TINY && is_whole(frame, tile) && stepping_of(INPUT_FORMAT_0) == DENSE &&
      stepping_of(INPUT_FORMAT_1) == DENSE) {
    UNROLL
    for (int i = 0; i < 2; ++i) {
      const View map = frame->views[FIRST_INPUT + i];
      GLOBAL const float* from = (GLOBAL const float*)rows_below(
          pixel_at(map, INPUT_FORMAT_0, tile.left + LANE, 0), map, y);
      UNROLL
      for (int k = 0; k < COLUMNS; ++k) positions[k][i] = from[k * LANES];
    }
    return;
  }
#endif
  UNROLL
  for (int k = 0; k < COLUMNS; ++k)
    position_of(frame, warp, column_of(frame, tile, k), y, positions[k]);
}

// Whether the next row's maps are read while this one's taps are. Cubic has no registers to spare.
#define READS_AHEAD (POSITIONS == MAPS && TAPS <= 2 && !TINY)

// It costs each row some instructions, which only wide tiles repay.
#define FOLDS (STEPS_DOWN && COLUMNS > 2)

INLINE void make_directly(const Frame* frame, const Warp* warp, Tile tile, bool only_border) {
  // Where a row ends in a few columns, the spare lanes take further rows.
  const int rest = frame->tiling.width - tile.left;
  const int folds = !FOLDS || rest > LANES / 2 ? 0 : rest > LANES / 8 ? 1 : 3;
  const int step = ROWS_AT_ONCE << folds;
  int y = tile.top + (TEAM << folds) + (LANE << folds) / LANES;
  tile.left -= LANE & -(LANES >> folds);
  float next[COLUMNS][2];
  if (READS_AHEAD && y < tile.bottom) find_positions(frame, warp, tile, y, next);
  const View view = frame->views[FIRST_OUTPUT];
  GLOBAL u8* to = STEPS_DOWN ? pixel_at(view, OUTPUT_FORMAT_0, tile.left + LANE, y) : view.start;
  NO_UNROLL
  for (; y < tile.bottom; y += step, to += step * view.row) {
    u32 results[COLUMNS][SAMPLES] = {{0}};
    if (only_border) {
      UNROLL
      for (int k = 0; k < COLUMNS; ++k) fill_pixel(warp, results[k]);
    } else {
      float positions[COLUMNS][2];
      if (!READS_AHEAD) find_positions(frame, warp, tile, y, next);
      UNROLL
      for (int i = 0; i < 2 * COLUMNS; ++i) positions[i / 2][i % 2] = next[i / 2][i % 2];
      if (READS_AHEAD && y + step < tile.bottom) find_positions(frame, warp, tile, y + step, next);
      if (TINY) {
        sample_anywhere(frame, warp, positions[0], results[0]);
      } else {
        sample_direct(frame, warp, positions, results);
      }
    }
    store_results(frame, tile, !TINY && is_whole(frame, tile), y, to, results);
    if (TINY) return;
  }
}

#if STAGED
#if defined(__CUDA_ARCH__) && ROWS_OF_WORDS
#define TRADES_BYTES

// For single taps of three bytes, in a whole tile. Three of each four threads of a warp store a
// word of their cells.
INLINE void trade_cells(const Frame* frame, const Warp* warp, Tile tile, Box box,
                        LOCAL_POINTER const u32* stage) {
  const View view = frame->views[FIRST_OUTPUT];
  const int x = tile.left + LANE;
  GLOBAL u8* start = pixel_at(view, OUTPUT_FORMAT_0, x, 0) + (THREAD & 3);
  const u32 picks = pick_bytes(0x54214210, 0x6542, 0x10 + 0x22 * (THREAD & 3));
  // With the row from a shuffle, the compiler knows that a warp stays together.
  NO_UNROLL
  for (int y = __shfl_sync(~0u, tile.top + TEAM, 0); y < tile.bottom; y += ROWS_AT_ONCE) {
    u32* to = (u32*)rows_below(start, view, y);
    u32 cells[COLUMNS];
    UNROLL
    for (int k = 0; k < COLUMNS; ++k) {
      float position[2];
      find_position(warp, (float)(x + k * LANES), start_of_row(warp, (float)y), true, position);
      cells[k] = *staged_at(box, stage, spot_at(position[0], position[1]));
    }
    UNROLL
    for (int k = 0; k < COLUMNS; ++k) {
      const u32 word = pick_bytes(cells[k], __shfl_down_sync(~0u, cells[k], 1), picks);
      if ((THREAD & 3) != 3) to[3 * k * LANES / 4] = word;
    }
  }
}
#endif

INLINE void make_from_stage(const Frame* frame, const Warp* warp, Tile tile, Box box,
                            LOCAL_POINTER const u32* stage, bool coarse, bool whole) {
  float columns[COLUMNS];
  UNROLL
  for (int k = 0; k < COLUMNS; ++k) columns[k] = (float)column_of(frame, tile, k);
  NO_UNROLL
  for (int y = tile.top + TEAM; y < tile.bottom; y += ROWS_AT_ONCE) {
    const Quad start = ((LOCAL_POINTER const Quad*)(stage + ARENA_WORDS))[y - tile.top];
    u32 results[COLUMNS][SAMPLES];
    UNROLL
    for (int k = 0; k < COLUMNS; ++k)
      sample_staged(warp, box, stage, columns[k], start, coarse, results[k]);
    store_results(frame, tile, whole, y, 0, results);
  }
}

INLINE void make_tile(const Frame* frame, const Warp* warp, Tile tile, Box box,
                      LOCAL_POINTER const u32* stage) {
  if (box.rows <= 0) {
    make_directly(frame, warp, tile, box.rows == ONLY_BORDER);
  } else if (!is_whole(frame, tile)) {
    make_from_stage(frame, warp, tile, box, stage, false, false);
  } else if (HAS_DOTS && TAPS == 2 && SAMPLES > 1 && box.left >= COARSE_COLUMN) {
    make_from_stage(frame, warp, tile, box, stage, true, true);
  } else {
#ifdef TRADES_BYTES
    trade_cells(frame, warp, tile, box, stage);
#else
    make_from_stage(frame, warp, tile, box, stage, false, true);
#endif
  }
}
#endif

KERNEL void warp(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  if (!BEGINS_LATE) begin_kernel();
  Warp how;
  UNROLL
  for (int i = 0; i < 9; ++i) {
    how.matrix[i] = bits_float(arguments.parameters[i]);
#if POSITIONS != MAPS && MATRIX == IN_TABLES
    how.matrix[i] = ((GLOBAL const float*)(tables + arguments.parameters[0]))[9 * IMAGE + i];
#elif POSITIONS != MAPS && MATRIX == IN_OPERAND
    if (i < 6 || POSITIONS == PERSPECTIVE) {
      how.matrix[i] =
          *(GLOBAL const float*)pixel_at(frame.views[FIRST_INPUT], INPUT_FORMAT_0, i % 3, i / 3);
    }
#endif
  }
  UNROLL
  for (int c = 0; c < 4; ++c) how.value[c] = arguments.parameters[9 + c];
  how.border = arguments.parameters[13];

  const Tile tile = tile_at(&frame, GROUP_X);

#if STAGED
  // The stage, and then the start of each of the tile's rows.
  LOCAL Quad arena[ARENA_WORDS / 4 + MOST_ROWS];
  LOCAL_POINTER u32* stage = (LOCAL_POINTER u32*)arena;
  // Groups tend to load together and then compute together. So that memory is busy all the time,
  // each asks for the box of the group that will take its place, and the first ask for their own
  // while the kernel before this one ends.
  LOCAL Box own_box;
  LOCAL Fetch fetches[2];
  if (THREAD < BOX_THREADS) {
    const bool later = (THREAD & CORNER_THREADS) != 0;
    const int tiles = arguments.parameters[16];
    const bool carries = GROUP_X + arguments.parameters[15] >= tiles;
    const int later_tile = GROUP_X + arguments.parameters[15] - (carries ? tiles : 0);
    const int images = arguments.parameters[14] + (carries ? 1 : 0);
    const bool first_wave =
        GROUP_Y < arguments.parameters[14] + (GROUP_X < arguments.parameters[15] ? 1 : 0);
    const bool follows =
        images == 0 || (!RAGGED && MATRIX == IN_PARAMETERS && GROUP_Y + images < arguments.images);
    const Box box = find_box(&frame, &how, tile_at(&frame, later ? later_tile : GROUP_X), stage);
    if (THREAD == 0) own_box = box;
    if (PTX_ARCH && (THREAD & ~CORNER_THREADS) == 0)
      fetches[later ? 1 : 0] =
          fetch_of(&frame, box, later ? follows : first_wave, later ? images : 0);
  }
  const int row = THREADS - 1 - THREAD;
  if (row < MOST_ROWS) arena[ARENA_WORDS / 4 + row] = start_of_row(&how, (float)(tile.top + row));
  BARRIER();
  const Box box = own_box;
  if (PTX_ARCH >= 90) fetch_box(&frame, arguments.places, fetches[0]);
  if (BEGINS_LATE) begin_kernel();
  if (box.rows > 0) stage_box(&frame, &how, box, stage);
  BARRIER();
  if (PTX_ARCH) fetch_box(&frame, arguments.places, fetches[1]);
  make_tile(&frame, &how, tile, box, stage);
#else
  make_directly(&frame, &how, tile, false);
#endif
}
