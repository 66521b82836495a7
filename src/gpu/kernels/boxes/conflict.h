// What suppression works on, and when one candidate rules out another.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/boxes/overlap.h"
namespace foveal::dialect {
#endif

// Measures, of which `threshold` is the limit.
#define UPRIGHT_IOU 0
#define FOOTPRINT_IOU 1
#define DISTANCE 2          // closer than the threshold
#define SQUARED_DISTANCE 3  // at most the threshold

// The sizes of what kernels/boxes/suppress.h keeps.
#define CHUNK 32        // slots with bounds in common
#define RANK_BLOCK 256  // ranks that are settled together
#define LINK_WORDS 20   // for each rank

// Candidates lie in slots, in the order of the input. Their ranks go by score.
STRUCT(SuppressArrays) {
  Array boxes, labels, threshold, search_distance;
  Array positions, order, ranks, candidates;
  Array indices, count, found;
  Array shapes, reaches, chunks, links, kept_bits, kept_slots;
};

STRUCT(SuppressNumbers) {
  int measure;
  int format;          // of upright boxes
  int greedy;          // else a candidate that was ruled out still rules out others
  int by_label;        // only equal labels compete
  int needs_label;     // a candidate with a negative label takes no part
  float least_radius;  // replaces a radius that is not positive
  int ranks;           // how many of the best candidates take part
  int capacity;
};

// An upright box has its bounds in the first four members.
STRUCT(Shape) {
  Footprint footprint;
  int label;
};

STRUCT(Rule) {
  int measure;
  float threshold;
  float squared_search;
  // Boxes over an IoU threshold share more than this of the sum of their areas, and so of the sum
  // of their widths. It has room for rounding.
  float least_share;
};

INLINE Rule rule_of(const SuppressArrays* a, const SuppressNumbers* n) {
  Rule rule = {n->measure, float_at(a->threshold, 0, 0), bits_float(0x7f800000), 0.0f};
  if (rule.measure == DISTANCE) {
    const float radius = rule.threshold > 0.0f ? rule.threshold : n->least_radius;
    rule.threshold = radius * radius;
  }
  if (rule.measure <= FOOTPRINT_IOU) {
    rule.threshold = clamped(rule.threshold, 0.0f, 1.0f);
    rule.least_share = rule.threshold / (1.0f + rule.threshold) * 0.999f;
  }
  if (is_given(a->search_distance)) {
    const float distance = float_at(a->search_distance, 0, 0);
    rule.squared_search = distance * distance;
  }
  return rule;
}

INLINE Bounds upright(Shape shape) {
  const Footprint f = shape.footprint;
  const Bounds box = {f.x, f.y, f.half_length, f.half_width};
  return box;
}

INLINE bool takes_part(const SuppressArrays* a, const SuppressNumbers* n, int position) {
  return n->needs_label == 0 || int_at(a->labels, position, 0) >= 0;
}

INLINE Shape shape_at(const SuppressArrays* a, const SuppressNumbers* n, int position) {
  Shape shape = {{0.0f, 0.0f, 0.0f, 0.0f, 0.0f, {0.0f, 0.0f}}, 0};
  if (n->by_label != 0) shape.label = int_at(a->labels, position, 0);
  if (n->measure == UPRIGHT_IOU) {
    const Bounds box = bounds_at(a->boxes, position, n->format);
    shape.footprint.x = box.left, shape.footprint.y = box.top;
    shape.footprint.half_length = box.right, shape.footprint.half_width = box.bottom;
  } else if (n->measure == FOOTPRINT_IOU) {
    shape.footprint = footprint_at(a->boxes, position);
  } else {
    shape.footprint.x = float_at(a->boxes, position, 0);
    shape.footprint.y = float_at(a->boxes, position, 1);
  }
  return shape;
}

// Bounds that meet nothing, and add nothing to others.
INLINE Bounds no_bounds() {
  const float far = bits_float(0x7f800000);
  const Bounds none = {far, far, -far, -far};
  return none;
}

// Shapes that conflict have reaches that meet.
INLINE Bounds reach_of(Rule rule, Shape shape) {
  Bounds reach = upright(shape);
  if (rule.measure == UPRIGHT_IOU) {
    const float share = area_of(reach) > 1e-30f ? rule.least_share : 0.0f;
    const float x =
        fma(reach.right - reach.left, share, (fabs(reach.left) + fabs(reach.right)) * -1e-6f);
    const float y =
        fma(reach.bottom - reach.top, share, (fabs(reach.top) + fabs(reach.bottom)) * -1e-6f);
    reach.left += x, reach.right -= x, reach.top += y, reach.bottom -= y;
  } else {
    const Footprint f = shape.footprint;
    const float c = fabs(f.turn.cosine), s = fabs(f.turn.sine);
    const bool round = rule.measure != FOOTPRINT_IOU;
    const float x = round ? 0.5f * sqrt(rule.threshold) : fma(f.half_length, c, f.half_width * s);
    const float y = round ? x : fma(f.half_length, s, f.half_width * c);
    // With room for every rounding.
    const float more = fma(x + y, 1e-3f, fma(fabs(f.x) + fabs(f.y), 1e-6f, 1e-18f));
    reach.left = f.x - (x + more), reach.right = f.x + (x + more);
    reach.top = f.y - (y + more), reach.bottom = f.y + (y + more);
  }
  return reach.left <= reach.right && reach.top <= reach.bottom ? reach : no_bounds();
}

// True of upright boxes that conflict, and of few others.
INLINE bool nearly_conflict(Rule rule, Bounds a, Bounds b) {
  const float width = lesser(a.right, b.right) - greater(a.left, b.left);
  const float height = lesser(a.bottom, b.bottom) - greater(a.top, b.top);
  return (width > 0.0f) &
         (fma(width, height, 1e-37f) > rule.least_share * (area_of(a) + area_of(b)));
}

INLINE bool conflict(Rule rule, Shape earlier, Shape later) {
  if (earlier.label != later.label) return false;
  if (rule.measure == UPRIGHT_IOU)
    return upright_iou(upright(earlier), upright(later)) > rule.threshold;
  const Footprint p = earlier.footprint, q = later.footprint;
  const float squared = sum_of_squares(q.x - p.x, q.y - p.y);
  if (rule.measure == DISTANCE) return squared < rule.threshold;
  if (rule.measure == SQUARED_DISTANCE) return squared <= rule.threshold;
#ifdef NO_FOOTPRINTS  // which would cost the other measures registers
  return false;
#else
  return squared <= rule.squared_search && footprint_iou(p, q) > rule.threshold;
#endif
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
