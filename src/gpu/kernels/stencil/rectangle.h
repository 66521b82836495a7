// A stage: the minimum, maximum or sum over a rectangle.
#ifndef BLOCK
// Short windows do best alone, as one instruction combines three values. Floats must be added in
// an order that does not depend on the tile.
#define BLOCK(length, count)                                           \
  (KIND == SUM && ARITHMETIC != IN_FLOATS                    ? (count) \
   : (length) <= 5 || (count) < 2 || ARITHMETIC == IN_FLOATS ? 1       \
   : (count) < 3                                             ? 2       \
   : (length) < 8 || (count) < 5                             ? 4       \
   : (length) < 16 || (count) < 16                           ? 8       \
                                                             : 16)
#define PER_CHANNEL ((REGISTERS + CHANNELS - 1) / CHANNELS)
#define ACROSS BLOCK(WIDTH, PER_CHANNEL)
#define DOWN BLOCK(HEIGHT, ROWS)
#endif

INLINE void OWN(across_)(u32* results, const u32* taps) {
  UNROLL
  for (int c = 0; c < CHANNELS; ++c) {
    UNROLL
    for (int first = 0; first < PER_CHANNEL; first += ACROSS) {
      u32 tail = 0;
      UNROLL
      for (int i = 0; i < WIDTH + ACROSS - 1; ++i) {
        const int tap = (first + i) * CHANNELS + c;
        slide(results + first * CHANNELS + c, CHANNELS, &tail, ACROSS, WIDTH, i,
              tap < TAPS ? taps[tap] : 0, KIND, ARITHMETIC, INPUT);
      }
    }
  }
}

INLINE void OWN(stage_)(u32 words[][RUN_WORDS], Plane run, const int* filter) {
  u32 results[ROWS * REGISTERS];
  u32 tails[ROWS / DOWN][REGISTERS];
  UNROLL
  for (int y = 0; y < ROWS + HEIGHT - 1; ++y) {
    u32 taps[TAPS];
    u32 row[ROUND_UP(PER_CHANNEL, ACROSS) * CHANNELS];
    OWN(load_taps_)(taps, run, y);
    OWN(across_)(row, taps);
    UNROLL
    for (int block = 0; block < ROWS / DOWN; ++block) {
      UNROLL
      for (int i = 0; i < REGISTERS; ++i) {
        slide(results + block * DOWN * REGISTERS + i, REGISTERS, &tails[block][i], DOWN, HEIGHT,
              y - block * DOWN, row[i], KIND, ARITHMETIC, INPUT);
      }
    }
  }
  UNROLL
  for (int y = 0; y < ROWS; ++y) OWN(pack_row_)(words[y], results + y * REGISTERS, filter);
}
