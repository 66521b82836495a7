// A weighted sum over a window of any size: each column of each piece is a line.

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
      tap_line(sums, false, first + x * CHANNELS * SOURCE_SIZE, pitch, piece.height, weights + x,
               window.width, SAMPLE_TYPE, ARITHMETIC);
    }
    BARRIER();
  }
  write_sums(&frame, parameters, tile, arena, own, sums);
}
