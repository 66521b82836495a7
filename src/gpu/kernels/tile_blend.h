// Blending the levels of the four nearest tiles.

// The tiles along one axis.
STRUCT(Tiles) {
  int count;
  int side;
  float per_pixel;
};

// A pixel's cell along one axis, and the weight of the cell's second tile.
STRUCT(Between) {
  int cell;
  float weight;
};

INLINE Tiles tiles_along(const Frame* frame, int tiles_x, int tiles_y, bool across) {
  const bool padded = pads_tiles(frame->tiling.width, frame->tiling.height, tiles_x, tiles_y);
  const int count = across ? tiles_x : tiles_y;
  const int side = tile_side(across ? frame->tiling.width : frame->tiling.height, count, padded);
  const Tiles tiles = {count, side, 1.0f / (float)side};
  return tiles;
}

INLINE Between between_tiles(int at, Tiles tiles) {
  const float position = among_tiles(at, tiles.per_pixel);
  const Between between = {cell_at(position, tiles.count), position - floor(position)};
  return between;
}

// A level as the low bits of 2^23 becomes a float sooner than by a conversion.
#define LEVEL_BIAS 0x4b000000

// `four` are the biased levels at the upper left and right, and then the lower left and right.
INLINE u32 blend_four(const u32* four, Between across, Between down) {
  float levels[4];
  UNROLL
  for (int k = 0; k < 4; ++k) levels[k] = bits_float(four[k]) - bits_float(LEVEL_BIAS);
  return from_float(blend_levels(blend_levels(levels[0], levels[1], across.weight),
                                 blend_levels(levels[2], levels[3], across.weight), down.weight),
                    SAMPLE_TYPE);
}
