// Copies the rows of table 0 that table 1, a column of integers, names; others become zeros. Both
// table 0 and the result are blocks of rows, and each block is picked from by itself.
//
// A thread moves UNIT adjacent elements. The parameters are the rows in a block of the table and of
// the result, the log2 of the threads along a row, and the work-groups along a row.

KERNEL void pick_rows(KERNEL_PARAMETERS) {
  OPEN_FRAME
  const u32 length = arguments.parameters[0];
  const u32 count = arguments.parameters[1];
  const int shift = arguments.parameters[2];
  const int across = arguments.parameters[3];
  const int y = GROUP_X / across * (THREADS >> shift) + (THREAD >> shift);
  const int x = ((GROUP_X % across << shift) + (THREAD & ((1 << shift) - 1))) * UNIT;
  if (y >= frame.tiling.height || x >= frame.tiling.width) return;

  u32 index[4] = {0, 0, 0, 0};
  load_pixel(index, pixel_at(frame.views[FIRST_INPUT + 1], INPUT_FORMAT_1, 0, y % count),
             INPUT_FORMAT_1);
  const bool inside = index[0] < length && index[1] == 0;
  GLOBAL const u8* from = pixel_at(frame.views[FIRST_INPUT], INPUT_FORMAT_0, x,
                                   y / count * length + (inside ? index[0] : 0));
  GLOBAL u8* to = pixel_at(frame.views[FIRST_OUTPUT], OUTPUT_FORMAT_0, x, y);
  u32 words[SPAN_WORDS] = {0};
  if (UNIT == 1) {
    if (inside) load_pixel(words, from, INPUT_FORMAT_0);
    store_pixel(words, to, OUTPUT_FORMAT_0);
  } else {
    const int bytes = UNIT * pixel_size(OUTPUT_FORMAT_0);
    if (inside) load_words(words, from, bytes, bytes);
    store_words(words, to, bytes, bytes);
  }
}
