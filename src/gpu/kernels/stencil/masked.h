// A stage: the minimum or maximum over a mask. Along a row there are PARTS extremes, which rows of
// the mask share. EACH_PART(FIRST, MORE) expands to FIRST(part, x) for one that is a single tap,
// and MORE(part, x, earlier) for one that adds a tap to another. ROW_PARTS has each row's, or -1.
#define FIRST_PART(part, x) parts[part] = taps[x * CHANNELS];
#define LATER_PART(part, x, earlier) \
  parts[part] = extreme_of(parts[earlier], taps[x * CHANNELS], KIND, ARITHMETIC, INPUT);

INLINE void OWN(across_)(u32* parts, const u32* taps){OWN(EACH_PART_)(FIRST_PART, LATER_PART)}

// Rows go in twos, as one instruction combines three values.
INLINE void OWN(stage_)(u32 words[][RUN_WORDS], Plane run, const int* filter) {
  const int row_parts[HEIGHT] = OWN(ROW_PARTS_);
  u32 results[ROWS][REGISTERS];
  UNROLL
  for (int y = 0; y < ROWS + HEIGHT - 1; y += 2) {
    u32 parts[2][REGISTERS][OWN(PARTS_)];
    UNROLL
    for (int k = 0; k < 2; ++k) {
      u32 taps[TAPS];
      OWN(load_taps_)(taps, run, min(y + k, ROWS + HEIGHT - 2));
      UNROLL
      for (int i = 0; i < REGISTERS; ++i) OWN(across_)(parts[k][i], taps + i);
    }
    UNROLL
    for (int r = 0; r < ROWS; ++r) {
      UNROLL
      for (int i = 0; i < 2 * REGISTERS; ++i) {
        const int row = y + i % 2 - r;
        if (row < 0 || row >= HEIGHT || row_parts[row] < 0) continue;
        const u32 part = parts[i % 2][i / 2][row_parts[row]];
        u32* result = &results[r][i / 2];
        *result =
            row == OWN(FIRST_ROW_) ? part : extreme_of(*result, part, KIND, ARITHMETIC, INPUT);
      }
    }
  }
  UNROLL
  for (int y = 0; y < ROWS; ++y) OWN(pack_row_)(words[y], results[y], filter);
}
