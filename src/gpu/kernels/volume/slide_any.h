// The slide pattern for windows of any size. A thread makes one result.
KERNEL void slide_any(KERNEL_PARAMETERS) {
  OPEN_FRAME
  OPEN_VOLUME(WindowWork)
  int digits[4];
  if (!find_thread(work.division, digits)) return;
  const Spot origin = spot_at(volume, digits[0], digits[1], 0, 0);
  Run kept;
  read_steady(volume, origin, &kept);
  float sum = read_one(volume, 2, &kept, origin);
  for (int i = 0; i < work.y.count; ++i) {
    const int y = digits[2] * work.y.stride + i * work.y.dilation - work.y.before;
    const Spot row = moved(volume, origin, 2, y);
    const Spot weights = moved(volume, origin, 2, i);
    for (int j = 0; j < work.x.count; ++j) {
      const int x = digits[3] * work.x.stride + j * work.x.dilation - work.x.before;
      const bool inside = (u32)y < (u32)work.y.source && (u32)x < (u32)work.x.source;
      const float sample = inside ? read_one(volume, 0, &kept, moved(volume, row, 3, x)) : 0.0f;
      sum = fma(sample, read_one(volume, 1, &kept, moved(volume, weights, 3, j)), sum);
    }
  }
  write_run(volume, &kept, moved(volume, moved(volume, origin, 2, digits[2]), 3, digits[3]), &sum);
}
