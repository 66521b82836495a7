// The sum of integers over a rectangle of any size. Sums run down the tile's columns, ROWS rows at
// a time, as rows enter the window and leave it. Then they run along each of those rows.
//
// A thread has WORDS words of a staged row. Each word's sums take two registers: of two bytes each,
// or of one 16-bit element.
#define PITCH (4 * WORDS * THREADS + 16)
#define SUM_SIZE (2 * SOURCE_SIZE)
// Threads next to each other take rows next to each other, so these start in different banks.
#define SUMS_PITCH (8 * WORDS * THREADS + 128 / ROWS)
// No load may pass a store, so this many steps are loaded at a time.
#define AHEAD 8

// Part `i` of the thread's words in a staged row.
INLINE u32 part_of(Local rows, int y, int i) {
  const u32 word = load_local_element(rows + (y * PITCH + 4 * (THREAD + i / 2 * THREADS)), 4);
  if (SOURCE_SIZE == 1) return pick_bytes(word, 0, i % 2 == 0 ? 0x4140 : 0x4342);
  return to_int(get_element(&word, i % 2, 2), SAMPLE_TYPE);
}

// Stages `rows` rows from the tile's row `dy` on, and gives the offset of what its first element
// reads first. They start a pixel early, as a sum of stray bytes would borrow from the next one.
INLINE int stage_rows(const Frame* frame, const int* parameters, Local to, Tile tile, int dy,
                      int rows) {
  const Aperture window = window_of(parameters);
  return stage_piece(frame, parameters, to, tile, -window.left - 1, dy, window.width + 1, rows) +
         CHANNELS * SOURCE_SIZE;
}

INLINE void run_down(u32* sums, Local entering, Local leaving, Local to) {
  u32 rows[ROWS][2 * WORDS];
  UNROLL
  for (int y = 0; y < ROWS; ++y) {
    UNROLL
    for (int i = 0; i < 2 * WORDS; ++i)
      rows[y][i] = sums[i] += part_of(entering, y, i) - part_of(leaving, y, i);
  }
  UNROLL
  for (int i = 0; i < ROWS * WORDS; ++i) {
    store_local(rows[i / WORDS] + i % WORDS * 2,
                to + (i / WORDS * SUMS_PITCH + 8 * (THREAD + i % WORDS * THREADS)), 8, 8);
  }
}

INLINE u32 sum_at(Local line, int x) {
  return load_local_element(line + x * CHANNELS * SUM_SIZE, SUM_SIZE);
}

// `count` results of one channel, from the sums of its columns.
INLINE void run_across(const int* parameters, Local line, int width, Local to, int count) {
  u32 sum = 0;
  _Pragma("unroll 8") for (int x = 0; x < width - 1; ++x) sum += sum_at(line, x);
  NO_UNROLL
  for (; count > 0;
       count -= AHEAD, line += AHEAD * CHANNELS * SUM_SIZE, to += AHEAD * RESULT_PIXEL) {
    u32 results[AHEAD];
    UNROLL
    for (int x = 0; x < AHEAD; ++x) {
      sum += sum_at(line, width - 1 + x);
      results[x] = finish_element(sum, parameters);
      sum -= sum_at(line, x);
    }
    UNROLL
    for (int x = 0; x < AHEAD; ++x) {
      if (x < count) store_local_element(results[x], to + x * RESULT_PIXEL, RESULT_SIZE);
    }
  }
}

KERNEL void running(KERNEL_PARAMETERS) {
  OPEN_TILE
  fetch_both_tiles(&frame, &arguments, tile);
  const Aperture window = window_of(parameters);
  // The sums start a row above the tile.
  const int top = -window.top - 1;
  u32 sums[2 * WORDS] = {0};
  NO_UNROLL
  for (int dy = 0; dy < window.height; dy += window.piece_height) {
    const int rows = min(window.piece_height, window.height - dy);
    stage_rows(&frame, parameters, arena, tile, top + dy, rows);
    _Pragma("unroll 8") for (int y = 0; y < rows; ++y) {
      UNROLL
      for (int i = 0; i < 2 * WORDS; ++i) sums[i] += part_of(arena, y, i);
    }
    BARRIER();
  }

  const Local columns = arena + frame.tiling.x.table;
  const Plane results = {arena, result_plane(&frame, arena).pitch | 16};
  const int row = THREAD % ROWS;
  const int channel = THREAD / ROWS % CHANNELS;
  const int run = frame.tiling.x.stride;
  const int x = THREAD / ROWS / CHANNELS * run;
  NO_UNROLL
  for (int y = 0; y < tile.height; y += ROWS) {
    const Tile done = {tile.x, tile.y + y, tile.width, min(ROWS, tile.height - y)};
    int start = 0;
    NO_UNROLL
    for (int side = 0; side < 2; ++side) {
      start = stage_rows(&frame, parameters, arena + side * ROWS * PITCH, done,
                         top + side * window.height, done.height);
    }
    run_down(sums, arena + ROWS * PITCH, arena, columns);
    BARRIER();
    if (x < tile.width) {
      const int element = x * CHANNELS + channel;
      run_across(parameters, columns + (row * SUMS_PITCH + 2 * start + element * SUM_SIZE),
                 window.width, element_at(results, RESULT_SIZE, element, row),
                 min(run, tile.width - x));
    }
    write_tile(&frame, done, results);
    BARRIER();
  }
}
