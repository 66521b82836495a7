// Routines over cells and voxels: a point's cell, a voxel's mean, pillars' features, the canvas.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/lidar/cloud.h"
namespace foveal::dialect {
#endif

STRUCT(IndexArrays) { Array points, count, cells; };
STRUCT(IndexNumbers) {
  Layout layout;
  Cells grid;
  int as_coords;
};

INLINE void index_point(const IndexArrays* a, const IndexNumbers* n, int row) {
  const bool counts = row < count_of(a->count, a->points.rows);
  const int cell = counts ? cell_of(&n->grid, point_at(a->points, &n->layout, row)) : -1;
  if (n->as_coords != 0) {
    store_coords(&n->grid, cell, ints(a->cells) + 3 * (i64)row);
  } else {
    ints(a->cells)[row] = cell;
  }
}

// Over sorted cells, in which those of -1 come last.
STRUCT(RunsArrays) { Array cells, count, starts, end; };
STRUCT(RunsNumbers) { int unused; };

INLINE void mark_run(const RunsArrays* a, const RunsNumbers* n, int row) {
  (void)n;
  GLOBAL const int* cells = ints(a->cells);
  const bool inside = cells[row] >= 0;
  a->starts.start[row] = inside && (row == 0 || cells[row - 1] != cells[row]);
  if (inside && (row + 1 == count_of(a->count, a->cells.rows) || cells[row + 1] < 0))
    *ints(a->end) = row + 1;
}

// As lidar::VoxelReduction.
#define VOXEL_MEAN 0
#define VOXEL_MAX 2

STRUCT(MeansArrays) {
  Array source, order, cells, starts, runs, end;
  Array points, counts, coords, count, found;
};
STRUCT(MeansNumbers) {
  Layout layout;
  Cells grid;
  int reduction;
  int capacity;
};

// A row is one column of a voxel. Sums go in the order of the input.
INLINE void reduce_run(const MeansArrays* a, const MeansNumbers* n, int row) {
  const int found = *ints(a->runs), voxel = row / n->layout.columns,
            column = row % n->layout.columns;
  if (row == 0) *ints(a->count) = min(found, n->capacity), *ints(a->found) = found;
  if (voxel >= n->capacity) return;
  int first = 0, end = 0;
  float result = 0.0f;
  if (voxel < found) {
    first = ints(a->starts)[voxel];
    end = voxel + 1 < found ? ints(a->starts)[voxel + 1] : *ints(a->end);
  }
  // Eight at a time, so that their loads overlap.
  for (int i = first; i < end; i += 8) {
    int rows[8];
    float values[8];
    UNROLL
    for (int k = 0; k < 8; ++k) rows[k] = ints(a->order)[min(i + k, end - 1)];
    if (n->layout.packed == 0) {
      UNROLL
      for (int k = 0; k < 8; ++k) values[k] = float_at(a->source, rows[k], column);
    } else {
      UNROLL
      for (int k = 0; k < 8; ++k) values[k] = column_at(a->source, &n->layout, rows[k], column);
    }
    UNROLL
    for (int k = 0; k < 8; ++k) {
      const float next =
          n->reduction == VOXEL_MAX ? greater(values[k], result) : result + values[k];
      if (i + k < end) result = i + k == first ? values[k] : next;
    }
  }
  floats(a->points)[row] =
      n->reduction == VOXEL_MEAN && end != 0 ? result / (float)(end - first) : result;
  if (column != 0) return;
  ints(a->counts)[voxel] = end - first;
  store_coords(&n->grid, end != 0 ? ints(a->cells)[first] : -1, ints(a->coords) + 3 * (i64)voxel);
}

STRUCT(PillarsArrays) {
  Array points, counts, coords;
  Array features;
  Array origins;  // of each pillar: its mean and its centre
};
STRUCT(PillarsNumbers) {
  Cells grid;
  int max_points;
  int columns;
  int features;
};

INLINE int points_in(const PillarsArrays* a, const PillarsNumbers* n, int pillar) {
  return max(min(int_at(a->counts, pillar, 0), n->max_points), 0);
}

INLINE float pillar_number(const PillarsArrays* a, int pillar, int point, int column) {
  return *(GLOBAL const float*)element_at(a->points, pillar, point, column);
}

// A row is one axis of a pillar.
INLINE void find_origins(const PillarsArrays* a, const PillarsNumbers* n, int row) {
  const int pillar = row / 3, axis = row % 3, count = points_in(a, n, pillar);
  float sum = 0.0f;
  for (int i = 0; i < count; i += 8) {
    float values[8];
    UNROLL
    for (int k = 0; k < 8; ++k)
      values[k] = i + k < count ? pillar_number(a, pillar, i + k, axis) : 0.0f;
    UNROLL
    for (int k = 0; k < 8; ++k) sum += values[k];
  }
  const float cell = (float)int_at(a->coords, pillar, 2 - axis) + 0.5f;
  GLOBAL float* origins = floats(a->origins) + 6 * (i64)pillar + axis;
  origins[0] = sum / (float)count;
  origins[3] = n->grid.lo[axis] + multiply32(cell, n->grid.voxel[axis]);
}

INLINE float feature_of(const PillarsArrays* a, const PillarsNumbers* n, int pillar, int point,
                        int feature) {
  const int origin = feature - n->columns;
  const float own = pillar_number(a, pillar, point,
                                  origin < 0   ? feature
                                  : origin < 3 ? origin
                                               : origin - 3);
  return origin < 0 ? own : own - floats(a->origins)[6 * (i64)pillar + origin];
}

// A row is four numbers of a pillar. Most lie past its points.
INLINE void write_features(const PillarsArrays* a, const PillarsNumbers* n, int row) {
  const int size = n->max_points * n->features, quads = (size + 3) / 4;
  const int pillar = (u32)row / quads, first = 4 * (row - pillar * quads);
  const int used = points_in(a, n, pillar) * n->features;
  u32 four[4] = {0, 0, 0, 0};
  if (first < used) {
    int point = (u32)first / n->features, feature = first - point * n->features;
    UNROLL
    for (int k = 0; k < 4; ++k) {
      if (first + k < used) four[k] = float_bits(feature_of(a, n, pillar, point, feature));
      if (++feature == n->features) feature = 0, ++point;
    }
  }
  store_four(words(a->features) + (i64)pillar * size, first, size,
             make_quad(four[0], four[1], four[2], four[3]));
}

STRUCT(CanvasArrays) {
  Array features, coords, count;
  Array canvas;
  Array pillars;  // at each cell, or -1
};
STRUCT(CanvasNumbers) {
  int width, height, channels;
  int size;  // of an element
};

#define CANVAS_CELLS 4     // that a row paints
#define CANVAS_CHANNELS 8  // of each

INLINE void clear_cells(const CanvasArrays* a, const CanvasNumbers* n, int row) {
  (void)n;
  store_quad(ints(a->pillars) + 4 * (i64)row, make_quad(~0u, ~0u, ~0u, ~0u));
}

// Of pillars in one cell, the last counts.
INLINE void claim_cell(const CanvasArrays* a, const CanvasNumbers* n, int row) {
  const int y = int_at(a->coords, row, 1), x = int_at(a->coords, row, 2);
  if (x < 0 || x >= n->width || y < 0 || y >= n->height) return;
#ifdef FOVEAL_KERNEL
  atomic_max(ints(a->pillars) + y * n->width + x, row);
  // Painting would otherwise wait for memory twice in a row.
  fetch_ahead(element_at(a->features, row, 0, 0));
#else
  ints(a->pillars)[y * n->width + x] = row;
#endif
}

INLINE u32 feature_bits(const CanvasArrays* a, u32 pillar, int channel, int size) {
  if ((int)pillar < 0) return 0;
  GLOBAL const u8* at = element_at(a->features, pillar, channel, 0);
  return size == 4 ? *(GLOBAL const u32*)at : *(GLOBAL const u16*)at;
}

#ifdef FOVEAL_KERNEL
// CANVAS_CHANNELS of a pillar's channels, from `first` on.
INLINE void load_channels(const CanvasArrays* a, const CanvasNumbers* n, u32 pillar, int first,
                          int size, bool by_quads, u32* bits) {
  u32 loaded[CANVAS_CHANNELS];
  UNROLL
  for (int k = 0; k < 2 * size; k += 4) {
    Quad quad = make_quad(0, 0, 0, 0);
    if (by_quads && (int)pillar >= 0)
      quad = load_quad(element_at(a->features, pillar, first, 0) + 4 * k);
    loaded[k] = quad.x, loaded[k + 1] = quad.y, loaded[k + 2] = quad.z, loaded[k + 3] = quad.w;
  }
  UNROLL
  for (int k = 0; k < CANVAS_CHANNELS; ++k) {
    bits[k] = by_quads ? get_element(loaded, k, size)
                       : feature_bits(a, pillar, min(first + k, n->channels - 1), size);
  }
}

INLINE void paint_sized(const CanvasArrays* a, const CanvasNumbers* n, int row, int size) {
  const int cells = n->width * n->height, spans = (cells + CANVAS_CELLS - 1) / CANVAS_CELLS;
  const int band = (u32)row / spans, cell = (row - band * spans) * CANVAS_CELLS;
  const Quad pillars = load_quad(ints(a->pillars) + cell);
  const u32 each[CANVAS_CELLS] = {pillars.x, pillars.y, pillars.z, pillars.w};
  u32 channels[CANVAS_CELLS][CANVAS_CHANNELS];
  if (n->channels % CANVAS_CHANNELS == 0 && a->features.strides[1] == size &&
      a->features.strides[0] % 16 == 0 && is_aligned(a->features.start, 16)) {
    UNROLL
    for (int i = 0; i < CANVAS_CELLS; ++i)
      load_channels(a, n, each[i], band * CANVAS_CHANNELS, size, true, channels[i]);
  } else {
    UNROLL
    for (int i = 0; i < CANVAS_CELLS; ++i)
      load_channels(a, n, each[i], band * CANVAS_CHANNELS, size, false, channels[i]);
  }
  UNROLL
  for (int k = 0; k < CANVAS_CHANNELS; ++k) {
    const int channel = band * CANVAS_CHANNELS + k;
    const Quad bits = make_quad(channels[0][k], channels[1][k], channels[2][k], channels[3][k]);
    if (channel >= n->channels) break;
    GLOBAL u8* plane = a->canvas.start + (i64)channel * cells * size;
    GLOBAL u16* to = (GLOBAL u16*)plane + cell;
    if (size == 4) {
      store_four((GLOBAL u32*)plane, cell, cells, bits);
    } else if (cell + 4 <= cells && is_aligned(to, 8)) {
      *(GLOBAL i64*)to = (i64)(int)(bits.z | bits.w << 16) * 0x100000000 + (bits.x | bits.y << 16);
    } else {
      to[0] = bits.x;
      if (cell + 1 < cells) to[1] = bits.y;
      if (cell + 2 < cells) to[2] = bits.z;
      if (cell + 3 < cells) to[3] = bits.w;
    }
  }
}

INLINE void paint_cells(const CanvasArrays* a, const CanvasNumbers* n, int row) {
  if (n->size == 4) paint_sized(a, n, row, 4);
  if (n->size == 2) paint_sized(a, n, row, 2);
}
#else
}  // namespace foveal::dialect
#endif
