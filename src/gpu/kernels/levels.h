// Levels from a packed row of LEVELS counts. A work-group takes a row, and a thread OWN_LEVELS
// adjacent levels, STEP at a time.

#define OWN_LEVELS (LEVELS / THREADS)
#define STEP (OWN_LEVELS == 1 ? 1 : 8)

// `level` is the first of a step, whose `counts` are loaded.
#define FOR_EACH_STEP                   \
  for (int level = THREAD * OWN_LEVELS; \
       level < (THREAD + 1) * OWN_LEVELS && (load_step(counts, row, level), true); level += STEP)

INLINE void load_step(u32* counts, GLOBAL const u8* row, int level) {
  load_words(counts, row + 4 * level, 4 * STEP, unit_of(4 * STEP, 16));
}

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

// Keeps the greatest score, which is not negative, and of equal ones the first.
INLINE void keep_best(i64* score, int* level, i64 other_score, int other_level) {
  if (other_score > *score) *score = other_score, *level = other_level;
}

// Thread 0 gets the level of the best of all threads' scores.
INLINE int best_level(i64 score, int level, LOCAL_POINTER i64* scores, LOCAL_POINTER int* levels) {
  UNROLL
  for (int stride = 1; stride < THREADS; stride *= 16) {
    BARRIER();
    scores[THREAD] = score;
    levels[THREAD] = level;
    BARRIER();
    UNROLL
    for (int i = 1; i < 16; ++i) {
      if (THREAD % (16 * stride) != 0 || i * stride >= THREADS) continue;
      keep_best(&score, &level, scores[THREAD + i * stride], levels[THREAD + i * stride]);
    }
  }
  return level;
}

INLINE void store_levels(const u32* levels, GLOBAL u8* row, int level) {
  u32 words[4];
  UNROLL
  for (int i = 0; i < STEP; ++i) put_element(words, i, 2, levels[i]);
  if (LEVELS == BYTE_LEVELS) row[level] = (u8)levels[0];
  if (LEVELS != BYTE_LEVELS) store_words(words, row + 2 * level, 16, 16);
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
  }
  begin_kernel();
  GLOBAL const u8* row = pixel_at(frame.views[FIRST_INPUT], INPUT_FORMAT_0, 0, GROUP_X);
  GLOBAL u8* to = pixel_at(frame.views[FIRST_OUTPUT], OUTPUT_FORMAT_0, 0, GROUP_X);
  u32 counts[STEP];
  u32 levels[STEP];
  int own = 0;
  int lowest = 0;
  i64 own_sum = 0;
  FOR_EACH_STEP {
    UNROLL
    for (int i = 0; i < STEP; ++i) {
      if (own == 0) lowest = counts[i];
      own += counts[i];
      own_sum += (i64)counts[i] * (level + i);
    }
  }
  i64 total;
  int upto = (int)sum_upto(own, &total, shared) - own;
  if (LEVELLING == kEqualized) {
    if (own != 0 && upto == 0) found[0] = lowest;
    BARRIER();
    FOR_EACH_STEP {
      UNROLL
      for (int i = 0; i < STEP; ++i) {
        levels[i] = equalized_level(level + i, upto += counts[i], found[0], (int)total, LEVELS);
      }
      store_levels(levels, to, level);
    }
  }
#if HAS_FLOAT64
  if (LEVELLING == kClipped) {
    const i64 bits = (i64)arguments.parameters[1] << 32 | (u32)arguments.parameters[0];
    const u32 limit = clip_count(bits_double(bits), (int)total, LEVELS);
    own = 0;
    FOR_EACH_STEP {
      UNROLL
      for (int i = 0; i < STEP; ++i) own += min(counts[i], limit);
    }
    i64 kept;
    upto = (int)sum_upto(own, &kept, shared) - own;
    FOR_EACH_STEP {
      UNROLL
      for (int i = 0; i < STEP; ++i) {
        upto += min(counts[i], limit);
        levels[i] = clipped_level(level + i, upto, (int)(total - kept), (int)total, LEVELS);
      }
      store_levels(levels, to, level);
    }
  }
  if (LEVELLING == kBestSplit) {
    i64 total_sum;
    i64 sum = sum_upto(own_sum, &total_sum, shared) - own_sum;
    i64 score = 0;
    int best = 0;
    FOR_EACH_STEP {
      UNROLL
      for (int i = 0; i < STEP; ++i) {
        if (counts[i] == 0) continue;
        upto += counts[i];
        sum += (i64)counts[i] * (level + i);
        keep_best(&score, &best, double_bits(split_score(upto, sum, total, total_sum)), level + i);
      }
    }
    best = best_level(score, best, shared, found);
    if (THREAD == 0) store_element(best, to, OUTPUT_FORMAT_0);
  }
#endif
}
