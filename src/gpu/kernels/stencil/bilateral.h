// The bilateral filter over a disc of float pixels. Its two factors stand in place of a finish.

KERNEL void bilateral(KERNEL_PARAMETERS) {
  OPEN_TILE
  fetch_both_tiles(&frame, &arguments, tile);
  const Aperture window = window_of(parameters);
  const int pitch = frame.tiling.stage_pitch;
  const Share own = place_in(tile, tile.width);
  const float color = bits_float(parameters[FINISH_AT]);
  u32 middle[ROWS][CHANNELS] = {{0}};
  float sums[ROWS][CHANNELS + 1];
  begin_kernel();
  UNROLL
  for (int i = 0; i < ROWS; ++i) {
    if (own.row + i < tile.height)
      read_source(&frame, tile.x + own.column, tile.y + own.row + i, middle[i]);
    UNROLL
    for (int c = 0; c <= CHANNELS; ++c)
      sums[i][c] = c < CHANNELS ? bits_float(middle[i][c % CHANNELS]) : 1.0f;
  }
  EACH_PIECE(window) {
    const Piece piece = open_piece(&frame, parameters, arena, tile, dx, dy);
    NO_UNROLL
    for (int x = 0; x < (own.row < tile.height ? piece.width : 0); ++x) {
      const Plane column = {arena + (piece.start + (own.column + x) * RESULT_PIXEL), pitch};
      const int across = dx + x - window.left;
      NO_UNROLL
      for (int y = 0; y < piece.height; ++y) {
        const int down = dy + y - window.top;
        const int square = across * across + down * down;
        if (square == 0 || square > window.left * window.left) continue;
        const float space = multiply32((float)square, bits_float(parameters[FINISH_AT + 1]));
        UNROLL
        for (int i = 0; i < ROWS; ++i) {
          float pixels[2][CHANNELS];
          UNROLL
          for (int c = 0; c < CHANNELS; ++c) {
            pixels[0][c] = bits_float(middle[i][c]);
            pixels[1][c] =
                bits_float(load_local_element(element_at(column, 4, c, own.row + y + i), 4));
          }
          add_tap(sums[i], pixels[1], CHANNELS,
                  likeness(pixels[0], pixels[1], CHANNELS, OF_BYTES, color, space));
        }
      }
    }
    BARRIER();
  }
  const Plane to = result_plane(&frame, arena);
  UNROLL
  for (int i = 0; i < ROWS * CHANNELS; ++i) {
    const float* pixel = sums[i / CHANNELS];
    if (own.row >= tile.height) continue;
    store_local_element(
        float_bits(pixel[i % CHANNELS] / pixel[CHANNELS]),
        element_at(to, 4, own.column * CHANNELS + i % CHANNELS, own.row + i / CHANNELS), 4);
  }
  write_tile(&frame, tile, to);
}
