// Kernel arguments. The host compiler includes this file too, so both sides agree on them.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
#endif

// Where an operand's pixels lie, in bytes. Position (n, y, x) reads or writes
// offset + n * batch + ((y + phase_y) >> shift_y) * row + ((x + phase_x) >> shift_x) * step.
STRUCT(Place) {
  i64 offset;
  i64 batch;
  i64 row;
  i64 step;
  int phase_x;
  int phase_y;
  COMPARABLE(Place)
};

// One axis of a resampling, and where its table lies.
STRUCT(Axis) {
  int source;
  int target;
  int first;   // the first output position that is wanted
  int count;   // and how many
  int table;   // in quads from the start of the tables
  int stride;  // quads per output position
};

// How one image is divided among work-groups.
STRUCT(Tiling) {
  int width;
  int height;
  int columns;     // of tiles; for a map, spans in a row
  u32 reciprocal;  // with `shift`, divides by `columns`
  int shift;
  int tile_width;  // in output pixels
  int tile_height;
  int stage_pitch;  // words per staged source row
  int ring_groups;  // groups of four rows that the ring holds: a power of two
  int edge_groups;  // of a map: work-groups that take the ends of rows
  Axis x;
  Axis y;
};

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
