// The scan pattern, in three launches over tiles of BAND_ROWS rows:
//   0. each tile's own sums along its last row and column go to the scratch;
//   1. those of the rows are summed down the bands;
//   2. each tile starts from the sums above it and to its left, and writes its results.
// A thread first sums a segment of a row, and then walks down a column, so that both loads and
// stores are adjacent. Sum is the type of the sums, and Part of those within a row of a tile.

#define SEGMENTS 16
#define TILE_WIDTH (SEGMENTS * SEGMENT)
#define SEGMENT_PITCH (SEGMENT * SAMPLES + 1)
#define BANDS (FIRST_OUTPUT + 1)
#define EDGES (FIRST_OUTPUT + 2)

STRUCT(Shared) {
  Part parts[STEP_ROWS][SEGMENTS * SEGMENT_PITCH];
  Part totals[SAMPLES][STEP_ROWS + (PHASE == 0 ? BAND_ROWS : 0)][SEGMENTS + 1];
  // What lies left of the tile in each row, and last, above and left of it.
  Sum left[BAND_ROWS + 1][SAMPLES];
};

// Element `index` of a row of scratch.
INLINE GLOBAL Sum* scratch_at(View view, int row, u32 index) {
  return (GLOBAL Sum*)(view.start + row * view.row) + index;
}

INLINE Part term_of(u32 bits) {
  const Part value =
      SAMPLE_TYPE == FLOAT32 ? (Part)bits_float(bits) : (Part)to_int(bits, SAMPLE_TYPE);
  return SQUARES ? value * value : value;
}

// Zeros outside the image. `whole` promises that there are none.
INLINE void read_segment(const Frame* frame, int left, int y, bool whole, Part terms[][SAMPLES]) {
  const int count = whole ? SEGMENT : y < frame->tiling.height ? frame->tiling.width - left : 0;
  if (SPAN <= SEGMENT && count >= SEGMENT) {
    UNROLL
    for (int first = 0; first < SEGMENT; first += SPAN) {
      const int x = left + first;
      u32 words[OPERANDS][SPAN_WORDS];
      u32 samples[SPAN][SAMPLES];
      EACH_SOURCE(LOAD_SPAN)
      run_span(frame, words, samples);
      UNROLL
      for (int i = 0; i < SPAN * SAMPLES; ++i) {
        terms[first + i / SAMPLES][i % SAMPLES] = term_of(samples[i / SAMPLES][i % SAMPLES]);
      }
    }
    return;
  }
  // The pixels enter at the end and move down, which keeps them in registers.
  NO_UNROLL
  for (int k = 0; k < SEGMENT; ++k) {
    u32 samples[SAMPLES];
    if (k < count) read_source(frame, left + k, y, samples);
    UNROLL
    for (int c = 0; c < SAMPLES; ++c) {
      UNROLL
      for (int i = 1; i < SEGMENT; ++i) terms[i - 1][c] = terms[i][c];
      terms[SEGMENT - 1][c] = k < count ? term_of(samples[c]) : 0;
    }
  }
}

#define STEPS (BAND_ROWS / STEP_ROWS)
#define OWN_ROW (THREAD / SEGMENTS)
#define OWN_SEGMENT (THREAD % SEGMENTS)
// The thread's element in a row of `parts`.
#define OWN_COLUMN (THREAD + THREAD / (SEGMENT * SAMPLES))

// Leaves the sums of the thread's segment in row `row` of `totals`.
INLINE void total_segment(Part terms[][SAMPLES], int row, LOCAL_POINTER Shared* shared) {
  UNROLL
  for (int c = 0; c < SAMPLES && ACROSS; ++c) {
    Part total = 0;
    UNROLL
    for (int k = 0; k < SEGMENT; ++k) total += terms[k][c];
    shared->totals[c][row][OWN_SEGMENT] = total;
  }
}

INLINE Part segments_before(int segment, int row, int c, LOCAL_POINTER const Shared* shared) {
  Part sum = 0;
  UNROLL
  for (int i = 0; i < SEGMENTS; ++i) {
    if (i < segment) sum += shared->totals[c][row][i];
  }
  return sum;
}

// Fills `parts` with the threads' terms or, with ACROSS, with their running sums along each row.
INLINE void share_rows(Part terms[][SAMPLES], LOCAL_POINTER Shared* shared) {
  if (OWN_ROW < STEP_ROWS) total_segment(terms, OWN_ROW, shared);
  BARRIER();
  UNROLL
  for (int c = 0; c < SAMPLES && OWN_ROW < STEP_ROWS; ++c) {
    Part sum = ACROSS ? segments_before(OWN_SEGMENT, OWN_ROW, c, shared) : 0;
    UNROLL
    for (int k = 0; k < SEGMENT; ++k) {
      sum = ACROSS ? sum + terms[k][c] : terms[k][c];
      shared->parts[OWN_ROW][OWN_SEGMENT * SEGMENT_PITCH + k * SAMPLES + c] = sum;
    }
  }
  BARRIER();
}

// Only the sum of the rows matters, so a thread adds its own before it shares them.
INLINE void add_rows(const Frame* frame, int left, int top, bool whole, Part sums[][SAMPLES],
                     LOCAL_POINTER Shared* shared) {
  UNROLL
  for (int step = 0; step < STEPS && OWN_ROW < STEP_ROWS; ++step) {
    const int row = step * STEP_ROWS + OWN_ROW;
    Part terms[SEGMENT][SAMPLES];
    read_segment(frame, left + OWN_SEGMENT * SEGMENT, top + row, whole, terms);
    total_segment(terms, STEP_ROWS + row, shared);
    UNROLL
    for (int i = 0; i < SEGMENT * SAMPLES; ++i)
      sums[i / SAMPLES][i % SAMPLES] += terms[i / SAMPLES][i % SAMPLES];
  }
}

INLINE void total_tile(const Frame* frame, int tile, int band, LOCAL_POINTER Shared* shared) {
  const int left = tile * TILE_WIDTH;
  const int top = band * BAND_ROWS;
  Part sums[SEGMENT][SAMPLES] = {{0}};
  // With no branch between them, a thread's loads are in flight together.
  if (left + TILE_WIDTH <= frame->tiling.width && top + BAND_ROWS <= frame->tiling.height) {
    add_rows(frame, left, top, true, sums, shared);
  } else {
    add_rows(frame, left, top, false, sums, shared);
  }
  share_rows(sums, shared);
  if (band * BAND_ROWS >= frame->tiling.height || left >= frame->tiling.width) return;
  const int own = THREAD / SAMPLES;
  if (own < TILE_WIDTH && left + own < frame->tiling.width) {
    Sum sum = 0;
    UNROLL
    for (int row = 0; row < STEP_ROWS; ++row) sum += shared->parts[row][OWN_COLUMN];
    *scratch_at(frame->views[BANDS], band, (u32)left * SAMPLES + THREAD) = sum;
  }
  if (ACROSS && own < BAND_ROWS && band * BAND_ROWS + own < frame->tiling.height) {
    *scratch_at(frame->views[EDGES], tile, (u32)band * BAND_ROWS * SAMPLES + THREAD) =
        segments_before(SEGMENTS, STEP_ROWS + own, THREAD % SAMPLES, shared);
  }
}

INLINE void gather_left(const Frame* frame, int tile, int band, LOCAL_POINTER Shared* shared) {
  const int row = THREAD / SAMPLES;
  const int c = THREAD % SAMPLES;
  if (row > BAND_ROWS) return;
  const int y = band * BAND_ROWS + row;
  const bool corner = row == BAND_ROWS;
  GLOBAL const Sum* from =
      corner ? scratch_at(frame->views[BANDS], band, (TILE_WIDTH - 1) * SAMPLES + c)
             : scratch_at(frame->views[EDGES], 0, y * SAMPLES + c);
  const i64 stride = corner ? TILE_WIDTH * SAMPLES : frame->views[EDGES].row / (i64)sizeof(Sum);
  const int count = corner || y < frame->tiling.height ? tile : 0;
  Sum sum = 0;
  for (int first = 0; first < count; first += 16) {
    UNROLL
    for (int i = 0; i < 16; ++i) sum += first + i < count ? from[(first + i) * stride] : 0;
  }
  shared->left[row][c] = sum;
}

INLINE GLOBAL Result* result_at(const Frame* frame, int x, int y, int c) {
  return (GLOBAL Result*)pixel_at(frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, x, y) + c;
}

INLINE void write_tile(const Frame* frame, int tile, int band, LOCAL_POINTER Shared* shared) {
  const int height = frame->tiling.height;
  const int left = tile * TILE_WIDTH;
  const int x = left + THREAD / SAMPLES;
  const int c = THREAD % SAMPLES;
  const bool in_image = band * BAND_ROWS < height && left < frame->tiling.width;
  const bool inside = in_image && THREAD < TILE_WIDTH * SAMPLES && x < frame->tiling.width;

  Sum sum = inside ? *scratch_at(frame->views[BANDS], band, (u32)x * SAMPLES + c) : 0;
  if (ACROSS && in_image) gather_left(frame, tile, band, shared);
  if (ACROSS && inside && band == 0) *result_at(frame, x + 1, 0, c) = 0;
  if (ACROSS && in_image && tile == 0 && THREAD / SAMPLES <= BAND_ROWS) {
    const int y = band * BAND_ROWS + THREAD / SAMPLES;
    if (y <= height && (band == 0 || THREAD >= SAMPLES)) *result_at(frame, 0, y, c) = 0;
  }
  NO_UNROLL
  for (int first = 0; first < BAND_ROWS; first += STEP_ROWS) {
    const int top = band * BAND_ROWS + first;
    Part terms[SEGMENT][SAMPLES];
    if (OWN_ROW < STEP_ROWS)
      read_segment(frame, left + OWN_SEGMENT * SEGMENT, top + OWN_ROW, false, terms);
    share_rows(terms, shared);
    if (!inside) continue;
    if (ACROSS && first == 0) sum += shared->left[BAND_ROWS][c];
    GLOBAL u8* to = (GLOBAL u8*)result_at(frame, x + ACROSS, top + ACROSS, c);
    UNROLL
    for (int row = 0; row < STEP_ROWS; ++row) {
      sum += shared->parts[row][OWN_COLUMN] + (ACROSS ? shared->left[first + row][c] : 0);
      if (top + row < height) *(GLOBAL Result*)to = (Result)sum;
      to += frame->views[FIRST_OUTPUT].row;
    }
  }
}

// Gives each band the sum of those above it. A work-group takes 32 columns, in 8 runs of bands.
INLINE void scan_bands(const Frame* frame, LOCAL_POINTER Sum* totals) {
  const int bands = (frame->tiling.height + BAND_ROWS - 1) / BAND_ROWS;
  const int length = (bands + THREADS / 32 - 1) / (THREADS / 32);
  const u32 column = GROUP_X * 32 + THREAD % 32;
  const int start = THREAD / 32 * length;
  const int end = column < (u32)frame->tiling.width * SAMPLES ? min(start + length, bands) : 0;
  Sum sum = 0;
  for (int first = start; first < end; first += 16) {
    UNROLL
    for (int i = 0; i < 16; ++i) {
      sum += first + i < end ? *scratch_at(frame->views[BANDS], first + i, column) : 0;
    }
  }
  totals[THREAD] = sum;
  BARRIER();
  sum = 0;
  for (int i = THREAD % 32; i < THREAD; i += 32) sum += totals[i];
  for (int first = start; first < end; first += 16) {
    Sum own[16];
    UNROLL
    for (int i = 0; i < 16; ++i) {
      own[i] = first + i < end ? *scratch_at(frame->views[BANDS], first + i, column) : 0;
    }
    UNROLL
    for (int i = 0; i < 16; ++i) {
      if (first + i < end) *scratch_at(frame->views[BANDS], first + i, column) = sum;
      sum += own[i];
    }
  }
}

#if PHASE == 1
KERNEL void scan(KERNEL_PARAMETERS) {
  LOCAL Sum totals[THREADS];
  OPEN_FRAME
  scan_bands(&frame, totals);
}
#else
KERNEL void scan(KERNEL_PARAMETERS) {
  LOCAL Shared shared;
  OPEN_FRAME
  const int tiles = arguments.parameters[0];
  if (PHASE == 0) total_tile(&frame, GROUP_X % tiles, GROUP_X / tiles, &shared);
  if (PHASE == 2) write_tile(&frame, GROUP_X % tiles, GROUP_X / tiles, &shared);
}
#endif
