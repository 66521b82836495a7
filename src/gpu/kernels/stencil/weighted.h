// A stage: a weighted sum, row by row. If it is SEPARABLE, the weights are a row and then a column.
// The first MIRRORED of that row serve its last taps too.

INLINE u32 OWN(across_)(u32 sum, const u32* taps, const int* weights) {
  UNROLL
  for (int x = 0; x < WIDTH - OWN(MIRRORED_); ++x) {
    const u32 twin = x < OWN(MIRRORED_) ? taps[(WIDTH - 1 - x) * CHANNELS] : 0;
    sum = add_product(sum, taps[x * CHANNELS] + twin, weights[x], ARITHMETIC);
  }
  return sum;
}

INLINE void OWN(stage_)(u32 words[][RUN_WORDS], Plane run, const int* filter) {
  const int* weights = filter + WEIGHTS_AT;
  u32 sums[ROWS][REGISTERS];
  float near[ROWS][REGISTERS] = {{0}};
  UNROLL
  for (int y = 0; y < ROWS + HEIGHT - 1; ++y) {
    u32 taps[TAPS];
    OWN(load_taps_)(taps, run, y);
    UNROLL
    for (int i = 0; i < REGISTERS; ++i) {
      const u32 row = OWN(SEPARABLE_) ? OWN(across_)(0, taps + i, weights) : 0;
      UNROLL
      for (int r = 0; r < ROWS; ++r) {
        if (y < r || y - r >= HEIGHT) continue;
        const u32 sum = y == r ? 0 : sums[r][i];
        sums[r][i] = OWN(SEPARABLE_) ? add_product(sum, row, weights[WIDTH + y - r], ARITHMETIC)
                                     : OWN(across_)(sum, taps + i, weights + (y - r) * WIDTH);
        if (ARITHMETIC == IN_HALVES)
          near[r][i] = fma((float)row, (float)weights[WIDTH + y - r], near[r][i]);
      }
    }
  }
  UNROLL
  for (int y = 0; y < ROWS; ++y) {
    UNROLL
    for (int i = 0; i < REGISTERS; ++i) {
      if (OWN(LIFTED_) && !OWN(SEPARABLE_)) sums[y][i] = lift(sums[y][i]);
      if (ARITHMETIC == IN_HALVES) sums[y][i] = join_halves(near[y][i], sums[y][i]) << 16;
    }
    OWN(pack_row_)(words[y], sums[y], filter);
  }
}
