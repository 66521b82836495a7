// Slides a template over a tile, a piece of the template at a time. A thread makes 4 rows of
// COLUMNS results, so each word that it loads serves several. Bytes are multiplied four at once,
// and exactly.
#define BYTES (SAMPLE_TYPE == UINT8)
#define TILE_WIDTH (COLUMNS * LANES)
#define TILE_HEIGHT (4 * THREADS / LANES)
#define PIECE_WORDS (PIECE_WIDTH * SOURCE_SIZE / 4)

#if BYTES
#define Part u32
#define MULTIPLY_ADD(a, b, sum) (u32) dot_bytes(a, b, false, sum)
#else
#define Part float
#define MULTIPLY_ADD(a, b, sum) fma(bits_float(a), bits_float(b), sum)
#endif

// Of the thread's result k, in its tile. Neighbouring threads load neighbouring words.
INLINE int column_of(int k) { return BYTES ? THREAD % LANES * 4 + k : THREAD % LANES + k * LANES; }

// Word j of a row of the piece lies at j * PIECE_HEIGHT + row, with zeros past the template.
INLINE void stage_piece(const Frame* frame, CorrelateParameters how, int left, int top,
                        LOCAL_POINTER u32* piece) {
  for (int at = THREAD; at < SAMPLES * PIECE_WORDS * PIECE_HEIGHT; at += THREADS) {
    const int j = at % PIECE_WORDS;
    const int row = at / PIECE_WORDS % PIECE_HEIGHT;
    const int c = at / (PIECE_WORDS * PIECE_HEIGHT);
    u32 word = 0;
    UNROLL
    for (int i = 0; i < 4 / SOURCE_SIZE; ++i) {
      const int x = left + j * (4 / SOURCE_SIZE) + i;
      if (x >= how.width || top + row >= how.height) continue;
      word |= load_element(TABLE_AT(u8, 0, x, top + row) + c * SOURCE_SIZE, INPUT_FORMAT_0)
              << 8 * i;
    }
    piece[(c * PIECE_WORDS + j) * PIECE_HEIGHT + row] = word;
  }
}

// What each of the thread's columns has under one word of the template.
INLINE void load_under(LOCAL_POINTER const u32* from, u32* words) {
  UNROLL
  for (int k = 0; k < COLUMNS; ++k) {
    words[k] = !BYTES ? from[k * LANES] : k == 0 ? from[0] : shift_bytes(from[0], from[1], k);
  }
}

// One column of the piece's words.
INLINE void add_products(LOCAL_POINTER const u32* from, int pitch, LOCAL_POINTER const Quad* piece,
                         int rows, Part parts[][COLUMNS]) {
  u32 under[4][COLUMNS];
  UNROLL
  for (int i = 0; i < 3; ++i) load_under(from + i * pitch, under[i]);
  NO_UNROLL
  for (int row = 0; row < rows; row += 4, from += 4 * pitch) {
    const Quad quad = piece[row / 4];
    const u32 weights[4] = {quad.x, quad.y, quad.z, quad.w};
    UNROLL
    for (int i = 0; i < 4; ++i) {
      load_under(from + (i + 3) * pitch, under[(i + 3) % 4]);
      UNROLL
      for (int k = 0; k < 4 * COLUMNS; ++k) {
        parts[k / COLUMNS][k % COLUMNS] = MULTIPLY_ADD(under[(i + k / COLUMNS) % 4][k % COLUMNS],
                                                       weights[i], parts[k / COLUMNS][k % COLUMNS]);
      }
    }
  }
}

// From a table of running sums, which may have wrapped if they are 32-bit.
#define WINDOW_SUM(k, c)                                        \
  (double)(TABLE_AT(Sum, k, x + how.width, y + how.height)[c] - \
           TABLE_AT(Sum, k, x, y + how.height)[c] -             \
           (TABLE_AT(Sum, k, x + how.width, y)[c] - TABLE_AT(Sum, k, x, y)[c]))

INLINE float finish(const Frame* frame, CorrelateParameters how, TemplateSums model, int x, int y,
                    double product) {
  double sums[SAMPLES];
  double squares = 0;
#if MEASURE != PRODUCT
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    if (needs_sums(MEASURE)) sums[c] = WINDOW_SUM(3, c);
    if (needs_squares(MEASURE) && (c == 0 || !BYTES)) squares += WINDOW_SUM(4, c);
  }
#endif
  const Likeness likeness = plain_likeness(MEASURE, model, SAMPLES, product, sums, squares);
  if (MEASURE % 2 == 0) return (float)likeness.plain;
  return normalised(MEASURE, model, likeness.plain, sqrt(likeness.spread));
}

KERNEL void correlate(KERNEL_PARAMETERS) {
  LOCAL Quad staged[SAMPLES * STAGE_PLANE / 4];
  LOCAL Quad piece[SAMPLES * PIECE_WORDS * PIECE_HEIGHT / 4];
  OPEN_TILE(CorrelateParameters)
  const int width = frame->tiling.width - parameters.width + 1;
  const int height = frame->tiling.height - parameters.height + 1;
  const int all_rows = tile_top(frame) < height ? parameters.height : 0;
  Total totals[4][COLUMNS] = {{0}};
  NO_UNROLL
  for (int top = 0; top < all_rows; top += PIECE_HEIGHT) {
    NO_UNROLL
    for (int left = 0; left < parameters.width; left += PIECE_WIDTH) {
      const int rows = (min(parameters.height - top, PIECE_HEIGHT) + 3) & ~3;
      const int words = (min(parameters.width - left, PIECE_WIDTH) * SOURCE_SIZE + 3) / 4;
      const Stage stage = {(LOCAL_POINTER u32*)staged, tile_left(frame) + left,
                           tile_top(frame) + top, TILE_WIDTH + PIECE_WIDTH, TILE_HEIGHT + rows};
      BARRIER();
      stage_piece(frame, parameters, left, top, (LOCAL_POINTER u32*)piece);
      stage_source(frame, stage, 0);
      LOCAL_POINTER const u32* from =
          stage.words + THREAD / LANES * 4 * stage_pitch(stage) + THREAD % LANES;
      Part parts[4][COLUMNS] = {{0}};
      NO_UNROLL
      for (int at = 0; at < SAMPLES * words; ++at) {
        const int c = at % SAMPLES;
        const int j = at / SAMPLES;
        add_products(from + c * STAGE_PLANE + j, stage_pitch(stage),
                     piece + (c * PIECE_WORDS + j) * (PIECE_HEIGHT / 4), rows, parts);
      }
      UNROLL
      for (int k = 0; k < 4 * COLUMNS; ++k)
        totals[k / COLUMNS][k % COLUMNS] += parts[k / COLUMNS][k % COLUMNS];
    }
  }

  // Through local memory, so that neighbouring threads finish neighbouring results.
  TemplateSums model;
#if MEASURE != PRODUCT
  model = template_sums(parameters, SAMPLES, TABLE_AT(double, 1, 0, 0), TABLE_AT(double, 2, 0, 0),
                        BYTES);
#endif
  LOCAL_POINTER Total* row = (LOCAL_POINTER Total*)staged + THREAD / LANES * TILE_WIDTH;
  NO_UNROLL
  for (int i = 0; i < 4; ++i) {
    BARRIER();
    UNROLL
    for (int k = 0; k < COLUMNS; ++k) {
      row[column_of(k)] = totals[0][k];
      UNROLL
      for (int next = 1; next < 4; ++next) totals[next - 1][k] = totals[next][k];
    }
    BARRIER();
    const int y = tile_top(frame) + THREAD / LANES * 4 + i;
    UNROLL
    for (int k = 0; k < COLUMNS; ++k) {
      const int column = THREAD % LANES + k * LANES;
      const int x = tile_left(frame) + column;
      const float result =
          finish(frame, parameters, model, min(x, width - 1), min(y, height - 1), row[column]);
      if (x < width && y < height) *RESULT_AT(float, 0, x, y) = result;
    }
  }
}
