// Reading points, as float rows or packed records, and finding their cells.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/routine/math.h"
namespace foveal::dialect {
#endif

#define MAX_FIELDS 16

// As lidar::FieldType.
#define FIELD_INT8 1
#define FIELD_INT16 3
#define FIELD_INT32 5
#define FIELD_FLOAT32 7
#define FIELD_FLOAT64 8
#define FIELD_INT64 9

STRUCT(Layout) {
  int columns;
  int packed;  // rows are records of bytes, with these fields
  int offsets[MAX_FIELDS];
  int types[MAX_FIELDS];
};

INLINE int field_size(int type) {
  return type >= FIELD_FLOAT64 ? 8 : type >= FIELD_INT32 ? 4 : (type + 1) / 2;
}

// A little-endian number of up to four bytes, at any address.
INLINE u32 load_unsigned(GLOBAL const u8* from, i64 stride, int size) {
  if (size == 4 && stride == 1 && is_aligned(from, 4)) return *(GLOBAL const u32*)from;
  u32 bits = 0;
  for (int i = 0; i < size; ++i) bits |= (u32)from[i * stride] << 8 * i;
  return bits;
}

// The float nearest to a float64, which not every device has.
INLINE float narrowed(u32 high, u32 low) {
  const int exponent = (int)(high >> 20 & 0x7ff) - 896;
  const u32 fraction = (high & 0xfffff) << 5 | low >> 27 | ((low & 0x7ffffff) != 0);
  u32 bits = exponent == 0x7ff - 896 && fraction != 0 ? 0x7fc00000 : 0x7f800000;
  if (exponent < 255) {
    const int dropped = min(2 + max(1 - exponent, 0), 28);
    const u32 whole = fraction | 1 << 25;
    bits = ((whole + (1 << (dropped - 1)) - 1 + (whole >> dropped & 1)) >> dropped) +
           (max(exponent - 1, 0) << 23);
  }
  return bits_float(bits | (high & 0x80000000));
}

INLINE float load_field(GLOBAL const u8* from, i64 stride, int type) {
  const int size = field_size(type);
  const u32 low = load_unsigned(from, stride, min(size, 4));
  if (type == FIELD_FLOAT32) return bits_float(low);
  if (size < 8) {
    const int spare = 32 - 8 * size;
    return type % 2 != 0 ? (float)((int)(low << spare) >> spare) : (float)low;
  }
  const u32 high = load_unsigned(from + 4 * stride, stride, 4);
  if (type == FIELD_FLOAT64) return narrowed(high, low);
  if (type == FIELD_INT64 || high >> 31 == 0) return (float)((i64)(int)high * 0x100000000 + low);
  // Halved, with the last bit kept for rounding.
  return 2.0f * (float)((i64)high << 31 | low >> 1 | (low & 1));
}

INLINE float column_at(Array points, const Layout* layout, int row, int column) {
  if (layout->packed == 0) return float_at(points, row, column);
  return load_field(element_at(points, row, layout->offsets[column], 0), points.strides[1],
                    layout->types[column]);
}

STRUCT(Point) { float x, y, z; };

INLINE Point point_at(Array points, const Layout* layout, int row) {
  const Point p = {column_at(points, layout, row, 0), column_at(points, layout, row, 1),
                   column_at(points, layout, row, 2)};
  return p;
}

// Whether each point is one aligned quad.
INLINE bool has_quads(Array points, const Layout* layout) {
  return layout->packed == 0 && layout->columns == 4 && points.strides[1] == 4 &&
         points.strides[0] % 16 == 0 && is_aligned(points.start, 16);
}

INLINE void copy_point(Array points, const Layout* layout, int row, GLOBAL float* to) {
  if (has_quads(points, layout) && is_aligned(to, 16)) {
    store_quad(to, load_quad(element_at(points, row, 0, 0)));
    return;
  }
  for (int k = 0; k < layout->columns; ++k) to[k] = column_at(points, layout, row, k);
}

STRUCT(Cells) {
  float lo[3], hi[3], voxel[3];
  int sizes[3];
  int drops_edges;
};

INLINE int cell_along(const Cells* grid, int axis, float at) {
  const float cell = floor((at - grid->lo[axis]) / grid->voxel[axis]);
  const float last = (float)(grid->sizes[axis] - 1);
  const bool inside = grid->drops_edges != 0 ? (cell >= 0.0f) & (cell <= last)
                                             : (at >= grid->lo[axis]) & (at < grid->hi[axis]);
  return (int)(inside ? lesser(cell, last) : -1.0f);
}

// Cells are numbered in the order of (z, y, x). A point outside has -1.
INLINE int cell_of(const Cells* grid, Point p) {
  const int x = cell_along(grid, 0, p.x), y = cell_along(grid, 1, p.y),
            z = cell_along(grid, 2, p.z);
  return (x | y | z) < 0 ? -1 : (z * grid->sizes[1] + y) * grid->sizes[0] + x;
}

INLINE void store_coords(const Cells* grid, int cell, GLOBAL int* to) {
  const int row = cell / grid->sizes[0];
  to[0] = cell < 0 ? -1 : row / grid->sizes[1];
  to[1] = cell < 0 ? -1 : row % grid->sizes[1];
  to[2] = cell < 0 ? -1 : cell % grid->sizes[0];
}

// Stores the words from `first` on, as far as they are before `end`.
INLINE void store_four(GLOBAL u32* to, i64 first, i64 end, Quad quad) {
  if (first + 4 <= end && is_aligned(to + first, 16)) {
    store_quad(to + first, quad);
    return;
  }
  if (first < end) to[first] = quad.x;
  if (first + 1 < end) to[first + 1] = quad.y;
  if (first + 2 < end) to[first + 2] = quad.z;
  if (first + 3 < end) to[first + 3] = quad.w;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
