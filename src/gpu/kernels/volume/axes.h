// How the patterns over four axes map positions. The host compiler includes this file too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
using std::fma;
using std::fmax;
using std::fmin;
inline u32 multiply_high(u32 a, u32 b) { return static_cast<u32>(std::uint64_t{a} * b >> 32); }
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
    // This divides multiples of the period exactly, and all positions share the reciprocal.
    const u32 index =
        multiply_high(2 * (u32)(position - axis.start), 0x7fffffffU / (u32)axis.period + 1);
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

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
