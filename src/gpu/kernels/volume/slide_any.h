// The slide pattern for windows of any size. A thread makes ROWS results of one column.
KERNEL void slide_any(KERNEL_PARAMETERS) {
  OPEN_FRAME
  OPEN_VOLUME(WindowWork)
  int digits[4];
  if (!find_thread(work.division, digits)) return;
  const int top = digits[2] * ROWS, left = digits[3] * work.x.stride - work.x.before;
  const Spot origin = spot_at(volume, digits[0], digits[1], 0, 0);
  Run kept;
  read_steady(volume, origin, &kept);
  float sums[ROWS];
  UNROLL
  for (int r = 0; r < ROWS; ++r) sums[r] = read_one(volume, 2, &kept, origin);
  NO_UNROLL
  for (int i = 0; i < work.y.count; ++i) {
    const int y = top * work.y.stride + i * work.y.dilation - work.y.before;
    Spot source = moved(volume, moved(volume, origin, 2, y), 3, left);
    Spot weights = moved(volume, origin, 2, i);
    _Pragma("unroll 2") for (int j = 0; j < work.x.count; ++j) {
      const float weight = read_one(volume, 1, &kept, weights);
      const u32 height = (u32)(left + j * work.x.dilation) < (u32)work.x.source ? work.y.source : 0;
      UNROLL
      for (int r = 0; r < ROWS; ++r) {
        const Spot spot = moved(volume, source, 2, r * work.y.stride);
        const bool inside = (u32)(y + r * work.y.stride) < height;
        sums[r] = fma(inside ? read_one(volume, 0, &kept, spot) : 0.0f, weight, sums[r]);
      }
      source = moved(volume, source, 3, work.x.dilation);
      weights = moved(volume, weights, 3, 1);
    }
  }
  const Spot column = moved(volume, origin, 3, digits[3]);
  UNROLL
  for (int r = 0; r < ROWS; ++r) {
    if (top + r < work.y.result)
      write_run(volume, &kept, moved(volume, column, 2, top + r), sums + r);
  }
}
