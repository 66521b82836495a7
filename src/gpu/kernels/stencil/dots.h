// A stage: the second half of a separable sum of bytes, whose weights are bytes too and add up to
// 256 each way. The dot-product instruction takes two rows of uint16 at a time, so after the
// weights come those of the column again, each paired with the one above.

INLINE void OWN(stage_)(u32 words[][RUN_WORDS], Plane run, const int* filter) {
  const int* couples = filter + WEIGHTS_AT + WIDTH + HEIGHT;
  u32 sums[ROWS][RUN];
  UNROLL
  for (int y = 0; y < ROWS + HEIGHT - 1; y += 2) {
    u32 upper[RUN / 2];
    u32 lower[RUN / 2];
    load_local(upper, element_at(run, 2, 0, y), 2 * RUN, unit_of(2 * RUN, 16));
    load_local(lower, element_at(run, 2, 0, y + 1), 2 * RUN, unit_of(2 * RUN, 16));
    UNROLL
    for (int i = 0; i < RUN; ++i) {
      const u32 both = pick_bytes(upper[i / 2], lower[i / 2], i % 2 == 0 ? 0x5410 : 0x7632);
      UNROLL
      for (int r = 0; r < ROWS; ++r) {
        const int tap = y + 1 - r;
        if (tap < 0 || tap > HEIGHT) continue;
        sums[r][i] = add_dot_pair(couples[tap], both, tap < 2 ? 0x8000 : sums[r][i]);
      }
    }
  }
  UNROLL
  for (int i = 0; i < ROWS * RUN_WORDS; ++i) {
    const u32* four = sums[i / RUN_WORDS] + i % RUN_WORDS * 4;
    words[i / RUN_WORDS][i % RUN_WORDS] =
        pick_bytes(pick_bytes(four[0], four[1], 0x62), pick_bytes(four[2], four[3], 0x62), 0x5410);
  }
}
