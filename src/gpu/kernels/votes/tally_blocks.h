// A work-group makes some of one row of blocks. A thread tallies a column; then a thread adds up
// one element of a block; then a thread normalises a block. The tables hold the weights of each row
// for each cell down, and then of each cell across for each column.
KERNEL void tally_blocks(KERNEL_PARAMETERS) {
  LOCAL float tallies[MAX_TALLIES];
  LOCAL float blocks[MAX_BLOCK_LENGTH + THREADS];
  OPEN_TILE(VoteParameters)
  const VoteParameters how = parameters;
  GLOBAL const float* row_weights = (GLOBAL const float*)(tables + frame->tiling.x.table);
  GLOBAL const float* column_weights = row_weights + how.block_height * how.cells_down;
  const int across = places_in(frame->tiling.width, how.block_width, how.step_x);
  const int first = tile_left(frame);
  const int row = tile_top(frame);
  const bool inside = row < places_in(frame->tiling.height, how.block_height, how.step_y);
  const int count = inside ? min(frame->tiling.tile_width, across - first) : 0;
  const int columns = inside ? (count - 1) * how.step_x + how.block_width : 0;
  // Odd pitches keep neighbouring threads in different banks.
  const int pitch = columns | 1;
  const int length = block_length(how);
  const int block_pitch = length | 1;

  if (THREAD < columns) {
    for (int slot = 0; slot < tally_slots(how); ++slot) tallies[slot * pitch + THREAD] = 0;
#pragma unroll 2
    for (int y = 0; y < how.block_height; ++y) {
      u32 vote[2];
      read_source(frame, first * how.step_x + THREAD, row * how.step_y + y, vote);
      cast_vote(CELLS_DOWN, bits_float(vote[0]), bits_float(vote[1]), row_weights + y * CELLS_DOWN,
                tallies + THREAD, pitch);
    }
  }
  BARRIER();
  for (int at = THREAD; at < count * length; at += THREADS) {
    const int block = at / length;
    const int element = at % length;
    const int cell = element / how.bins;
    const int bin = element % how.bins;
    LOCAL_POINTER const float* own =
        tallies + (bin * CELLS_DOWN + cell % CELLS_DOWN) * pitch + block * how.step_x;
    float sum = 0;
    float wrapped = 0;
    const int end = end_of_voters(how, cell / CELLS_DOWN);
#pragma unroll 4
    for (int x = first_voter(how, cell / CELLS_DOWN); x < end; ++x) {
      const float weight = column_weights[cell / CELLS_DOWN * how.block_width + x];
      sum = fma(own[x], weight, sum);
      if (bin == 0) wrapped = fma(own[how.bins * CELLS_DOWN * pitch + x], weight, wrapped);
    }
    blocks[block * block_pitch + element] = sum + wrapped;
  }
  BARRIER();
  if (THREAD < count) normalize_block(how, blocks + THREAD * block_pitch);
  BARRIER();
  for (int at = THREAD; at < count * length; at += THREADS) {
    const int block = how.planar != 0 ? at % count : at / length;
    const int element = how.planar != 0 ? at / count : at % length;
    const int x = how.planar != 0 ? element * across + first + block : first * length + at;
    *RESULT_AT(float, 0, x, row) = blocks[block * block_pitch + element];
  }
}
