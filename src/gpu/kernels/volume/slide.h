// The slide pattern for small windows. A thread keeps the weights of its CHANNELS, and walks down
// COLUMNS columns. Each source row is loaded once, a step ahead, and goes into the sums of all the
// LIVE result rows that it belongs to.
//
// Runs lie along the channels, or else along the row. There, the columns are one run, and the
// window starts LEFT elements before an aligned run of the source. If WHOLE, each thread has all
// its columns, in the result and from LEFT on in the source. If STAGED, operand 0 and the output
// are in local memory: see slide_staged.h. If PAIRED, a thread's own columns there are whole words
// of two elements. Operand ECHO of the steps after, if there is one, is operand 0 again.

#define ALONG_ROW (RUN == 3 && SPAN > 1)
#define CHANNELS (ALONG_ROW ? 1 : SPAN)
#define TAPS (TAPS_Y * TAPS_X)
#define REACH ((COLUMNS - 1) * STRIDE_X + TAPS_X)
#define LIVE ((TAPS_Y + STRIDE_Y - 1) / STRIDE_Y)
#define RESULTS_OF_ROW (CHANNELS * COLUMNS)
#define RUNS_OF_ROW (RESULTS_OF_ROW / SPAN)
#define GAP_X (DILATED ? work.x.dilation : 1)
#define GAP_Y (DILATED ? work.y.dilation : 1)

STRUCT(Walk) {
  // The first element of the thread's planes, and its results in them.
  Spot origin;
  int x, y, last_y;
  Run kept;
  float weights[CHANNELS][TAPS];
  float bias[CHANNELS];
  float sums[LIVE][RESULTS_OF_ROW];
  // The next source row to load, from the thread's first tap on.
  Spot spot;
  int row;
  // Rows from here on are outside the source, or belong to other threads.
  int end;
  bool has_column[REACH];
  // The rows of the next step.
  Run loaded[STRIDE_Y][REACH];
  bool has_row[STRIDE_Y];
#if STAGED
  // As `spot`; the next row's results, and the source there; and a row of zeros.
  Local source, result, echo, zeros;
#endif
};

INLINE bool is_own(int j) { return j >= LEFT && j < LEFT + STRIDE_X * COLUMNS; }
INLINE bool is_in_run(int j) { return ALONG_ROW && is_own(j); }

INLINE bool has_result(WindowWork work, const Walk* walk, int i) {
  return WHOLE || i == 0 || walk->x + i < work.x.result;
}

// How far column `j` of the thread's window lies into what is loaded with it.
INLINE int place_in_run(int j) {
  return PAIRED && is_own(j) ? (j - LEFT) % 2 : is_in_run(j) ? (j - LEFT) % SPAN : 0;
}

// Asks for the thread's own columns of the row that is `rows` past the next.
INLINE void fetch_row(const Volume* volume, WindowWork work, const Walk* walk, int rows) {
  if ((u32)(walk->row + rows * GAP_Y) >= (u32)walk->end) return;
  const Spot start = moved(volume, walk->spot, 2, rows * GAP_Y);
  UNROLL
  for (int j = 0; j < COLUMNS * STRIDE_X; j += RUN == 3 ? COLUMNS * STRIDE_X : 1) {
    fetch_sources(moved(volume, start, 3, (j + TAPS_X / 2) * GAP_X));
  }
}

INLINE void load_rows(const Volume* volume, WindowWork work, Walk* walk) {
  UNROLL
  for (int s = 0; s < STRIDE_Y; ++s) {
    walk->has_row[s] = (u32)walk->row < (u32)walk->end;
    UNROLL
    for (int j = 0; j < REACH; ++j) {
      if (place_in_run(j) != 0) continue;
      Run run = {{{0}}};
#if STAGED
      const Local row = walk->has_row[s] ? walk->source : walk->zeros;
      const int bytes = PAIRED && is_own(j) ? 4 : SOURCE_BYTES;
      if (walk->has_column[j]) run.words[0][0] = load_local_element(row + j * SOURCE_BYTES, bytes);
#else
      if (walk->has_row[s] && walk->has_column[j]) {
        read_sources(volume, moved(volume, walk->spot, 3, j * GAP_X),
                     ALONG_ROW && !is_in_run(j) ? 1 : SPAN, &run);
      }
#endif
      walk->loaded[s][j] = run;
    }
#if STAGED
    walk->source += work.x.source * SOURCE_BYTES;
#else
    if (AHEAD > 0) fetch_row(volume, work, walk, AHEAD);
#endif
    walk->row += GAP_Y;
    walk->spot = moved(volume, walk->spot, 2, GAP_Y);
  }
}

// Takes in STRIDE_Y more source rows, which completes the first of the sums.
INLINE void step_down(const Volume* volume, WindowWork work, Walk* walk) {
  float samples[STRIDE_Y][REACH][CHANNELS];
  UNROLL
  for (int i = 0; i < STRIDE_Y * REACH * CHANNELS; ++i) {
    const int s = i / (REACH * CHANNELS), j = i / CHANNELS % REACH, c = i % CHANNELS;
    const int start = j - place_in_run(j);
#if PAIRED
    Run run;
    run.words[0][0] = walk->loaded[s][start].words[0][0] >> 16 * place_in_run(j) & 0xffff;
    const float sample = source_of(volume, 0, &walk->kept, 0, &run, 0);
#else
    const float sample =
        source_of(volume, 0, &walk->kept, c, &walk->loaded[s][start], c + place_in_run(j));
#endif
    samples[s][j][c] = KEEPS_ZERO || (walk->has_row[s] && walk->has_column[start]) ? sample : 0.0f;
  }
  load_rows(volume, work, walk);
  UNROLL
  for (int i = 0; i < LIVE * RESULTS_OF_ROW; ++i) {
    const int live = i / RESULTS_OF_ROW, r = i % RESULTS_OF_ROW;
    const int c = r % CHANNELS, j = r / CHANNELS * STRIDE_X;
    float sum = live + 1 < LIVE ? walk->sums[(live + 1) % LIVE][r] : walk->bias[c];
    UNROLL
    for (int t = 0; t < STRIDE_Y * TAPS_X; ++t) {
      const int tap = TAPS - (live + 1) * STRIDE_Y * TAPS_X + t;
      if (tap >= 0) sum = fma(samples[t / TAPS_X][j + t % TAPS_X][c], walk->weights[c][tap], sum);
    }
    walk->sums[live][r] = sum;
  }
}

#define SKIP_PACKED(i, buffer, format) \
  if (ACCESS(i) == PACKED) piece.at[i] = spot.at[i] + t * SPAN * element_size(format);

INLINE void read_weights(const Volume* volume, Walk* walk) {
  const Spot spot = walk->origin;
  read_steady(volume, spot, &walk->kept);
  Run run;
  UNROLL
  for (int t = 0; t < TAPS; ++t) {
    Spot piece = moved(volume, moved(volume, spot, 2, t / TAPS_X), 3, t % TAPS_X);
    EACH_SOURCE(SKIP_PACKED)
    read_sources(volume, piece, CHANNELS, &run);
    UNROLL
    for (int k = 0; k < CHANNELS; ++k) {
      const int flat = PACKED_WEIGHTS ? t * CHANNELS + k : k * TAPS + t;
      walk->weights[flat / TAPS][flat % TAPS] =
          source_of(volume, 1, &walk->kept, flat / TAPS, &run, k);
    }
  }
  UNROLL
  for (int c = 0; c < CHANNELS; ++c) walk->bias[c] = source_of(volume, 2, &walk->kept, c, &run, c);
}

// Places the thread with these digits. It reads no memory.
INLINE void start_walk(const Volume* volume, WindowWork work, const int* digits, Walk* walk) {
  const int c = digits[1] * CHANNELS;
  // A thread takes every dilation-th row, as those share their taps.
  const int band = (u32)digits[2] / GAP_Y;
  walk->x = digits[3] * COLUMNS;
  walk->y = band * GAP_Y * work.division.rows + digits[2] - band * GAP_Y;
  walk->last_y = min(walk->y + GAP_Y * (work.division.rows - 1), work.y.result - 1);
  walk->origin = spot_at(volume, digits[0], c, 0, 0);

  const int left = walk->x * STRIDE_X - work.x.before;
  walk->row = walk->y * STRIDE_Y - work.y.before + (TAPS_Y - LIVE * STRIDE_Y) * GAP_Y;
  walk->end = walk->last_y * STRIDE_Y - work.y.before + (TAPS_Y - 1) * GAP_Y + 1;
  walk->end = max(min(walk->end, work.y.source), 0);
  walk->spot = moved(volume, moved(volume, walk->origin, 2, walk->row), 3, left);
  UNROLL
  for (int j = 0; j < REACH; ++j) {
    walk->has_column[j] = (WHOLE && is_own(j)) || (u32)(left + j * GAP_X) < (u32)work.x.source;
  }
}

// After start_walk(), read_weights() and load_rows().
INLINE void walk_down(const Volume* volume, WindowWork work, Walk* walk) {
  UNROLL
  for (int i = 0; i < LIVE * RESULTS_OF_ROW; ++i) {
    walk->sums[i / RESULTS_OF_ROW][i % RESULTS_OF_ROW] = 0.0f;
  }
  UNROLL
  for (int i = 1; i < LIVE; ++i) step_down(volume, work, walk);

  Spot spot = moved(volume, moved(volume, walk->origin, 2, walk->y), 3, walk->x);
  NO_UNROLL
  do {
    Run inputs[RUNS_OF_ROW];
    UNROLL
    for (int i = 0; i < RUNS_OF_ROW; ++i) {
      if (!has_result(work, walk, i)) continue;
      read_inputs(volume, moved(volume, spot, 3, i), &inputs[i]);
#ifdef ECHO
      inputs[i].words[ECHO][0] = load_local_element(walk->echo + i * SOURCE_BYTES, SOURCE_BYTES);
#endif
    }
    step_down(volume, work, walk);
    UNROLL
    for (int i = 0; i < RUNS_OF_ROW; ++i) {
      if (!has_result(work, walk, i)) continue;
      Run made;
      make_run(volume, &walk->kept, &inputs[i], walk->sums[0] + i * SPAN, &made);
#if STAGED
      store_local_element(made.words[FIRST_OUTPUT][0], walk->result + i * RESULT_BYTES,
                          RESULT_BYTES);
#else
      store_made(volume, &made, moved(volume, spot, 3, i));
#endif
    }
#if STAGED
    walk->result += work.x.result * RESULT_BYTES;
    walk->echo += work.x.source * SOURCE_BYTES;
#endif
    spot = moved(volume, spot, 2, GAP_Y);
    walk->y += GAP_Y;
  } while (walk->y <= walk->last_y);
}

#if !STAGED
KERNEL void slide(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  OPEN_VOLUME(WindowWork)
  int digits[4];
  Walk walk;
  const bool exists = find_thread(work.division, digits);
  start_walk(volume, work, digits, &walk);
  UNROLL
  for (int rows = 0; rows < AHEAD; ++rows) {
    if (exists) fetch_row(volume, work, &walk, rows);
  }
  begin_kernel();
  if (!exists || walk.y > walk.last_y) return;
  load_rows(volume, work, &walk);
  read_weights(volume, &walk);
  walk_down(volume, work, &walk);
}
#endif
