// The resample pattern for windows so long that the outputs are too few to keep a GPU busy. Each
// sum still adds its taps in order, but each pass has a kernel, and shares out other work.
//
// With BOTH_PASSES, the rows between the two lie in the tables, from quad `tiling.edge_groups` on.
// Otherwise one kernel runs: either no row moves, or the windows across are short. Each image has
// `tiling.ring_groups` rows to weigh across.

// Column `x`, `row` rows below the first that any output needs.
INLINE GLOBAL u32* between_at(const Frame* frame, GLOBAL const Quad* tables, int image, int x,
                              int row) {
  const Tiling tiling = frame->tiling;
  const i64 rows_before = RAGGED ? 0 : (i64)image * tiling.ring_groups;
  return (GLOBAL u32*)(tables + tiling.edge_groups) +
         ((rows_before + row) * tiling.width + x) * SAMPLES;
}

INLINE void write_sums(const Frame* frame, const int* parameters, int x, int y, Quad down,
                       const Sum* sums) {
  u32 samples[4];
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) samples[c] = as_sample(sums[c], bits_float(down.z));
  fill_margin(frame, parameters, x, y, samples);
  write_pixel(frame, frame->uniforms, x, y, samples);
}

INLINE void add_pixel(Sum* sums, const u32* samples, Sum weight) {
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) sums[c] = add_product(sums[c], as_value(samples[c]), weight);
}

#if ACROSS

// How many spans ahead a thread asks for.
#define AHEAD 8

INLINE void ask_for(const Frame* frame, int x, int y){EACH_SOURCE(FETCH_SPAN)}

STRUCT(Loaded) {
  u32 words[OPERANDS][SPAN_WORDS];
  Sum weights[SPAN];
};

INLINE void load_taps(const Frame* frame, GLOBAL const Quad* entry, int tap, int x, int y,
                      Loaded* loaded) {
  u32(*words)[SPAN_WORDS] = loaded->words;
  EACH_SOURCE(LOAD_SPAN)
  UNROLL
  for (int k = 0; k < SPAN; k += 4) load_weights(entry, tap + k, true, loaded->weights + k);
}

INLINE void add_taps(const Frame* frame, Loaded* loaded, Quad window, int tap, Sum* sums) {
  u32(*words)[SPAN_WORDS] = loaded->words;
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    u32 pixels[OPERANDS][4];
    u32 samples[4];
    EACH_SOURCE(GET_SPAN_PIXEL)
    before(pixels, frame->uniforms, samples);
    if (counts(window, tap + k)) add_pixel(sums, samples, loaded->weights[k]);
  }
}

// The window starts at a multiple of SPAN. A thread has few others to take turns with, so it loads
// SPANS spans at once.
INLINE void weigh_row(const Frame* frame, GLOBAL const Quad* entry, Quad window, int y, Sum* sums) {
  const int whole = min(((int)window.y + SPAN - 1) / SPAN * SPAN,
                        frame->tiling.x.source / SPAN * SPAN - (int)window.x);
  NO_UNROLL
  for (int tap = 0; tap < whole; tap += SPANS * SPAN) {
    Loaded loaded[SPANS];
    UNROLL
    for (int n = 0; n < SPANS; ++n) {
      const int own = min(tap + n * SPAN, whole - SPAN);
      load_taps(frame, entry, own, window.x + own, y, loaded + n);
    }
    UNROLL
    for (int n = 0; n < SPANS; n += 2) {
      if (tap + (AHEAD + n) * SPAN < whole) ask_for(frame, window.x + tap + (AHEAD + n) * SPAN, y);
    }
    UNROLL
    for (int n = 0; n < SPANS; ++n) {
      if (tap + n * SPAN < whole) add_taps(frame, loaded + n, window, tap + n * SPAN, sums);
    }
  }
  // The image's last pixels may fill no span.
  NO_UNROLL
  for (int tap = max(whole, (int)window.w); tap < (int)window.y; ++tap) {
    u32 samples[4];
    read_source(frame, window.x + tap, y, samples);
    add_pixel(sums, samples, weight_at(entry, tap, true));
  }
}

// Left alone, CUDA's compiler saves registers by waiting for some loads before it starts others.
#ifdef __CUDA_ARCH__
#undef KERNEL
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS, 1)
#endif

// A thread weighs one window of one source row. Those of a team share their weights.
KERNEL void weigh_rows(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  const Tiling tiling = frame.tiling;
  if (tiling.width == 0) return;
  const u32 team = (u32)GROUP_X * (THREADS / LANES) + (u32)THREAD / LANES;
  const int column = team % tiling.width;
  const i64 row = (i64)(team / tiling.width) * LANES + THREAD % LANES;
  if (row >= tiling.ring_groups) return;
  const Quad down = *entry_of(tables, tiling.y, BOTH_PASSES ? 0 : (int)row);
  const int y = down.x + (BOTH_PASSES ? (int)row : 0);
  if (y >= tiling.y.source) return;
  GLOBAL const Quad* entry = entry_of(tables, tiling.x, column);
  const Quad window = *entry;
  NO_UNROLL
  for (int tap = 0; tap < min((int)window.y, AHEAD * SPAN); tap += 2 * SPAN)
    ask_for(&frame, window.x + tap, y);
  begin_kernel();

  Sum sums[SAMPLES];
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) sums[c] = NO_SUM;
  weigh_row(&frame, entry, window, y, sums);
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    const u32 value = between_passes(sums[c]);
    if (BOTH_PASSES) between_at(&frame, tables, IMAGE, column, (int)row)[c] = value;
    sums[c] = add_product(NO_SUM, value, weight_at(entry_of(tables, tiling.y, 0), 0, false));
  }
  if (!BOTH_PASSES) write_sums(&frame, arguments.parameters, column, (int)row, down, sums);
}

#else

// Source rows that a thread loads together.
#define LOADS 4

// Column `x` of the source rows `ys`, weighed across.
INLINE void read_rows(const Frame* frame, GLOBAL const Quad* tables, int image, int x,
                      const int* ys, u32 values[LOADS][SAMPLES]) {
#if BOTH_PASSES
  const int top = entry_of(tables, frame->tiling.y, 0)->x;
  UNROLL
  for (int i = 0; i < LOADS * SAMPLES; ++i)
    values[i / SAMPLES][i % SAMPLES] =
        between_at(frame, tables, image, x, ys[i / SAMPLES] - top)[i % SAMPLES];
#else
  GLOBAL const Quad* entry = entry_of(tables, frame->tiling.x, x);
  const Quad window = *entry;
  Sum sums[LOADS][SAMPLES];
  UNROLL
  for (int i = 0; i < LOADS * SAMPLES; ++i) sums[i / SAMPLES][i % SAMPLES] = NO_SUM;
  NO_UNROLL
  for (int tap = 0; tap < (int)window.y; ++tap) {
    UNROLL
    for (int r = 0; r < LOADS; ++r) {
      u32 samples[4];
      read_source(frame, window.x + tap, ys[r], samples);
      add_pixel(sums[r], samples, weight_at(entry, tap, true));
    }
  }
  UNROLL
  for (int i = 0; i < LOADS * SAMPLES; ++i)
    values[i / SAMPLES][i % SAMPLES] = between_passes(sums[i / SAMPLES][i % SAMPLES]);
#endif
}

// A tile is 2^bits pixels of one row. All threads multiply, and then one for each pixel adds.
KERNEL void weigh_columns(KERNEL_PARAMETERS) {
  LOCAL Sum products[SAMPLES][LOADS * THREADS];
  OPEN_FRAME_EARLY
  const Region tile = tile_of(&frame);
  const int bits = frame.tiling.stage_pitch;
  const int column = tile.left + (THREAD & ((1 << bits) - 1));
  const int row = THREAD >> bits;
  const int at_once = THREADS >> bits;
  GLOBAL const Quad* entry = entry_of(tables, frame.tiling.y, tile.top);
  const Quad window = *entry;
  const int taps = is_empty(tile) ? 0 : window.y;
  begin_kernel();

  Sum sums[SAMPLES];
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) sums[c] = NO_SUM;
  NO_UNROLL
  for (int first = 0; first < taps; first += LOADS * at_once) {
    int ys[LOADS];
    Sum weights[LOADS];
    UNROLL
    for (int r = 0; r < LOADS; ++r) {
      const int tap = min(first + r * at_once + row, taps - 1);
      ys[r] = window.x + tap;
      weights[r] = weight_at(entry, tap, false);
    }
    u32 values[LOADS][SAMPLES];
    read_rows(&frame, tables, IMAGE, min(column, tile.right - 1), ys, values);
    BARRIER();
    UNROLL
    for (int i = 0; i < LOADS * SAMPLES; ++i) {
      products[i % SAMPLES][i / SAMPLES * THREADS + THREAD] =
          add_product((Sum)-0.0f, values[i / SAMPLES][i % SAMPLES], weights[i / SAMPLES]);
    }
    BARRIER();
    const int count = row == 0 ? min(taps - first, LOADS * at_once) : 0;
    _Pragma("unroll 8") for (int tap = 0; tap < count; ++tap) {
      UNROLL
      for (int c = 0; c < SAMPLES; ++c) sums[c] += products[c][(tap << bits) + THREAD];
    }
  }
  if (row == 0 && column < tile.right && !is_empty(tile))
    write_sums(&frame, arguments.parameters, column, tile.top, window, sums);
}

#endif
