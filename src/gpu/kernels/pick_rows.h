// Copies the rows of table 0 that table 1, a column of integers, names; others become zeros. Both
// table 0 and the result are blocks of rows, and each block is picked from by itself.
//
// A thread moves UNIT adjacent elements in each of SPANS rows, so that its loads overlap. The
// parameters are the rows in a block of the table and of the result, the log2 of the threads along
// a row, and the work-groups along a row. Where rows are not aligned, units are SHIFTED to where
// the result has a vector, and those at its ends overlap their neighbours.

#define WAVE WAVE_GROUPS(EACH_SOURCE)
#define UNIT_BYTES (UNIT * pixel_size(OUTPUT_FORMAT_0))

// Null if row `y` of the result is zeros.
INLINE GLOBAL const u8* picked(const Frame* frame, u32 length, u32 count, int x, u32 y) {
  u32 index[4] = {0, 0, 0, 0};
  load_pixel(index, pixel_at(frame->views[FIRST_INPUT + 1], INPUT_FORMAT_1, 0, y % count),
             INPUT_FORMAT_1);
  if (index[0] >= length || index[1] != 0) return 0;
  return pixel_at(frame->views[FIRST_INPUT], INPUT_FORMAT_0, x, y / count * length + index[0]);
}

// Before begin_kernel(), an index may be stale. So it is only a guess, and is kept out of the cache
// that picked() reads.
INLINE void fetch_rows(const Frame* frame, u32 length, u32 count, int x, u32 top, int step) {
  if (!PTX_ARCH || UNIT == 1 || alignment_of(INPUT_FORMAT_1) < 4 || x >= frame->tiling.width)
    return;
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    const u32 y = top + s * step;
    if (y >= frame->tiling.height) return;
    const u32 index = *(GLOBAL volatile u32*)pixel_at(frame->views[FIRST_INPUT + 1], INPUT_FORMAT_1,
                                                      0, y % count);
    if (index < length)
      fetch_ahead(
          pixel_at(frame->views[FIRST_INPUT], INPUT_FORMAT_0, x, y / count * length + index));
  }
}

// How many bytes into row `y` the shifted unit of column `x` starts.
INLINE int shifted_start(const Frame* frame, int x, int y) {
  const int size = pixel_size(OUTPUT_FORMAT_0);
  const int skipped = (u32)(size_t)pixel_at(frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, 0, y) & 15;
  return min(max(x * size - skipped, 0), frame->tiling.width * size - 16);
}

KERNEL void pick_rows(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  const u32 length = arguments.parameters[0];
  const u32 count = arguments.parameters[1];
  const int shift = arguments.parameters[2];
  const int across = arguments.parameters[3];
  const int step = THREADS >> shift;
  const int top = GROUP_X / across * SPANS * step + (THREAD >> shift);
  const int x = ((GROUP_X % across << shift) + (THREAD & ((1 << shift) - 1))) * UNIT;
  if (GROUP_X < WAVE) fetch_rows(&frame, length, count, x, top, step);
  begin_kernel();
  if (top >= frame.tiling.height || x >= frame.tiling.width + (SHIFTED ? UNIT : 0)) return;

  GLOBAL const u8* from[SPANS];
  int starts[SPANS];
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    const int y = min(top + s * step, frame.tiling.height - 1);
    from[s] = picked(&frame, length, count, SHIFTED ? 0 : x, y);
    starts[s] = SHIFTED ? shifted_start(&frame, x, y) : 0;
  }
  u32 words[SPANS][4] = {{0}};
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    if (from[s] && UNIT == 1) load_pixel(words[s], from[s], INPUT_FORMAT_0);
    if (from[s] && UNIT != 1)
      load_bytes(words[s], from[s] + starts[s], UNIT_BYTES, SHIFTED ? 1 : UNIT_BYTES);
  }
  fetch_rows(&frame, length, count, x, top + WAVE / across * SPANS * step, step);
  UNROLL
  for (int s = 0; s < SPANS; ++s) {
    if (top + s * step >= frame.tiling.height) return;
    GLOBAL u8* to =
        pixel_at(frame.views[FIRST_OUTPUT], OUTPUT_FORMAT_0, SHIFTED ? 0 : x, top + s * step) +
        starts[s];
    if (UNIT == 1) {
      store_pixel(words[s], to, OUTPUT_FORMAT_0);
    } else if (SHIFTED && ((u32)(size_t)to & 15) != 0) {
      store_bytes(words[s], to, 16);
    } else {
      store_words(words[s], to, UNIT_BYTES, UNIT_BYTES);
    }
  }
}
