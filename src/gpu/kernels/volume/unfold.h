// The unfold pattern. A thread has a run of a window's elements, and walks along a row of windows.
// Of each LANES threads, ABREAST groups take neighbouring windows.
KERNEL void unfold(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  OPEN_VOLUME(WindowWork)
  fetch_first(volume, work.division.lead);
  begin_kernel();
  fetch_later(volume, work.division.lead);
  int digits[4];
  if (!find_thread(work.division, digits)) return;
  const u32 digit = digits[3], together = LANES / ABREAST;
  digits[3] = digit / LANES * together + digit % together;
  const int start = digits[2] * work.division.rows * ABREAST + digit % LANES / together;
  const int count = min(work.division.rows, (work.x.result - start + ABREAST - 1) / ABREAST);
  if (digits[3] * SPAN >= work.members) return;
  const Spot origin = spot_at(volume, digits[0], 0, 0, 0);
  Spot spots[SPAN];
  int columns[SPAN];
  u32 widths[SPAN];
  float outside[SPAN];
  const u32 lines = (u32)digits[3] * SPAN / work.x.count;
  int c = lines / work.y.count, i = lines % work.y.count, j = (u32)digits[3] * SPAN % work.x.count;
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    const int y = digits[1] * work.y.stride + i * work.y.dilation - work.y.before;
    columns[k] = start * work.x.stride + j * work.x.dilation - work.x.before;
    spots[k] = spot_at(volume, digits[0], c, y, columns[k]);
    widths[k] = c < work.channels && (u32)y < (u32)work.y.source ? work.x.source : 0;
    outside[k] = read_one(volume, 1, 0, origin);
    if (SAMPLES == 3 && c == work.channels) outside[k] = read_one(volume, SAMPLES - 1, 0, origin);
    if (++j == work.x.count) j = 0, ++i;
    if (i == work.y.count) i = 0, ++c;
  }

  Spot spot = spot_at(volume, digits[0], digits[1], start, digits[3] * SPAN);
  NO_UNROLL
  for (int done = 0; done < count; done += 2) {
    float results[2][SPAN];
    UNROLL
    for (int e = 0; e < 2 * SPAN; ++e) {
      const int k = e % SPAN;
      const bool inside = (u32)columns[k] < widths[k];
      results[e / SPAN][k] = inside ? read_one(volume, 0, 0, spots[k]) : outside[k];
      columns[k] += ABREAST * work.x.stride;
      spots[k] = moved(volume, spots[k], 3, ABREAST * work.x.stride);
    }
    write_run(volume, 0, spot, results[0]);
    if (done + 1 < count) write_run(volume, 0, moved(volume, spot, 2, ABREAST), results[1]);
    spot = moved(volume, spot, 2, 2 * ABREAST);
  }
}
