// Vector routines over one channel of a row, for halving and doubling. They touch exactly the
// elements that they name.
#pragma once

#include <array>
#include <cstddef>

#include "foveal/dtype.hpp"

namespace foveal::cpu::octave {

struct LineRoutines {
  /// Of a sum: 2 for bytes, and otherwise 4.
  int sum_bytes;
  /// Halving makes `count` sums from 2 * count + 4 elements. Doubling makes 2 * count from
  /// count + 2. Both start with the first tap of the first sum.
  void (*across)(const void* elements, void* sums, std::ptrdiff_t count);
  /// `count` elements from five lines of sums, or four.
  void (*down)(const std::array<const void*, 5>& lines, void* elements, std::ptrdiff_t count);
};

/// `type` is not float16.
LineRoutines line_routines(DType type, bool doubles);

}  // namespace foveal::cpu::octave
