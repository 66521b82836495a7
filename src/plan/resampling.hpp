#pragma once

#include <cstdint>
#include <vector>

#include "foveal/dtype.hpp"

namespace foveal {

/// How output pixels are made from source pixels.
enum class Sampling : std::uint8_t {
  nearest,
  linear_fixed,   ///< two taps an axis, in OpenCV's 11-bit arithmetic; uint8
  linear_float,   ///< two taps an axis, in float32
  window,         ///< Pillow's widening window, across and then down; uint8
  window_across,  ///< one pass of that, for any type
  window_down,
};

enum class WindowShape : std::uint8_t { triangle, cubic };

/// Sampling::window keeps both passes on chip, which bounds its window.
inline constexpr int kMaxWindowShrink = 32;
inline constexpr std::int64_t kMaxImageSide = std::int64_t{1} << 24;

/// One axis of one image: `count` outputs from `first` on, of a resize from `source` to `target`.
struct ResampledAxis {
  int source;
  int target;
  int first;
  int count;
};

struct Resampling {
  Sampling sampling;
  WindowShape window;
  DType type;
  /// One entry, or one per image of a list.
  std::vector<ResampledAxis> x;
  std::vector<ResampledAxis> y;
};

}  // namespace foveal
