// A thread has four pixels, and looks at the neighbours only of those that are high enough.
KERNEL void find_peaks(KERNEL_PARAMETERS) {
  OPEN_TILE(PeakParameters)
  const int x = tile_left(frame) + THREAD % LANES * 4;
  const int y = tile_top(frame) + THREAD / LANES;
  if (x >= parameters.width || y >= parameters.height) return;
  const int width = frame->tiling.width;
  const float least = fmax(*TABLE_AT(float, 1, 0, 0), 0.0f);
  const bool inner = y > 0 && y < frame->tiling.height - 1;
  float own[4];
  bool any = false;
  UNROLL
  for (int i = 0; i < 4; ++i) {
    own[i] = inner && x + i > 0 && x + i < width - 1 ? *TABLE_AT(float, 0, x + i, y) : least;
    any |= own[i] > least;
  }
  u32 peaks[4] = {0, 0, 0, 0};
  if (any) {
    float most[6];
    UNROLL
    for (int i = 0; i < 6; ++i) {
      const int column = max(min(x - 1 + i, width - 1), 0);
      most[i] = fmax(fmax(*TABLE_AT(float, 0, column, y - 1), *TABLE_AT(float, 0, column, y)),
                     *TABLE_AT(float, 0, column, y + 1));
    }
    UNROLL
    for (int i = 0; i < 4; ++i) {
      if (own[i] <= least || own[i] < fmax(fmax(most[i], most[i + 1]), most[i + 2])) continue;
      u32 allowed;
      read_source(frame, x + i, y, &allowed);
      if (allowed != 0) peaks[i] = float_bits(own[i]);
    }
  }
  store_four(frame, x, y, peaks, 4);
}
