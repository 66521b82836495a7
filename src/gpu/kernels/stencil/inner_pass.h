// Runs a stage that another follows: over the tile and the REACH that the later ones need, from one
// plane to the other.

// Takes a run's elements through the STEPS between this filter and the next, if there are any.
// WIDE_STEPS leave their bytes to be saturated here.
INLINE void OWN(take_steps_)(u32* words, const int* parameters) {
#if OWN(NUMBERS_)
  u32 samples[OWN(NUMBERS_)];
  u32 given[RUN_WORDS];
  UNROLL
  for (int i = 1; i < OWN(NUMBERS_); ++i) samples[i] = parameters[OWN(NUMBERS_AT_) + i - 1];
  UNROLL
  for (int i = 0; i < RUN_WORDS; ++i) given[i] = words[i];
  u32 results[RUN];
  UNROLL
  for (int i = 0; i < RUN; ++i) {
    samples[0] = get_element(given, i, BYTES_OF(OUTPUT));
    results[i] = OWN(STEPS_)(samples);
    if (!OWN(WIDE_STEPS_)) put_element(words, i, BYTES_OF(OUTPUT), results[i]);
    if (OWN(WIDE_STEPS_) && i % 4 == 3) words[i / 4] = pack_bytes(results + i - 3);
  }
#endif
}

INLINE void OWN(pass_)(const Frame* frame, const int* parameters, Tile tile, Local arena) {
  const int size = BYTES_OF(OUTPUT);
  const Plane from = stage_plane(arena, STAGE, BYTES_OF(INPUT));
  const Plane to = stage_plane(arena, STAGE + 1, size);
  EACH_TASK(element, y) {
    const Plane run = {element_at(from, BYTES_OF(INPUT), element, y - OWN(TOP_)), from.pitch};
    u32 words[ROWS][RUN_WORDS];
    OWN(stage_)(words, run, parameters + OWN(FILTER_));
    UNROLL
    for (int r = 0; r < ROWS; ++r) {
      OWN(take_steps_)(words[r], parameters);
      store_local(words[r], element_at(to, size, element, y + r), RUN * size,
                  unit_of(RUN * size, 16));
    }
  }
  BARRIER();
#if OWN(NEXT_FILTER_)
  mend_border(frame, parameters + OWN(NEXT_FILTER_), tile, to, size, OWN(REACH_X_), OWN(REACH_Y_));
#endif
}
