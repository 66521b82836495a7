// A stage: the median of a square of 3 or 5. Two windows of 5, one above the other, share four
// rows.

INLINE void OWN(stage_)(u32 words[][RUN_WORDS], Plane run, const int* filter) {
  u32 sorted[REGISTERS][ROWS + HEIGHT - 1][WIDTH];
  u32 pairs[REGISTERS][ROWS / 2 + 1][10];
  u32 results[ROWS][REGISTERS];
  UNROLL
  for (int y = 0; y < ROWS + HEIGHT - 1; ++y) {
    u32 taps[TAPS];
    OWN(load_taps_)(taps, run, y);
    UNROLL
    for (int i = 0; i < REGISTERS; ++i) {
      u32(*rows)[WIDTH] = sorted[i];
      UNROLL
      for (int x = 0; x < WIDTH; ++x) rows[y][x] = taps[i + x * CHANNELS];
      sort_row(rows[y], WIDTH, INPUT);
#if WIDTH == 3
      if (y < 2) continue;
      u32 four[4];
      pair_rows(four, rows[y - 2], rows[y - 1], INPUT);
      results[y - 2][i] = median_of_9(four, rows[y], INPUT);
#else
      if (y >= 2 && y % 2 == 0) merge_sorted(pairs[i][y / 2 - 1], rows[y - 1], rows[y], 5, INPUT);
      if (y < 5 || y % 2 == 0) continue;
      u32 twenty[20];
      merge_sorted(twenty, pairs[i][y / 2 - 2], pairs[i][y / 2 - 1], 10, INPUT);
      results[y - 5][i] = median_of_25(twenty, rows[y - 5], INPUT);
      results[y - 4][i] = median_of_25(twenty, rows[y], INPUT);
#endif
    }
  }
  UNROLL
  for (int y = 0; y < ROWS; ++y) OWN(pack_row_)(words[y], results[y], filter);
}
