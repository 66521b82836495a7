// The unfold pattern where windows overlap. A work-group copies the source under its windows to a
// tile in local memory, a plane per channel. Each thread then keeps the places of one run of a
// window's elements, and goes from window to window.

// The source's channel `c` and row and column `y` and `x` are at the tile's start.
INLINE void stage_tile(const Volume* volume, TileWork work, int n, int c, int y, int x,
                       Local tile) {
  const Spot origin = spot_at(volume, n, 0, 0, 0);
  const float outside = read_one(volume, 1, 0, origin);
  const float after_window = read_one(volume, SAMPLES - 1, 0, origin);
  // Loads from the nearest position inside need no conditions, and so overlap.
  NO_UNROLL
  for (int first = THREAD; first < work.lines; first += AT_ONCE * THREADS) {
    float values[AT_ONCE][HEIGHT];
    int places[AT_ONCE];
    UNROLL
    for (int k = 0; k < AT_ONCE; ++k) {
      const int line = min(first + k * THREADS, work.lines - 1);
      const int outer = quotient(line, work.inner), inner = line - outer * work.inner.value;
      const int plane = PLANAR ? outer : inner, column = PLANAR ? inner : outer;
      const int own_c = min(c + plane, work.channels - 1);
      const int own_x = max(min(x + column, work.x.source - 1), 0);
      const Spot top = moved(volume, moved(volume, origin, 1, own_c), 3, own_x);
      const bool inside = own_c == c + plane && own_x == x + column;
      const float other = own_c == c + plane ? outside : after_window;
      UNROLL
      for (int i = 0; i < HEIGHT; ++i) {
        const int own_y = max(min(y + i, work.y.source - 1), 0);
        const float value = read_one(volume, 0, 0, moved(volume, top, 2, own_y));
        values[k][i] = inside & (own_y == y + i) ? value : other;
      }
      places[k] = plane * work.plane + column;
    }
    UNROLL
    for (int k = 0; k < AT_ONCE; ++k) {
      if (first + k * THREADS >= work.lines) continue;
      UNROLL
      for (int i = 0; i < HEIGHT; ++i)
        store_local_element(float_bits(values[k][i]), tile + 4 * (places[k] + i * work.pitch), 4);
    }
  }
}

// The "threads" of the division are work-groups.
KERNEL void unfold_staged(KERNEL_PARAMETERS) {
  LOCAL u32 words[TILE_ELEMENTS];
  OPEN_FRAME_EARLY
  OPEN_VOLUME(TileWork)
  fetch_first(volume, work.division.lead);
  int digits[4];
  split_number(work.division, GROUP_X, digits);
  const int first_y = digits[1] * work.division.rows, first_x = digits[2] * work.columns;
  const u32 first_element = digits[3] * work.runs.value * SPAN;
  const int first_channel = first_element / (TAPS_Y * TAPS_X);
  const Local tile = settled((Local)words);
  begin_kernel();
  fetch_later(volume, work.division.lead);
  stage_tile(volume, work, digits[0], first_channel, first_y * work.y.stride - work.y.before,
             first_x * work.x.stride - work.x.before, tile);

  const int abreast = quotient(THREADS, work.runs), own_x = quotient(THREAD, work.runs);
  const u32 element = first_element + (THREAD - own_x * work.runs.value) * SPAN;
  u32 line = element / TAPS_X, j = element % TAPS_X, i = line % TAPS_Y;
  int place = (line / TAPS_Y - first_channel) * work.plane + i * work.y.dilation * work.pitch +
              j * work.x.dilation + own_x * work.x.stride;
  const int next_row = work.y.dilation * work.pitch - TAPS_X * work.x.dilation;
  const int next_plane = work.plane - TAPS_Y * work.y.dilation * work.pitch;
  Local taps[SPAN];
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    taps[k] = settled(tile + 4 * place);
    place += work.x.dilation;
    if (++j == TAPS_X) j = 0, ++i, place += next_row;
    if (i == TAPS_Y) i = 0, place += next_plane;
  }
  BARRIER();
  const int rows = min(work.division.rows, work.y.result - first_y);
  const int columns = min(work.columns, work.x.result - first_x);
  const int own_columns = own_x < abreast && element < work.length ? columns - own_x : 0;
  Spot start = spot_at(volume, digits[0], first_y, first_x + own_x, element);
  NO_UNROLL
  for (int y = 0; y < rows; ++y, start = moved(volume, start, 1, 1)) {
    NO_UNROLL
    for (int x = 0; x < columns; x += abreast) {
      if (x >= own_columns) continue;
      const int window = 4 * (y * work.y.stride * work.pitch + x * work.x.stride);
      float results[SPAN];
      UNROLL
      for (int k = 0; k < SPAN; ++k)
        results[k] = bits_float(load_local_element(taps[k] + window, 4));
      write_run(volume, 0, moved(volume, start, 2, x), results);
    }
  }
}
