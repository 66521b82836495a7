// A formula as the planner and the back ends see it. Operators make one with ops/formula.hpp.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "foveal/dtype.hpp"

namespace foveal {

/// A stage's arrays are a whole number of blocks long.
inline constexpr int kStageBlock = 64;
inline constexpr int kMaxFormulaValues = 12;

/// A formula compiled for one CPU instruction set, over arrays of `count` elements.
using Stage = void (*)(const void* const* inputs, void* const* results, int count);

struct Formula {
  std::string_view name;
  /// Each input and result is int32 or float32. Other types are converted on the way.
  std::vector<DType> inputs;
  std::vector<DType> results;
  /// How many leading inputs are pixels rather than parameters.
  int pixel_inputs;
  /// Whether each parameter is always one number, so that stages read only the start of its array.
  bool numbers_only;
  /// Whether its result is its input, so that only the conversions on the way do anything.
  bool only_converts;
  /// The stage for this CPU. It can read its pixels, and write its results, as uint8;
  /// it is null if the formula was built without that.
  Stage (*stage)(bool byte_pixels, bool byte_results);
  /// The stage whose pixels and results are of a 16-bit `type`, or null if there is none.
  Stage (*short_stage)(DType type);
  /// The stage whose inputs are all of `type`, as is its result unless that is to be uint8; or null
  /// if there is none.
  Stage (*narrow_stage)(DType type, bool byte_result);
  /// The stage without bytes whose one result goes around the caches, from the start of a line; or
  /// null if there is none.
  Stage (*streaming_stage)();
  /// The formula as a function in the kernel dialect.
  const std::string& (*text)();
  /// The same with `numbers_only`, for the CPU to run where that holds; or null.
  const Formula* of_numbers;
};

}  // namespace foveal
