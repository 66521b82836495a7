// The resample pattern for one or four taps of plain gray bytes, where those of four adjacent
// results lie within eight. A thread makes those four in ROWS rows. It keeps nothing from row to
// row, so that all its loads are in flight at once.

#define TAP_ROWS (SAMPLING == NEAREST ? 1 : 2)
#define GRAY FORMAT(UINT8, 1, DENSE, 0, 0, 1)

INLINE GLOBAL const u8* tap_row(GLOBAL u8* first, const Frame* frame, int index) {
  return first + (u32)source_row(frame->tiling.y, index) * frame->views[0].row;
}

INLINE u32 sample_of(u32 words[TAP_ROWS][2], u32 at, Taps across, Taps down) {
  if (SAMPLING == NEAREST) return pick_bytes(words[0][0], words[0][1], at) & 255;
  u32 sums[2];
  UNROLL
  for (int r = 0; r < TAP_ROWS; ++r)
    sums[r] = blend_across(pick_bytes(words[r][0], words[r][1], at * 0x11 + 0x10), 0, true, across);
  return blend_down(sums[0], sums[1], down);
}

// Left alone, CUDA's compiler saves registers by waiting for some loads before it starts others.
#ifdef __CUDA_ARCH__
#undef KERNEL
#define KERNEL extern "C" __global__ __launch_bounds__(THREADS, 4)
#endif

KERNEL void gather_in_words(KERNEL_PARAMETERS) {
  OPEN_FRAME_EARLY
  const Tiling tiling = frame.tiling;
  const Region tile = tile_of(&frame);
  const int x = tile.left + (u32)THREAD % LANES * SPAN;
  const int top = tile.top + (u32)THREAD / LANES * ROWS;
  if (x >= tile.right || top >= tile.bottom) return;
  Taps columns[SPAN];
  UNROLL
  for (int k = 0; k < SPAN; ++k)
    columns[k] = taps_of(tables, tiling.x, min(x + k, tile.right - 1), true);
  Taps rows[ROWS];
  UNROLL
  for (int i = 0; i < ROWS; ++i)
    rows[i] = taps_of(tables, tiling.y, min(top + i, tile.bottom - 1), false);
  const int left = min(columns[0].index, tiling.x.source - 8);
  GLOBAL u8* first = pixel_at(frame.views[0], GRAY, left, 0);
  const int picture_row = top + tiling.y.first;
  const bool reads = !FILLS || (picture_row + ROWS > 0 && picture_row < tiling.y.target);
  if (reads && IN_FIRST_WAVE(EACH_SOURCE)) {
    UNROLL
    for (int i = 0; i < ROWS * TAP_ROWS; ++i)
      fetch_ahead(tap_row(first, &frame, rows[i / TAP_ROWS].index + i % TAP_ROWS));
  }
  begin_kernel();

  u32 samples[ROWS][SPAN][1];
  if (reads) {
    u32 words[ROWS][TAP_ROWS][2];
    UNROLL
    for (int i = 0; i < ROWS * TAP_ROWS; ++i) {
      load_bytes(words[i / TAP_ROWS][i % TAP_ROWS],
                 tap_row(first, &frame, rows[i / TAP_ROWS].index + i % TAP_ROWS), 8, 1);
    }
    UNROLL
    for (int i = 0; i < ROWS * SPAN; ++i) {
      const Taps across = columns[i % SPAN];
      samples[i / SPAN][i % SPAN][0] =
          sample_of(words[i / SPAN], across.index - left, across, rows[i / SPAN]);
    }
  }
  UNROLL
  for (int i = 0; i < ROWS * SPAN; ++i)
    fill_margin(&frame, arguments.parameters, x + i % SPAN, top + i / SPAN,
                samples[i / SPAN][i % SPAN]);
  if (x + SPAN <= tile.right && top + ROWS <= tile.bottom) {
    UNROLL
    for (int i = 0; i < ROWS; ++i) write_span(&frame, x, top + i, samples[i]);
    return;
  }
  UNROLL
  for (int i = 0; i < ROWS * SPAN; ++i) {
    if (x + i % SPAN >= tile.right || top + i / SPAN >= tile.bottom) continue;
    write_pixel(&frame, frame.uniforms, x + i % SPAN, top + i / SPAN, samples[i / SPAN][i % SPAN]);
  }
}
