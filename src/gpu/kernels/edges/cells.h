// A tile's cells, one to a thread. Runs with a strong peak are seeded. The others are its nodes:
// 16 times their cell's number, plus the nodes before them in it.
//
// Result 0 is the edges, 1 and 2 the planes of the weak and the strong peaks, 3 the ports' parents,
// and 4 each tile's notes. Those have a word for each cell, of the length of the tile's list of
// nodes and, above it, where its own are listed. Then comes each listed node's 16-bit fate: LIT,
// UNLIT, or a node that is a port, whose fate it shares.
#define SEED (-1)
#define NODES (16 * CELLS)
#define LIT NODES
#define UNLIT (NODES + 1)
// The first nodes of the cells at the sides, and all of those at the top and the bottom.
#define PORTS (2 * CELL_ROWS + 2 * 16 * CELL_COLUMNS)

STRUCT(EdgeTile) { int column, row, across; };

INLINE EdgeTile edge_tile(const Frame* frame) {
  const u32 across = edge_tiles_across(frame->tiling.width);
  const EdgeTile tile = {(int)(GROUP_X % across), (int)(GROUP_X / across), (int)across};
  return tile;
}

// An image of a list may have fewer tiles than another.
INLINE bool is_inside(const Frame* frame, EdgeTile tile) {
  return !RAGGED || tile.row * EDGE_TILE_HEIGHT < frame->tiling.height;
}

INLINE GLOBAL u32* notes_of(const Frame* frame) { return RESULT_AT(u32, 4, 0, GROUP_X); }

// Its two rows of weak peaks, and the columns of its seeded runs and of its nodes.
STRUCT(Cell) { u32 upper, lower, seeded, open; };

// With no branches, so that the loads overlap.
INLINE Cell read_cell(const Frame* frame, EdgeTile tile) {
  const int x = tile.column * (CELL_COLUMNS - 1) + (u32)THREAD % CELL_COLUMNS;
  const int y = tile.row * EDGE_TILE_HEIGHT + (u32)THREAD / CELL_COLUMNS * 2;
  const int rows = x < words_across(frame) ? frame->tiling.height - y : 0;
  const u32 first = rows > 0 ? y * words_across(frame) + x : 0;
  const u32 second = rows > 1 ? first + words_across(frame) : first;
  GLOBAL const u32* weak_peaks = RESULT_AT(u32, 1, 0, 0);
  GLOBAL const u32* strong_peaks = RESULT_AT(u32, 2, 0, 0);
  const u32 upper = weak_peaks[first] & (rows > 0 ? ~0u : 0);
  const u32 lower = weak_peaks[second] & (rows > 1 ? ~0u : 0);
  const u32 strong = strong_peaks[first] | strong_peaks[second];
  const u32 seeded = runs_holding(upper | lower, strong);
  const u32 within = (u32)THREAD % CELL_COLUMNS == CELL_COLUMNS - 1 ? 1 : ~0u;
  const Cell cell = {upper, lower, seeded & within, (upper | lower) & ~seeded & within};
  return cell;
}

INLINE bool is_port(u32 node) {
  const u32 in_row = node % (16 * CELL_COLUMNS);
  return node - 16 * CELL_COLUMNS >= NODES - 32 * CELL_COLUMNS || in_row == 0 ||
         in_row == 16 * (CELL_COLUMNS - 1);
}

// Port `i` of PORTS. The last are seldom there.
INLINE int port_node(u32 i) {
  const u32 side = i / 2 * CELL_COLUMNS + i % 2 * (CELL_COLUMNS - 1);
  const u32 end = i / CELL_COLUMNS % 2 * (CELLS - CELL_COLUMNS) + i % CELL_COLUMNS;
  return i < 2 * CELL_ROWS ? 16 * side : 16 * end + (i - 2 * CELL_ROWS) / (2 * CELL_COLUMNS);
}

// The same in all the tiles that share the port.
INLINE int image_port(EdgeTile tile, u32 node) {
  const bool right = node / 16 % CELL_COLUMNS == CELL_COLUMNS - 1;
  const u32 row = node / (16 * CELL_COLUMNS);
  const bool below = row == CELL_ROWS - 1;
  const int owner = (tile.row + below) * (tile.across + 1) + tile.column + right;
  const int along = right ? node % 16 : node % (16 * CELL_COLUMNS);
  return owner * PORTS_OF_TILE + (row == 0 || below ? along : 16 * (CELL_COLUMNS - 1) + row);
}

INLINE Forest port_forest(const Frame* frame) {
  const Forest forest = {RESULT_AT(int, 3, 0, 0),
                         count_ports(frame->tiling.width, frame->tiling.height) / 16};
  return forest;
}
