// What the host tells the kernels over four axes. The host compiler includes this file too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/volume/axes.h"
namespace foveal::dialect {
#endif

// With `reciprocal` and `shift`, as a Tiling has them.
STRUCT(Divisor) {
  u32 value;
  u32 reciprocal;
  int shift;
};

// Work-groups go through a packed source in order, so each can ask for the share of a later one.
STRUCT(Lead) {
  int share_bytes;
  // How many have a share; 0 if the source does not lie so.
  int groups;
  int later;
};

// A thread's number has a digit per axis. The lowest three have these bases.
STRUCT(Division) {
  Divisor bases[3];
  u32 threads;
  // How far a thread walks along axis 2.
  int rows;
  Lead lead;
};

STRUCT(WindowWork) {
  Division division;
  Taps y;
  Taps x;
  int channels;
  // The threads of a work-group that have work, if not all do; for unfold, a window's elements.
  int members;
};

STRUCT(TileWork) {
  Division division;
  Taps y;
  Taps x;
  int channels;
  // The elements of a window.
  int length;
  // A work-group has this many runs of each window, in `columns` by `division.rows` windows.
  Divisor runs;
  int columns;
  // Its tile's channels or columns, whichever lie closer in the source, and those times the other.
  Divisor inner;
  int lines;
  // Elements from one row of the tile to the next, and from one channel to the next.
  int pitch;
  int plane;
};

STRUCT(StretchWork) {
  Division division;
  Scaling y;
  Scaling x;
  int channels;
  // From one of a thread's runs in a row to the next.
  int part_columns;
};

STRUCT(LineWork) {
  Division division;
  int length;
  int part_length;
  int parts;
  float rate;
  // Of the pieces in local memory: see pieces.h.
  u32 source_padding;
  u32 result_padding;
};

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
