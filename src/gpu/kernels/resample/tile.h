// What the resampling kernels share: a work-group's tile of the output, and writing it.
// If FILLS, the first four parameters are the samples of a margin.

// In the order of Sampling.
#define NEAREST 0
#define LINEAR_FIXED 1
#define LINEAR_EXACT 2
#define LINEAR_FLOAT 3
#define SUMS 4
#define WINDOW 5

// `right` and `bottom` are the first positions past it.
STRUCT(Region) {
  int left;
  int top;
  int right;
  int bottom;
};

// In a list, the tile may lie below its image. It then has no rows, but its corners still have
// entries to read: PoCL miscompiles a return before a barrier, so only NVIDIA's GPUs leave at once.
INLINE Region tile_of(const Frame* frame) {
  const Tiling tiling = frame->tiling;
  const int row = row_of(frame, GROUP_X);
  const int left = (GROUP_X - row * tiling.columns) * tiling.tile_width;
  const int top = RAGGED ? (int)min((i64)row * tiling.tile_height, (i64)tiling.height)
                         : row * tiling.tile_height;
  const Region tile = {left, top, min(left + tiling.tile_width, tiling.width),
                       min(top + tiling.tile_height, tiling.height)};
  const Region none = {0, 1, 1, 1};
  return RAGGED && top >= tiling.height ? none : tile;
}

INLINE bool is_empty(Region region) { return RAGGED && region.top >= region.bottom; }

INLINE GLOBAL const Quad* entry_of(GLOBAL const Quad* tables, Axis axis, int index) {
  return tables + (u32)(axis.table + index * axis.stride);
}

INLINE bool in_margin(Axis axis, int index) {
  return FILLS && (u32)(axis.first + index) >= (u32)axis.target;
}

INLINE void fill_margin(const Frame* frame, const int* parameters, int x, int y, u32* samples) {
  if (!in_margin(frame->tiling.x, x) && !in_margin(frame->tiling.y, y)) return;
  UNROLL
  for (int c = 0; c < SAMPLES; ++c) samples[c] = parameters[c];
}

// Whether neighbouring positions are neighbours in memory.
INLINE bool has_runs(int format) { return stepping_of(format) == DENSE && !shift_x_of(format); }
