// Joins runs across the seams between tiles. A thread has SEAM_PIXELS of a tile's first row, or one
// of its first column.

// With no branches, so that all of a thread's loads overlap.
INLINE u32 word_at(const Frame* frame, int column, int y) {
  const bool inside = (u32)column < (u32)words_across(frame) && (u32)y < (u32)frame->tiling.height;
  const u32 at = inside ? y * words_across(frame) + column : 0;
  const u32 word = RESULT_AT(u32, 1, 0, 0)[at];
  return inside ? word : 0;
}

INLINE int node_at(const Frame* frame, int x, int y) {
  return (y * words_across(frame) + (x >> 5)) * 16 + run_number(word_at(frame, x >> 5, y), x & 31);
}

// From three words along a row, or from bit `bit` of three down a column.
INLINE Line line_of(u32 before, u32 here, u32 after, bool in_row, int bit) {
  const Line down = {before >> bit & 1, here >> bit & 1, after >> bit & 1};
  return in_row ? line_along(before, here, after) : down;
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
  u32 own[3], other[3];
  UNROLL
  for (int i = 0; i < 3; ++i) {
    own[i] = word_at(frame, x / 32 + (i - 1) * dx, y + (i - 1) * dy);
    other[i] = word_at(frame, x / 32 + (i - 1) * dx - dy, y + (i - 1) * dy - dx);
  }
  // Where seams cross, each would rely on a union that the other leaves out.
  if (x % REGION_TILE_WIDTH == 0 && y % REGION_TILE_HEIGHT == 0) own[0] = 0;
  Line links =
      links_between(line_of(own[0], own[1], own[2], in_row, 0),
                    line_of(other[0], other[1], other[2], in_row, 31), parameters.diagonals != 0);
  const u32 mine = ((1u << SEAM_PIXELS) - 1) << (x & 31);
  links.before &= mine, links.here &= mine, links.after &= mine;
  for (int left = count_links(links), along; in_any_lane(left > 0); --left) {
    if (left <= 0) continue;
    const int column = (x & ~31) + take_link(&links, &along);
    unite(image_forest(frame), node_at(frame, column, y),
          node_at(frame, column + along * dx - dy, y + along * dy - dx));
  }
}
