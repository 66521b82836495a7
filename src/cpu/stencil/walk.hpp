// Routines that take a small window whole. They walk down a column of vectors, so that what
// a window shares with the next stays in registers. Their taps are its top row.
#pragma once

#include "cpu/stencil/mix.hpp"

namespace foveal::cpu {

struct Walk {
  stencil::Filter::Kind kind;
  int width;
  int height;
  DType input;
  /// Of the sums or extremes.
  DType type;
  Outcome outcome;
  /// If not, it goes across and then down, and `numbers` start with the weights for each. If so,
  /// they start with two words that have a bit for each position that counts, and then any weights.
  bool is_dense;
  /// Whether the weights across, and those down, are the same from either end.
  bool is_mirrored;
  /// Whether the sums down are taken for each byte of those across. The weights of each add up to
  /// 256, and the result is rounded to a byte.
  bool sums_halves;
};

/// Null if there is no such routine.
Mix walker(const Walk& walk);

}  // namespace foveal::cpu
