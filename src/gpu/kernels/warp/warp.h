// The warp pattern. A work-group makes a tile that is ACROSS spans wide, and a thread one span in
// each of several of its rows. The parameters are a matrix, the constant's four channels and the
// border rule.

// Where each image's matrix is.
#define IN_PARAMETERS 0
#define IN_TABLES 1  // after the descriptors, at the quad that the first parameter gives
#define IN_OPERAND 2

// Threads that are adjacent in one row, before the next row starts.
#define TEAM_ROWS (LANES / TEAM)
#define ROWS_AT_ONCE (THREADS / ACROSS)

INLINE Tile tile_at(const Frame* frame, int index) {
  const int row = row_of(frame, index);
  const int top = row * frame->tiling.tile_height;
  const Tile tile = {(index - row * frame->tiling.columns) * (ACROSS * SPAN), top,
                     min(top + frame->tiling.tile_height, frame->tiling.height)};
  return tile;
}

// The span may reach past the end of the row.
INLINE void store_samples(const Frame* frame, int x, int y, u32 samples[][SAMPLES]) {
  if (WRITES_SPANS && x + SPAN <= frame->tiling.width) {
    write_span(frame, x, y, samples);
    return;
  }
  NO_UNROLL
  for (int column = x; column < min(x + SPAN, frame->tiling.width); ++column) {
    write_pixel(frame, frame->uniforms, column, y, samples[0]);
    UNROLL
    for (int i = 0; i < (SPAN - 1) * SAMPLES; ++i)
      samples[i / SAMPLES][i % SAMPLES] = samples[i / SAMPLES + 1][i % SAMPLES];
  }
}

KERNEL void warp(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  if (MATRIX == IN_OPERAND || !STAGED) begin_kernel();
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

  const int width = frame.tiling.width;
  const Tile tile = tile_at(&frame, GROUP_X);
  const u32 team = (u32)THREAD / LANES;
  const int x = tile.left + (team % (ACROSS / TEAM) * TEAM + (u32)THREAD % TEAM) * SPAN;
  int y = tile.top + team / (ACROSS / TEAM) * TEAM_ROWS + (u32)THREAD % LANES / TEAM;
  u32 samples[SPAN][SAMPLES];

#if STAGED
  LOCAL u32 stage[ARENA_WORDS];
  LOCAL Box found;
  if (THREAD == 0) found = find_box(&frame, &how, tile);
  if (MATRIX != IN_OPERAND) begin_kernel();
  BARRIER();
  const Box box = found;
  if (box.rows > 0) stage_box(&frame, &how, box, stage);
  BARRIER();
  if (x >= width) return;
  if (box.rows != READ_DIRECTLY) {
    float columns[SPAN];
    UNROLL
    for (int k = 0; k < SPAN; ++k) columns[k] = (float)min(x + k, width - 1);
    const bool coarse = HAS_DOTS && TAPS == 2 && SAMPLES > 1 && box.left >= COARSE_COLUMN;
    NO_UNROLL
    for (; y < tile.bottom; y += ROWS_AT_ONCE) {
      if (box.rows == ONLY_BORDER) {
        fill_span(&how, samples);
      } else if (coarse) {
        sample_staged(&how, box, stage, columns, y, true, samples);
      } else {
        sample_staged(&how, box, stage, columns, y, false, samples);
      }
      store_samples(&frame, x, y, samples);
    }
    return;
  }
#endif

  if (x >= width || y >= tile.bottom) return;
#if TINY
  make_pixel(&frame, &how, x, y);
#else
  Positions next;
  if (POSITIONS == MAPS) find_positions(&frame, &how, x, y, &next);
  NO_UNROLL
  for (; y < tile.bottom; y += ROWS_AT_ONCE) {
    // The next row's maps are read while this one's taps are.
    Positions positions = next;
    if (POSITIONS != MAPS) {
      find_positions(&frame, &how, x, y, &positions);
    } else if (y + ROWS_AT_ONCE < tile.bottom) {
      find_positions(&frame, &how, x, y + ROWS_AT_ONCE, &next);
    }
    if (sample_direct(&frame, &how, &positions, samples)) {
      store_samples(&frame, x, y, samples);
      continue;
    }
    NO_UNROLL
    for (int column = x; column < min(x + SPAN, width); ++column)
      make_pixel(&frame, &how, column, y);
  }
#endif
}
