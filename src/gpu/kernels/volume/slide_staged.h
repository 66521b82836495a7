// The slide pattern for packed planes. Their rows may be too short or unaligned for vectors, but
// the rows that a work-group walks are one piece of the source and one of the result. Those pieces
// move as vectors, through local memory.

#define ZERO_QUADS ((REACH * SOURCE_BYTES + 17) / 16)

// Where a thread starts. Planes count through the batch.
STRUCT(Band) {
  int plane;
  int y;
};

INLINE Band band_of(WindowWork work, u32 thread) {
  const u32 number = quotient(thread, work.division.bases[0]);
  const u32 plane = quotient(number, work.division.bases[1]);
  const Band band = {(int)plane,
                     (int)(number - plane * work.division.bases[1].value) * work.division.rows};
  return band;
}

// A work-group has `work.members` threads, which are whole rows of columns.
KERNEL void slide_staged(KERNEL_PARAMETERS) {
  LOCAL Quad zeros[ZERO_QUADS + SOURCE_QUADS];
  LOCAL Quad results[RESULT_QUADS];
  OPEN_FRAME_EARLY
  OPEN_VOLUME(WindowWork)
  const Local source_tile = (Local)(zeros + ZERO_QUADS), result_tile = (Local)results;
  const int first = GROUP_X * work.members;
  const int count = min((int)work.division.threads - first, work.members);
  int digits[4];
  split_number(work.division, first + min(THREAD, count - 1), digits);
  Walk walk;
  start_walk(volume, work, digits, &walk);
  const Band top = band_of(work, first), bottom = band_of(work, first + count - 1);
  const int top_row = max(top.y * STRIDE_Y - work.y.before, 0);
  const int last_y = min(bottom.y + work.division.rows, work.y.result) - 1;
  const int end_row = min(last_y * STRIDE_Y - work.y.before + TAPS_Y, work.y.source);
  const int planes = bottom.plane - top.plane;
  const Piece source =
      piece_of(volume->starts[0], (i64)top.plane * work.y.source + top_row,
               planes * work.y.source + end_row - top_row, work.x.source * SOURCE_BYTES, 0);
  const Piece result =
      piece_of(volume->starts[FIRST_OUTPUT], (i64)top.plane * work.y.result + top.y,
               planes * work.y.result + last_y + 1 - top.y, work.x.result * RESULT_BYTES, 0);
  // Since this needs the piece, that is worked out while the kernel before still runs.
  if (GROUP_X < work.division.lead.later) fetch_bytes(source.aligned, source.end);
  begin_kernel();

  // After the piece, these few loads would wait behind those of all other work-groups.
  read_weights(volume, &walk);
  load_piece(source, source_tile, SOURCE_QUADS - 1, TILED_SOURCE);
  fetch_later(volume, work.division.lead);
  if (THREAD < ZERO_QUADS) zeros[THREAD] = make_quad(0, 0, 0, 0);
  await_copies();
  BARRIER();

  if (THREAD < count) {
    const int plane = digits[0] * work.division.bases[2].value + digits[1] - top.plane;
    const int source_row = plane * work.y.source + walk.row - top_row;
    const int result_row = plane * work.y.result + walk.y - top.y;
    walk.zeros = settled((Local)zeros + (PAIRED ? LEFT % 2 * 2 : 0));
    walk.source = source_tile + source.start +
                  (source_row * work.x.source + walk.x * STRIDE_X - work.x.before) * SOURCE_BYTES;
    walk.echo = walk.source + ((walk.y - walk.row) * work.x.source + work.x.before) * SOURCE_BYTES;
    walk.result = result_tile + result.start + (result_row * work.x.result + walk.x) * RESULT_BYTES;
    load_rows(volume, work, &walk);
    walk_down(volume, work, &walk);
  }
  BARRIER();

  store_piece(result, result_tile, RESULT_QUADS - 2, TILED_RESULT);
}
