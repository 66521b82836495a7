// Routines from the compacted result of a pattern in plan/peaks.hpp to points and scores.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/routine/arrays.h"
namespace foveal::dialect {
#endif

INLINE void store_point(Array points, Array scores, int row, int position, int pitch, float score) {
  const int y = position / pitch;
  floats(points)[2 * row] = (float)(position - y * pitch);
  floats(points)[2 * row + 1] = (float)y;
  floats(scores)[row] = score;
}

// In raster order.
STRUCT(ListedArrays) {
  Array positions, strengths, count;
  Array points, scores;
};

STRUCT(ListedNumbers) { int pitch; };

INLINE void list_point(const ListedArrays* a, const ListedNumbers* n, int row) {
  if (row < *ints(a->count)) {
    store_point(a->points, a->scores, row, ints(a->positions)[row], n->pitch,
                (float)(ints(a->strengths)[row] - 1));
  } else {
    floats(a->points)[2 * row] = floats(a->points)[2 * row + 1] = floats(a->scores)[row] = 0;
  }
}

// The strongest first, leaving out each that is near a stronger one that stays. The candidates come
// sorted the other way, so that the later of two equal ones is taken first.
STRUCT(SpacedArrays) {
  Array positions, order, keys, candidates;
  Array points, scores, count, found;
  Array grid;  // the position of the point that each cell has, or 0
};

STRUCT(SpacedNumbers) {
  int pitch;
  int capacity;
  int squared_distance;  // the least that is allowed
  int cell;              // so small that one holds one point, and near points are two cells apart
  int columns, rows;     // of the grid, with a margin of two cells
};

STRUCT(Spot) { int x, y; };

INLINE Spot spot_at(const SpacedNumbers* n, int position) {
  const Spot spot = {position % n->pitch, position / n->pitch};
  return spot;
}

INLINE bool are_near(const SpacedNumbers* n, Spot a, Spot b) {
  const int dx = min(max(a.x - b.x, b.x - a.x), 32767);
  const int dy = min(max(a.y - b.y, b.y - a.y), 32767);
  return dx * dx + dy * dy < n->squared_distance;
}

INLINE GLOBAL int* cell_of(const SpacedArrays* a, const SpacedNumbers* n, Spot spot) {
  return ints(a->grid) + (spot.y / n->cell + 2) * n->columns + spot.x / n->cell + 2;
}

INLINE bool has_room(const SpacedArrays* a, const SpacedNumbers* n, Spot spot) {
  GLOBAL const int* cell = cell_of(a, n, spot);
  int others[25];
  UNROLL
  for (int i = 0; i < 25; ++i) others[i] = cell[(i / 5 - 2) * n->columns + i % 5 - 2];
  bool room = true;
  UNROLL
  for (int i = 0; i < 25; ++i)
    room = room && !(others[i] != 0 && are_near(n, spot, spot_at(n, others[i])));
  return room;
}

INLINE int candidate_position(const SpacedArrays* a, int rank) {
  return ints(a->positions)[ints(a->order)[*ints(a->candidates) - 1 - rank]];
}

INLINE void store_candidate(const SpacedArrays* a, const SpacedNumbers* n, int rank, int row) {
  store_point(a->points, a->scores, row, candidate_position(a, rank), n->pitch,
              floats(a->keys)[*ints(a->candidates) - 1 - rank]);
}

// The search stops at the first point that does not fit.
INLINE void store_found(const SpacedArrays* a, const SpacedNumbers* n, int found) {
  *ints(a->count) = min(found, n->capacity);
  *ints(a->found) = min(found, n->capacity + 1);
}

// All that is needed if no two pixels are too near.
INLINE void take_strongest(const SpacedArrays* a, const SpacedNumbers* n, int row) {
  if (row == 0) store_found(a, n, *ints(a->candidates));
  if (row < min(*ints(a->candidates), n->capacity)) {
    store_candidate(a, n, row, row);
  } else if (row < n->capacity) {
    store_point(a->points, a->scores, row, 0, 1, 0);
  }
}

INLINE void clear_spaced(const SpacedArrays* a, const SpacedNumbers* n, int row) {
  if (row < n->capacity) store_point(a->points, a->scores, row, 0, 1, 0);
  if (row < n->columns * n->rows) ints(a->grid)[row] = 0;
}

#ifndef FOVEAL_KERNEL
inline void take_spaced(const SpacedArrays* a, const SpacedNumbers* n, int /*row*/) {
  int found = 0;
  for (int rank = 0; rank < *ints(a->candidates) && found <= n->capacity; ++rank) {
    const int position = candidate_position(a, rank);
    const Spot spot = spot_at(n, position);
    if (*cell_of(a, n, spot) != 0 || !has_room(a, n, spot)) continue;
    *cell_of(a, n, spot) = position;
    if (found < n->capacity) store_candidate(a, n, rank, found);
    ++found;
  }
  store_found(a, n, found);
}

}  // namespace foveal::dialect
#endif
