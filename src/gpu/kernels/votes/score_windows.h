// A thread scores a window. The blocks are planar, so neighbouring threads read neighbouring words.
KERNEL void score_windows(KERNEL_PARAMETERS) {
  OPEN_TILE(WindowParameters)
  const WindowParameters how = parameters;
  const int blocks = blocks_in_row(how, frame->tiling.width);
  const int across = windows_across(how, blocks);
  const int window = GROUP_X * THREADS + THREAD;
  if (window >= how.capacity) return;
  u32 key = 0;
  if (window / across < windows_down(how, frame->tiling.height)) {
    const int count = how.blocks_across * how.blocks_down;
    float score = how.biased != 0 ? *TABLE_AT(float, 1, count* how.length, 0) : 0;
    for (int block = 0; block < count; ++block) {
      GLOBAL const float* numbers = TABLE_AT(
          float, 0,
          window % across * how.window_step_x + block / how.blocks_down * how.block_step_x,
          window / across * how.window_step_y + block % how.blocks_down * how.block_step_y);
#pragma unroll 36
      for (int i = 0; i < LENGTH; ++i) {
        score = fma(numbers[i * blocks], *TABLE_AT(float, 1, block* LENGTH + i, 0), score);
      }
    }
    if (score >= bits_float(how.threshold)) key = descending_key(score);
  }
  *RESULT_AT(u32, 0, window, 0) = key;
}
