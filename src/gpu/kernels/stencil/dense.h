// A weighted sum over a window of any size: each column of each piece is a line. Their
// lengths are compiled in: BAND, and LAST_BAND in the window's last band of rows. The host's
// weights are in the order of their use, with COLUMN_WORDS for each. A table's are row by row.
#define COLUMN_WORDS ROUND_UP(BAND, 4)

INLINE void take_column(u32* sums, Local line, int length, GLOBAL const u32* weights, int width) {
  u32 values[ROWS + BAND - 1];
  UNROLL
  for (int i = 0; i < ROWS + BAND - 1; ++i) {
    if (i < ROWS + length - 1) values[i] = load_along(line, PITCH, i, SAMPLE_TYPE, ARITHMETIC);
  }
  u32 factors[COLUMN_WORDS];
  if (!FIRST_TABLE) load_words(factors, (GLOBAL const u8*)weights, 4 * length, 16);
  UNROLL
  for (int tap = 0; tap < BAND; ++tap) {
    if (tap >= length) continue;
    const u32 weight = FIRST_TABLE ? weights[(u32)(tap * width)] : factors[tap];
    UNROLL
    for (int i = 0; i < ROWS; ++i)
      sums[i] = add_product(sums[i], values[tap + i], weight, ARITHMETIC);
  }
}

KERNEL void dense(KERNEL_PARAMETERS) {
  OPEN_TILE
  fetch_both_tiles(&frame, &arguments, tile);
  const Aperture window = window_of(parameters);
  const Share own = place_in(tile, tile.width * CHANNELS);
  u32 sums[ROWS] = {0};
  EACH_PIECE(window) {
    const Piece piece = open_piece(&frame, parameters, arena, tile, dx, dy);
    // A piece has several bands only if it is as wide as the window.
    NO_UNROLL
    for (int y = 0; y < (own.row < tile.height ? piece.height : 0); y += BAND) {
      Local line = arena + (piece.start + (own.row + y) * PITCH + own.column * SOURCE_SIZE);
      const int step = FIRST_TABLE ? 1 : COLUMN_WORDS;
      GLOBAL const u32* weights = weights_of(&frame, tables, window, 0) +
                                  ((dy + y) / (FIRST_TABLE ? 1 : BAND) * window.width + dx) * step;
      NO_UNROLL
      for (int x = 0; x < piece.width; ++x, line += CHANNELS * SOURCE_SIZE, weights += step) {
        if (BAND == LAST_BAND || piece.height - y >= BAND) {
          take_column(sums, line, BAND, weights, window.width);
        } else {
          take_column(sums, line, LAST_BAND, weights, window.width);
        }
      }
    }
    BARRIER();
  }
  UNROLL
  for (int i = 0; i < ROWS; ++i) {
    if (LIFTED) sums[i] = lift(sums[i]);
  }
  write_sums(&frame, parameters, tile, arena, own, sums);
}
