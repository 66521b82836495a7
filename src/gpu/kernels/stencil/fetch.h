// Keeps the memory busy while work-groups compute: each asks for the tile of the one that comes a
// wave later. The first wave asks for its own, while the kernel before it ends.
//
// The tiling's `edge_groups` is the number of tiles in an image. A wave is `y.table` images and
// `y.stride` tiles. A tile's rows have up to TILE_ELEMENTS.
#define LINE 128

#define FETCH_ROWS(i, buffer, format)                                                      \
  if (stepping_of(format) == DENSE) {                                                      \
    const int bytes = TILE_ELEMENTS / CHANNELS * pixel_size(format) >> shift_x_of(format); \
    const Share share = fixed_share(min((bytes + LINE - 1) / LINE, THREADS));              \
    const int skipped = share.column * LINE;                                               \
    const int rows =                                                                       \
        skipped < tile.width * pixel_size(format) >> shift_x_of(format) ? tile.height : 0; \
    NO_UNROLL                                                                              \
    for (int y = share.row; y < rows; y += share.step) {                                   \
      fetch_ahead(pixel_at(frame->views[i], format, tile.x, tile.y + y) + skipped +        \
                  images * arguments->places[i].batch);                                    \
    }                                                                                      \
  }

INLINE void fetch_tile(const Frame* frame, const Arguments* arguments, int images,
                       Tile tile){EACH_SOURCE(FETCH_ROWS)}

INLINE void fetch_first_tile(const Frame* frame, const Arguments* arguments, Tile tile) {
  const Axis wave = frame->tiling.y;
  if (GROUP_Y < wave.table || (GROUP_Y == wave.table && GROUP_X < wave.stride)) {
    fetch_tile(frame, arguments, 0, tile);
  }
}

INLINE void fetch_later_tile(const Frame* frame, const Arguments* arguments) {
  int group = GROUP_X + frame->tiling.y.stride;
  int images = frame->tiling.y.table;
  if (group >= frame->tiling.edge_groups) group -= frame->tiling.edge_groups, ++images;
  if (RAGGED ? images == 0 : GROUP_Y + images < arguments->images) {
    fetch_tile(frame, arguments, images, tile_of(frame, group));
  }
}
