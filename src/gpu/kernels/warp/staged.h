// A warp's pixels, from a copy in local memory of the source under their tile. Each source pixel is
// then read in order, converted and given its border once, whatever the angle.

// A staged pixel: the tap of a single channel, or else packed elements.
#define CELL_FORMAT FORMAT(SAMPLE_TYPE, SAMPLES, DENSE, 0, 0, 1)

// The source under a tile. It starts at a multiple of SPAN.
STRUCT(Box) {
  int left;
  int top;
  int spans;
  int rows;  // a multiple of 4; or one of these two
#define READ_DIRECTLY 0
#define ONLY_BORDER (-1)
};

// Odd, so that a column of the box lies in every bank.
INLINE int pitch_of(Box box) { return box.spans * SPAN + 1; }

INLINE Box find_box(const Frame* frame, const Warp* warp, Tile tile) {
  const int left = tile.left;
  const int top = tile.top;
  const int right = min(left + ACROSS * SPAN, frame->tiling.width) - 1;
  const int bottom = tile.bottom - 1;
  float low[2] = {FAR_POSITION, FAR_POSITION};
  float high[2] = {-FAR_POSITION, -FAR_POSITION};
  float least = 0x1p40f;
  float reach = 1.0f;
  const float sign = project(warp, 2, (float)left, (float)top) < 0.0f ? -1.0f : 1.0f;
  bool bounded = top <= bottom;
  UNROLL
  for (int corner = 0; corner < 4; ++corner) {
    const float x = (float)(corner % 2 == 0 ? left : right);
    const float y = (float)(corner / 2 == 0 ? top : bottom);
    float position[2];
    find_position(warp, x, y, true, position);
    least = fmin(least, sign * project(warp, 2, x, y));
    UNROLL
    for (int i = 0; i < 2; ++i) {
      bounded &= fabs(position[i]) < FAR_POSITION;
      low[i] = fmin(low[i], position[i]);
      high[i] = fmax(high[i], position[i]);
      reach = fmax(reach, fabs(position[i]));
    }
  }
  // Rounding keeps an affine map monotonic, so the corners bound it. A quotient may stray past
  // them, but by less than half a pixel if the terms that were rounded are small enough.
  const float margin = POSITIONS == PERSPECTIVE ? 0.5f : 0.0f;
  if (POSITIONS == PERSPECTIVE) {
    float terms[3];
    UNROLL
    for (int row = 0; row < 3; ++row) {
      const float* m = warp->matrix + 3 * row;
      terms[row] = fabs(m[0]) * right + fabs(m[1]) * bottom + fabs(m[2]);
    }
    bounded &= least > 0x1p-40f && terms[2] < 0x1p40f &&
               terms[0] + terms[1] + reach * terms[2] < 0x1p19f * least;
  }
  Box box = {0, 0, 0, READ_DIRECTLY};
  if (!bounded) return box;

  box.left = ((int)floor(low[0] - margin) - TAPS_BEFORE) & -SPAN;
  box.top = (int)floor(low[1] - margin) - TAPS_BEFORE;
  const int last_column = (int)floor(high[0] + margin) + 1 + TAPS_BEFORE;
  const int last_row = (int)floor(high[1] + margin) + 1 + TAPS_BEFORE;
  box.spans = (last_column - box.left) / SPAN + 1;
  const int rows = (last_row - box.top + 4) & -4;
  if (warp->border == BORDER_CONSTANT &&
      (last_column < 0 || last_row < 0 || box.left >= frame->tiling.x.source ||
       box.top >= frame->tiling.y.source)) {
    box.rows = ONLY_BORDER;
  } else if (frame->tiling.x.source >= SPAN &&
             (i64)rows * pitch_of(box) <= ARENA_WORDS / CELL_WORDS) {
    box.rows = rows;
  }
  return box;
}

INLINE void put_cell(LOCAL_POINTER u32* stage, int cell, const u32* channels) {
  u32 words[4];
  put_pixel(words, 0, channels, CELL_FORMAT);
  if (SAMPLES == 1) words[0] = to_tap(channels[0]);
  UNROLL
  for (int i = 0; i < CELL_WORDS; ++i) stage[cell + i * (ARENA_WORDS / CELL_WORDS)] = words[i];
}

// Span `item` of a box. Adjacent threads take four rows, so that their stores meet no bank twice.
INLINE void locate_item(Box box, float per_span, int item, int* column, int* row) {
  const int group = (int)(((float)(item / 4) + 0.5f) * per_span);
  *column = (item / 4 - group * box.spans) * SPAN;
  *row = 4 * group + item % 4;
}

INLINE void stage_span(const Frame* frame, LOCAL_POINTER u32* stage, int cell,
                       u32 words[OPERANDS][SPAN_WORDS], int x, int y) {
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
#if PLAIN && SAMPLES > 1
    UNROLL
    for (int i = 0; i < CELL_WORDS; ++i) {
      const int byte = k * pixel_size(CELL_FORMAT) + 4 * i;
      const u32* word = words[0] + byte / 4;
      const int next = byte + 4 < SPAN * pixel_size(CELL_FORMAT) ? 1 : 0;
      stage[cell + k + i * (ARENA_WORDS / CELL_WORDS)] =
          byte % 4 == 0 ? word[0] : shift_bytes(word[0], word[next], byte % 4);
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
    put_cell(stage, cell + k, channels);
#endif
  }
}

INLINE void stage_box(const Frame* frame, const Warp* warp, Box box, LOCAL_POINTER u32* stage) {
  const int width = frame->tiling.x.source;
  const int height = frame->tiling.y.source;
  const int items = box.spans * box.rows;
  const float per_span = 1.0f / (float)box.spans;
  // Spans outside the source first read the nearest one inside, which keeps this loop straight.
  NO_UNROLL
  for (int first = THREAD; first < items; first += SPANS * THREADS) {
    u32 all_words[SPANS][OPERANDS][SPAN_WORDS];
    int cells[SPANS];
    int xs[SPANS];
    int ys[SPANS];
    UNROLL
    for (int n = 0; n < SPANS; ++n) {
      int column;
      int row;
      locate_item(box, per_span, first + n * THREADS, &column, &row);
      cells[n] = row * pitch_of(box) + column;
      const int x = xs[n] = max(min(box.left + column, (width - SPAN) & -SPAN), 0);
      const int y = ys[n] = max(min(box.top + row, height - 1), 0);
#if READS_SPANS
      u32(*words)[SPAN_WORDS] = all_words[n];
      if (n == 0 || first + n * THREADS < items) {
        EACH_SOURCE(LOAD_SPAN)
      }
#endif
    }
    UNROLL
    for (int n = 0; n < SPANS; ++n) {
      if (n == 0 || first + n * THREADS < items)
        stage_span(frame, stage, cells[n], all_words[n], xs[n], ys[n]);
    }
  }

  if (box.left >= 0 && box.top >= 0 && box.left + box.spans * SPAN <= width &&
      box.top + box.rows <= height) {
    return;
  }
  NO_UNROLL
  for (int item = THREAD; item < items; item += THREADS) {
    int column;
    int row;
    locate_item(box, per_span, item, &column, &row);
    const int x = box.left + column;
    const int y = border_index(box.top + row, height, warp->border);
    if (y == box.top + row && y >= 0 && x >= 0 && x + SPAN <= width) continue;
    const int cell = row * pitch_of(box) + column;
    if (warp->border == BORDER_CONSTANT && (y < 0 || x < 0 || x >= width)) {
      UNROLL
      for (int k = 0; k < SPAN; ++k) put_cell(stage, cell + k, warp->value);
      continue;
    }
    int columns[SPAN];
    UNROLL
    for (int k = 0; k < SPAN; ++k) columns[k] = border_index(x + k, width, warp->border);
    u32 channels[SPAN][SAMPLES];
    UNROLL
    for (int k = 0; k < SPAN; ++k) read_or_fill(frame, warp, columns[k], y, channels[k]);
    UNROLL
    for (int k = 0; k < SPAN; ++k) put_cell(stage, cell + k, channels[k]);
  }
}

INLINE void sample_staged(const Warp* warp, Box box, LOCAL_POINTER const u32* stage,
                          const float* columns, int y, bool coarse, u32 samples[][SAMPLES]) {
  const u32 pitch = pitch_of(box);
  const u32 origin = (ROUNDER_BITS + box.top) * pitch + ROUNDER_BITS + box.left + TAPS_BEFORE;
  UNROLL
  for (int k = 0; k < SPAN; ++k) {
    float position[2];
    find_position(warp, columns[k], (float)y, true, position);
    const Spot spot = spot_at(position[0], position[1]);
    const int first = spot.y * pitch + spot.x - origin;
    Blend blend;
    UNROLL
    for (int row = 0; row < TAPS; ++row) {
      LOCAL_POINTER const u32* line = stage + first + tap_offset(row) * (int)pitch;
      u32 words[TAPS * CELL_WORDS];
      UNROLL
      for (int i = 0; i < TAPS * CELL_WORDS; ++i)
        words[i] = line[i / CELL_WORDS + i % CELL_WORDS * (ARENA_WORDS / CELL_WORDS)];
      if (SAMPLES == 1) {
        blend_row(&blend, spot, row, (u32(*)[SAMPLES])words);
      } else {
        blend_words(&blend, spot, row, words, 4 * CELL_WORDS / size_of(SAMPLE_TYPE), coarse);
      }
    }
    finish_blend(&blend, samples[k]);
  }
}
