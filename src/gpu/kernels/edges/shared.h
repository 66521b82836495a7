// What the host and the kernels of Edges, in plan/regions.hpp, agree on.
//
// A cell is 32 columns of two rows. Any two of its pixels in adjacent columns touch, so a run of
// columns that have a peak is connected. A tile is 8 x 32 cells, of which the last row and the
// first pixels of the last column are also the next tiles'. Runs there are ports: only they are
// nodes of the image's forest.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
#endif

#define CELL_COLUMNS 8
#define CELL_ROWS 32
#define CELLS (CELL_COLUMNS * CELL_ROWS)
// The pixels that are a tile's alone.
#define EDGE_TILE_WIDTH (32 * (CELL_COLUMNS - 1))
#define EDGE_TILE_HEIGHT (2 * (CELL_ROWS - 1))
// For the 16 runs of each cell at its top, and for one run of each at its left.
#define PORTS_OF_TILE (16 * (CELL_COLUMNS - 1) + CELL_ROWS)
#define NOTE_WORDS (CELLS + 8 * CELLS)

STRUCT(EdgeParameters) { int low, high; };

INLINE int edge_tiles_across(int width) { return (width - 1) / EDGE_TILE_WIDTH + 1; }
INLINE int edge_tiles_down(int height) { return (height - 1) / EDGE_TILE_HEIGHT + 1; }

INLINE int count_edge_tiles(int width, int height) {
  return edge_tiles_across(width) * edge_tiles_down(height);
}

// A multiple of 16.
INLINE int count_ports(int width, int height) {
  return (edge_tiles_across(width) + 1) * (edge_tiles_down(height) + 1) * PORTS_OF_TILE;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
