// Levels from a row of 256 counts. A work-group takes a row, and a thread a level.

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

// The first thread with the greatest `score`, which is not negative.
INLINE int best_thread(i64 score, LOCAL_POINTER i64* shared) {
  LOCAL_POINTER i64* sixteens = shared + THREADS;
  BARRIER();
  shared[THREAD] = score;
  BARRIER();
  if (THREAD < THREADS / 16) {
    int best = THREAD * 16;
    for (int i = best + 1; i < THREAD * 16 + 16; ++i) best = shared[i] > shared[best] ? i : best;
    sixteens[THREAD] = best;
  }
  BARRIER();
  int best = (int)sixteens[0];
  for (int i = 1; i < THREADS / 16; ++i) {
    best = shared[sixteens[i]] > shared[best] ? (int)sixteens[i] : best;
  }
  return best;
}

KERNEL void levels(KERNEL_PARAMETERS) {
  LOCAL i64 shared[THREADS + THREADS / 16];
  LOCAL int lowest;
  if (THREAD == 0) lowest = 0;
  OPEN_FRAME
  const int count =
      *(GLOBAL const int*)pixel_at(frame.views[FIRST_INPUT], INPUT_FORMAT_0, THREAD, GROUP_X);
  GLOBAL u8* to = pixel_at(frame.views[FIRST_OUTPUT], OUTPUT_FORMAT_0, THREAD, GROUP_X);
  i64 total;
  const int upto = (int)sum_upto(count, &total, shared);
  if (LEVELLING == kEqualized) {
    if (count != 0 && upto == count) lowest = count;
    BARRIER();
    *to = (u8)equalized_level(THREAD, upto, lowest, (int)total);
  }
#if HAS_FLOAT64
  if (LEVELLING == kClipped) {
    const i64 bits = (i64)arguments.parameters[1] << 32 | (u32)arguments.parameters[0];
    i64 kept;
    const int below =
        (int)sum_upto(min(count, clip_count(bits_double(bits), (int)total)), &kept, shared);
    *to = (u8)level_at(below + returned_excess(THREAD, (int)(total - kept)), (int)total);
  }
  if (LEVELLING == kBestSplit) {
    i64 total_sum;
    const i64 sum = sum_upto((i64)count * THREAD, &total_sum, shared);
    const int best = best_thread(double_bits(split_score(upto, sum, total, total_sum)), shared);
    if (THREAD == 0) *to = (u8)best;
  }
#endif
}
