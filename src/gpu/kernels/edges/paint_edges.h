// Finds which of a tile's ports are joined to a seed, and writes its edges.

// `rows` has CELL_COLUMNS words for each. Neighbouring threads store neighbouring spans, since half
// a cache sector at a time is three times slower.
INLINE void paint_rows(const Frame* frame, EdgeTile tile, LOCAL_POINTER const u32* rows) {
  const u32 column = (u32)THREAD * SPAN % (32 * CELL_COLUMNS);
  const int x = tile.column * EDGE_TILE_WIDTH + column;
  const int top = tile.row * EDGE_TILE_HEIGHT;
  const int count = column < EDGE_TILE_WIDTH ? min(frame->tiling.width - x, SPAN) : 0;
  const int end = count > 0 ? min(frame->tiling.height - top, EDGE_TILE_HEIGHT) : 0;
  NO_UNROLL
  for (int row = (u32)THREAD * SPAN / (32 * CELL_COLUMNS); row < end;
       row += THREADS * SPAN / (32 * CELL_COLUMNS)) {
    const u32 word = rows[row * CELL_COLUMNS + column / 32];
    u32 words[SPAN / 4];
    UNROLL
    for (int i = 0; i < SPAN / 4; ++i) {
      words[i] = ((word >> column % 32 >> 4 * i & 15) * 0x00204081 & 0x01010101) * 255;
    }
    store_span(words, frame->views[FIRST_OUTPUT], OUTPUT_FORMAT_0, x, top + row, count);
  }
}

KERNEL void paint_edges(KERNEL_PARAMETERS) {
  LOCAL u8 is_lit[NODES + 2];
  LOCAL Quad fates[NODES / 8];
  LOCAL u32 rows[2 * CELLS];
  OPEN_TILE_EARLY(EdgeParameters)
  const EdgeTile tile = edge_tile(frame);
  const bool inside = is_inside(frame, tile);
  int ports[2] = {
      inside ? image_port(tile, port_node(THREAD)) : SEED,
      inside && THREAD < PORTS - THREADS ? image_port(tile, port_node(THREADS + THREAD)) : SEED};
  begin_kernel();
  const u32 note = inside ? notes_of(frame)[THREAD] : 0;
  const Cell cell = read_cell(frame, tile);
  step_up(port_forest(frame), ports, 2);
  GLOBAL const Quad* listed = (GLOBAL const Quad*)(notes_of(frame) + CELLS);
  const int quads = (note % 65536 + 7) / 8;
  // The first are on their way during the climb.
  const Quad first = THREAD < quads ? listed[THREAD] : make_quad(0, 0, 0, 0);
  while (step_up(port_forest(frame), ports, 2)) {
  }
  fates[THREAD] = first;
  if (THREADS + THREAD < quads) fates[THREADS + THREAD] = listed[THREADS + THREAD];
  // The cells at the corners are counted both ways.
  if (THREAD >= 2 * CELL_ROWS || (THREAD + 2) % (2 * CELL_ROWS) >= 4) {
    is_lit[port_node(THREAD)] = ports[0] == SEED;
  }
  if (THREAD < PORTS - THREADS) is_lit[port_node(THREADS + THREAD)] = ports[1] == SEED;
  if (THREAD < 2) is_lit[NODES + THREAD] = NODES + THREAD == LIT;
  BARRIER();

  u32 lit = cell.seeded;
  LOCAL_POINTER const u16* fate = (LOCAL_POINTER const u16*)fates + (note >> 16);
  NO_UNROLL
  for (u32 rest = cell.open; rest != 0; rest ^= first_run(rest)) {
    if (is_lit[*fate++] != 0) lit |= first_run(rest);
  }
  const u32 at = THREAD + (u32)THREAD / CELL_COLUMNS * CELL_COLUMNS;
  rows[at] = cell.upper & lit;
  rows[at + CELL_COLUMNS] = cell.lower & lit;
  BARRIER();
  paint_rows(frame, tile, rows);
}
