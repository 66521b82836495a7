// What all stencils share. A work-group puts its tile of the source, with a halo and the border,
// into local memory, so that the arithmetic sees only aligned, packed elements.
#define RESULT_SIZE BYTES_OF(RESULT_TYPE)

// In pixels, and cut to the image.
STRUCT(Tile) {
  int x;
  int y;
  int width;
  int height;
};

// It is empty where an image of a list has fewer tiles than another.
INLINE Tile tile_of(const Frame* frame, int group) {
  const Tiling tiling = frame->tiling;
  const int row = row_of(frame, group);
  const int x = (group - row * tiling.columns) * tiling.tile_width;
  const int y = row * tiling.tile_height;
  const Tile tile = {x, y, min(tiling.tile_width, tiling.width - x),
                     min(tiling.tile_height, tiling.height - y)};
  const Tile none = {0, 0, 0, 0};
  return RAGGED && tile.height <= 0 ? none : tile;
}

// PoCL miscompiles a return before a barrier, so elsewhere an empty tile goes through the motions.
#if RAGGED && PTX_ARCH
#define LEAVE_EMPTY_TILE  \
  if (tile.height == 0) { \
    begin_kernel();       \
    return;               \
  }
#else
#define LEAVE_EMPTY_TILE
#endif

// A kernel may start before the one before it ends. Staging waits for that.
#define OPEN_TILE                             \
  OPEN_FRAME_EARLY                            \
  LOCAL Quad arena_quads[ARENA_WORDS / 4];    \
  const Local arena = (Local)arena_quads;     \
  COPY_PARAMETERS                             \
  const Tile tile = tile_of(&frame, GROUP_X); \
  LEAVE_EMPTY_TILE

// From the tile's row `dy` on, for `columns` columns of a window whose first is `dx` pixels away.
INLINE Region region_of(Local to, int pitch, Tile tile, int dx, int dy, int columns) {
  const int first = (tile.x + dx) * CHANNELS;
  const Region region = {{to, pitch},
                         first - (first % UNIT + UNIT) % UNIT,
                         first,
                         first + (tile.width + columns - 1) * CHANNELS,
                         tile.y + dy};
  return region;
}

// Stages `rows` rows of such a region, and waits for the work-group. It gives the offset in the
// arena of what the tile's first element reads first.
INLINE int stage_piece(const Frame* frame, const int* filter, Local arena, Tile tile, int dx,
                       int dy, int columns, int rows) {
  const Region region = region_of(arena, frame->tiling.stage_pitch, tile, dx, dy, columns);
  if (tile.height == 0) rows = 0;
  begin_kernel();
  stage_region(frame, filter, region, rows);
  return (region.first - region.origin) * SOURCE_SIZE;
}
