// A thread adds up one part of a window's score. The blocks are planar, so neighbouring threads
// read neighbouring words.
#define WINDOWS (THREADS / SCORE_PARTS)

KERNEL void score_windows(KERNEL_PARAMETERS) {
  LOCAL float parts[THREADS];
  OPEN_TILE(WindowParameters)
  const WindowParameters how = parameters;
  const int blocks = blocks_in_row(how, frame->tiling.width);
  const int across = windows_across(how, blocks);
  const int window = GROUP_X * WINDOWS + THREAD % WINDOWS;
  const bool inside = window / across < windows_down(how, frame->tiling.height);
  const int count = how.blocks_across * how.blocks_down;
  float part = 0;
  for (int block = inside ? THREAD / WINDOWS : count; block < count; block += SCORE_PARTS) {
    GLOBAL const float* numbers = TABLE_AT(
        float, 0, window % across * how.window_step_x + block / how.blocks_down * how.block_step_x,
        window / across * how.window_step_y + block % how.blocks_down * how.block_step_y);
#pragma unroll 36
    for (int i = 0; i < LENGTH; ++i) {
      part = fma(numbers[i * blocks], *TABLE_AT(float, 1, block* LENGTH + i, 0), part);
    }
  }
  parts[THREAD] = part;
  BARRIER();
  if (THREAD >= WINDOWS || window >= how.capacity) return;
  float score = how.biased != 0 ? *TABLE_AT(float, 1, count* LENGTH, 0) : 0;
  UNROLL
  for (int k = 0; k < SCORE_PARTS; ++k) score += parts[k * WINDOWS + THREAD];
  const bool hit = inside && score >= bits_float(how.threshold);
  *RESULT_AT(u32, 0, window, 0) = hit ? descending_key(score) : 0;
}
