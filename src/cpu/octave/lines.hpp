// Vector routines over a row of one channel, or of packed floats, for halving and doubling. They
// touch exactly the elements that they name.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "foveal/dtype.hpp"

namespace foveal::cpu::octave {

/// Going across, a step takes two elements and makes one sum or, when doubling, the reverse.
struct Steps {
  /// Steps from 1 up to this have all their taps in the row.
  std::ptrdiff_t inner_end;
  /// The others, and the element that stands for each of their taps.
  struct Outer {
    std::ptrdiff_t step;
    std::array<int, 5> taps;
  };
  std::array<Outer, 3> outer;
  int outer_count;
};

/// Each asks the cache for as many bytes at `ahead` as its elements have.
struct LineRoutines {
  /// Of a sum: 2 for bytes, and otherwise 4.
  int sum_bytes;
  void (*across)(const void* elements, void* sums, const Steps& steps, const std::uint8_t* ahead);
  /// `count` elements from five lines of sums, or four, that start at `offset`.
  void (*down)(const std::array<const std::uint8_t*, 5>& lines, std::ptrdiff_t offset,
               void* elements, std::ptrdiff_t count, const std::uint8_t* ahead);
};

/// `type` is not float16. Only float32 may have 3 or 4 `channels`, and not just one.
LineRoutines line_routines(DType type, int channels, bool doubles);

}  // namespace foveal::cpu::octave
