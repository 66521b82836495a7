// Writes 255 where a pixel is joined to a seed. A thread resolves one word of a tile. Neighbouring
// threads then store neighbouring spans, since half a cache sector at a time is three times slower.

INLINE u32 resolve_word(const Frame* frame, int word) {
  u32 reached = RESULT_AT(u32, 3, 0, 0)[word];
  const Forest forest = image_forest(frame);
  for (u32 rest = RESULT_AT(u32, 1, 0, 0)[word], first = word * 16; rest != 0; first += CLIMBERS) {
    u32 runs[CLIMBERS];
    int nodes[CLIMBERS];
    UNROLL
    for (int k = 0; k < CLIMBERS; ++k) {
      rest ^= runs[k] = first_run(rest);
      nodes[k] = runs[k] != 0 ? first + k : SEED;
    }
    climb(forest, nodes);
    UNROLL
    for (int k = 0; k < CLIMBERS; ++k) reached |= nodes[k] == SEED ? runs[k] : 0;
  }
  return reached;
}

KERNEL void paint_reached(KERNEL_PARAMETERS) {
  LOCAL u32 resolved[THREADS];
  OPEN_TILE(RegionParameters)
  const int column = tile_left(frame) / 32 + THREAD % TILE_WORDS;
  const int row = tile_top(frame) + THREAD / TILE_WORDS;
  const bool inside = column < words_across(frame) && row < frame->tiling.height;
  resolved[THREAD] = inside ? resolve_word(frame, row * words_across(frame) + column) : 0;
  BARRIER();
  NO_UNROLL
  for (u32 at = THREAD * SPAN; at < THREADS * 32; at += THREADS * SPAN) {
    const int x = tile_left(frame) + at % REGION_TILE_WIDTH;
    const int y = tile_top(frame) + at / REGION_TILE_WIDTH;
    if (x >= frame->tiling.width || y >= frame->tiling.height) break;
    const u32 reached = resolved[at / 32] >> at % 32;
    u32 words[SPAN / 4];
    UNROLL
    for (int i = 0; i < SPAN / 4; ++i) {
      words[i] = ((reached >> 4 * i & 15) * 0x00204081 & 0x01010101) * 255;
    }
    store_span(words, frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, x, y,
               min(frame->tiling.width - x, SPAN));
  }
}
