// Routines that move points: into another frame, onto an image, and into one cloud.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/lidar/cloud.h"
namespace foveal::dialect {
#endif

STRUCT(Pose) { float m[3][4]; };

// The identity, if there is no matrix.
INLINE Pose pose_of(Array matrix) {
  Pose pose;
  UNROLL
  for (int i = 0; i < 3; ++i) {
    UNROLL
    for (int j = 0; j < 4; ++j) pose.m[i][j] = is_given(matrix) ? float_at(matrix, i, j) : i == j;
  }
  return pose;
}

INLINE float along_row(const float* row, Point p) {
  return multiply32(row[0], p.x) + multiply32(row[1], p.y) + multiply32(row[2], p.z) + row[3];
}

INLINE Point moved(const Pose* pose, Point p) {
  const Point q = {along_row(pose->m[0], p), along_row(pose->m[1], p), along_row(pose->m[2], p)};
  return q;
}

// Rodrigues' formula, in half angles so that small ones lose nothing.
INLINE void store_pose(Point axis, Point shift, GLOBAL float* to) {
  const float angle = sqrt(fma(axis.z, axis.z, sum_of_squares(axis.x, axis.y)));
  const Turn turn = turn_of(0.5f * angle);
  const float scale = angle == 0.0f ? 0.5f : turn.sine / angle;
  const float q[3] = {axis.x * scale, axis.y * scale, axis.z * scale};
  UNROLL
  for (int i = 0; i < 3; ++i) {
    const int j = (i + 1) % 3, k = (i + 2) % 3;
    to[4 * i + i] = fma(sum_of_squares(q[j], q[k]), -2.0f, 1.0f);
    to[4 * i + j] = 2.0f * fma(q[i], q[j], multiply32(q[k], -turn.cosine));
    to[4 * i + k] = 2.0f * fma(q[i], q[k], multiply32(q[j], turn.cosine));
  }
  to[3] = shift.x, to[7] = shift.y, to[11] = shift.z;
}

STRUCT(PoseArrays) { Array rotation, translation, matrix; };
STRUCT(PoseNumbers) { int unused; };

INLINE Point vector_of(Array a) {
  Point p = {0.0f, 0.0f, 0.0f};
  if (is_given(a)) p.x = float_at(a, 0, 0), p.y = float_at(a, 1, 0), p.z = float_at(a, 2, 0);
  return p;
}

INLINE void make_pose(const PoseArrays* a, const PoseNumbers* n, int row) {
  (void)n, (void)row;
  store_pose(vector_of(a->rotation), vector_of(a->translation), floats(a->matrix));
}

// With a `lag`, that is one more column.
STRUCT(MoveArrays) { Array points, matrix, lag, count, moved, moved_count; };
STRUCT(MoveNumbers) {
  Layout layout;
  int rows;
};

INLINE void move_quad(const MoveArrays* a, const Pose* pose, int row) {
  const Quad in = load_quad(element_at(a->points, row, 0, 0));
  const Point p = {bits_float(in.x), bits_float(in.y), bits_float(in.z)};
  const Point q = moved(pose, p);
  store_quad(floats(a->moved) + 4 * (i64)row,
             make_quad(float_bits(q.x), float_bits(q.y), float_bits(q.z), in.w));
}

INLINE bool moves_quads(const MoveArrays* a, const MoveNumbers* n) {
  return has_quads(a->points, &n->layout) && !is_given(a->lag) && is_aligned(a->moved.start, 16);
}

INLINE void move_by(const MoveArrays* a, const MoveNumbers* n, const Pose* pose, int row) {
  const int count = count_of(a->count, a->points.rows);
  const int columns = n->layout.columns, width = columns + (is_given(a->lag) ? 1 : 0);
  GLOBAL float* to = floats(a->moved) + (i64)row * width;
  if (row == 0) *ints(a->moved_count) = count;
  if (row >= n->rows) return;
  if (row >= count) {
    for (int k = 0; k < width; ++k) to[k] = 0.0f;
  } else if (moves_quads(a, n)) {
    move_quad(a, pose, row);
  } else {
    const Point q = moved(pose, point_at(a->points, &n->layout, row));
    to[0] = q.x, to[1] = q.y, to[2] = q.z;
    for (int k = 3; k < columns; ++k) to[k] = column_at(a->points, &n->layout, row, k);
    if (is_given(a->lag)) to[columns] = float_at(a->lag, 0, 0);
  }
}

INLINE void move_point(const MoveArrays* a, const MoveNumbers* n, int row) {
  const Pose pose = pose_of(a->matrix);
  move_by(a, n, &pose, row);
}

STRUCT(ProjectArrays) {
  Array points, matrix, camera, distortion, count, pixels, depths, in_front;
};
STRUCT(ProjectNumbers) {
  Layout layout;
  int rows;
};

STRUCT(Camera) {
  Pose pose;
  float fx, skew, cx, fy, cy;
  float k[12];  // k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4
};

INLINE Camera camera_of(const ProjectArrays* a) {
  Camera c;
  c.pose = pose_of(a->matrix);
  c.fx = float_at(a->camera, 0, 0), c.skew = float_at(a->camera, 0, 1);
  c.cx = float_at(a->camera, 0, 2);
  c.fy = float_at(a->camera, 1, 1), c.cy = float_at(a->camera, 1, 2);
  UNROLL
  for (int i = 0; i < 12; ++i)
    c.k[i] = i < a->distortion.rows ? float_at(a->distortion, i, 0) : 0.0f;
  return c;
}

INLINE void project_by(const ProjectArrays* a, const ProjectNumbers* n, const Camera* c, int row) {
  Point p = {0.0f, 0.0f, 0.0f};
  float u = 0.0f, v = 0.0f;
  if (row < count_of(a->count, a->points.rows)) {
    p = moved(&c->pose, point_at(a->points, &n->layout, row));
    float x = p.x / p.z, y = p.y / p.z;
    if (is_given(a->distortion)) {
      const float* k = c->k;
      const float r2 = sum_of_squares(x, y), xy = 2.0f * x * y;
      const float radial = fma(fma(fma(k[4], r2, k[1]), r2, k[0]), r2, 1.0f) /
                           fma(fma(fma(k[7], r2, k[6]), r2, k[5]), r2, 1.0f);
      const float dx = fma(k[2], xy, fma(k[3], fma(2.0f * x, x, r2), fma(k[9], r2, k[8]) * r2));
      const float dy = fma(k[3], xy, fma(k[2], fma(2.0f * y, y, r2), fma(k[11], r2, k[10]) * r2));
      x = fma(x, radial, dx), y = fma(y, radial, dy);
    }
    u = p.z > 0.0f ? fma(c->fx, x, fma(c->skew, y, c->cx)) : bits_float(0x7fc00000);
    v = p.z > 0.0f ? fma(c->fy, y, c->cy) : bits_float(0x7fc00000);
  }
  floats(a->pixels)[2 * (i64)row] = u, floats(a->pixels)[2 * (i64)row + 1] = v;
  floats(a->depths)[row] = p.z;
  a->in_front.start[row] = p.z > 0.0f;
}

INLINE void project_point(const ProjectArrays* a, const ProjectNumbers* n, int row) {
  const Camera camera = camera_of(a);
  project_by(a, n, &camera, row);
}

#if HAS_FLOAT64
// A map's coordinates and a clock's seconds are too large for float32; their differences are not.
STRUCT(SweepsArrays) { Array poses, timestamps, world_to_current, matrices, lags; };
STRUCT(SweepsNumbers) { int unused; };

INLINE double double_at(Array a, int i, int j, int k) {
  return *(GLOBAL const double*)element_at(a, i, j, k);
}

INLINE void relate_sweep(const SweepsArrays* a, const SweepsNumbers* n, int sweep) {
  (void)n;
  const bool given = is_given(a->world_to_current);
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 4; ++j) {
      double sum = given && j == 3 ? double_at(a->world_to_current, i, 3, 0) : 0.0;
      for (int k = 0; k < 3; ++k) {
        // The inverse of a rotation is its transpose.
        const double back =
            given ? double_at(a->world_to_current, i, k, 0) : double_at(a->poses, 0, k, i);
        const double origin = !given && j == 3 ? double_at(a->poses, 0, k, 3) : 0.0;
        sum += multiply64(back, double_at(a->poses, sweep, k, j) - origin);
      }
      floats(a->matrices)[12 * sweep + 4 * i + j] = !given && sweep == 0 ? i == j : (float)sum;
    }
  }
  floats(a->lags)[sweep] =
      (float)(double_at(a->timestamps, 0, 0, 0) - double_at(a->timestamps, sweep, 0, 0));
}
#endif

STRUCT(JoinArrays) { Array sweeps, counts, points, count, found; };
STRUCT(JoinNumbers) {
  int columns;
  int capacity;
};

// Sweeps are packed, so a row of this routine is four numbers, wherever they fall.
INLINE void join_sweeps(const JoinArrays* a, const JoinNumbers* n, int row) {
  const int first = 4 * row;
  u32 four[4] = {0, 0, 0, 0};
  int count = 0, found = 0;
  for (int sweep = 0; sweep < a->counts.rows; ++sweep) {
    const int start = found * n->columns;
    found += int_at(a->counts, sweep, 0);
    if (found > n->capacity) continue;
    count = found;
    if (first + 4 <= start || first >= count * n->columns) continue;
    GLOBAL const u32* from = (GLOBAL const u32*)element_at(a->sweeps, sweep, 0, 0);
    UNROLL
    for (int k = 0; k < 4; ++k) {
      if (first + k >= start && first + k < count * n->columns) four[k] = from[first + k - start];
    }
  }
  store_four(words(a->points), first, (i64)n->capacity * n->columns,
             make_quad(four[0], four[1], four[2], four[3]));
  if (row == 0) *ints(a->count) = count, *ints(a->found) = found;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
