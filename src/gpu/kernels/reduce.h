// The reduce pattern. Each work-group leaves a tally per channel, and one work-group merges them in
// a fixed order: that of a second launch, or with HAND_OFF an extra one, which waits for them.

#define WARPS (THREADS / 32)
#define SHARED_TALLIES (PTX_ARCH ? WARPS : THREADS)

// The members that the statistic does not need are zeros, so that no work goes into them.
INLINE Tally needed(Tally tally) {
  const Reduction how = reduction();
  const Tally kept = {how.statistic == kNormL2 ? 0 : tally.first,
                      finds_extremes(how) || sums_squares(how) ? tally.second : 0,
                      how.statistic == kMoments && MASKED ? tally.count : 0};
  return kept;
}

INLINE Tally used_members() {
  const Tally ones = {1, 1, 1};
  return needed(ones);
}

#if HAND_OFF
// Tallies pass through words that are zero until they arrive, so no fence is needed. No member of a
// tally has these bits: a sum is never so large, or as a double so small, and no position is -1.
#define NEVER ((i64)0x80000000ffffffffUL)

INLINE void leave_tally(GLOBAL Tally* to, Tally tally) {
  const Tally used = used_members();
  if (used.first) store_handed(&to->first, tally.first ^ NEVER);
  if (used.second) store_handed(&to->second, tally.second ^ NEVER);
  if (used.count) store_handed(&to->count, tally.count ^ NEVER);
}

// Of each channel, with all their loads in flight at once. Leaves the words zero for the next
// launch. A warp waits as one: apart, it would be slow to merge its lanes.
INLINE void take_tallies(GLOBAL Tally* from, bool wanted, Tally* tallies) {
  const Tally used = used_members();
  const Tally zeros = {NEVER, NEVER, NEVER};
  for (bool all = false; in_any_lane(wanted && !all);) {
    all = true;
    UNROLL
    for (int c = 0; c < CHANNELS; ++c) {
      const Tally tally = {used.first ? load_handed(&from[c].first) ^ NEVER : 0,
                           used.second ? load_handed(&from[c].second) ^ NEVER : 0,
                           used.count ? load_handed(&from[c].count) ^ NEVER : 0};
      all &= (tally.first != NEVER) & (tally.second != NEVER) & (tally.count != NEVER);
      tallies[c] = tally;
    }
  }
  UNROLL
  for (int c = 0; wanted && c < CHANNELS; ++c) leave_tally(from + c, zeros);
}
#else
INLINE void leave_tally(GLOBAL Tally* to, Tally tally) { *to = needed(tally); }
INLINE void take_tallies(GLOBAL Tally* from, bool wanted, Tally* tallies) {
  UNROLL
  for (int c = 0; c < CHANNELS; ++c) tallies[c] = needed(from[c]);
}
#endif

INLINE void add_partials(GLOBAL Tally* partials, int groups, Tally* tallies) {
  NO_UNROLL
  for (int group = THREAD; in_any_lane(group < groups); group += THREADS) {
    Tally taken[CHANNELS];
    take_tallies(partials + min(group, groups - 1) * CHANNELS, group < groups, taken);
    UNROLL
    for (int c = 0; group < groups && c < CHANNELS; ++c)
      merge_tally(tallies + c, taken[c], reduction());
  }
}

#if PTX_ARCH
INLINE i64 from_lane(i64 value, int distance) {
  u32 low = (u32)value;
  u32 high = (u32)(value >> 32);
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(low) : "r"(distance));
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(high) : "r"(distance));
  return ranked((int)high, 0) | low;
}

// One member of the tallies of a warp, merged.
INLINE i64 merge_lanes(i64 value, Reduction how) {
#if PTX_ARCH >= 80
  int high = (int)(value >> 32);
  if (finds_extremes(how)) {
    // ptxas 12.0 misplaces a result that goes straight into the high word, so this one is biased.
    const u32 own = high ^ 0x80000000;
    u32 least = own;
    OF_ALL_LANES("min.u32", least);
    high = least ^ 0x80000000;
    // Without positions, only int32 needs the low word, to tell its greatest from UNRANKED.
    if (how.statistic != kLocatedExtremes && SAMPLE_TYPE != INT32)
      return high == (int)(UNRANKED >> 32) ? UNRANKED : ranked(high, 0);
    u32 low = least == own ? (u32)value : 0xffffffff;
    OF_ALL_LANES("min.u32", low);
    return ranked(high, 0) | low;
  }
  if (!how.float_sums && SAMPLE_TYPE == UINT8) {
    int upper = (int)(value >> 24);
    int lower = (int)value & 0xffffff;
    OF_ALL_LANES("add.s32", upper);
    OF_ALL_LANES("add.s32", lower);
    return ((i64)upper << 24) + lower;
  }
  if (!how.float_sums) {
    int middle = (int)(value >> 16) & 0xffff;
    int low = (int)value & 0xffff;
    OF_ALL_LANES("add.s32", high);
    OF_ALL_LANES("add.s32", middle);
    OF_ALL_LANES("add.s32", low);
    return ranked(high, low) + ((i64)middle << 16);
  }
#endif
  UNROLL
  for (int distance = 16; distance > 0; distance /= 2) {
    value = merge_values(value, from_lane(value, distance), how);
  }
  return value;
}

INLINE Tally merge_warp(Tally own) {
  const Tally used = used_members();
  const Reduction counting = {kSum, false, false, false};
  const Tally tally = {used.first ? merge_lanes(own.first, reduction()) : 0,
                       used.second ? merge_lanes(own.second, reduction()) : 0,
                       used.count ? merge_lanes(own.count, counting) : 0};
  return tally;
}
#endif

// Leaves the tallies of each 32 threads in the first WARPS places of `shared`.
INLINE void merge_warps(const Tally* tallies, LOCAL_POINTER Tally (*shared)[CHANNELS]) {
#if PTX_ARCH
  UNROLL
  for (int c = 0; c < CHANNELS; ++c) {
    const Tally tally = merge_warp(tallies[c]);
    if (THREAD % 32 == 0) shared[THREAD / 32][c] = tally;
  }
#else
  for (int c = 0; c < CHANNELS; ++c) shared[THREAD][c] = needed(tallies[c]);
  BARRIER();
  if (THREAD < WARPS * CHANNELS) {
    const int c = THREAD / WARPS;
    Tally tally = shared[THREAD % WARPS][c];
    for (int i = THREAD % WARPS + WARPS; i < THREADS; i += WARPS) {
      merge_tally(&tally, shared[i][c], reduction());
    }
    shared[THREAD % WARPS][c] = tally;
  }
#endif
}

// The threads from 32 * c on get the work-group's tally of channel c.
INLINE Tally merge_group(const Tally* tallies, LOCAL_POINTER Tally (*shared)[CHANNELS]) {
  merge_warps(tallies, shared);
  BARRIER();
  Tally tally = empty_tally(reduction());
  if (THREAD >= 32 * CHANNELS) return tally;
#if PTX_ARCH
  return merge_warp(THREAD % 32 < WARPS ? shared[THREAD % 32][THREAD / 32] : tally);
#else
  for (int i = 0; i < WARPS; ++i) merge_tally(&tally, needed(shared[i][THREAD / 32]), reduction());
  return tally;
#endif
}

INLINE void write_results(const Frame* frame, int c, Tally tally, i64 share, int width) {
  if (!MASKED) tally.count = (i64)frame->tiling.width * frame->tiling.height;
  if (MASKED) share = share_of(tally.count, reduction());
  const View* results = frame->views + FIRST_OUTPUT + 1;
  UNROLL
  for (int which = 0; which < VALUES; ++which) {
    const i64 bits = result_of(tally, share, which, reduction());
    GLOBAL u8* to = results[which].start + c * RESULT_BYTES;
    if (RESULT_BYTES == 8) {
      *(GLOBAL i64*)to = bits;
    } else {
      store_element((u32)bits, to, OUTPUT_FORMAT_1);
    }
#ifdef OUTPUT_FORMAT_3
    GLOBAL int* point = (GLOBAL int*)(results[2 + which].start + c * results[2 + which].step);
    point[0] = coordinate_of(tally, which, 0, width);
    point[1] = coordinate_of(tally, which, 1, width);
#endif
  }
}

#if FULL
FULL_KERNEL
#else
KERNEL
#endif
void reduce(KERNEL_PARAMETERS) {
  LOCAL Tally shared[SHARED_TALLIES][CHANNELS];
  OPEN_FRAME_EARLY
  const int groups = arguments.parameters[0];
  const bool merges = HAND_OFF ? GROUP_X == groups : arguments.parameters[1] != 0;
  if (!merges) fetch_first_spans(&frame);
  GLOBAL Tally* partials = HAND_OFF ? (GLOBAL Tally*)tables + IMAGE * groups * CHANNELS
                                    : (GLOBAL Tally*)frame.views[FIRST_OUTPUT].start;
  Tally tallies[CHANNELS];
  UNROLL
  for (int c = 0; c < CHANNELS; ++c) tallies[c] = empty_tally(reduction());
  const bool writes = merges || groups == 1;
  const i64 share =
      writes && !MASKED ? share_of((i64)frame.tiling.width * frame.tiling.height, reduction()) : 0;
  await_earlier();
  // Unless it must wait for room anyway, the next kernel would fetch too soon to hide this one's
  // last steps, in which memory is idle.
  if (FULL || merges) admit_later();
  if (merges) {
    add_partials(partials, groups, tallies);
  } else {
    tally_image(&frame, groups, tallies);
  }
  admit_later();
  const Tally tally = merge_group(tallies, shared);
  const int c = CHANNELS == 1 ? 0 : THREAD / 32;
  if (THREAD != 32 * c || c >= CHANNELS) return;
  if (writes) {
    const int width = arguments.parameters[2];
    write_results(&frame, c, tally, share, width != 0 ? width : frame.tiling.width);
  } else {
    leave_tally(partials + GROUP_X * CHANNELS + c, tally);
  }
}
