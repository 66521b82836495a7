// Numbers the roots from 1 in raster order. A work-group has a part of the words. The first launch
// counts each part's roots into result 3; the second, with NUMBERING, makes each root's parent
// minus its number, and starts its measures. See plan/regions.hpp for the other results.
// Only the first may have SHARERS.

INLINE void start_measures(const Frame* frame, int row) {
  const u32 zeros[4] = {0, 0, 0, 0};
  const u32 box[4] = {0x7fffffff, 0x7fffffff, 0, 0};
  STORE_RESULT(4, row, 0, zeros);
  STORE_RESULT(5, row, 0, zeros);
  STORE_RESULT(6, row, 0, box);
}

INLINE u32 tile_of(const Frame* frame, u32 word) {
  const u32 across = words_across(frame);
  return word / across / REGION_TILE_HEIGHT * across + word % across / TILE_WORDS;
}

KERNEL void number_roots(KERNEL_PARAMETERS) {
  LOCAL int room[SCAN_WORDS];
  OPEN_TILE(RegionParameters)
  const Forest forest = image_forest(frame);
  const int share = (forest.stride + parameters.parts - 1) / parameters.parts;
  const int end = min((GROUP_X + 1) * share, forest.stride);
  int earlier = 0;
#if NUMBERING
  int own = 0;
  for (int part = THREAD; part < GROUP_X; part += THREADS) own += *RESULT_AT(int, 3, part, 0);
  scan_group(own, room, &earlier);
#endif
  NO_UNROLL
  for (int first = GROUP_X * share; first < end; first += GROUP_WORDS) {
    const int word = first + OWN_WORD;
    const int runs = word < end ? count_bits(run_starts(RESULT_AT(u32, 1, 0, 0)[word])) : 0;
    u32 roots = 0;
    for (int k = FIRST_RUN; in_any_lane(k < runs); k += SHARERS) {
      if (k >= runs) continue;
      const int node = word * 16 + k;
      const int above = *(GLOBAL const int*)parent_of(forest, node);
      // Only the paths between tiles are long.
      if (!NUMBERING && tile_of(frame, above >> 4) != tile_of(frame, word)) {
        *parent_of(forest, node) = find_root(forest, above);
      }
      roots |= (above == node ? 1u : 0u) << k;
    }
    int total;
    int row = earlier + scan_group(count_bits(roots), room, &total);
    earlier += total;
    for (; NUMBERING && roots != 0; roots &= roots - 1, ++row) {
      *parent_of(forest, word * 16 + lowest_bit(roots)) = -1 - row;
      if (row < parameters.capacity) start_measures(frame, row);
    }
  }
  if (THREAD != 0) return;
  if (!NUMBERING) *RESULT_AT(int, 3, GROUP_X, 0) = earlier;
  if (NUMBERING && GROUP_X == parameters.parts - 1) {
    *RESULT_AT(int, 8, 0, 0) = min(earlier, parameters.capacity);
    *RESULT_AT(int, 9, 0, 0) = earlier;
  }
}
