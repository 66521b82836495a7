// The two planes that a chain's stages read and write in turn. Each row has TILE_ELEMENTS and a
// MARGIN on both sides, and HALO_Y rows come before the tile. All this is constant, since
// arithmetic on addresses would cost as much as a small filter's own.
#define PITCH (TILE_ELEMENTS + 2 * MARGIN)

INLINE Local plane_start(Local arena, int stage) {
  return arena + PADDING + stage % 2 * SECOND_PLANE;
}

INLINE Plane stage_plane(Local arena, int stage, int size) {
  const Plane plane = {plane_start(arena, stage) + (HALO_Y * PITCH + MARGIN) * size, PITCH * size};
  return plane;
}

// Gives an element outside the image its value from within the plane. The halo is the same on both
// sides, so whatever a border mirrors is there.
INLINE void mend_element(const Frame* frame, const int* filter, Tile tile, Plane plane, int size,
                         int element, int y) {
  const int x = pixel_of(element);
  const int channel = element - x * CHANNELS;
  const int column = border_index(x, frame->tiling.width, filter[BORDER_AT]);
  const int row = border_index(y, frame->tiling.height, filter[BORDER_AT]);
  u32 value = channel_of((const u32*)filter, channel);
  if (column >= 0 && row >= 0) {
    const int source = (column - tile.x) * CHANNELS + channel;
    value = load_local_element(element_at(plane, size, source, row - tile.y), size);
  }
  store_local_element(value, element_at(plane, size, element - tile.x * CHANNELS, y - tile.y),
                      size);
}

// Outside the image, the next filter must see its own border of this result, not the result of a
// border.
INLINE void mend_border(const Frame* frame, const int* filter, Tile tile, Plane plane, int size,
                        int reach_x, int reach_y) {
  const int first = (tile.x - reach_x) * CHANNELS;
  const int end = (tile.x + tile.width + reach_x) * CHANNELS;
  const int top = tile.y - reach_y;
  const Ends sides = ends_of(first, end, frame->tiling.width * CHANNELS);
  const Ends rows = ends_of(top, tile.y + tile.height + reach_y, frame->tiling.height);
  if (sides.count + rows.count > 0 && tile.height > 0) {
    NO_UNROLL
    for (int part = 0; part < 2; ++part) {
      const int width = part == 0 ? sides.count : end - first - sides.count;
      EACH_CELL(i, j, width, part == 0 ? tile.height + 2 * reach_y : rows.count) {
        mend_element(frame, filter, tile, plane, size,
                     part == 0 ? end_at(sides, i) : max(first, 0) + i,
                     part == 0 ? top + j : end_at(rows, j));
      }
    }
  }
  BARRIER();
}

// Stages the tile and its halo, and waits for the work-group.
INLINE void stage_tile(const Frame* frame, const Arguments* arguments, const int* filter, Tile tile,
                       Local arena) {
  const Plane plane = stage_plane(arena, 0, SOURCE_SIZE);
  const int origin = tile.x * CHANNELS;
  const int halo = ROUND_UP(HALO_X * CHANNELS, UNIT);
  const Region region = {{element_at(plane, SOURCE_SIZE, -halo, -HALO_Y), plane.pitch},
                         origin - halo,
                         origin - HALO_X * CHANNELS,
                         origin + (tile.width + HALO_X) * CHANNELS,
                         tile.y - HALO_Y};
  const int rows = RAGGED && tile.height == 0 ? 0 : tile.height + 2 * HALO_Y;
  fetch_first_tile(frame, arguments, tile);
  begin_kernel();
  start_region(frame, filter, region, (TILE_ELEMENTS + 2 * halo) / UNIT, rows,
               TILE_ROWS + 2 * HALO_Y);
  fetch_later_tile(frame, arguments);
  end_region(frame, filter, region, rows,
             HALO_X * CHANNELS * (TILE_ROWS + 2 * HALO_Y) <= 2 * THREADS);
}

// Runs the statement for each `element` that starts a run of the tile or of the REACH around it,
// and each `y` that starts ROWS of those.
#define EACH_TASK(element, y)                                                                      \
  const int reach = OWN(REACH_X_) * CHANNELS;                                                      \
  const int first = -ROUND_UP(reach, RUN);                                                         \
  const Share share = fixed_share((TILE_ELEMENTS + reach - first + RUN - 1) / RUN);                \
  const int element = first + share.column * RUN;                                                  \
  const int end = element < tile.width * CHANNELS + reach ? tile.height + OWN(REACH_Y_) : -HALO_Y; \
  const bool once = share.step * ROWS >= TILE_ROWS + 2 * OWN(REACH_Y_);                            \
  NO_UNROLL                                                                                        \
  for (int y = share.row * ROWS - OWN(REACH_Y_), round = 0; y < end && !(once && round > 0);       \
       y += share.step * ROWS, ++round)
