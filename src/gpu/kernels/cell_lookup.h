// Looks pixels up in the levels of their tiles, one tile at a time, since local memory has no room
// for more. A work-group takes a piece of a cell, and each thread keeps HELD of its pixels. The
// levels are COUNTED there and then, or else STAGED from their table, or else read where they lie.
// The parameters are the tiles across and down, the clip limit, and the pieces of a cell each way.

STRUCT(Cell) {
  Tiles across;
  Tiles down;
  int x;
  int y;
};

// A thread's pixels lie in one column, `step` rows apart, and exist above `bottom`.
STRUCT(Column) {
  int x;
  int y;
  int step;
  int bottom;
};

#if !COUNTED
// As count_levels(). The `range` of the work-group's values is staged, if it fits. If not, its
// threads still read one table at a time, which then stays in the cache.
INLINE void read_levels(GLOBAL const u8* table, Room room, Range range, const u32* values,
                        u32* levels) {
  const u32 first = range.least / 8;
  const u32 quads = range.greatest / 8 - first + 1;
  if (STAGED && (HAS_LARGE_ARENA || quads <= ARENA_WORDS / 4)) {
    for (u32 at = THREAD; at < quads; at += THREADS)
      start_copy(copy_target((Local)room.counts + 16 * at), table + 16 * (first + at));
    await_copies();
    BARRIER();
    UNROLL
    for (int i = 0; i < HELD; ++i)
      levels[i] = ((LOCAL_POINTER const u16*)room.counts)[(values[i] & 0xffff) - 8 * first];
  } else {
    UNROLL
    for (int i = 0; i < HELD; ++i) levels[i] = ((GLOBAL const u16*)table)[values[i] & 0xffff];
  }
  if (STAGED) BARRIER();
}
#endif

INLINE void look_up_piece(const Frame* frame, Room room, Cell cell, Pair clip, Column column) {
  u32 results[HELD][SAMPLES];
  NO_UNROLL
  for (int c = 0; c < SAMPLES; ++c) {
    // In halves: each pixel's value and its level in the last tile but one, and those in the two
    // tiles before that.
    u32 values[HELD];
    u32 earlier[HELD];
    u32 levels[HELD];
    Range range = {~0u, 0};
    UNROLL
    for (int i = 0; i < HELD; ++i) {
      u32 samples[4];
      read_source(frame, column.x, min(column.y + i * column.step, column.bottom - 1), samples);
      values[i] = channel_of(samples, c);
      widen(&range, values[i]);
      earlier[i] = levels[i] = 0;
    }
    if (STAGED) {
      note_range(room, range);
      BARRIER();
      range = noted_range(room);
    }
    NO_UNROLL
    for (int k = 0; k < 4; ++k) {
      // At the image's edges, a cell has the same tile twice.
      const bool as_above = COUNTED && k >= 2 && (cell.y == 0 || cell.y == cell.down.count);
      const bool as_left = COUNTED && k % 2 == 1 && (cell.x == 0 || cell.x == cell.across.count);
      UNROLL
      for (int i = 0; i < HELD; ++i) {
        earlier[i] = pick_bytes(earlier[i], values[i], 0x7632);
        values[i] = pick_bytes(values[i], levels[i], 0x5410);
        if (as_above) levels[i] = earlier[i] >> 16;
      }
      if (as_above || as_left) continue;
      const int tile = tile_of_cell(cell.y, k / 2, cell.down.count) * cell.across.count +
                       tile_of_cell(cell.x, k % 2, cell.across.count);
#if COUNTED
      count_levels(frame, room, box_of_tile(frame, cell.across.count, cell.down.count, tile), c,
                   clip, values, levels);
#else
      read_levels(pixel_at(frame->views[FIRST_INPUT], INPUT_FORMAT_0, 0, tile * SAMPLES + c), room,
                  range, values, levels);
#endif
    }
    if (STAGED) clear_counts(room, 0, 0);
    const Between across = between_tiles(column.x, cell.across);
    UNROLL
    for (int i = 0; i < HELD; ++i) {
      const int y = column.y + i * column.step;
      const u32 four[4] = {pick_bytes(earlier[i], LEVEL_BIAS, 0x7610),
                           pick_bytes(earlier[i], LEVEL_BIAS, 0x7632),
                           pick_bytes(values[i], LEVEL_BIAS, 0x7632), levels[i] | LEVEL_BIAS};
      results[i][c] = blend_four(four, across, between_tiles(y, cell.down));
      if (c == SAMPLES - 1 && y < column.bottom)
        write_pixel(frame, frame->uniforms, column.x, y, results[i]);
    }
  }
}

KERNEL void cell_lookup(KERNEL_PARAMETERS) {
  DECLARE_ROOM
  OPEN_FRAME_EARLY
  const int tiles_x = arguments.parameters[0];
  const int tiles_y = arguments.parameters[1];
  const u32 strips = arguments.parameters[4];
  const u32 bands = arguments.parameters[5];
  const u32 number = GROUP_X / strips / bands;
  const Cell cell = {tiles_along(&frame, tiles_x, tiles_y, true),
                     tiles_along(&frame, tiles_x, tiles_y, false), (int)(number % (tiles_x + 1)),
                     (int)(number / (tiles_x + 1))};
  // The cell's left, right, top and bottom.
  LOCAL int edges[4];
  if (THREAD < 4) {
    const bool down = THREAD >= 2;
    const Tiles tiles = down ? cell.down : cell.across;
    edges[THREAD] = cell_start((down ? cell.y : cell.x) + THREAD % 2, tiles.side, tiles.count,
                               down ? frame.tiling.height : frame.tiling.width);
  }
  clear_counts(room, 0, COUNTED ? ARENA_WORDS / 4 : 0);
  const int most = min((cell.across.side + strips - 1) / strips, (u32)THREADS);
  begin_kernel();
  // Each loop turns once or not at all, unless rounding has made the cell larger than a tile.
  NO_UNROLL
  for (int left = edges[0] + GROUP_X % strips * most; left < edges[1]; left += strips * most) {
    const int columns = min(edges[1] - left, most);
    const Share share = share_of(columns);
    const int height = HELD * share.step;
    NO_UNROLL
    for (int top = edges[2] + GROUP_X / strips % bands * height; top < edges[3];
         top += bands * height) {
      const bool works = share.column < columns;
      const Column column = {left + (works ? share.column : 0), works ? top + share.row : edges[3],
                             share.step, edges[3]};
      look_up_piece(&frame, room, cell, make_pair(arguments.parameters[2], arguments.parameters[3]),
                    column);
    }
  }
}
