// The ridges of a tile. A thread walks down eight columns, and writes a byte of each plane for each
// row. Sobel's sums are dot products of four pixels at a time. A team of ACROSS threads makes a
// row.
#define COLUMNS 8
#define TEAMS (THREADS / ACROSS)
#define TAPS (2 * RADIUS + 1)
#define STAGE_COLUMNS (ACROSS * COLUMNS + 32)
// A row's pixels from 4 left of the thread's: word i starts at pixel 2 * i. Only half of the last
// is used.
#define PAIRS 8

// A row of the thread's columns and one more on each side.
STRUCT(Gradients) { Slope dx[COLUMNS + 2], dy[COLUMNS + 2], magnitude[COLUMNS + 2]; };

// Moves the window of source rows down, to end on the one at `from`.
INLINE void slide(u32 window[][TAPS][PAIRS], LOCAL_POINTER const u32* from) {
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    UNROLL
    for (int i = 0; i < (TAPS - 1) * PAIRS; ++i) {
      window[c][i / PAIRS][i % PAIRS] = window[c][i / PAIRS + 1][i % PAIRS];
    }
    u32* row = window[c][TAPS - 1];
    UNROLL
    for (int i = 0; i < PAIRS; i += 2) row[i] = from[c * STAGE_PLANE + i / 2];
    UNROLL
    for (int i = 1; i < PAIRS; i += 2)
      row[i] = pick_bytes(row[i - 1], row[(i + 1) % PAIRS], 0x5432);
  }
}

INLINE int tap(bool sloped, int offset) {
  return sloped ? slope_tap(RADIUS, offset) : smoothing_tap(RADIUS, offset);
}

// Four signed bytes, from (dx, dy) on. NVRTC would not fold them if they were shifted into place.
INLINE u32 weights_from(bool across, int dx, int dy) {
  const int row = tap(across, dx) + 256 * (tap(across, dx + 1) +
                                           256 * (tap(across, dx + 2) + 256 * tap(across, dx + 3)));
  return ((u32)row * tap(!across, dy) + 0x80808080) ^ 0x80808080;
}

// At `column` of the window's words.
INLINE Slope slope(u32 window[][PAIRS], int column, bool across) {
  const int first = (column - RADIUS) / 2;
  // Added to the bits of 1.5 * 2^23, a small integer needs no conversion.
  int sum = RADIUS == 1 ? 0x4b400000 : 0;
  UNROLL
  for (int i = 0; i < TAPS * (RADIUS == 1 ? 1 : 2); ++i) {
    const int pair = first + i / TAPS * 2;
    const u32 weights = weights_from(across, 2 * pair - column, i % TAPS - RADIUS);
    if (weights != 0) sum = dot_bytes(window[i % TAPS][pair], weights, true, sum);
  }
#if RADIUS == 1
  return bits_float(sum) - 12582912.0f;
#else
  return scaled_slope(sum, RADIUS);
#endif
}

// Bit k of `outside` is set where column k lies outside the image.
INLINE Gradients gradients_of(u32 window[][TAPS][PAIRS], u32 outside) {
  Gradients row;
  UNROLL
  for (int k = 0; k < COLUMNS + 2; ++k) {
    UNROLL
    for (int c = 0; c < SAMPLES; ++c) {
      const Slope dx = slope(window[c], k + 3, true);
      const Slope dy = slope(window[c], k + 3, false);
      const Slope magnitude = ridge_magnitude(dx, dy, SQUARED);
      if (c == 0 || magnitude > row.magnitude[k]) {
        row.dx[k] = dx, row.dy[k] = dy, row.magnitude[k] = magnitude;
      }
    }
  }
  if (outside != 0) {
    UNROLL
    for (int k = 0; k < COLUMNS + 2; ++k) {
      if ((outside >> k & 1) != 0) row.magnitude[k] = 0;
    }
  }
  return row;
}

// Moves the sign of `value` into the low end of `bits`.
INLINE u32 push_sign(u32 bits, Slope value) {
  return bits << 1 | (RADIUS == 1 ? float_bits((float)value) : (u32)value) >> 31;
}

// A bit for each peak of the middle row over `low`, and from bit 8 on for each over `high`.
INLINE u32 find_peaks(const Gradients* above, const Gradients* middle, const Gradients* below,
                      Slope low, Slope high) {
  const Slope* own = middle->magnitude;
  Slope most = own[1];
  UNROLL
  for (int k = 2; k <= COLUMNS; ++k) most = greater_slope(most, own[k]);
  if (most <= low) return 0;
  u32 peaks = 0;
  UNROLL
  for (int k = COLUMNS; k > 0; --k) {
    const Slope bar = ridge_bar(middle->dx[k], middle->dy[k], above->magnitude + k, own + k,
                                below->magnitude + k);
    peaks = push_sign(peaks, greater_slope(bar, low) - own[k]);
  }
  if (most <= high) return peaks;
  u32 strong = 0;
  UNROLL
  for (int k = COLUMNS; k > 0; --k) strong = push_sign(strong, high - own[k]);
  return peaks | (peaks & strong) << 8;
}

// Makes each port a root, since no later launch could before its neighbours' work-groups use it.
INLINE void plant_ports(const Frame* frame) {
  const Forest forest = port_forest(frame);
  const int down = (frame->tiling.height - 1) / frame->tiling.tile_height + 1;
  NO_UNROLL
  for (int first = GROUP_X * 16; first < forest.stride;
       first += 16 * down * frame->tiling.columns) {
    const int node = 16 * (first + THREAD % 16) + THREAD / 16;
    if (node < 16 * forest.stride) *parent_of(forest, node) = node;
  }
}

KERNEL void find_ridges(KERNEL_PARAMETERS) {
  LOCAL Quad staged[SAMPLES * STAGE_PLANE / 4];
  OPEN_TILE_EARLY(EdgeParameters)
  const int height = frame->tiling.height;
  const int rows = frame->tiling.tile_height / TEAMS;
  const Stage stage = {(LOCAL_POINTER u32*)staged, tile_left(frame) - 16,
                       tile_top(frame) - RADIUS - 1, STAGE_COLUMNS,
                       tile_top(frame) < height ? TEAMS * rows + TAPS + 1 : 0};
  fetch_stage(frame, stage);
  begin_kernel();
  if (stage.rows > 0) plant_ports(frame);
#if LEVELS_IN_TABLE
  const Slope low = TABLE_AT(int, 0, 0, 0)[0];
  const Slope high = TABLE_AT(int, 0, 0, 0)[1];
#else
  const Slope low = parameters.low;
  const Slope high = parameters.high;
#endif
  stage_source(frame, stage, RADIUS);

  const int x = tile_left(frame) + THREAD % ACROSS * COLUMNS;
  const int top = tile_top(frame) + THREAD / ACROSS * rows;
  const int end = min(top + rows, height);
  if (x >= 32 * plane_words(frame->tiling.width) || top >= end) return;
  const int within = max(min(frame->tiling.width - x + 1, COLUMNS + 2), 0);
  const u32 outside = (~0u << within & ((4u << COLUMNS) - 1)) | (x == 0 ? 1 : 0);
  LOCAL_POINTER const u32* from =
      stage.words + THREAD / ACROSS * rows * stage_pitch(stage) + (x - 4 - stage.left) / 4;
  u32 window[SAMPLES][TAPS][PAIRS] = {{{0}}};
  UNROLL
  for (int i = 1; i < TAPS; ++i, from += stage_pitch(stage)) slide(window, from);

  GLOBAL u8* weak = RESULT_AT(u8, 1, 0, top) + x / 8;
  GLOBAL u8* strong = RESULT_AT(u8, 2, 0, top) + x / 8;
  Gradients above = {{0}};
  Gradients middle = above;
  NO_UNROLL
  for (int first = top - 1; first <= end; first += ROWS_AT_ONCE) {
    UNROLL
    for (int y = first, i = 0; i < ROWS_AT_ONCE; ++i, ++y, from += stage_pitch(stage)) {
      if (y > end) return;
      slide(window, from);
      const Gradients below = gradients_of(window, (u32)y < (u32)height ? outside : ~0u);
      if (y > top) {
        const u32 peaks = find_peaks(&above, &middle, &below, low, high);
        *weak = (u8)peaks;
        *strong = (u8)(peaks >> 8);
        weak += frame->views[FIRST_OUTPUT + 1].row;
        strong += frame->views[FIRST_OUTPUT + 2].row;
      }
      above = middle;
      middle = below;
    }
  }
}
