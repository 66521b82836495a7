// Levels from a packed row of LEVELS counts. A thread takes STEP adjacent levels, and a work-group
// one of the PARTS of a row. Where there are several, each PASS but the LAST_PASS only leaves notes
// on its part in the tables, for all parts of the next.

#define LEVEL_BYTES (LEVELS == BYTE_LEVELS ? 1 : 2)
#define STEP (LEVELS / PARTS / THREADS)
#define PART (GROUP_X % PARTS)

STRUCT(Parts) {
  // Each note has a number for each part, and each of the first threads has read one part's.
  GLOBAL int* notes;
  int noted[LEVEL_NOTES];
  LOCAL_POINTER int* scan;
  LOCAL_POINTER int* earlier;
};

// The sum of `value` over the threads before this one in the whole row, and in `total` over all. It
// holds after the `pass` that writes `note`.
INLINE int sum_before(int value, int* total, const Parts* parts, int note, int pass) {
  const int sum = scan_group(value, parts->scan, total);
  if (PARTS == 1) return sum;
  if (PASS == pass) {
    if (THREAD == 0) parts->notes[note * PARTS + PART] = *total;
    return sum;
  }
  const int earlier = scan_group(parts->noted[note], parts->scan, total);
  if (THREAD == PART) *parts->earlier = earlier;
  BARRIER();
  return sum + *parts->earlier;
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
  LOCAL int scan[SCAN_WORDS + 1];
  LOCAL u32 found[3];
  if (THREAD < 3) found[THREAD] = 0;
  BARRIER();
  OPEN_FRAME_EARLY
  // The kernel is little more than a load and a store, which wait less on pages that were read.
  if (THREAD == 0) {
    fetch_ahead(frame.views[FIRST_INPUT].start);
    fetch_ahead(frame.views[FIRST_OUTPUT].start);
    if (PARTS > 1) fetch_ahead((GLOBAL const u8*)tables);
  }
  begin_kernel();
  // The last pass of a split has a work-group for each row, which reads only notes.
  const bool settles = LEVELLING == kBestSplit && PASS == 2;
  const int row = settles ? GROUP_X : GROUP_X / PARTS;
  const int level = (PART * THREADS + THREAD) * STEP;
  Parts parts;
  parts.notes =
      (GLOBAL int*)tables + ((i64)IMAGE * frame.tiling.height + row) * LEVEL_NOTES * PARTS;
  parts.scan = scan;
  parts.earlier = scan + SCAN_WORDS;
  UNROLL
  for (int i = 0; i < LEVEL_NOTES; ++i)
    parts.noted[i] = PASS != 0 && THREAD < PARTS ? parts.notes[i * PARTS + THREAD] : 0;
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
#if HAS_FLOAT64
  if (settles) {
    const Split split = {(u32)parts.noted[3], (u32)parts.noted[4], (u32)parts.noted[5]};
    const u32 best = best_of_all(split, found).level;
    if (THREAD == 0) store_element(best, to, OUTPUT_FORMAT_0);
    return;
  }
#endif
  int total;
  int upto = sum_before(own, &total, &parts, 0, 0);
  if (LEVELLING == kEqualized) {
    if (PASS == 0 && own != 0 && upto == 0) found[0] = lowest;
    if (PASS != 0) {
      int all;
      if (scan_group(parts.noted[0], scan, &all) == 0 && parts.noted[0] != 0)
        found[0] = parts.noted[1];
    }
    BARRIER();
    lowest = found[0];
    if (PASS != LAST_PASS && THREAD == 0) parts.notes[PARTS + PART] = lowest;
    UNROLL
    for (int i = 0; i < STEP; ++i)
      levels[i] = equalized_level(level + i, upto += counts[i], lowest, total, LEVELS);
    if (PASS == LAST_PASS) store_levels(levels, to, level);
  }
#if HAS_FLOAT64
  if (LEVELLING == kClipped && (PARTS == 1 || PASS != 0)) {
    const u32 limit =
        clip_count(double_of(arguments.parameters[0], arguments.parameters[1]), total, LEVELS);
    own = 0;
    UNROLL
    for (int i = 0; i < STEP; ++i) own += min(counts[i], limit);
    int kept;
    upto = sum_before(own, &kept, &parts, 1, 1);
    UNROLL
    for (int i = 0; i < STEP; ++i) {
      upto += min(counts[i], limit);
      levels[i] = clipped_level(level + i, upto, total - kept, total, LEVELS);
    }
    if (PASS == LAST_PASS) store_levels(levels, to, level);
  }
  if (LEVELLING == kBestSplit) {
    int high, low;
    i64 sum = joined(sum_before(high_part(own_sum), &high, &parts, 1, 0), 0);
    sum += sum_before(low_part(own_sum), &low, &parts, 2, 0);
    if (PASS == 0 && PARTS > 1) return;
    Split best = {0, 0, 0};
    // Fetching the code of several divisions would take longer than running it.
    NO_UNROLL
    for (int i = 0; i < STEP; ++i) {
      const u32 count = counts[0];
      UNROLL
      for (int k = 1; k < STEP; ++k) counts[k - 1] = counts[k];
      if (count == 0) continue;
      upto += count;
      sum += (i64)count * (level + i);
      keep_best(&best, split_score(upto, sum, total, joined(high, low)), level + i);
    }
    best = best_of_all(best, found);
    if (THREAD == 0 && PARTS == 1) store_element(best.level, to, OUTPUT_FORMAT_0);
    if (THREAD == 0 && PARTS > 1) {
      GLOBAL int* own_notes = parts.notes + 3 * PARTS + PART;
      own_notes[0] = best.high, own_notes[PARTS] = best.low, own_notes[2 * PARTS] = best.level;
    }
  }
#endif
}
