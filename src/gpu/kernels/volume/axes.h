// How the patterns over four axes map positions. The host compiler includes this file too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
using std::fma;
using std::fmax;
using std::fmin;
#endif

// Tap k of result position i is at source position i * stride + k * dilation - before.
STRUCT(Taps) {
  int source;
  int result;
  int count;
  int stride;
  int dilation;
  int before;
};

// Result position i lies at (i + shift) * scale - back in the source. With a `period`, source
// position i lies at start + i * period in the result instead.
STRUCT(Scaling) {
  int source;
  int result;
  float scale;
  float shift;
  float back;
  int period;
  int start;
};

// Two source positions, and the weight of the second. `first` is -1 between spread positions.
STRUCT(Between) {
  int first;
  int second;
  float weight;
};

INLINE Between find_between(Scaling axis, int position, bool spread) {
  Between found = {-1, -1, 0.0f};
  if (spread) {
    const u32 index = (u32)(position - axis.start) / (u32)axis.period;
    if (index < (u32)axis.source && (int)index * axis.period + axis.start == position) {
      found.first = (int)index;
    }
    return found;
  }
  const float place = fmax(fma((float)position + axis.shift, axis.scale, -axis.back), 0.0f);
  found.first = min((int)place, axis.source - 1);
  found.second = min(found.first + 1, axis.source - 1);
  found.weight = fmin(place - (float)found.first, 1.0f);
  return found;
}

// With `reciprocal` and `shift`, as a Tiling has them.
STRUCT(Divisor) {
  u32 value;
  u32 reciprocal;
  int shift;
};

// A thread's number has a digit per axis. The lowest three have these bases.
STRUCT(Division) {
  Divisor bases[3];
  u32 threads;
  // How far a thread walks along axis 2.
  int rows;
};

STRUCT(WindowWork) {
  Division division;
  Taps y;
  Taps x;
  int channels;
  // The threads of a work-group that have work, if not all do; for unfold, a window's elements.
  int members;
  // A work-group asks for the source of the one that comes this many later, and so many bytes on.
  int later_groups;
  int later_bytes;
};

STRUCT(StretchWork) {
  Division division;
  Scaling y;
  Scaling x;
  int channels;
};

STRUCT(LineWork) {
  Division division;
  int length;
  float rate;
  // Of the pieces in local memory: see pieces.h.
  u32 source_padding;
  u32 result_padding;
};

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
