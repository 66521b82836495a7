// Joins runs across the seams between tiles. A thread has SEAM_PIXELS of a tile's first row, or one
// of its first column.

// A word's pixels that are nodes, and those with the seeds' too.
STRUCT(Word) { u32 nodes, all; };

// With no branches, so that all of a thread's loads overlap.
INLINE Word word_at(const Frame* frame, int column, int y) {
  const bool inside = (u32)column < (u32)words_across(frame) && (u32)y < (u32)frame->tiling.height;
  const u32 at = inside ? y * words_across(frame) + column : 0;
  const u32 nodes = RESULT_AT(u32, 1, 0, 0)[at];
  const u32 reached = SEEDED ? RESULT_AT(u32, 3, 0, 0)[at] : 0;
  const Word word = {inside ? nodes : 0, inside ? nodes | reached : 0};
  return word;
}

INLINE int node_at(const Frame* frame, int x, int y) {
  const u32 nodes = word_at(frame, x >> 5, y).nodes;
  const int node = (y * words_across(frame) + (x >> 5)) * 16 + run_number(nodes, x & 31);
  return (nodes >> (x & 31) & 1) != 0 ? node : SEED;
}

// From three words along a row, or from bit `bit` of three down a column.
INLINE Line line_of(u32 before, u32 here, u32 after, bool in_row, int bit) {
  const Line down = {before >> bit & 1, here >> bit & 1, after >> bit & 1};
  return in_row ? line_along(before, here, after) : down;
}

// Tiles shuffle their nodes in other orders, so only their roots take part here.
INLINE void unite_across(Forest forest, int a, int b) {
  if (!SEEDED) {
    unite(forest, a, b);
    return;
  }
  const GLOBAL int* parents[2] = {(GLOBAL int*)parent_of(forest, max(a, 0)),
                                  (GLOBAL int*)parent_of(forest, max(b, 0))};
  unite_shuffled(forest, a < 0 ? a : *parents[0], b < 0 ? b : *parents[1]);
}

KERNEL void link_seams(KERNEL_PARAMETERS) {
  OPEN_TILE(RegionParameters)
  const u32 pieces = words_across(frame) * (32 / SEAM_PIXELS);
  const u32 in_rows = (frame->tiling.height - 1) / REGION_TILE_HEIGHT * pieces;
  const u32 at = GROUP_X * THREADS + THREAD;
  const bool in_row = at < in_rows;
  const u32 place = in_row ? at : at - in_rows;
  const u32 length = in_row ? pieces : frame->tiling.height;
  const int x = in_row ? place % length * SEAM_PIXELS : (place / length + 1) * REGION_TILE_WIDTH;
  const int y = in_row ? (place / length + 1) * REGION_TILE_HEIGHT : place % length;
  // The step along the seam is (dx, dy), and the other side lies at (-dy, -dx).
  const int dx = in_row ? 1 : 0;
  const int dy = 1 - dx;
  Word own[3], other[3];
  UNROLL
  for (int i = 0; i < 3; ++i) {
    own[i] = word_at(frame, x / 32 + (i - 1) * dx, y + (i - 1) * dy);
    other[i] = word_at(frame, x / 32 + (i - 1) * dx - dy, y + (i - 1) * dy - dx);
  }
  // Where seams cross, each would rely on a union that the other leaves out.
  if (x % REGION_TILE_WIDTH == 0 && y % REGION_TILE_HEIGHT == 0) own[0].all = 0;
  Line links = links_between(line_of(own[0].all, own[1].all, own[2].all, in_row, 0),
                             line_of(other[0].all, other[1].all, other[2].all, in_row, 31),
                             parameters.diagonals != 0);
  // Two seeds need no union.
  const Line nodes = line_of(other[0].nodes, other[1].nodes, other[2].nodes, in_row, 31);
  const u32 mine = ((1u << SEAM_PIXELS) - 1) << (x & 31);
  links.before &= mine & (own[1].nodes | nodes.before);
  links.here &= mine & (own[1].nodes | nodes.here);
  links.after &= mine & (own[1].nodes | nodes.after);
  for (int left = count_links(links), along; left > 0; --left) {
    const int column = (x & ~31) + take_link(&links, &along);
    unite_across(image_forest(frame), node_at(frame, column, y),
                 node_at(frame, column + along * dx - dy, y + along * dy - dx));
  }
}
