// Routines that take boxes one at a time, or a pair at a time.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/boxes/overlap.h"
namespace foveal::dialect {
#endif

STRUCT(ScoresArrays) { Array scores, threshold, count, keys; };
STRUCT(ScoresNumbers) { int unused; };

INLINE void key_score(const ScoresArrays* a, const ScoresNumbers* n, int row) {
  (void)n;
  u32 key = 0;
  if (row < count_of(a->count, a->scores.rows)) {
    const float score = float_at(a->scores, row, 0);
    const bool passes =
        is_given(a->threshold) ? score > float_at(a->threshold, 0, 0) : score == score;
    if (passes) key = descending_key(score);
  }
  words(a->keys)[row] = key;
}

STRUCT(PairsArrays) { Array first, second, first_count, second_count, iou; };
STRUCT(PairsNumbers) {
  int columns;
  int volumes;
};

INLINE float pair_iou(const PairsArrays* a, const PairsNumbers* n, int i, int j) {
  // Most pairs are far apart, and need no sine. No corner is further out than half of two sides.
  const float reach = (float_at(a->first, i, 3) + float_at(a->first, i, 4)) +
                      (float_at(a->second, j, 3) + float_at(a->second, j, 4));
  const float dx = float_at(a->first, i, 0) - float_at(a->second, j, 0);
  const float dy = float_at(a->first, i, 1) - float_at(a->second, j, 1);
  if (!(4.0f * sum_of_squares(dx, dy) <= reach * reach)) return 0.0f;
  const Footprint p = footprint_at(a->first, i), q = footprint_at(a->second, j);
  float heights[2] = {1.0f, 1.0f};
  float common = 1.0f;
  if (n->volumes != 0) {
    heights[0] = float_at(a->first, i, 5), heights[1] = float_at(a->second, j, 5);
    const float dz = fabs(float_at(a->first, i, 2) - float_at(a->second, j, 2));
    common = lesser(lesser(heights[0], heights[1]), fma(heights[0] + heights[1], 0.5f, -dz));
  }
  return share_of_union(multiply32(footprint_area(p), heights[0]),
                        multiply32(footprint_area(q), heights[1]),
                        multiply32(common_area(p, q), common));
}

INLINE void compare_pair(const PairsArrays* a, const PairsNumbers* n, int pair) {
  const int i = pair / n->columns, j = pair % n->columns;
  const bool counts =
      i < count_of(a->first_count, a->first.rows) && j < count_of(a->second_count, a->second.rows);
  floats(a->iou)[pair] = counts ? pair_iou(a, n, i, j) : 0.0f;
}

STRUCT(MoveBoxesArrays) { Array boxes, transform, indices, count, size, moved; };
STRUCT(MoveBoxesNumbers) {
  int format;
  int target_format;
};

// The ends of a box's image along one axis.
INLINE void move_sides(const MoveBoxesArrays* a, Bounds box, int axis, float* low, float* high) {
  const float by_x = float_at(a->transform, axis, 0), by_y = float_at(a->transform, axis, 1);
  const float shift = float_at(a->transform, axis, 2);
  *low = fma(by_x, by_x < 0.0f ? box.right : box.left,
             fma(by_y, by_y < 0.0f ? box.bottom : box.top, shift));
  *high = fma(by_x, by_x < 0.0f ? box.left : box.right,
              fma(by_y, by_y < 0.0f ? box.top : box.bottom, shift));
  if (!is_given(a->size)) return;
  *low = clamped(*low, 0.0f, float_at(a->size, axis, 0));
  *high = clamped(*high, 0.0f, float_at(a->size, axis, 0));
}

INLINE void move_box(const MoveBoxesArrays* a, const MoveBoxesNumbers* n, int row) {
  const bool picks = is_given(a->indices);
  int from = row < count_of(a->count, picks ? a->indices.rows : a->boxes.rows) ? row : -1;
  if (picks && from >= 0) from = int_at(a->indices, row, 0);
  const bool exists = from >= 0 && from < a->boxes.rows;
  UNROLL
  for (int axis = 0; axis < 2; ++axis) {
    float low = 0.0f, high = 0.0f;
    if (exists) move_sides(a, bounds_at(a->boxes, from, n->format), axis, &low, &high);
    GLOBAL float* to = floats(a->moved) + 4 * (i64)row + axis;
    to[0] = n->target_format == CXCYWH ? 0.5f * (low + high) : low;
    to[2] = n->target_format == XYXY ? high : high - low;
  }
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
