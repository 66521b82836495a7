// CenterPoint's heads: which cells are candidates, and the rows of those that stay.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/lidar/cloud.h"
namespace foveal::dialect {
#endif

// As lidar::Convention.
#define AUTOWARE 0
#define OPENPCDET 2
// As DType.
#define HALF_HEADS 5
#define FLOAT_HEADS 7

STRUCT(Heads) {
  int type;
  int convention;
  int classes, height, width;
};

INLINE float head_number(GLOBAL const u8* at, int type) {
  if (type == FLOAT_HEADS) return *(GLOBAL const float*)at;
  const u32 bits = *(GLOBAL const u16*)at;
  return type == HALF_HEADS ? half_to_float(bits) : bits_float(bits << 16);
}

// A GPU's kernels are compiled for one type, so that loads need no branch between them.
#ifndef FOVEAL_KERNEL
#define HEAD_TYPE heads->type
#endif

INLINE float head_at(Array head, const Heads* heads, int channel, int y, int x) {
  return head_number(element_at(head, channel, y, x), HEAD_TYPE);
}

INLINE float sigmoid(float x) { return 1.0f / (1.0f + exponential(-x)); }

// The channel of `dim` that holds a box's length, width or height.
INLINE int size_channel(const Heads* heads, int k) {
  return heads->convention == AUTOWARE && k < 2 ? 1 - k : k;
}
INLINE int sine_channel(const Heads* heads) { return heads->convention == OPENPCDET ? 1 : 0; }

// Autoware has a candidate for each cell, and the others one for each class and cell.
STRUCT(GateArrays) {
  Array heatmap, offset, z, dim, rot;
  Array score_threshold, distance_bins, yaw_threshold, center_range;
  Array keys, boxes, labels;  // the last two only where there is a key
};

STRUCT(GateNumbers) {
  Heads heads;
  float pitch[2], lo[2];
  int threshold_columns;
  int thresholds_by_class;  // the axis of classes, or -1
};

INLINE float as_threshold(const Heads* heads, float given) {
  return heads->convention != AUTOWARE || (given >= 0.0f && given < 1.0f) ? given : 0.0f;
}

// No lower logit passes any threshold, so most cells need no sigmoid.
INLINE float least_logit(const GateArrays* a, const GateNumbers* n) {
  float least = 1.0f;
  for (int i = 0; i < a->score_threshold.rows; ++i) {
    NO_UNROLL
    for (int j = 0; j < n->threshold_columns; ++j)
      least = lesser(as_threshold(&n->heads, float_at(a->score_threshold, i, j)), least);
  }
  // A float's bits, as a number, lie just under its logarithm.
  const float odds = least / (1.00001f - least);
  return least > 1e-30f
             ? fma((float)((int)float_bits(odds) - 0x3f800000), 0.693147f / 8388608, -1e-3f)
             : bits_float(0xff800000);
}

INLINE bool score_passes(const GateArrays* a, const GateNumbers* n, float score, int label,
                         float distance) {
  int bin = 0;
  while (bin < a->distance_bins.rows && !(distance < float_at(a->distance_bins, bin, 0))) ++bin;
  if (bin == a->distance_bins.rows) return false;
  const int axis = n->thresholds_by_class;
  const float threshold = as_threshold(&n->heads, float_at(a->score_threshold,
                                                           axis == 0   ? label
                                                           : axis == 1 ? bin
                                                                       : 0,
                                                           axis == 1 ? label : 0));
  return is_given(a->distance_bins) ? score >= threshold && score > 0.0f : score > threshold;
}

// The key of a candidate, or 0. It leaves the box in row `at`.
INLINE u32 try_candidate(const GateArrays* a, const GateNumbers* n, int y, int x, int label,
                         float score, int at) {
  const Heads* heads = &n->heads;
  const float across = (float)x + head_at(a->offset, heads, 0, y, x);
  const float down = (float)y + head_at(a->offset, heads, 1, y, x);
  const float centre[3] = {multiply32(across, n->pitch[0]) + n->lo[0],
                           multiply32(down, n->pitch[1]) + n->lo[1], head_at(a->z, heads, 0, y, x)};
  const float sine = head_at(a->rot, heads, sine_channel(heads), y, x);
  const float cosine = head_at(a->rot, heads, 1 - sine_channel(heads), y, x);
  float sizes[3];
  UNROLL
  for (int k = 0; k < 3; ++k) sizes[k] = head_at(a->dim, heads, size_channel(heads, k), y, x);
  const float least_norm = float_at(a->yaw_threshold, min(label, a->yaw_threshold.rows - 1), 0);
  if (!score_passes(a, n, score, label, sqrt(sum_of_squares(centre[0], centre[1]))) ||
      !(sqrt(sum_of_squares(sine, cosine)) >= as_threshold(heads, least_norm))) {
    return 0;
  }
  GLOBAL float* box = floats(a->boxes) + 8 * (i64)at;
  UNROLL
  for (int k = 0; k < 3; ++k) {
    box[k] = centre[k], box[3 + k] = exponential(sizes[k]);
    // Such a candidate still counts among the best that are taken, so it goes later.
    if (is_given(a->center_range) && !(centre[k] >= float_at(a->center_range, 0, k) &&
                                       centre[k] <= float_at(a->center_range, 1, k))) {
      label = -1;
    }
  }
  const float yaw = angle_of(cosine, sine);
  box[6] = heads->convention == AUTOWARE ? -yaw - HALF_TURN / 2 : yaw;
  box[7] = score;
  ints(a->labels)[at] = label;
  return descending_key(score);
}

INLINE void gate_fully(const GateArrays* a, const GateNumbers* n, float least, int y, int x) {
  const Heads* heads = &n->heads;
  const int cell = y * heads->width + x, cells = heads->height * heads->width;
  const bool by_cell = heads->convention == AUTOWARE;
  float best = -1.0f;
  int label = -1;
  NO_UNROLL
  for (int k = 0; k < heads->classes; ++k) {
    const float logit = head_at(a->heatmap, heads, k, y, x);
    const float score = logit >= least ? sigmoid(logit) : -1.0f;
    if (score > best || !by_cell) best = score, label = k;
    if (by_cell && k != heads->classes - 1) continue;
    const int at = by_cell ? cell : k * cells + cell;
    words(a->keys)[at] = best >= 0.0f ? try_candidate(a, n, y, x, label, best, at) : 0;
  }
}

INLINE int key_planes(const Heads* heads) {
  return heads->convention == AUTOWARE ? 1 : heads->classes;
}

#define GATE_CELLS 2  // for each thread
#define CLASS_RUN 8

#ifdef ONE_RUN
STRUCT(GateRoom) {
  int cells[GATE_CELLS * THREADS];
  int listed;
};

// A cell's greatest logit. Several at a time, so that their loads overlap.
INLINE float best_logit(const GateArrays* a, const GateNumbers* n, int y, int x) {
  float best = bits_float(0xff800000);
  int first = 0;
  do {
    UNROLL
    for (int k = 0; k < CLASS_RUN; ++k) {
      const int channel = min(first + k, n->heads.classes - 1);
      best = fmax(best, head_number(element_at(a->heatmap, channel, y, x), HEAD_TYPE));
    }
    first += CLASS_RUN;
  } while (!ONE_RUN && first < n->heads.classes);
  return best;
}

// The few cells that have a chance are listed first, so that they are decoded side by side.
INLINE void gate_cells(const GateArrays* a, const GateNumbers* n, LOCAL_POINTER GateRoom* room,
                       int groups) {
  const Heads* heads = &n->heads;
  const u32 cells = heads->height * heads->width, width = heads->width;
  for (u32 first = GROUP_X * GATE_CELLS * THREADS; first < cells;
       first += groups * GATE_CELLS * THREADS) {
    if (THREAD == 0) room->listed = 0;
    float logits[GATE_CELLS];
    UNROLL
    for (int i = 0; i < GATE_CELLS; ++i) {
      const u32 cell = min(first + i * THREADS + THREAD, cells - 1);
      logits[i] = best_logit(a, n, cell / width, cell % width);
    }
    const float least = least_logit(a, n);
    BARRIER();
    UNROLL
    for (int i = 0; i < GATE_CELLS; ++i) {
      const u32 cell = first + i * THREADS + THREAD;
      if (cell < cells && logits[i] >= least) room->cells[atomic_add(&room->listed, 1)] = cell;
      NO_UNROLL
      for (int k = 0; k < (cell < cells && logits[i] < least ? key_planes(heads) : 0); ++k)
        words(a->keys)[k * cells + cell] = 0;
    }
    BARRIER();
    NO_UNROLL
    for (int i = THREAD; i < room->listed; i += THREADS)
      gate_fully(a, n, least, room->cells[i] / width, room->cells[i] % width);
    BARRIER();
  }
}
#endif

STRUCT(DetectionsArrays) {
  Array offset, z, dim, rot, vel;
  Array candidates, candidate_labels, indices, count;
  Array boxes, scores, labels, velocity, variance;
};

STRUCT(DetectionsNumbers) {
  Heads heads;
  float pitch[2];
  int capacity;
  int velocities, variances;  // columns
};

INLINE void write_variances(const DetectionsArrays* a, const DetectionsNumbers* n, int y, int x,
                            GLOBAL float* to) {
  const Heads* heads = &n->heads;
  for (int k = 0; k < 2; ++k)
    to[k] = n->pitch[k] * exponential(head_at(a->offset, heads, 2 + k, y, x));
  to[2] = exponential(head_at(a->z, heads, 1, y, x));
  for (int k = 0; k < 3; ++k)
    to[3 + k] = exponential(head_at(a->dim, heads, 3 + size_channel(heads, k), y, x));
  // Each of the sine and the cosine has its variance weighted by the other's square.
  float sum = 0.0f, norm = 0.0f;
  for (int k = 0; k < 2; ++k) {
    const float other = head_at(a->rot, heads, 1 - k, y, x), square = multiply32(other, other);
    sum += multiply32(square, exponential(head_at(a->rot, heads, 2 + k, y, x)));
    norm += square;
  }
  to[6] = sum / (norm * norm);
  for (int k = 0; k < n->velocities; ++k)
    to[7 + k] = exponential(head_at(a->vel, heads, 2 + k, y, x));
}

// A row's share of the zeros past `count`: neighbours clear neighbouring words.
INLINE void clear_unused(Array a, int columns, int count, int capacity, int row) {
  for (int k = 0; k < columns; ++k)
    words(a)[(i64)count * columns + (i64)k * (capacity - count) + row - count] = 0;
}

INLINE void write_detection(const DetectionsArrays* a, const DetectionsNumbers* n, int row) {
  const int count = *ints(a->count), at = ints(a->indices)[row];
  if (row >= count) {
    clear_unused(a->boxes, 7, count, n->capacity, row);
    floats(a->scores)[row] = 0.0f, ints(a->labels)[row] = 0;
    clear_unused(a->velocity, n->velocities, count, n->capacity, row);
    clear_unused(a->variance, n->variances, count, n->capacity, row);
    return;
  }
  const Heads* heads = &n->heads;
  const int y = at / heads->width % heads->height, x = at % heads->width;
  float numbers[10];
  UNROLL
  for (int k = 0; k < 8; ++k) numbers[k] = floats(a->candidates)[8 * (i64)at + k];
  UNROLL
  for (int k = 0; k < 2; ++k)
    numbers[8 + k] = n->velocities != 0 ? head_at(a->vel, heads, k, y, x) : 0.0f;
  ints(a->labels)[row] = ints(a->candidate_labels)[at];
  UNROLL
  for (int k = 0; k < 7; ++k) floats(a->boxes)[7 * (i64)row + k] = numbers[k];
  floats(a->scores)[row] = numbers[7];
  UNROLL
  for (int k = 0; k < 2; ++k) {
    if (n->velocities != 0) floats(a->velocity)[2 * (i64)row + k] = numbers[8 + k];
  }
  if (n->variances != 0) write_variances(a, n, y, x, floats(a->variance) + (i64)row * n->variances);
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
