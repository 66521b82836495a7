// A window of any size that is a line across and then a line down. Batches of staged rows go
// through the first into a plane of words. Threads next to each other take rows next to each other
// there, so both pitches are an odd number of words. Unless it GOES_DOWN, that is all.
#define EACH_PASS (ARITHMETIC == IN_HALVES ? IN_WORDS : ARITHMETIC)
#define MIDDLE_TYPE (ARITHMETIC == IN_FLOATS ? FLOAT32 : INT32)

INLINE void pass_across(const Frame* frame, GLOBAL const u32* weights, int length, Tile tile,
                        Local staged, Plane middle, int rows) {
  EACH_CELL(row, task, rows, (tile.width + ROWS - 1) / ROWS * CHANNELS) {
    const int element = task / CHANNELS * (ROWS * CHANNELS) + task % CHANNELS;
    u32 results[ROWS] = {0};
    take_line(results, true, staged + (row * frame->tiling.stage_pitch + element * SOURCE_SIZE),
              CHANNELS * SOURCE_SIZE, length, weights, SAMPLE_TYPE, EACH_PASS);
    UNROLL
    for (int i = 0; i < ROWS; ++i) {
      store_local_element(results[i], element_at(middle, 4, element + i * CHANNELS, row), 4);
    }
  }
  BARRIER();
}

KERNEL void separable(KERNEL_PARAMETERS) {
  OPEN_TILE
  fetch_both_tiles(&frame, &arguments, tile);
  const Aperture window = window_of(parameters);
  const Plane middle = {arena + frame.tiling.x.table, 4 * (frame.tiling.tile_width * CHANNELS | 1)};
  const int batch = frame.tiling.ring_groups;
  const Share own = place_in(tile, tile.width * CHANNELS);
  u32 sums[ROWS] = {0};
  u32 near[ROWS] = {0};
  NO_UNROLL
  for (int dy = 0; dy < (GOES_DOWN ? window.height : 1); dy += window.piece_height) {
    const int taps = min(window.piece_height, window.height - dy);
    NO_UNROLL
    for (int first = 0; first < tile.height + taps - 1; first += batch) {
      const int rows = min(batch, tile.height + taps - 1 - first);
      const int start = stage_piece(&frame, parameters, arena, tile, -window.left,
                                    dy - window.top + first, window.width, rows);
      const Plane part = {middle.origin + first * middle.pitch, middle.pitch};
      pass_across(&frame, weights_of(&frame, tables, window, 0), window.width, tile, arena + start,
                  part, rows);
    }
    if (own.row < tile.height) {
      const Local line = element_at(middle, 4, own.column, own.row);
      GLOBAL const u32* weights = weights_of(&frame, tables, window, 1) + dy;
#if !GOES_DOWN
      UNROLL
      for (int i = 0; i < ROWS; ++i) {
        sums[i] = load_local_element(line + i * middle.pitch, 4);
        if (LIFTED) sums[i] = lift(sums[i]);
      }
#else
      take_line(sums, dy == 0, line, middle.pitch, taps, weights, MIDDLE_TYPE, EACH_PASS);
      // As floats, the same weights are subnormal, and 2^149 times too small.
      if (ARITHMETIC == IN_HALVES)
        take_line(near, dy == 0, line, middle.pitch, taps, weights, MIDDLE_TYPE, IN_FLOATS);
#endif
    }
    BARRIER();
  }
  UNROLL
  for (int i = 0; i < ROWS; ++i) {
    if (ARITHMETIC == IN_HALVES)
      sums[i] = join_halves(bits_float(lift(near[i])) * 0x1p100f, sums[i]);
  }
  write_sums(&frame, parameters, tile, arena, own, sums);
}
