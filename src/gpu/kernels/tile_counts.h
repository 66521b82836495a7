// One work-group counts a channel of a tile in local memory, where counts in global memory would
// outweigh its pixels. The ARENA_WORDS counters are a window on the values. It moves on until it
// has passed the greatest, and the tile is read again each time.

#define LEVELS (SAMPLE_TYPE == UINT8 ? BYTE_LEVELS : 65536)

STRUCT(Room) {
  // All zeros between tiles, with a spare word after them.
  LOCAL_POINTER u32* counts;
  LOCAL_POINTER int* scan;
  // The complement of the least value and the greatest, which are zero between windows; and the
  // count of the least.
  LOCAL_POINTER u32* notes;
};

#define DECLARE_ROOM          \
  DECLARE_ARENA;              \
  LOCAL int scan[SCAN_WORDS]; \
  LOCAL u32 notes[3];         \
  const Room room = {(LOCAL_POINTER u32*)arena, scan, notes};

STRUCT(Range) {
  u32 least;
  u32 greatest;
};

STRUCT(Window) {
  // The value of its first counter, and that of the next window's, or LEVELS.
  int first;
  int next;
  // Its counters that may be in use, in quads. A thread has `each` adjacent ones, an odd number so
  // that neighbours use other banks.
  int begin;
  int end;
  int each;
  // Of the pixels that this thread read, in any window.
  Range range;
  int pixels;
  i64 sum;
};

#define FOR_EACH_OWN_QUAD(at, window)                                                          \
  NO_UNROLL                                                                                    \
  for (int at = window.begin + THREAD * window.each, last = min(at + window.each, window.end); \
       at < last; ++at)

// It chooses without an index, which would move `samples` to memory.
INLINE u32 channel_of(const u32* samples, int c) {
  u32 sample = samples[0];
  UNROLL
  for (int i = 1; i < CHANNELS; ++i) sample = c == i ? samples[i] : sample;
  return sample;
}

INLINE void clear_counts(Room room, int begin, int end) {
  for (int at = begin + THREAD; at < end; at += THREADS)
    ((LOCAL_POINTER Quad*)room.counts)[at] = make_quad(0, 0, 0, 0);
  if (THREAD < 2) room.notes[THREAD] = 0;
  BARRIER();
}

INLINE void widen(Range* range, u32 value) {
  range->least = min(range->least, value);
  range->greatest = max(range->greatest, value);
}

INLINE void count_sample(Room room, Window* window, const u32* samples, int c, bool wanted) {
  const u32 value = channel_of(samples, c);
  if (MASKED) wanted = wanted && channel_of(samples + CHANNELS, c) != 0;
  widen(&window->range, value);
  window->pixels += wanted ? 1 : 0;
  window->sum += wanted ? value : 0;
  // What it does not want is outside the window. Without a mask, that choice leaves the loop.
  const u32 first = wanted ? window->first : LEVELS;
  atomic_add(room.counts + min(value - first, (u32)ARENA_WORDS), 1u);
}

INLINE void note_range(Room room, Range own) {
  atomic_max(room.notes, ~own.least);
  atomic_max(room.notes + 1, own.greatest);
}

// That of all threads, a barrier after they have noted theirs.
INLINE Range noted_range(Room room) {
  const Range range = {~room.notes[0], room.notes[1]};
  return range;
}

// The window at 0 finds the tile's `range`, for the later ones. After a barrier, clear_counts()
// must follow.
INLINE Window count_window(const Frame* frame, Room room, Box box, int c, int first, Range* range) {
  Window window = {first, 0, 0, 0, 0, {~0u, 0}, 0, 0};
#define COUNT_SAMPLE(samples, wanted) count_sample(room, &window, samples, c, wanted)
  SWEEP_TILE(frame, box, THREAD, THREADS, COUNT_SAMPLE)
  if (first == 0) note_range(room, window.range);
  BARRIER();
  if (first == 0) *range = noted_range(room);
  const int least = min(range->least, (u32)LEVELS);
  const int beyond = first + ARENA_WORDS;
  window.next = (int)range->greatest < beyond ? LEVELS : max(least, beyond);
  window.begin = least < beyond ? max(least - first, 0) / 4 : 0;
  window.end = least < beyond ? min((int)range->greatest - first, ARENA_WORDS - 1) / 4 + 1 : 0;
  window.each = (window.end - window.begin + THREADS - 1) / THREADS | 1;
  return window;
}

// The sum of the counts, each clipped to `limit`. With `running`, each is replaced by the sum up to
// it.
INLINE int sum_window(Room room, Window window, u32 limit, bool notes_lowest, bool running) {
  u32 own = 0;
  u32 lowest = 0;
  u32 counts[4];
  FOR_EACH_OWN_QUAD(at, window) {
    load_local(counts, (Local)(room.counts + 4 * at), 16, 16);
    UNROLL
    for (int i = 0; i < 4; ++i) {
      if (own == 0) lowest = counts[i];
      own += min(counts[i], limit);
    }
  }
  int total;
  u32 upto = scan_group(own, room.scan, &total);
  if (LEVELLING == kEqualized && notes_lowest && own != 0 && upto == 0) room.notes[2] = lowest;
  if (!running) window.end = 0;
  FOR_EACH_OWN_QUAD(at, window) {
    load_local(counts, (Local)(room.counts + 4 * at), 16, 16);
    UNROLL
    for (int i = 0; i < 4; ++i) counts[i] = upto += min(counts[i], limit);
    store_local(counts, (Local)(room.counts + 4 * at), 16, 16);
  }
  BARRIER();
  return total;
}

// Value `i` of a thread: the low half of a word or, if they are SPACED, THREADS after the one
// before.
INLINE int held_value(const u32* values, int i) {
  return SPACED ? values[0] + i * THREADS : values[i] & 0xffff;
}

// The tile's levels for a thread's HELD values. `clip` is the two words of the clip limit.
INLINE void count_levels(const Frame* frame, Room room, Box box, int c, Pair clip,
                         const u32* values, u32* levels) {
  const int total = box.width * box.height;
  u32 limit = total;
#if HAS_FLOAT64
  if (LEVELLING == kClipped) limit = clip_count(double_of(clip.x, clip.y), total, LEVELS);
#endif
  int kept = 0;
  Range range;
  UNROLL
  for (int i = 0; i < HELD; ++i) levels[i] = 0;
  NO_UNROLL
  for (int first = 0; first < LEVELS;) {
    const Window window = count_window(frame, room, box, c, first, &range);
    // Of a window that is all below or above the work-group's values, only the sum matters.
    const bool below = SPACED && first + ARENA_WORDS <= held_value(values, 0) - THREAD;
    const bool above = SPACED && first >= held_value(values, HELD) - THREAD;
    const int sum = sum_window(room, window, limit, kept == 0, !below && !above);
    kept += sum;
    if (below) {
      UNROLL
      for (int i = 0; i < HELD; ++i) levels[i] += sum;
    } else if (!above) {
      UNROLL
      for (int i = 0; i < HELD; ++i) {
        const int at = min(held_value(values, i) - first, 4 * window.end - 1);
        if (at >= 0) levels[i] += room.counts[at];
      }
    }
    BARRIER();
    clear_counts(room, window.begin, window.end);
    first = window.next;
  }
  const int lowest = LEVELLING == kEqualized ? room.notes[2] : 0;
  UNROLL
  for (int i = 0; i < HELD; ++i) {
    const int value = held_value(values, i);
    levels[i] = LEVELLING == kEqualized
                    ? equalized_level(value, levels[i], lowest, total, LEVELS)
                    : clipped_level(value, levels[i], total - kept, total, LEVELS);
  }
}
