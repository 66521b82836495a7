// A weighted sum over a window of any size: each column of each piece is a line. Their
// lengths are compiled in: BAND, and LAST_BAND in the window's last band of rows.

INLINE void take_column(u32* sums, Local line, int pitch, int length, GLOBAL const u32* weights,
                        int width) {
  u32 values[ROWS + BAND - 1];
  UNROLL
  for (int i = 0; i < ROWS + BAND - 1; ++i) {
    if (i < ROWS + length - 1) values[i] = load_along(line, pitch, i, SAMPLE_TYPE, ARITHMETIC);
  }
  UNROLL
  for (int tap = 0; tap < BAND; ++tap) {
    if (tap >= length) continue;
    const u32 weight = weights[(u32)(tap * width)];
    UNROLL
    for (int i = 0; i < ROWS; ++i)
      sums[i] = add_product(sums[i], values[tap + i], weight, ARITHMETIC);
  }
}

KERNEL void dense(KERNEL_PARAMETERS) {
  OPEN_TILE
  fetch_both_tiles(&frame, &arguments, tile);
  const Aperture window = window_of(parameters);
  const int pitch = frame.tiling.stage_pitch;
  const Share own = place_in(tile, tile.width * CHANNELS);
  u32 sums[ROWS] = {0};
  EACH_PIECE(window) {
    const Piece piece = open_piece(&frame, parameters, arena, tile, dx, dy);
    const Local first = arena + (piece.start + own.row * pitch + own.column * SOURCE_SIZE);
    GLOBAL const u32* weights = weights_of(&frame, tables, window, 0) + dy * window.width + dx;
    NO_UNROLL
    for (int x = 0; x < (own.row < tile.height ? piece.width : 0); ++x) {
      const Local line = first + x * CHANNELS * SOURCE_SIZE;
      if (BAND == LAST_BAND || piece.height == BAND) {
        take_column(sums, line, pitch, BAND, weights + x, window.width);
      } else {
        take_column(sums, line, pitch, LAST_BAND, weights + x, window.width);
      }
    }
    BARRIER();
  }
  write_sums(&frame, parameters, tile, arena, own, sums);
}
