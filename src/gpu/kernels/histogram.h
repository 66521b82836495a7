// The histogram pattern. Work-groups add to counts that a launch before has cleared, and one that
// is alone just stores its own. With HAND_OFF they leave theirs to the last few work-groups
// instead, each of which then waits for 32 counts from all of them and adds them up.
//
// A work-group counts in ARENA_WORDS of local memory, where each counter has up to 32 adjacent
// copies. With 32, each lane has a bank to itself, so flat and noisy images take the same time.
// Bytes are counted BY_VALUE, and put in their bins at the end. The values of uint16 are cut into
// SLICES, with work-groups for each. With no arena, the counters are too many even for that, and
// each pixel goes to global memory.

STRUCT(Counting) {
  int groups;
  int bins;
  int tiles_x;
  int tiles_y;
  int copy_bits;
  bool alone;
  // Of the counts of this work-group's tile.
  int first_row;
  float edges[MAX_LISTED_EDGES];
#if HAS_FLOAT64
  EvenBins even;
#endif
};

// -1 if there is none.
INLINE int bin_of(const Frame* frame, const Counting* how, u32 bits) {
  if (BINNING == kBinPerValue) return bits;
  const float value = to_float(bits, SAMPLE_TYPE);
#if HAS_FLOAT64
  if (BINNING == kEvenBins) return even_bin(value, how->even);
#endif
  int reached = 0;
#ifdef INPUT_FORMAT_0
  for (int end = how->bins + 1; reached < end;) {
    const int middle = (reached + end) / 2;
    if (*(GLOBAL const float*)pixel_at(frame->views[FIRST_INPUT], INPUT_FORMAT_0, middle, 0) <=
        value) {
      reached = middle + 1;
    } else {
      end = middle;
    }
  }
#else
  UNROLL
  for (int i = 0; i < MAX_LISTED_EDGES; ++i) reached += how->edges[i] <= value ? 1 : 0;
#endif
  return reached > how->bins ? -1 : reached - 1;
}

INLINE GLOBAL u32* count_at(const Frame* frame, int row, int bin) {
  return (GLOBAL u32*)pixel_at(frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, bin, row);
}

INLINE int counters_of(const Counting* how) {
  return BY_VALUE ? BYTE_LEVELS : SLICES > 1 ? ARENA_WORDS : how->bins;
}
INLINE int first_counter() { return GROUP_X % SLICES * ARENA_WORDS; }

// One thread's way to count.
STRUCT(Counter) {
  LOCAL_POINTER u8* arena;
  // The offset of its own copy of each counter.
  u32 copy;
  // With no arena: each channel's latest bin, and how often it has come in a row. Flat parts of an
  // image would otherwise queue at one address.
  int bins[CHANNELS];
  u32 repeats[CHANNELS];
};

// Left alone, the compiler makes three instructions of this.
INLINE u32 multiply_add(u32 a, u32 b, u32 c) {
#if PTX_ARCH
  asm("mad.lo.u32 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
#else
  return a * b + c;
#endif
}

INLINE void end_repeats(const Frame* frame, const Counting* how, Counter* counter, int c) {
  if (counter->repeats[c] == 0) return;
  atomic_add(count_at(frame, how->first_row + c, counter->bins[c]), counter->repeats[c]);
  counter->repeats[c] = 0;
}

INLINE void count_pixel(const Frame* frame, const Counting* how, const u32* samples, bool wanted,
                        Counter* counter) {
  UNROLL
  for (int c = 0; c < CHANNELS; ++c) {
    const int at = BY_VALUE ? (int)(SAMPLE_TYPE == INT16 ? samples[c] & 255 : samples[c])
                            : bin_of(frame, how, samples[c]) - first_counter();
    const bool kept = wanted && is_kept(samples, c);
    const bool counts = kept && (BY_VALUE || (u32)at < counters_of(how));
    // A spare word past the arena takes the rest, which is quicker than a branch.
    if (SLICES > 1) {
      const u32 word = kept ? min((u32)at, (u32)ARENA_WORDS) : ARENA_WORDS;
      atomic_add((LOCAL_POINTER u32*)counter->arena + word, 1u);
    } else if (ARENA_WORDS != 0) {
      const u32 byte = multiply_add(c * counters_of(how) + at, 4 << how->copy_bits, counter->copy);
      atomic_add((LOCAL_POINTER u32*)(counter->arena + (counts ? byte : 4 * ARENA_WORDS)), 1u);
    } else if (counts) {
      if (at != counter->bins[c]) end_repeats(frame, how, counter, c);
      counter->bins[c] = at;
      ++counter->repeats[c];
    }
  }
}

INLINE void count_image(const Frame* frame, const Counting* how, Counter* counter) {
  u32 samples[SPAN][SAMPLES];
  FOR_EACH_SPANS(at, how->groups) {
    Spans spans;
    load_spans(frame, at, &spans);
    // Such a work-group has its unit to itself, so no other loads while it counts.
    if (HAS_LARGE_ARENA) fetch_spans(frame, at + how->groups * SPANS * THREADS);
    UNROLL
    for (int s = 0; s < SPANS; ++s) {
      if (spans.positions[s] < 0) continue;
      run_span(frame, spans.words[s], samples);
      UNROLL
      for (int k = 0; k < SPAN; ++k) count_pixel(frame, how, samples[k], true, counter);
    }
  }
  FOR_EACH_LEFTOVER(at, how->groups) {
    read_leftover(frame, at, samples[0]);
    count_pixel(frame, how, samples[0], true, counter);
  }
}

// Each tile has `groups` work-groups.
INLINE void count_tile(const Frame* frame, const Counting* how, Counter* counter) {
  const Box box = box_of_tile(frame, how->tiles_x, how->tiles_y, SWEEP_GROUP / how->groups);
  const u32 stride = how->groups * THREADS;
  const u32 own = SWEEP_GROUP % how->groups * THREADS + THREAD;
#define COUNT_PIXEL(samples, wanted) count_pixel(frame, how, samples, wanted, counter)
  SWEEP_TILE(frame, box, own, stride, COUNT_PIXEL)
}

// Counts pass through words of `handed` that are zero until they arrive, so each goes as one more.
INLINE void add_counts(const Frame* frame, const Counting* how, LOCAL_POINTER u32* arena,
                       GLOBAL volatile u32* handed) {
  const int copies = 1 << how->copy_bits;
  for (int next = THREAD; next < CHANNELS * counters_of(how); next += THREADS) {
    // Work-groups start at different counters of a slice, or their atomics would queue.
    const int at = SLICES > 1 ? (u32)(next + SWEEP_GROUP * 544) % ARENA_WORDS : next;
    u32 count = 0;
    // Each lane starts in another bank.
    if (copies >= 4) {
      LOCAL_POINTER const Quad* quads = (LOCAL_POINTER const Quad*)(arena + at * copies);
      for (int i = 0; i < copies / 4; ++i) {
        const Quad quad = quads[(i + THREAD) & (copies / 4 - 1)];
        count += quad.x + quad.y + quad.z + quad.w;
      }
    } else {
      for (int i = 0; i < copies; ++i) count += arena[at * copies + i];
    }
    if (HAND_OFF && !how->alone) {
      handed[GROUP_X * CHANNELS * how->bins + at] = count + 1;
      continue;
    }
    if (count == 0 && !how->alone) continue;
    const int counter = at % counters_of(how);
    const u32 value = SAMPLE_TYPE == INT16 ? to_int(counter, INT8) & 0xffff : counter;
    const int bin = BY_VALUE ? bin_of(frame, how, value) : first_counter() + counter;
    if (bin < 0 || (SLICES > 1 && bin >= how->bins)) continue;
    GLOBAL u32* to = count_at(frame, how->first_row + at / counters_of(how), bin);
    if (how->alone) {
      *to = count;
    } else {
      atomic_add(to, count);
    }
  }
}

#if HAND_OFF
#define TEAMS (THREADS / 32)
// Loads in flight: enough for a work-group on each unit of a large GPU.
#define TAKEN (THREADS == 1024 ? 5 : 10)

// Leaves the words zero for the next launch.
INLINE void take_counts(const Frame* frame, const Counting* how, int at, u32* room,
                        volatile u32* handed) {
  const int counts = CHANNELS * how->bins;
  u32 sum = 0;
  for (int first = THREAD / 32; first < how->groups && at < counts; first += TAKEN * TEAMS) {
    u32 words[TAKEN];
    for (bool all = false; !all;) {
      all = true;
      UNROLL
      for (int i = 0; i < TAKEN; ++i) {
        words[i] = first + i * TEAMS < how->groups ? handed[(first + i * TEAMS) * counts + at] : 1;
        all &= words[i] != 0;
      }
    }
    UNROLL
    for (int i = 0; i < TAKEN; ++i) {
      sum += words[i] - 1;
      if (first + i * TEAMS < how->groups) handed[(first + i * TEAMS) * counts + at] = 0;
    }
  }
  BARRIER();
  room[THREAD] = sum;
  BARRIER();
  if (THREAD >= 32 || at >= counts) return;
  UNROLL
  for (int team = 1; team < TEAMS; ++team) sum += room[32 * team + THREAD];
  *count_at(frame, at / how->bins, at % how->bins) = sum;
}
#endif

#if THREADS == 1024 && !HAS_LARGE_ARENA
FULL_KERNEL
#else
KERNEL
#endif
void histogram(KERNEL_PARAMETERS) {
  DECLARE_ARENA;
  for (int i = THREAD; i < ARENA_WORDS / 4; i += THREADS) arena[i] = make_quad(0, 0, 0, 0);
  OPEN_FRAME_EARLY
  if (!TILED && arguments.parameters[0] != 0) fetch_first_spans(&frame);
  Counting how;
  how.groups = arguments.parameters[0];
  how.bins = arguments.parameters[1];
  how.tiles_x = arguments.parameters[2];
  how.tiles_y = arguments.parameters[3];
  how.copy_bits = BY_VALUE ? BYTE_COPY_BITS : SLICES > 1 ? 0 : arguments.parameters[4];
  how.alone = arguments.parameters[5] != 0;
  how.first_row = TILED ? SWEEP_GROUP / max(how.groups, 1) * CHANNELS : 0;
  UNROLL
  for (int i = 0; i < MAX_LISTED_EDGES; ++i) how.edges[i] = bits_float(arguments.parameters[6 + i]);
#if HAS_FLOAT64
  if (BINNING == kEvenBins) how.even = even_bins(how.bins, how.edges[0], how.edges[1]);
#endif
  GLOBAL u32* handed = (GLOBAL u32*)tables + IMAGE * how.groups * CHANNELS * how.bins;
  // The way out is shorter if its pages have been read before.
  if (HAND_OFF && !how.alone && THREAD == 0) {
    fetch_ahead((GLOBAL const u8*)(handed + GROUP_X * CHANNELS * how.bins));
    fetch_ahead(frame.views[FIRST_OUTPUT].start);
  }
  BARRIER();
  begin_kernel();
#if !HAND_OFF
  // The launch that clears has no groups.
  const int at = GROUP_X * THREADS + THREAD;
  if (how.groups == 0 && at < how.tiles_x * how.tiles_y * CHANNELS * how.bins) {
    *count_at(&frame, at / how.bins, at % how.bins) = 0;
  }
#endif
  Counter counter = {
      (LOCAL_POINTER u8*)arena, 4u * (THREAD & ((1 << how.copy_bits) - 1)), {0}, {0}};
  if (how.groups != 0 && TILED) count_tile(&frame, &how, &counter);
  if (how.groups != 0 && !TILED) count_image(&frame, &how, &counter);
  UNROLL
  for (int c = 0; c < CHANNELS && ARENA_WORDS == 0; ++c) end_repeats(&frame, &how, &counter, c);
  BARRIER();
  if (how.groups != 0 && ARENA_WORDS != 0)
    add_counts(&frame, &how, (LOCAL_POINTER u32*)arena, handed);
#if HAND_OFF
  for (int first = (how.groups - 1 - GROUP_X) * 32; first < CHANNELS * how.bins && !how.alone;
       first += 32 * how.groups) {
    take_counts(&frame, &how, first + THREAD % 32, (u32*)arena, handed);
  }
#endif
}
