// The rules of a search along rows. The host compiler includes this file too.
//
// Candidate i of the left image's column x is the right image's column first_candidate() + i, so
// that 0 is the greatest disparity. The first of equal costs wins.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
#endif

STRUCT(RowSearchParameters) {
  int candidates;  // a multiple of 16
  int least;       // disparity
  int block;       // odd
  int level;       // of a pixel with no texture; none is over twice this
  int texture;     // that a block must have
  int margin;      // in percent, by which the best must beat all but its neighbours
  int even_rows;   // whether the last of an odd number of rows is taken as having no texture
};

INLINE int greatest_disparity(RowSearchParameters search) {
  return search.least + search.candidates - 1;
}

INLINE int no_disparity(RowSearchParameters search) { return (search.least - 1) * 16; }

// The columns from the one up to the other have a disparity.
INLINE int first_searched(RowSearchParameters search) {
  return max(greatest_disparity(search), 0) + search.block / 2;
}

INLINE int end_searched(RowSearchParameters search, int width) {
  return min(width - search.block / 2, width + search.least);
}

INLINE int textured_rows(RowSearchParameters search, int height) {
  return search.even_rows != 0 ? height & ~1 : height;
}

INLINE int first_candidate(RowSearchParameters search, int x, int width) {
  return max(min(x - greatest_disparity(search), width - search.candidates), 0);
}

// A candidate that costs no more than this is a rival.
INLINE int rival_cost(RowSearchParameters search, int best) {
  return search.margin > 0 ? best + best * search.margin / 100 : -1;
}

// In sixteenths of a pixel, from the costs of the best candidate and its neighbours.
INLINE int disparity_of(RowSearchParameters search, int candidate, int before, int best,
                        int after) {
  const int slope = 2 * (max(before, after) - best);
  const bool between = candidate > 0 && candidate < search.candidates - 1 && slope != 0;
  const int fraction = between ? (after - before) * 256 / slope : 0;
  return ((greatest_disparity(search) - candidate) * 256 + fraction + 15) >> 4;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
