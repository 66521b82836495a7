// How much two boxes overlap, upright or turned.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/routine/math.h"
namespace foveal::dialect {
#endif

STRUCT(Bounds) { float left, top, right, bottom; };

// In the order of BoxFormat.
#define XYXY 0
#define XYWH 1
#define CXCYWH 2

INLINE Bounds bounds_at(Array boxes, int row, int format) {
  Bounds box = {float_at(boxes, row, 0), float_at(boxes, row, 1), float_at(boxes, row, 2),
                float_at(boxes, row, 3)};
  if (format == XYWH) box.right += box.left, box.bottom += box.top;
  if (format == CXCYWH) {
    const float x = multiply32(box.right, 0.5f), y = multiply32(box.bottom, 0.5f);
    box.right = box.left + x, box.bottom = box.top + y;
    box.left -= x, box.top -= y;
  }
  return box;
}

INLINE bool meet(Bounds a, Bounds b) {
  return (a.left <= b.right) & (b.left <= a.right) & (a.top <= b.bottom) & (b.top <= a.bottom);
}

// Of two areas or volumes and their common part. Never NaN.
INLINE float share_of_union(float a, float b, float common) {
  const float share = common / (a + b - common);
  return common > 0.0f && share > 0.0f ? share : 0.0f;
}

INLINE float area_of(Bounds box) { return multiply32(box.right - box.left, box.bottom - box.top); }

INLINE float upright_iou(Bounds a, Bounds b) {
  const float width = lesser(a.right, b.right) - greater(a.left, b.left);
  const float height = lesser(a.bottom, b.bottom) - greater(a.top, b.top);
  return share_of_union(area_of(a), area_of(b), width > 0.0f ? multiply32(width, height) : 0.0f);
}

// A 3-D box from above.
STRUCT(Footprint) {
  float x, y;
  float half_length, half_width;
  float yaw;
  Turn turn;
};

INLINE Footprint footprint_at(Array boxes, int row) {
  const float yaw = float_at(boxes, row, 6);
  const Footprint footprint = {float_at(boxes, row, 0),
                               float_at(boxes, row, 1),
                               multiply32(float_at(boxes, row, 3), 0.5f),
                               multiply32(float_at(boxes, row, 4), 0.5f),
                               yaw,
                               turn_of(yaw)};
  return footprint;
}

INLINE float footprint_area(Footprint box) {
  return multiply32(4.0f * box.half_length, box.half_width);
}

// The integral of x dy along an edge, once all its points are moved to the nearest ones in the box
// |x| <= a, |y| <= b. Around a polygon, these add up to the area that it shares with the box. No
// case is special, so edges that coincide are as accurate as any.
INLINE float clamped_edge(float x0, float y0, float x1, float y1, float a, float b) {
  const float from = clamped(y0, -b, b), to = clamped(y1, -b, b);
  if (from == to) return 0.0f;
  const float first = fma((from - y0) / (y1 - y0), x1 - x0, x0);
  const float last = fma((to - y0) / (y1 - y0), x1 - x0, x0);
  const float low = lesser(first, last), high = greater(first, last);
  const float start = clamped(low, -a, a), end = clamped(high, -a, a);
  const float below = greater(lesser(high, -a) - low, 0.0f);
  const float above = greater(high - greater(low, a), 0.0f);
  const float whole = below + above + (end - start);
  const float sum = fma(end - start, 0.5f * (start + end), multiply32(a, above - below));
  return multiply32(whole > 0.0f ? sum / whole : start, to - from);
}

INLINE float common_area(Footprint p, Footprint q) {
  // All in the frame of `p`, where `q` has the centre (x, y) and the half axes u and v.
  const float dx = q.x - p.x, dy = q.y - p.y;
  const float x = fma(dx, p.turn.cosine, multiply32(dy, p.turn.sine));
  const float y = fma(dy, p.turn.cosine, -multiply32(dx, p.turn.sine));
  const Turn turn = turn_of(q.yaw - p.yaw);
  const float c = turn.cosine, s = turn.sine, a = p.half_length, b = p.half_width;
  const float ux = multiply32(c, q.half_length), uy = multiply32(s, q.half_length);
  const float vx = multiply32(-s, q.half_width), vy = multiply32(c, q.half_width);
  // Boxes with a line between them share exactly nothing, and so do those with no area.
  const bool overlap =
      fabs(x) < a + fabs(ux) + fabs(vx) && fabs(y) < b + fabs(uy) + fabs(vy) &&
      fabs(fma(x, c, multiply32(y, s))) < fma(a, fabs(c), fma(b, fabs(s), q.half_length)) &&
      fabs(fma(y, c, multiply32(x, -s))) < fma(a, fabs(s), fma(b, fabs(c), q.half_width)) &&
      a > 0.0f && b > 0.0f && q.half_length > 0.0f && q.half_width > 0.0f;
  if (!overlap) return 0.0f;
  const float x0 = x + ux + vx, x1 = x - ux + vx, x2 = x - ux - vx, x3 = x + ux - vx;
  const float y0 = y + uy + vy, y1 = y - uy + vy, y2 = y - uy - vy, y3 = y + uy - vy;
  const float area = (clamped_edge(x0, y0, x1, y1, a, b) + clamped_edge(x2, y2, x3, y3, a, b)) +
                     (clamped_edge(x1, y1, x2, y2, a, b) + clamped_edge(x3, y3, x0, y0, a, b));
  return clamped(area, 0.0f, lesser(footprint_area(p), footprint_area(q)));
}

INLINE float footprint_iou(Footprint p, Footprint q) {
  return share_of_union(footprint_area(p), footprint_area(q), common_area(p, q));
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
