// Levels from a packed row of LEVELS counts. A thread takes STEP adjacent levels, and a work-group
// one of the PARTS of a row. Where there are several, each PASS but the LAST_PASS only leaves notes
// on its part in the tables, for all parts of the next.

#define LEVEL_BYTES (LEVELS == BYTE_LEVELS ? 1 : 2)
#define STEP (LEVELS / PARTS / THREADS)
#define PART (GROUP_X % PARTS)

// The sum of `value` over this thread and those before it, and in `total` over all.
INLINE i64 sum_upto(i64 value, i64* total, LOCAL_POINTER i64* shared) {
  LOCAL_POINTER i64* sixteens = shared + THREADS;
  shared[THREAD] = value;
  BARRIER();
  i64 sum = 0;
  UNROLL
  for (int i = 0; i < 16; ++i) sum += i <= THREAD % 16 ? shared[THREAD / 16 * 16 + i] : 0;
  if (THREAD % 16 == 15) sixteens[THREAD / 16] = sum;
  BARRIER();
  *total = 0;
  UNROLL
  for (int i = 0; i < THREADS / 16; ++i) {
    sum += i < THREAD / 16 ? sixteens[i] : 0;
    *total += sixteens[i];
  }
  return sum;
}

// The same over the whole row, and without this thread. It holds after the pass that `notes` it.
INLINE i64 sum_before(i64 value, i64* total, GLOBAL i64* note, bool notes,
                      LOCAL_POINTER i64* shared) {
  // The last pass of a split reads nothing but its notes.
  if (LEVELLING == kBestSplit && PASS == 2) return *total = 0;
  i64 sum = sum_upto(value, total, shared) - value;
  if (PARTS == 1) return sum;
  if (notes && THREAD == 0) note[PART] = *total;
  *total = 0;
  UNROLL
  for (int part = 0; part < PARTS && !notes; ++part) {
    sum += part < PART ? note[part] : 0;
    *total += note[part];
  }
  return sum;
}

// Keeps the greatest score, which is not negative, and of equal ones the first.
INLINE void keep_best(i64* score, int* level, i64 other_score, int other_level) {
  if (other_score > *score) *score = other_score, *level = other_level;
}

// Thread 0 gets the best of all threads'.
INLINE void find_best(i64* score, int* level, LOCAL_POINTER i64* scores,
                      LOCAL_POINTER int* levels) {
  UNROLL
  for (int stride = 1; stride < THREADS; stride *= 16) {
    BARRIER();
    scores[THREAD] = *score;
    levels[THREAD] = *level;
    BARRIER();
    UNROLL
    for (int i = 1; i < 16; ++i) {
      if (THREAD % (16 * stride) != 0 || i * stride >= THREADS) continue;
      keep_best(score, level, scores[THREAD + i * stride], levels[THREAD + i * stride]);
    }
  }
}

INLINE void store_levels(const u32* levels, GLOBAL u8* row, int level) {
  u32 words[4];
  UNROLL
  for (int i = 0; i < STEP; ++i) put_element(words, i, LEVEL_BYTES, levels[i]);
  if (STEP == 1) row[level] = (u8)levels[0];
  if (STEP != 1)
    store_words(words, row + LEVEL_BYTES * level, LEVEL_BYTES * STEP, LEVEL_BYTES * STEP);
}

KERNEL void levels(KERNEL_PARAMETERS) {
  LOCAL i64 shared[THREADS + THREADS / 16];
  LOCAL int found[THREADS];
  if (THREAD == 0) found[0] = 0;
  OPEN_FRAME_EARLY
  // The kernel is little more than a load and a store, which wait less on pages that were read.
  if (THREAD == 0) {
    fetch_ahead(frame.views[FIRST_INPUT].start);
    fetch_ahead(frame.views[FIRST_OUTPUT].start);
    if (PARTS > 1) fetch_ahead((GLOBAL const u8*)tables);
  }
  begin_kernel();
  const int row = GROUP_X / PARTS;
  const int level = (PART * THREADS + THREAD) * STEP;
  GLOBAL i64(*notes)[PARTS] =
      (GLOBAL i64(*)[PARTS])tables + ((i64)IMAGE * frame.tiling.height + row) * LEVEL_NOTES;
  GLOBAL u8* to = pixel_at(frame.views[FIRST_OUTPUT], OUTPUT_FORMAT_0, 0, row);
  u32 counts[STEP];
  load_words(counts, pixel_at(frame.views[FIRST_INPUT], INPUT_FORMAT_0, 0, row) + 4 * level,
             4 * STEP, unit_of(4 * STEP, 16));
  u32 levels[STEP];
  int own = 0;
  int lowest = 0;
  i64 own_sum = 0;
  UNROLL
  for (int i = 0; i < STEP; ++i) {
    if (own == 0) lowest = counts[i];
    own += counts[i];
    own_sum += (i64)counts[i] * (level + i);
  }
  i64 total;
  int upto = (int)sum_before(own, &total, notes[0], PASS == 0, shared);
  if (LEVELLING == kEqualized) {
    if (PASS == 0 && own != 0 && upto == 0) found[0] = lowest;
    BARRIER();
    lowest = found[0];
    if (PASS != LAST_PASS && THREAD == 0) notes[1][PART] = lowest;
    for (int part = 0; part < PARTS && PASS != 0 && lowest == 0; ++part) lowest = notes[1][part];
    UNROLL
    for (int i = 0; i < STEP; ++i)
      levels[i] = equalized_level(level + i, upto += counts[i], lowest, (int)total, LEVELS);
    if (PASS == LAST_PASS) store_levels(levels, to, level);
  }
#if HAS_FLOAT64
  if (LEVELLING == kClipped && (PARTS == 1 || PASS != 0)) {
    const u32 limit =
        clip_count(double_of(arguments.parameters[0], arguments.parameters[1]), (int)total, LEVELS);
    own = 0;
    UNROLL
    for (int i = 0; i < STEP; ++i) own += min(counts[i], limit);
    i64 kept;
    upto = (int)sum_before(own, &kept, notes[1], PASS == 1, shared);
    UNROLL
    for (int i = 0; i < STEP; ++i) {
      upto += min(counts[i], limit);
      levels[i] = clipped_level(level + i, upto, (int)(total - kept), (int)total, LEVELS);
    }
    if (PASS == LAST_PASS) store_levels(levels, to, level);
  }
  if (LEVELLING == kBestSplit) {
    i64 total_sum;
    i64 sum = sum_before(own_sum, &total_sum, notes[1], PASS == 0, shared);
    i64 score = 0;
    int best = 0;
    // Fetching the code of several divisions would take longer than running it.
    NO_UNROLL
    for (int i = 0; i < STEP; ++i) {
      const u32 count = counts[0];
      UNROLL
      for (int k = 1; k < STEP; ++k) counts[k - 1] = counts[k];
      if (count == 0) continue;
      upto += count;
      sum += (i64)count * (level + i);
      keep_best(&score, &best, double_bits(split_score(upto, sum, total, total_sum)), level + i);
    }
    if (PASS == 2) score = notes[2][THREAD % PARTS], best = notes[3][THREAD % PARTS];
    if (PARTS == 1 || PASS != 0) find_best(&score, &best, shared, found);
    if (PASS == 1 && THREAD == 0) notes[2][PART] = score, notes[3][PART] = best;
    if (PASS == LAST_PASS && THREAD + PART == 0) store_element(best, to, OUTPUT_FORMAT_0);
  }
#endif
}
