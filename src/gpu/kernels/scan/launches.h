// The scan pattern's launches, over tiles of BAND_ROWS rows. By PHASE:
//   0. each tile's own sums go to the scratch;
//   1. only if the bands are many, those of the columns are summed down the bands;
//   2. each tile starts from the sums above it and to its left, and writes its results.
// The parameters are the tiles in a row, and whether phase 1 ran.

#if PHASE == 1
// Gives each band the sum of those above it. A work-group takes 32 columns, in 8 runs of bands.
INLINE void scan_bands(const Frame* frame, View view, LOCAL_POINTER Sum* totals) {
  const int bands = (frame->tiling.height + BAND_ROWS - 1) / BAND_ROWS;
  const int length = (bands + THREADS / 32 - 1) / (THREADS / 32);
  const u32 column = GROUP_X * 32 + THREAD % 32;
  const int start = THREAD / 32 * length;
  const int end = column < (u32)frame->tiling.width * SAMPLES ? min(start + length, bands) : 0;
  totals[THREAD] = sum_scratch(scratch_at(view, start, column), view.row, end - start);
  BARRIER();
  Sum sum = 0;
  for (int i = THREAD % 32; i < THREAD; i += 32) sum += totals[i];
  for (int first = start; first < end; first += 16) {
    Sum own[16];
    UNROLL
    for (int i = 0; i < 16; ++i)
      own[i] = first + i < end ? *scratch_at(view, first + i, column) : 0;
    UNROLL
    for (int i = 0; i < 16; ++i) {
      if (first + i < end) *scratch_at(view, first + i, column) = sum;
      sum += own[i];
    }
  }
}

KERNEL void scan(KERNEL_PARAMETERS) {
  LOCAL Sum totals[TRACKS][THREADS];
  OPEN_FRAME
  FOR_EACH_TRACK scan_bands(&frame, frame.views[FIRST_OUTPUT + 3 * track + 1], totals[track]);
}

#else
KERNEL void scan(KERNEL_PARAMETERS) {
  LOCAL Shared shared;
  OPEN_FRAME_EARLY
  Tile tile;
  open_tile(&frame, GROUP_X, arguments.parameters[0], &tile);
  if (PHASE == 0 && IN_FIRST_WAVE(EACH_SOURCE)) fetch_tile(&frame, &tile);
  begin_kernel();
  read_tile(&frame, &tile);
#if PHASE == 0
  FOR_EACH_TRACK {
    const Sum sum = total_tile(&frame, &tile, track, &shared);
    if (tile.walks) *own_column_at(&frame, &tile, track, tile.band) = sum;
  }
#else
  const bool summed = arguments.parameters[1] != 0;
  const Above above = {summed ? tile.band : 0, summed ? 1 : tile.band};
  Sum sums[TRACKS];
  FOR_EACH_TRACK sums[track] = sum_above(&frame, &tile, above, track);
  gather_left(&frame, &tile, above, &shared);
  BARRIER();
  write_tile(&frame, &tile, above, sums, &shared);
#endif
}
#endif
