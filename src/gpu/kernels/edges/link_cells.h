// Joins a tile's nodes in local memory, and then the ports that they connect in the image's forest.
// A few cells have most of the nodes, so those are listed, for all threads to share.

#define ROOT 0x7fffffff

// Zeros lie above and below the cells. Past either side come bits that are not set, or not asked
// for, since the last column has only its first.
#define MARGIN (CELL_COLUMNS + 1)
#define PADDED (CELLS + 2 * MARGIN)
// Both a cell's nodes and those of neighbouring cells lie in different banks.
#define NODE_STRIDE (CELLS + 5)

STRUCT(Room) {
  u32 open[PADDED];
  u32 upper[PADDED];
  u32 lower[PADDED];
  u32 seeded_upper[PADDED];
  u32 seeded_lower[PADDED];
  int parents[16 * NODE_STRIDE];  // keys, or ROOT
  int count;
  u16 listed[NODES];  // 32 times a cell, plus a node's first column; later its number
};

// A parent has a smaller key than its child. SEED is the least, and ports come next, so one of
// those is the root if any is in the set. Otherwise the order is shuffled, which keeps paths short.
INLINE int key_of(u32 node) {
  return (is_port(node) ? NODES : NODES | 1 << 30) | (node * 0x19cf1bbdu & (1 << 30) - NODES) |
         node;
}

INLINE LOCAL_POINTER int* parent_in(LOCAL_POINTER Room* room, u32 key) {
  return room->parents + slot_of(key % NODES, NODE_STRIDE);
}

INLINE int node_at(LOCAL_POINTER Room* room, int cell, int bit) {
  return 16 * cell + run_number(room->open[MARGIN + cell], bit);
}

// One step of a union, which is complete when the keys are equal.
INLINE void step_union(LOCAL_POINTER Room* room, int* a, int* b) {
  if (*a == *b) return;
  const int high = max(*a, *b);
  *b = min(*a, *b);
  *a = atomic_min(parent_in(room, high), *b);
  if (*a == ROOT) *a = *b;
}

// Where any port may be the root, a shuffled order keeps all paths short, even along a line. So
// nothing needs shortening. SEED comes first.
INLINE u32 shuffled(int port) {
  const u32 mixed = (u32)(port + 1) * 0x9e3779b1u;
  return (mixed ^ mixed >> 15) * 0x85ebca6bu;
}

// All threads call this together. Those with nothing to join give equal ports.
INLINE void unite_ports(Forest forest, int a, int b) {
  while (in_any_lane(a != b)) {
    const int high = shuffled(a) > shuffled(b) ? a : b;
    b ^= a ^ high;
    a = high == b ? b : atomic_cmpxchg((GLOBAL int*)parent_of(forest, high), high, b);
    if (a == high) a = b;
  }
}

// Of a node that is not a root, or else 0.
INLINE int root_above(LOCAL_POINTER Room* room, int node) {
  int root = 0;
  for (int next = *parent_in(room, node); next != ROOT;
       next = root < 0 ? ROOT : *parent_in(room, root)) {
    root = next;
  }
  return root;
}

// The columns that are, or are next to, one of a row's.
INLINE u32 widened(LOCAL_POINTER const u32* word) {
  const Line line = line_along(word[-1], word[0], word[1]);
  return line.before | line.here | line.after;
}

// All threads call this together. Joins the node of a list's `item`, if it is `wanted`, with the
// seeds all around it, and with the nodes above and to the left. Gives its number.
INLINE int link_node(LOCAL_POINTER Room* room, u32 item, bool wanted) {
  const int cell = item / 32;
  const int at = MARGIN + cell;
  const int above = at - CELL_COLUMNS;
  const u32 run = wanted ? first_run(room->open[at] & ~0u << item % 32) : 0;
  const u32 upper = run & room->upper[at];
  const u32 beside = (room->seeded_upper[at - 1] | room->seeded_lower[at - 1]) >> 31 |
                     (room->seeded_upper[at + 1] | room->seeded_lower[at + 1]) << 31;
  const u32 seeds = (run & beside) | (upper & widened(room->seeded_lower + above)) |
                    (run & room->lower[at] & widened(room->seeded_upper + at + CELL_COLUMNS));
  const int node = node_at(room, cell, item % 32);
  const int key = key_of(node);
  int a = key;
  int b = seeds != 0 ? SEED : key;

  const u32 open_above = room->open[above];
  u32 over = (upper << 1 | upper | upper >> 1) & room->lower[above];
  // Bit 0 stands for the cell above and left, 2 for that above and right, and 8 for that left.
  u32 others = (upper & room->lower[above - 1] >> 31) |
               (upper >> 31 & room->lower[above + 1]) << 2 |
               (run & room->open[at - 1] >> 31) << CELL_COLUMNS;
  while (in_any_lane((over | others | (a ^ b)) != 0)) {
    if (a == b && (over | others) != 0) {
      a = key;
      const int first = lowest_bit(over != 0 ? over : others);
      const int bit = over != 0 ? first : first == 2 ? 0 : 31;
      b = key_of(node_at(room, cell - CELL_COLUMNS + (over != 0 ? 0 : first - 1), bit));
      if (over == 0) others &= others - 1;
      // The carry clears the rest of that run.
      over &= open_above + (1u << bit);
    }
    step_union(room, &a, &b);
  }
  return node;
}

// Gives where the nodes of this thread's cell start in the list.
INLINE int list_nodes(LOCAL_POINTER Room* room, Cell cell) {
  room->open[MARGIN + THREAD] = cell.open;
  room->upper[MARGIN + THREAD] = cell.upper & cell.open;
  room->lower[MARGIN + THREAD] = cell.lower & cell.open;
  room->seeded_upper[MARGIN + THREAD] = cell.upper & cell.seeded;
  room->seeded_lower[MARGIN + THREAD] = cell.lower & cell.seeded;
  if (cell.open == 0) return 0;
  u32 starts = run_starts(cell.open);
  const int first = atomic_add(&room->count, count_bits(starts));
  LOCAL_POINTER u16* item = room->listed + first;
  LOCAL_POINTER int* parent = parent_in(room, 16 * THREAD);
  NO_UNROLL
  for (; starts != 0; starts &= starts - 1, parent += NODE_STRIDE) {
    *item++ = (u16)(32 * THREAD + lowest_bit(starts));
    *parent = ROOT;
  }
  return first;
}

INLINE int fate_of(LOCAL_POINTER Room* room, u32 node) {
  const int above = root_above(room, node);
  const u32 root = above == 0 ? node : (u32)above % NODES;
  return above < 0 ? LIT : is_port(root) ? root : UNLIT;
}

KERNEL void link_cells(KERNEL_PARAMETERS) {
  LOCAL Room room;
  OPEN_TILE_EARLY(EdgeParameters)
  const EdgeTile tile = edge_tile(frame);
  if (THREAD < 2 * MARGIN) {
    const int at = THREAD < MARGIN ? THREAD : CELLS + THREAD;
    room.open[at] = room.lower[at] = room.seeded_upper[at] = room.seeded_lower[at] = 0;
    if (THREAD == 0) room.count = 0;
  }
  BARRIER();
  begin_kernel();
  const int first = THREAD < CELLS ? list_nodes(&room, read_cell(frame, tile)) : 0;
  BARRIER();
  const int count = room.count;
  if (THREAD < CELLS && is_inside(frame, tile)) notes_of(frame)[THREAD] = first << 16 | count;
  NO_UNROLL
  for (int i = THREAD; in_any_lane(i < count); i += THREADS) {
    const int node = link_node(&room, i < count ? room.listed[i] : 0, i < count);
    if (i < count) room.listed[i] = (u16)node;
  }
  BARRIER();

  // Reading a cache sector that is only partly written would wait for the rest from memory.
  GLOBAL u16* fates = (GLOBAL u16*)(notes_of(frame) + CELLS);
  NO_UNROLL
  for (int i = THREAD; i < ((count + 15) & ~15); i += THREADS) {
    fates[i] = (u16)(i < count ? fate_of(&room, room.listed[i]) : UNLIT);
  }
  // From the last threads, which had the fewest nodes.
  NO_UNROLL
  for (int i = THREADS - 1 - THREAD; i < PORTS; i += THREADS) {
    const u32 node = port_node(i);
    const bool exists = node % 16 < count_bits(run_starts(room.open[MARGIN + node / 16]));
    const int root = exists ? root_above(&room, node) : 0;
    if (!in_any_lane(root != 0)) continue;
    unite_ports(port_forest(frame), root == 0 ? SEED : image_port(tile, node),
                root <= 0 ? SEED : image_port(tile, (u32)root % NODES));
  }
}
