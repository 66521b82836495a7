// The histogram pattern. One launch clears the counts, and a second adds to them.
//
// A work-group counts in ARENA_WORDS of local memory, where each counter has up to 32 adjacent
// copies. With 32, each lane has a bank to itself, so flat and noisy images take the same time.
// Bytes are counted by value, and put in their bins at the end. With no arena, the counters are too
// many, and each pixel goes to global memory.

#define BY_VALUE (SAMPLE_TYPE == UINT8)

STRUCT(Counting) {
  int groups;
  int bins;
  int tiles_x;
  int tiles_y;
  int copy_bits;
  float edges[MAX_LISTED_EDGES];
#if HAS_FLOAT64
  EvenBins even;
#endif
};

// -1 if there is none.
INLINE int bin_of(const Frame* frame, const Counting* how, u32 bits) {
  if (BINNING == kBinPerByte) return bits;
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

INLINE int counters_of(const Counting* how) { return BY_VALUE ? BYTE_LEVELS : how->bins; }

INLINE void count_pixel(const Frame* frame, const Counting* how, const u32* samples,
                        LOCAL_POINTER u32* arena) {
  LOCAL_POINTER u32* own = arena + (THREAD & ((1 << how->copy_bits) - 1));
  UNROLL
  for (int c = 0; c < CHANNELS; ++c) {
    const int counter = BY_VALUE ? (int)samples[c] : bin_of(frame, how, samples[c]);
    if (!is_kept(samples, c) || (!BY_VALUE && counter < 0)) continue;
    if (ARENA_WORDS == 0) {
      atomic_add(count_at(frame, c, counter), 1u);
    } else {
      atomic_add(own + ((c * counters_of(how) + counter) << how->copy_bits), 1u);
    }
  }
}

INLINE void count_image(const Frame* frame, const Counting* how, LOCAL_POINTER u32* arena) {
  u32 samples[SPAN][SAMPLES];
  FOR_EACH_SPANS(at, how->groups) {
    Spans spans;
    load_spans(frame, at, &spans);
    UNROLL
    for (int s = 0; s < SPANS; ++s) {
      if (spans.positions[s] < 0) continue;
      run_span(frame, spans.words[s], samples);
      UNROLL
      for (int k = 0; k < SPAN; ++k) count_pixel(frame, how, samples[k], arena);
    }
  }
  FOR_EACH_LEFTOVER(at, how->groups) {
    read_leftover(frame, at, samples[0]);
    count_pixel(frame, how, samples[0], arena);
  }
}

// Each tile has `groups` work-groups, which stride over the spans that reach into it.
INLINE void count_tile(const Frame* frame, const Counting* how, LOCAL_POINTER u32* arena) {
  const int width = frame->tiling.width;
  const int height = frame->tiling.height;
  const bool padded = pads_tiles(width, height, how->tiles_x, how->tiles_y);
  const int tile_width = tile_side(width, how->tiles_x, padded);
  const int tile_height = tile_side(height, how->tiles_y, padded);
  const int tile = GROUP_X / how->groups;
  const int left = tile % how->tiles_x * tile_width;
  const u32 columns = (left + tile_width - 1) / SPAN - left / SPAN + 1;
  for (u32 at = GROUP_X % how->groups * THREADS + THREAD; at < columns * tile_height;
       at += how->groups * THREADS) {
    const int x = (left / SPAN + at % columns) * SPAN;
    const int y =
        border_index(tile / how->tiles_x * tile_height + at / columns, height, BORDER_REFLECT101);
    u32 samples[SPAN][SAMPLES];
    if (x + SPAN <= width) {
      u32 words[OPERANDS][SPAN_WORDS];
      EACH_SOURCE(LOAD_SPAN)
      run_span(frame, words, samples);
      UNROLL
      for (int k = 0; k < SPAN; ++k) {
        if ((u32)(x + k - left) < (u32)tile_width) count_pixel(frame, how, samples[k], arena);
      }
      continue;
    }
    NO_UNROLL
    for (int k = max(x, left); k < min(x + SPAN, left + tile_width); ++k) {
      read_source(frame, border_index(k, width, BORDER_REFLECT101), y, samples[0]);
      count_pixel(frame, how, samples[0], arena);
    }
  }
}

INLINE void add_counts(const Frame* frame, const Counting* how, LOCAL_POINTER u32* arena) {
  const int copies = 1 << how->copy_bits;
  const int first_row = TILED ? GROUP_X / how->groups * CHANNELS : 0;
  for (int at = THREAD; at < CHANNELS * counters_of(how); at += THREADS) {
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
    if (count == 0) continue;
    const int counter = at % counters_of(how);
    const int bin = BY_VALUE ? bin_of(frame, how, counter) : counter;
    if (bin >= 0) atomic_add(count_at(frame, first_row + at / counters_of(how), bin), count);
  }
}

KERNEL void histogram(KERNEL_PARAMETERS) {
  LOCAL Quad arena[ARENA_WORDS / 4 + 1];
  for (int i = THREAD; i < ARENA_WORDS / 4; i += THREADS) arena[i] = make_quad(0, 0, 0, 0);
  OPEN_FRAME
  Counting how;
  how.groups = arguments.parameters[0];
  how.bins = arguments.parameters[1];
  how.tiles_x = arguments.parameters[2];
  how.tiles_y = arguments.parameters[3];
  how.copy_bits = BY_VALUE ? BYTE_COPY_BITS : arguments.parameters[4];
  UNROLL
  for (int i = 0; i < MAX_LISTED_EDGES; ++i) how.edges[i] = bits_float(arguments.parameters[5 + i]);
#if HAS_FLOAT64
  if (BINNING == kEvenBins) how.even = even_bins(how.bins, how.edges[0], how.edges[1]);
#endif

  // The launch that clears has no groups.
  if (how.groups == 0) {
    const int at = GROUP_X * THREADS + THREAD;
    if (at < how.tiles_x * how.tiles_y * CHANNELS * how.bins) {
      *count_at(&frame, at / how.bins, at % how.bins) = 0;
    }
  }
  BARRIER();
  if (how.groups != 0 && TILED) count_tile(&frame, &how, (LOCAL_POINTER u32*)arena);
  if (how.groups != 0 && !TILED) count_image(&frame, &how, (LOCAL_POINTER u32*)arena);
  BARRIER();
  if (how.groups != 0 && ARENA_WORDS != 0) add_counts(&frame, &how, (LOCAL_POINTER u32*)arena);
}
