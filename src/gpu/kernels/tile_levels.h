// The levels of tiles, straight from their pixels. A work-group counts a channel of a tile, and
// writes HELD of its levels for each thread, or its best split. The parameters are the tiles across
// and down, and the clip limit.

#define PARTS (LEVELLING == kBestSplit ? 1 : LEVELS / (HELD * THREADS))

#if HAS_FLOAT64
INLINE i64 sum_before(i64 value, Room room, i64* total) {
  int high, low;
  const int high_sum = scan_group(high_part(value), room.scan, &high);
  const int low_sum = scan_group(low_part(value), room.scan, &low);
  *total = joined(high, low);
  return joined(high_sum, low_sum);
}

INLINE int best_split(const Frame* frame, Room room, Box box, int c) {
  Split best = {0, 0, 0};
  // The pixels of earlier windows, and their sum.
  i64 earlier = 0;
  i64 earlier_sum = 0;
  Range range;
  NO_UNROLL
  for (int first = 0; first < LEVELS;) {
    const Window window = count_window(frame, room, box, c, first, &range);
    int own = 0;
    i64 own_sum = 0;
    FOR_EACH_OWN_QUAD(at, window) {
      u32 counts[4];
      load_local(counts, (Local)(room.counts + 4 * at), 16, 16);
      UNROLL
      for (int i = 0; i < 4; ++i)
        own += counts[i], own_sum += (i64)counts[i] * (first + 4 * at + i);
    }
    int total, inside;
    i64 total_sum, inside_sum;
    sum_before(window.sum, room, &total_sum);
    scan_group(window.pixels, room.scan, &total);
    i64 sum = earlier_sum + sum_before(own_sum, room, &inside_sum);
    i64 upto = earlier + scan_group(own, room.scan, &inside);
    FOR_EACH_OWN_QUAD(at, window) {
      NO_UNROLL
      for (int i = 4 * at; i < 4 * at + 4; ++i) {
        const u32 count = room.counts[i];
        if (count == 0) continue;
        upto += count;
        sum += (i64)count * (first + i);
        keep_best(&best, split_score(upto, sum, total, total_sum), first + i);
      }
    }
    earlier += inside;
    earlier_sum += inside_sum;
    BARRIER();
    clear_counts(room, window.begin, window.end);
    first = window.next;
  }
  return best_of_all(best, room.notes).level;
}
#endif

KERNEL void tile_levels(KERNEL_PARAMETERS) {
  DECLARE_ROOM
  if (THREAD == 2) notes[2] = 0;
  clear_counts(room, 0, ARENA_WORDS / 4);
  OPEN_FRAME
  const int row = GROUP_X / PARTS;
  const Box box =
      box_of_tile(&frame, arguments.parameters[0], arguments.parameters[1], row / CHANNELS);
  GLOBAL u8* to = pixel_at(frame.views[FIRST_OUTPUT], OUTPUT_FORMAT_0, 0, row);
#if HAS_FLOAT64
  if (LEVELLING == kBestSplit) {
    const int best = best_split(&frame, room, box, row % CHANNELS);
    if (THREAD == 0) store_element(best, to, OUTPUT_FORMAT_0);
  }
#endif
  if (LEVELLING != kBestSplit) {
    const u32 first = GROUP_X % PARTS * HELD * THREADS + THREAD;
    u32 levels[HELD];
    count_levels(&frame, room, box, row % CHANNELS,
                 make_pair(arguments.parameters[2], arguments.parameters[3]), &first, levels);
    to += first * element_size(OUTPUT_FORMAT_0);
    UNROLL
    for (int i = 0; i < HELD; ++i)
      store_element(levels[i], to + i * THREADS * element_size(OUTPUT_FORMAT_0), OUTPUT_FORMAT_0);
  }
}
