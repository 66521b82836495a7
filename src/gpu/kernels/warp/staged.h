// A warp's pixels, from a copy in local memory of the source under their tile. Each source pixel is
// then read in order, converted and given its border once, whatever the angle.

// A staged pixel: the tap of a single channel, or else packed elements.
#define CELL_FORMAT FORMAT(SAMPLE_TYPE, SAMPLES, DENSE, 0, 0, 1)

// Word i of each cell lies in part i of the arena.
#define PART (ARENA_WORDS / CELL_WORDS / 4 * 4)

// The source under a tile. It starts at a multiple of SPAN, which is 4.
STRUCT(Box) {
  int left;
  int top;
  int spans;
  int rows;  // or one of these two
#define READ_DIRECTLY 0
#define ONLY_BORDER (-1)
  u32 origin;         // of a Spot at (0, 0): see staged_at()
  int rows_to_fetch;  // even if it is read directly, unless the taps are sparse
  int pitch;
  int per_span;  // 2^16 / spans, rounded up
};

// On CUDA, a box's origin includes the stage's address, which saves an addition for each pixel.
#ifdef __CUDA_ARCH__
#define STAGE_START(stage) (u32) __cvta_generic_to_shared(stage)
#define STAGE_BYTE(stage, at) __cvta_shared_to_generic(at)
#else
#define STAGE_START(stage) 0
#define STAGE_BYTE(stage, at) ((LOCAL_POINTER const u8*)(stage) + (int)(at))
#endif

// A whole work-group waits for its box. On CUDA, four threads therefore take a corner each.
#ifdef __CUDA_ARCH__
#define CORNER_THREADS 4
#define BOX_THREADS 32
#define OTHER_CORNER(value, apart) __shfl_xor_sync(~0u, value, apart)
#else
#define CORNER_THREADS 1
#define BOX_THREADS 2
#endif

// A value at each of a tile's corners, in reading order from any one of them.
STRUCT(Corners) { float at[4]; };

INLINE float lowest(Corners of) { return fmin(fmin(of.at[0], of.at[1]), fmin(of.at[2], of.at[3])); }
INLINE float highest(Corners of) {
  return fmax(fmax(of.at[0], of.at[1]), fmax(of.at[2], of.at[3]));
}

INLINE Box find_box(const Frame* frame, const Warp* warp, Tile tile,
                    LOCAL_POINTER const u32* stage) {
  const int left = tile.left;
  const int top = tile.top;
  const int right = min(left + COLUMNS * LANES, frame->tiling.width) - 1;
  const int bottom = tile.bottom - 1;
  // Both coordinates in the source, and the divisor.
  Corners corners[3];
  UNROLL
  for (int k = 0; k < 4 / CORNER_THREADS; ++k) {
    const int corner = k + (THREAD & (CORNER_THREADS - 1));
    const float x = (float)((corner & 1) == 0 ? left : right);
    const Quad start = start_of_row(warp, (float)((corner & 2) == 0 ? top : bottom));
    float position[2];
    find_position(warp, x, start, true, position);
    // NaN becomes far.
    UNROLL
    for (int i = 0; i < 2; ++i) corners[i].at[k] = fmin(position[i], FAR_POSITION);
    corners[2].at[k] = divisor_at(warp, x, start);
  }
#ifdef OTHER_CORNER
  UNROLL
  for (int i = 0; i < (POSITIONS == PERSPECTIVE ? 9 : 6); ++i)
    corners[i / 3].at[1 + i % 3] = OTHER_CORNER(corners[i / 3].at[0], 1 + i % 3);
#endif
  float low[2];
  float high[2];
  float along[2];
  float reach = 1.0f;
  UNROLL
  for (int i = 0; i < 2; ++i) {
    low[i] = lowest(corners[i]);
    high[i] = highest(corners[i]);
    along[i] = fabs(corners[i].at[1] - corners[i].at[0]);
    reach = fmax(reach, fmax(-low[i], high[i]));
  }
  bool bounded = top <= bottom && reach < FAR_POSITION;
  // Rounding keeps an affine map monotonic, so the corners bound it. A quotient may stray past
  // them, but by less than half a pixel if the terms that were rounded are small enough.
  // The other limits keep the division tame.
  const float margin = POSITIONS == PERSPECTIVE ? 0.5f : 0.0f;
  if (POSITIONS == PERSPECTIVE) {
    // It is positive only if the divisor keeps its sign.
    const float least = fmax(lowest(corners[2]), -highest(corners[2]));
    float terms[3];
    UNROLL
    for (int row = 0; row < 3; ++row) {
      const float* m = warp->matrix + 3 * row;
      terms[row] = fabs(m[0]) * right + fabs(m[1]) * bottom + fabs(m[2]);
    }
    bounded &= least > 0x1p-40f && terms[2] < 0x1p20f &&
               terms[0] + terms[1] + reach * terms[2] < 0x1p19f * least;
    UNROLL
    for (int i = 0; i < 6; ++i)
      bounded &= warp->matrix[i] == 0.0f || fabs(warp->matrix[i]) > 0x1p-70f;
  }
  Box box = {0, 0, 0, READ_DIRECTLY, 0, 0, 0, 0};
  if (!bounded) return box;

  box.left = ((int)floor(low[0] - margin) - TAPS_BEFORE) & -SPAN;
  box.top = (int)floor(low[1] - margin) - TAPS_BEFORE;
  const int last_column = (int)floor(high[0] + margin) + 1 + TAPS_BEFORE;
  const int last_row = (int)floor(high[1] + margin) + 1 + TAPS_BEFORE;
  box.spans = (u32)(last_column - box.left) / SPAN + 1;
  const int rows = last_row - box.top + 1;
  const bool modest = max(rows, box.spans) <= PART;
  if (modest && rows * box.spans * SPAN <= 6 * PART) box.rows_to_fetch = rows;
  // Adjacent threads read adjacent pixels. Those lie in different banks if rows start in the same
  // one or, where they run down the source, if the pitch is odd.
  box.pitch = (box.spans * SPAN + 31) & -32;
  if (2.0f * along[0] < along[1] || !modest || rows * box.pitch > PART)
    box.pitch = box.spans * SPAN + 1;
  if (warp->border == BORDER_CONSTANT &&
      (last_column < 0 || last_row < 0 || box.left >= frame->tiling.x.source ||
       box.top >= frame->tiling.y.source)) {
    box.rows = ONLY_BORDER;
  } else if (modest && box.spans <= THREADS / 4 && rows * box.pitch <= PART) {
    box.rows = rows;
    box.origin = STAGE_START(stage) -
                 4 * ((ROUNDER_BITS + box.top) * box.pitch + ROUNDER_BITS + box.left + TAPS_BEFORE);
    box.per_span = 0xffffu / (u32)box.spans + 1;
  }
  return box;
}

INLINE void make_cell(const u32* channels, u32* cell) {
  put_pixel(cell, 0, channels, CELL_FORMAT);
  if (SAMPLES == 1) cell[0] = to_tap(channels[0]);
}

INLINE void put_cells(LOCAL_POINTER u32* stage, int first, bool aligned, u32 cells[SPAN][4]) {
  UNROLL
  for (int i = 0; i < CELL_WORDS; ++i) {
    LOCAL_POINTER u32* to = stage + first + i * PART;
    if (aligned) {
      *(LOCAL_POINTER Quad*)to = make_quad(cells[0][i], cells[1][i], cells[2][i], cells[3][i]);
    } else {
      UNROLL
      for (int k = 0; k < SPAN; ++k) to[k] = cells[k][i];
    }
  }
}

INLINE void make_cells(const Frame* frame, u32 words[OPERANDS][SPAN_WORDS], int x, int y,
                       u32 cells[SPAN][4]) {
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
#if PLAIN && SAMPLES > 1
    UNROLL
    for (int i = 0; i < CELL_WORDS; ++i) {
      const int byte = k * pixel_size(CELL_FORMAT) + 4 * i;
      const u32* word = words[0] + byte / 4;
      const int next = byte + 4 < SPAN * pixel_size(CELL_FORMAT) ? 1 : 0;
      cells[k][i] = byte % 4 == 0 ? word[0] : shift_bytes(word[0], word[next], byte % 4);
    }
#else
    u32 channels[SAMPLES];
#if READS_SPANS
    u32 pixels[OPERANDS][4];
    EACH_SOURCE(GET_SPAN_PIXEL)
    before(pixels, frame->uniforms, channels);
#else
    read_source(frame, x + k, y, channels);
#endif
    make_cell(channels, cells[k]);
#endif
  }
}

#if PLAIN
#define LOAD_STAGED_SPAN(i, buffer, format)                                                     \
  load_bytes(words[i], rows_below(pixel_at(frame->views[i], format, x, 0), frame->views[i], y), \
             SPAN* pixel_size(format), alignment_of(format));
#else
#define LOAD_STAGED_SPAN LOAD_SPAN
#endif

// A thread stages one span of every `step`th row. At an odd pitch, adjacent threads take four rows,
// so that their stores meet no bank twice.
INLINE void stage_box(const Frame* frame, const Warp* warp, Box box, LOCAL_POINTER u32* stage) {
  const int width = frame->tiling.x.source;
  const int height = frame->tiling.y.source;
  const bool aligned = box.pitch % 32 == 0;
  const int stacked = aligned ? 0 : 2;
  const int step = ((THREADS >> stacked) * box.per_span >> 16) << stacked;
  const int group = (THREAD >> stacked) * box.per_span >> 16;
  if (group << stacked >= step) return;
  const int column = ((THREAD >> stacked) - group * box.spans) * SPAN;
  const int x = box.left + column;
  const int top = box.top + (group << stacked) + (THREAD & ((1 << stacked) - 1));
  const int bottom = box.top + box.rows;
  const int pitch = box.pitch;
  const int origin = column - box.top * pitch;

  const bool inside = x >= 0 && x + SPAN <= width;
  const int end = inside ? min(bottom, height) : 0;
  int first = top;
  if (first < 0) first = (first % step + step) % step;
  NO_UNROLL
  for (; first < end; first += SPANS * step) {
    u32 all_words[SPANS][OPERANDS][SPAN_WORDS];
    // Rows past the end repeat the thread's last one, which costs less than a branch.
    int rows[SPANS];
    UNROLL
    for (int n = 0; n < SPANS; ++n) {
      const int y = rows[n] = n == 0 ? first : rows[n - 1] + (rows[n - 1] < end - step ? step : 0);
#if READS_SPANS
      u32(*words)[SPAN_WORDS] = all_words[n];
      EACH_SOURCE(LOAD_STAGED_SPAN)
#endif
    }
    u32 cells[SPANS][SPAN][4];
    UNROLL
    for (int n = 0; n < SPANS; ++n) make_cells(frame, all_words[n], x, rows[n], cells[n]);
    if (aligned) {
      UNROLL
      for (int n = 0; n < SPANS; ++n) put_cells(stage, origin + rows[n] * pitch, true, cells[n]);
    } else {
      UNROLL
      for (int n = 0; n < SPANS; ++n) put_cells(stage, origin + rows[n] * pitch, false, cells[n]);
    }
  }

  if (inside && top >= 0 && bottom <= height) return;
  int columns[SPAN];
  UNROLL
  for (int k = 0; k < SPAN; ++k) columns[k] = border_index(x + k, width, warp->border);
  NO_UNROLL
  for (int y = top; y < bottom; y += step) {
    if (inside && y >= 0 && y < height) continue;
    const int line = border_index(y, height, warp->border);
    u32 channels[SPAN][SAMPLES];
    UNROLL
    for (int i = 0; i < SPAN * SAMPLES; ++i)
      channels[i / SAMPLES][i % SAMPLES] = warp->value[i % SAMPLES];
    // A span starts at a multiple of SPAN, so if its first pixel is the constant, all are.
    if ((line | columns[0]) >= 0) {
      UNROLL
      for (int k = 0; k < SPAN; ++k) read_or_fill(frame, warp, columns[k], line, channels[k]);
    }
    u32 cells[SPAN][4];
    UNROLL
    for (int k = 0; k < SPAN; ++k) make_cell(channels[k], cells[k]);
    put_cells(stage, origin + y * pitch, false, cells);
  }
}

// The part of a box that lies in the source, some `images` on from the frame's own.
STRUCT(Fetch) {
  int left;
  int right;  // the last column
  int top;
  int bottom;
  int images;
};

INLINE Fetch fetch_of(const Frame* frame, Box box, bool wanted, int images) {
  Fetch fetch = {max(box.left, 0), min(box.left + box.spans * SPAN, frame->tiling.x.source) - 1,
                 max(box.top, 0), min(box.top + box.rows_to_fetch, frame->tiling.y.source), images};
  if (!wanted || fetch.left > fetch.right) fetch.bottom = 0;
  return fetch;
}

// Threads that ask for one row. Single taps wait for memory, and more of them for instructions.
#define ASKERS (TAPS == 1 ? 4 : 1)
#define FETCH_ROW(i, buffer, format)                                                            \
  if (stepping_of(format) == DENSE || IS_MOSAIC(format)) {                                      \
    GLOBAL u8* first =                                                                          \
        pixel_at(frame->views[i], format, fetch.left, y) + (u32)fetch.images * places[i].batch; \
    const u32 bytes =                                                                           \
        (fetch.right - fetch.left) * (int)frame->views[i].step >> shift_x_of(format);           \
    NO_UNROLL                                                                                   \
    for (u32 at = (THREAD & (ASKERS - 1)) * 128; at < bytes + 128; at += 128 * ASKERS)          \
      fetch_ahead(advance(first, min(at, bytes), 1));                                           \
  }

// Asks for a box that will be read soon.
INLINE void fetch_box(const Frame* frame, const Place* places, Fetch fetch) {
  NO_UNROLL
  for (int y = fetch.top + (int)((u32)THREAD / ASKERS); y < fetch.bottom; y += THREADS / ASKERS) {
    EACH_SOURCE(FETCH_ROW)
  }
}

// The first cell of a spot's taps.
INLINE LOCAL_POINTER const u32* staged_at(Box box, LOCAL_POINTER const u32* stage, Spot spot) {
  const u32 first = spot.y * (4 * box.pitch) + box.origin + 4 * spot.x;
  return (LOCAL_POINTER const u32*)STAGE_BYTE(stage, first);
}

INLINE void sample_staged(const Warp* warp, Box box, LOCAL_POINTER const u32* stage, float x,
                          Quad start, bool coarse, u32* results) {
  float position[2];
  find_position(warp, x, start, true, position);
  const Spot spot = spot_at(position[0], position[1]);
  Blend blend;
  UNROLL
  for (int row = 0; row < TAPS; ++row) {
    LOCAL_POINTER const u32* line = staged_at(box, stage, spot) + tap_offset(row) * box.pitch;
    u32 words[TAPS * CELL_WORDS];
    UNROLL
    for (int i = 0; i < TAPS * CELL_WORDS; ++i)
      words[i] = line[i / CELL_WORDS + i % CELL_WORDS * PART];
    if (SAMPLES == 1) {
      blend_row(&blend, spot, row, (u32(*)[SAMPLES])words);
    } else {
      blend_words(&blend, spot, row, words, 4 * CELL_WORDS / size_of(SAMPLE_TYPE), coarse);
    }
  }
  finish_blend(&blend, results);
}
