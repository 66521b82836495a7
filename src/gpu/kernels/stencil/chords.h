// The minimum or maximum over a mask of any size. Each staged row becomes the extreme of 2, 4, 8,
// ... rows in turn, so that a vertical chord of the mask costs two taps whatever its length.
//
// For each piece the constants hold the number of levels, and for each of those the number of
// taps and then each tap's column and row. A thread's column is a word.
#define PER_WORD (SOURCE_SIZE == 1 ? 2 : 1)
#define extreme(a, b) extreme_of(a, b, KIND, ARITHMETIC, SAMPLE_TYPE)

// The word that starts `skipped` bytes after `from`. Bytes go to two registers of pairs.
INLINE void load_word(u32* lanes, Local from, u32 skipped, bool aligned) {
  const u32 low = load_local_element(from, 4);
  const u32 high = aligned ? 0 : load_local_element(from + 4, 4);
  lanes[0] = SOURCE_SIZE != 1 && aligned
                 ? low
                 : pick_bytes(low, high, (SOURCE_SIZE == 1 ? 0x3311 : 0x3210) + 0x1111 * skipped);
  if (SOURCE_SIZE == 1) lanes[1] = pick_bytes(low, high, 0x2200 + 0x1111 * skipped);
}

INLINE void store_word(const u32* lanes, Local to) {
  store_local_element(SOURCE_SIZE == 1 ? pick_bytes(lanes[0], lanes[1], 0x3614) : lanes[0], to, 4);
}

// A thread owns every `gap`th row of a column, so it can overwrite them as it goes down.
INLINE void double_rows(Plane plane, int words, int rows, int gap) {
  BARRIER();
  EACH_CELL(column, first, words, min(gap, rows)) {
    u32 lanes[5][2];
    load_word(lanes[0], element_at(plane, 4, column, first), 0, true);
    NO_UNROLL
    for (int y = first; y + gap < rows; y += 4 * gap) {
      UNROLL
      for (int i = 1; i <= 4; ++i) {
        const int row = y + i * gap;
        load_word(lanes[i], element_at(plane, 4, column, row < rows ? row : first), 0, true);
      }
      UNROLL
      for (int i = 0; i < 4; ++i) {
        UNROLL
        for (int k = 0; k < PER_WORD; ++k) lanes[i][k] = extreme(lanes[i][k], lanes[i + 1][k]);
        if (y + i * gap < rows) store_word(lanes[i], element_at(plane, 4, column, y + i * gap));
      }
      UNROLL
      for (int k = 0; k < PER_WORD; ++k) lanes[0][k] = lanes[4][k];
    }
  }
  BARRIER();
}

KERNEL void chords(KERNEL_PARAMETERS) {
  OPEN_TILE
  fetch_both_tiles(&frame, &arguments, tile);
  const Aperture window = window_of(parameters);
  const Plane plane = {arena, frame.tiling.stage_pitch};
  const Share own = place_in(tile, (tile.width * RESULT_PIXEL + 3) / 4);
  GLOBAL const int* program = (GLOBAL const int*)tables + window.constants;
  const u32 sign = SAMPLE_TYPE == INT32 ? 0x80000000 : SAMPLE_TYPE == INT16 ? 0x80008000 : 0;
  u32 results[ROWS][2];
  UNROLL
  for (int i = 0; i < 2 * ROWS; ++i) results[i / 2][i % 2] = KIND == MINIMUM ? ~sign : sign;

  EACH_PIECE(window) {
    const Piece piece = open_piece(&frame, parameters, arena, tile, dx, dy);
    const int levels = *program++;
    NO_UNROLL
    for (int level = 0; level < levels; ++level) {
      if (level > 0) {
        double_rows(plane, (piece.start + (tile.width + piece.width - 1) * RESULT_PIXEL + 3) / 4,
                    tile.height + piece.height - 1, 1 << (level - 1));
      }
      const int taps = *program++;
      NO_UNROLL
      for (int tap = 0; tap < (own.row < tile.height ? taps : 0); ++tap) {
        const int byte = piece.start + program[2 * tap] * RESULT_PIXEL;
        const Local from =
            element_at(plane, 4, own.column + (byte >> 2), own.row + program[2 * tap + 1]);
        UNROLL
        for (int y = 0; y < ROWS; ++y) {
          const bool aligned = RESULT_PIXEL % 4 == 0 || SOURCE_SIZE == 4;
          u32 lanes[2];
          load_word(lanes, from + y * plane.pitch, aligned ? 0 : byte & 3, aligned);
          UNROLL
          for (int k = 0; k < PER_WORD; ++k) results[y][k] = extreme(results[y][k], lanes[k]);
        }
      }
      program += 2 * taps;
    }
    BARRIER();
  }
  const Plane to = result_plane(&frame, arena);
  UNROLL
  for (int y = 0; y < ROWS; ++y) {
    if (own.row < tile.height) store_word(results[y], element_at(to, 4, own.column, own.row + y));
  }
  write_tile(&frame, tile, to);
}
