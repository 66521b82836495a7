// Keeps the memory busy while work-groups compute: each asks for the tile of the one that comes a
// WAVE later. The first wave asks for its own, while the kernel before it ends. A tile has up to
// TILE_ROWS rows of TILE_ELEMENTS.
#define LINE 128

#define FETCH_ROWS(i, buffer, format)                                                           \
  if (stepping_of(format) == DENSE) {                                                           \
    const int bytes = TILE_ELEMENTS / CHANNELS * pixel_size(format) >> shift_x_of(format);      \
    const Share share = fixed_share(min((bytes + LINE - 1) / LINE, THREADS));                   \
    const int skipped = share.column * LINE;                                                    \
    const bool wanted = skipped < tile.width * pixel_size(format) >> shift_x_of(format);        \
    UNROLL                                                                                      \
    for (int y = 0; y < TILE_ROWS; y += share.step) {                                           \
      if (!wanted || y + share.row >= tile.height) continue;                                    \
      fetch_ahead(pixel_at(frame->views[i], format, tile.x, tile.y + y + share.row) + skipped); \
    }                                                                                           \
  }

INLINE void fetch_first_tile(const Frame* frame, Tile tile) {
  if (GROUP_Y * frame->tiling.edge_groups + GROUP_X < WAVE) {
    EACH_SOURCE(FETCH_ROWS)
  }
}

// The tiling's `edge_groups` is the number of tiles in an image, and a wave is `y.table` images and
// `y.stride` tiles.
INLINE void fetch_later_tile(const Frame* own, const Arguments* arguments) {
  int group = GROUP_X + own->tiling.y.stride;
  int images = own->tiling.y.table;
  if (group >= own->tiling.edge_groups) group -= own->tiling.edge_groups, ++images;
  if (RAGGED || GROUP_Y + images >= arguments->images) return;
  Frame later = *own;
#define MOVE_ON(i, buffer, format) later.views[i].start += images * arguments->places[i].batch;
  EACH_SOURCE(MOVE_ON)
  const Frame* frame = &later;
  const Tile tile = tile_of(frame, group);
  EACH_SOURCE(FETCH_ROWS)
}
