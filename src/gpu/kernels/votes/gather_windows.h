// A work-group copies a window's blocks, column by column, UNIT numbers to a thread.
KERNEL void gather_windows(KERNEL_PARAMETERS) {
  OPEN_TILE(WindowParameters)
  const WindowParameters how = parameters;
  const int across = windows_across(how, blocks_in_row(how, frame->tiling.width));
  if (GROUP_X / across >= windows_down(how, frame->tiling.height)) return;
  const int left = GROUP_X % across * how.window_step_x;
  const int top = GROUP_X / across * how.window_step_y;
#pragma unroll 4
  for (u32 at = THREAD * UNIT; at < how.blocks_across * how.blocks_down * how.length;
       at += THREADS * UNIT) {
    const u32 block = at / how.length;
    const int x = left + block / how.blocks_down * how.block_step_x;
    const int y = top + block % how.blocks_down * how.block_step_y;
    u32 words[UNIT];
    load_words(words, TABLE_AT(u8, 0, x * how.length + at % how.length, y), 4 * UNIT, 4 * UNIT);
    store_words(words, RESULT_AT(u8, 0, at, GROUP_X), 4 * UNIT, 4 * UNIT);
  }
}
