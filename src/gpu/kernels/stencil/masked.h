// A stage: the minimum or maximum over the positions that MASK names, a word for each row.

// It goes outwards from the middle, so that nested rows share their work.
INLINE u32 OWN(across_)(const u32* taps, u32 mask) {
  u32 result = 0;
  bool any = false;
  UNROLL
  for (int i = 0; i <= WIDTH; ++i) {
    const int x = WIDTH / 2 + (i % 2 == 0 ? i / 2 : -1 - i / 2);
    if (x < 0 || x >= WIDTH || (mask >> x & 1) == 0) continue;
    const u32 tap = taps[x * CHANNELS];
    result = any ? extreme_of(result, tap, KIND, ARITHMETIC, INPUT) : tap;
    any = true;
  }
  return result;
}

INLINE void OWN(stage_)(u32 words[][RUN_WORDS], Plane run, const int* filter) {
  const u32 masks[HEIGHT] = OWN(MASK_);
  u32 results[ROWS][REGISTERS];
  UNROLL
  for (int y = 0; y < ROWS + HEIGHT - 1; ++y) {
    u32 taps[TAPS];
    OWN(load_taps_)(taps, run, y);
    UNROLL
    for (int r = 0; r < ROWS; ++r) {
      if (y < r || y - r >= HEIGHT || masks[y - r] == 0) continue;
      UNROLL
      for (int i = 0; i < REGISTERS; ++i) {
        const u32 row = OWN(across_)(taps + i, masks[y - r]);
        results[r][i] = y - r == OWN(FIRST_ROW_)
                            ? row
                            : extreme_of(results[r][i], row, KIND, ARITHMETIC, INPUT);
      }
    }
  }
  UNROLL
  for (int y = 0; y < ROWS; ++y) OWN(pack_row_)(words[y], results[y], filter);
}
