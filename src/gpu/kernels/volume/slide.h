// The slide pattern for small windows. A thread keeps the weights of its CHANNELS, and walks down
// COLUMNS columns. Each source row is loaded once, a step ahead, and goes into the sums of all the
// LIVE result rows that it belongs to.
//
// Runs lie along the channels, or else along the row. There, the columns are one run, and the
// window starts LEFT elements before an aligned run of the source.

#define ALONG_ROW (RUN == 3 && SPAN > 1)
#define CHANNELS (ALONG_ROW ? 1 : SPAN)
#define TAPS (TAPS_Y * TAPS_X)
#define REACH ((COLUMNS - 1) * STRIDE_X + TAPS_X)
#define LIVE ((TAPS_Y + STRIDE_Y - 1) / STRIDE_Y)
#define RESULTS_OF_ROW (CHANNELS * COLUMNS)

STRUCT(Walk) {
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
};

INLINE bool is_in_run(int j) { return ALONG_ROW && j >= LEFT && j < LEFT + STRIDE_X * SPAN; }

// How far column `j` of the thread's window lies into what is loaded with it.
INLINE int place_in_run(int j) { return is_in_run(j) ? (j - LEFT) % SPAN : 0; }

INLINE Spot column_spot(const Volume* volume, WindowWork work, Spot spot, int j) {
  return moved(volume, spot, 3, COLUMNS > 1 ? j : j * work.x.dilation);
}

#define FETCH_STREAM(i, buffer, format) \
  if (IS(STREAM, i)) fetch_ahead(spot.at[i]);

// Asks for the thread's own columns of the row that is `rows` past the next.
INLINE void fetch_row(const Volume* volume, WindowWork work, const Walk* walk, int rows) {
  if ((u32)(walk->row + rows * work.y.dilation) >= (u32)walk->end) return;
  const Spot start = moved(volume, walk->spot, 2, rows * work.y.dilation);
  UNROLL
  for (int j = 0; j < COLUMNS * STRIDE_X; j += RUN == 3 ? COLUMNS * STRIDE_X : 1) {
    const Spot spot = column_spot(volume, work, start, j + TAPS_X / 2);
    EACH_SOURCE(FETCH_STREAM)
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
      if (walk->has_row[s] && walk->has_column[j]) {
        read_sources(volume, column_spot(volume, work, walk->spot, j),
                     ALONG_ROW && !is_in_run(j) ? 1 : SPAN, &run);
      }
      walk->loaded[s][j] = run;
    }
    if (AHEAD > 0) fetch_row(volume, work, walk, AHEAD);
    walk->row += work.y.dilation;
    walk->spot = moved(volume, walk->spot, 2, work.y.dilation);
  }
}

// Takes in STRIDE_Y more source rows, which completes the first of the sums.
INLINE void step_down(const Volume* volume, WindowWork work, Walk* walk) {
  float samples[STRIDE_Y][REACH][CHANNELS];
  UNROLL
  for (int i = 0; i < STRIDE_Y * REACH * CHANNELS; ++i) {
    const int s = i / (REACH * CHANNELS), j = i / CHANNELS % REACH, c = i % CHANNELS;
    const int start = j - place_in_run(j);
    const float sample =
        source_of(volume, 0, &walk->kept, c, &walk->loaded[s][start], c + place_in_run(j));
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

INLINE void read_weights(const Volume* volume, Spot spot, Walk* walk) {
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

KERNEL void slide(KERNEL_PARAMETERS) {
  OPEN_VOLUME(WindowWork)
  int digits[4];
  if (!find_thread(work.division, digits)) return;
  const int c = digits[1] * CHANNELS;
  const int x = digits[3] * COLUMNS;
  // A thread takes every dilation-th row, as those share their taps.
  const int gap = work.y.dilation;
  const int band = gap == 1 ? digits[2] : (u32)digits[2] / gap;
  int y = band * gap * work.division.rows + digits[2] - band * gap;
  const int end = min(y + gap * (work.division.rows - 1) + 1, work.y.result);
  if (y >= end) return;

  Walk walk;
  const int left = x * STRIDE_X - work.x.before;
  walk.row = y * STRIDE_Y - work.y.before + (TAPS_Y - LIVE * STRIDE_Y) * gap;
  walk.end =
      max(min((end - 1) * STRIDE_Y - work.y.before + (TAPS_Y - 1) * gap + 1, work.y.source), 0);
  walk.spot = spot_at(volume, digits[0], c, walk.row, left);
  UNROLL
  for (int j = 0; j < REACH; ++j) {
    walk.has_column[j] = (u32)(left + j * (COLUMNS > 1 ? 1 : work.x.dilation)) < (u32)work.x.source;
  }
  UNROLL
  for (int rows = STRIDE_Y; rows < AHEAD; ++rows) fetch_row(volume, work, &walk, rows);
  load_rows(volume, work, &walk);

  const Spot origin = spot_at(volume, digits[0], c, 0, 0);
  read_steady(volume, origin, &walk.kept);
  read_weights(volume, origin, &walk);
  UNROLL
  for (int i = 0; i < LIVE * RESULTS_OF_ROW; ++i) {
    walk.sums[i / RESULTS_OF_ROW][i % RESULTS_OF_ROW] = 0.0f;
  }
  UNROLL
  for (int i = 1; i < LIVE; ++i) step_down(volume, work, &walk);

  Spot spot = spot_at(volume, digits[0], c, y, x);
  NO_UNROLL
  do {
    Run inputs[RESULTS_OF_ROW / SPAN];
    UNROLL
    for (int i = 0; i < RESULTS_OF_ROW / SPAN; ++i) {
      if (i == 0 || x + i < work.x.result)
        read_inputs(volume, moved(volume, spot, 3, i), &inputs[i]);
    }
    step_down(volume, work, &walk);
    UNROLL
    for (int i = 0; i < RESULTS_OF_ROW / SPAN; ++i) {
      if (i == 0 || x + i < work.x.result) {
        finish_run(volume, &walk.kept, &inputs[i], moved(volume, spot, 3, i),
                   walk.sums[0] + i * SPAN);
      }
    }
    spot = moved(volume, spot, 2, gap);
    y += gap;
  } while (y < end);
}
