// The strengths of a tile and of one pixel around it. Most pixels fail a quick test, so those that
// pass are listed, and then shared evenly among the threads.
#define STAGE_COLUMNS (TILE_WIDTH + 32)
#define STAGE_ROWS (TILE_HEIGHT + 2 * RING_RADIUS + 2)
#define TESTED ((TILE_WIDTH + 2) * (TILE_HEIGHT + 2))

KERNEL void find_arcs(KERNEL_PARAMETERS) {
  LOCAL Quad staged[STAGE_COLUMNS * STAGE_ROWS / 16];
  LOCAL Quad strength_quads[STAGE_COLUMNS * STAGE_ROWS / 16];
  LOCAL u16 listed[TESTED];
  LOCAL int room[SCAN_WORDS];
  OPEN_TILE(PeakParameters)
#if LEVELS_IN_TABLE
  const int threshold = *TABLE_AT(u8, 0, 0, 0);
#else
  const int threshold = parameters.threshold;
#endif
  const Stage stage = {(LOCAL_POINTER u32*)staged, tile_left(frame) - 16,
                       tile_top(frame) - RING_RADIUS - 1, STAGE_COLUMNS, STAGE_ROWS};
  for (int i = THREAD; i < STAGE_COLUMNS * STAGE_ROWS / 16; i += THREADS) {
    strength_quads[i] = make_quad(0, 0, 0, 0);
  }
  LOCAL_POINTER const u8* pixels = (LOCAL_POINTER const u8*)staged;
  LOCAL_POINTER u8* strengths = (LOCAL_POINTER u8*)strength_quads;
  stage_source(frame, stage, 0);

  // A thread takes a column of half the rows.
  const int column = 15 + THREAD % (TILE_WIDTH + 2);
  const int rows = (TILE_HEIGHT + 2) / 2;
  const int top = RING_RADIUS + THREAD / (TILE_WIDTH + 2) * rows;
  const int first = top * STAGE_COLUMNS + column;
  const int x = stage.left + column;
  u32 passed = 0;
  if (THREAD < 2 * (TILE_WIDTH + 2) && x >= RING_RADIUS && x < frame->tiling.width - RING_RADIUS) {
    UNROLL
    for (int i = 0; i < rows; ++i) {
      LOCAL_POINTER const u8* at = pixels + first + i * STAGE_COLUMNS;
      const int bound =
          arc_bound(*at, at[-RING_RADIUS * STAGE_COLUMNS], at[RING_RADIUS * STAGE_COLUMNS],
                    at[-RING_RADIUS], at[RING_RADIUS]);
      if (bound > threshold) passed |= 1u << i;
    }
    const int y = stage.top + top;
    passed &= ~0u << max(RING_RADIUS - y, 0);
    passed &= (1u << max(min(frame->tiling.height - RING_RADIUS - y, rows), 0)) - 1;
  }
  int count;
  int slot = scan_group(count_bits(passed), room, &count);
  for (; passed != 0; passed &= passed - 1) {
    listed[slot++] = (u16)(first + lowest_bit(passed) * STAGE_COLUMNS);
  }
  BARRIER();

  for (int i = THREAD; i < count; i += THREADS) {
    LOCAL_POINTER const u8* at = pixels + listed[i];
    int ring[16];
    UNROLL
    for (int k = 0; k < 16; ++k) ring[k] = at[ring_offset(k + 4) * STAGE_COLUMNS + ring_offset(k)];
    const int strength = arc_strength(*at, ring);
    if (strength > threshold) strengths[listed[i]] = (u8)strength;
  }
  BARRIER();

  // The pixels are done with, so their place takes the strengths that survive.
  LOCAL_POINTER Quad* kept = parameters.suppress != 0 ? staged : strength_quads;
  for (int i = THREAD; i < STAGE_COLUMNS * STAGE_ROWS / 16; i += THREADS) {
    staged[i] = make_quad(0, 0, 0, 0);
  }
  BARRIER();
  for (int i = THREAD; i < count; i += THREADS) {
    LOCAL_POINTER const u8* at = strengths + listed[i];
    if (*at == 0) continue;
    ((LOCAL_POINTER u8*)staged)[listed[i]] =
        (u8)unless_rivalled(at - STAGE_COLUMNS, at, at + STAGE_COLUMNS);
  }
  BARRIER();
  for (int i = THREAD; i < TILE_WIDTH / 16 * TILE_HEIGHT; i += THREADS) {
    const int across = i % (TILE_WIDTH / 16);
    const int down = i / (TILE_WIDTH / 16);
    const int left = tile_left(frame) + 16 * across;
    if (left >= parameters.width || tile_top(frame) + down >= parameters.height) continue;
    *RESULT_AT(Quad, 0, left, tile_top(frame) + down) =
        kept[(down + RING_RADIUS + 1) * (STAGE_COLUMNS / 16) + across + 1];
  }
}
