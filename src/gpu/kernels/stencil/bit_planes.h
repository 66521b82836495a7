// The median of bytes in a middling square. A thread walks down a column with each bit of its whole
// window in WORDS registers, and finds the median's bits from the top, by counting the values that
// still match. A tile is up to SIDE pixels wide, and has a thread for each element of that.
#define SIDE (THREADS / CHANNELS)
// A row of a channel is blocks of eight words, each with one bit of 32 pixels.
#define BLOCKS (SIDE / 32 + 1)
#define SLICED_PITCH (CHANNELS * BLOCKS * 32)

INLINE void slice_block(Local pixels, Local to) {
  u32 words[8];
  UNROLL
  for (int i = 0; i < 32; ++i) put_element(words, i, 1, pixels[(i / 4 + i % 4 * 8) * CHANNELS]);
  // Each byte of the eight words is a square of bits, to be transposed.
  UNROLL
  for (int gap = 4; gap > 0; gap /= 2) {
    const u32 mask = gap == 4 ? 0x0f0f0f0f : gap == 2 ? 0x33333333 : 0x55555555;
    UNROLL
    for (int i = 0; i < 4; ++i) {
      u32* pair = words + i + i / gap * gap;
      const u32 changes = (pair[0] >> gap ^ pair[gap]) & mask;
      pair[gap] ^= changes;
      pair[0] ^= changes << gap;
    }
  }
  store_local(words, to, 32, 16);
}

// Shifts `count` pixels, from number `first` of a block on, into the top of the window. If its
// words have room for WHOLE_ROWS, they take the rows in turn, and only one of them shifts.
INLINE void push_row(u32 window[][WORDS], Local block, int first, int count) {
  u32 row[16];
  load_local(row, block, 64, 16);
  UNROLL
  for (int bit = 0; bit < 8; ++bit) {
    u32* words = window[bit];
    const u32 turning = words[WHOLE_ROWS ? 0 : WORDS - 1];
    UNROLL
    for (int i = 0; i < WORDS - 1; ++i)
      words[i] = WHOLE_ROWS ? words[i + 1] : shift_bits(words[i], words[i + 1], count);
    words[WORDS - 1] = shift_bits(turning, shift_bits(row[bit], row[8 + bit], first), count);
  }
}

// Of the last `size` rows of the window.
INLINE u8 median_of(u32 window[][WORDS], int size) {
  const int area = size * size;
  u32 matching[WORDS];
  UNROLL
  for (int i = 0; i < WORDS; ++i) {
    matching[i] = ~0U << (WHOLE_ROWS ? 32 - (size + i) / WORDS * size
                          : i == 0   ? 32 * WORDS - area
                                     : 0);
  }
  u32 rank = area / 2;
  int median = 0;
  UNROLL
  for (int bit = 7; bit >= 0; --bit) {
    int rest = rank;
    UNROLL
    for (int i = 0; i < WORDS; ++i) rest -= count_bits(matching[i] & ~window[bit][i]);
    // All ones if the median is among those whose bit is clear.
    const int is_clear = rest >> 31;
    UNROLL
    for (int i = 0; i < WORDS; ++i) matching[i] &= window[bit][i] ^ is_clear;
    rank = min(rank, (u32)rest);
    median = 2 * median + is_clear;
  }
  return (u8)(255 + median);
}

KERNEL void bit_planes(KERNEL_PARAMETERS) {
  OPEN_TILE
  fetch_both_tiles(&frame, &arguments, tile);
  const int size = window_of(parameters).width;
  const int start = open_piece(&frame, parameters, arena, tile, 0, 0).start;
  const Plane staged = {arena + start, frame.tiling.stage_pitch};
  const Plane sliced = {arena + frame.tiling.x.table, SLICED_PITCH};
  EACH_CELL(y, block, tile.height + size - 1, CHANNELS * BLOCKS) {
    slice_block(element_at(staged, 1, block % BLOCKS * 32 * CHANNELS + block / BLOCKS, y),
                element_at(sliced, 32, block, y));
  }
  BARRIER();

  const int x = THREAD % SIDE;
  const int channel = THREAD / SIDE;
  const Plane results = result_plane(&frame, arena);
  Local block = element_at(sliced, 32, channel * BLOCKS + x / 32, 0);
  u32 window[8][WORDS] = {{0}};
  NO_UNROLL
  for (int y = 1; y < size; ++y, block += SLICED_PITCH) push_row(window, block, x % 32, size);
  // After WORDS rows, each word is back in its register.
  const int turns = WHOLE_ROWS && WORDS <= 3 ? WORDS : 1;
  NO_UNROLL
  for (int first = 0; first < (x < tile.width ? tile.height : 0); first += turns) {
    UNROLL
    for (int y = first; y < first + turns; ++y, block += SLICED_PITCH) {
      push_row(window, block, x % 32, size);
      *element_at(results, 1, x * CHANNELS + channel, y) = median_of(window, size);
    }
  }
  write_tile(&frame, tile, results);
}
