// The pixels of a histogram's tiles.
#pragma once

#include <algorithm>

#include "cpu/sweep.hpp"
#include "gpu/kernels/border.h"
#include "plan/histogram.hpp"

namespace foveal::cpu {

/// An image's tiles along one axis.
struct TileAxis {
  int length;
  int count;
  int side;

  int cell_start(int cell) const { return dialect::cell_start(cell, side, count, length); }
  int tile_of_cell(int cell, int second) const {
    return dialect::tile_of_cell(cell, second, count);
  }
};

struct TileGrid {
  TileGrid(const Extent& size, int tiles_x, int tiles_y) {
    const Extent tile = tile_size(size, tiles_x, tiles_y);
    across = {static_cast<int>(size.width), tiles_x, static_cast<int>(tile.width)};
    down = {static_cast<int>(size.height), tiles_y, static_cast<int>(tile.height)};
  }

  /// As Run's, over the tiles from `first` up to `end` of one `row` of them. The pixels of the
  /// padding are their mirror images.
  template <class Use>
  void for_each_piece(int row, int first, int end, Use use) const {
    const int right = end * across.side;
    for (int y = row * down.side; y < (row + 1) * down.side; ++y) {
      for (int x = first * across.side; x < right;) {
        const int count = std::clamp(std::min(right, across.length) - x, 1, kPiecePixels);
        use(dialect::border_index(x, across.length, BORDER_REFLECT101),
            dialect::border_index(y, down.length, BORDER_REFLECT101), count);
        x += count;
      }
    }
  }

  TileAxis across{};
  TileAxis down{};
};

}  // namespace foveal::cpu
