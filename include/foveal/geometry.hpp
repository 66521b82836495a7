#pragma once

#include <cstdint>

#include "foveal/tensor.hpp"

namespace foveal {

enum class Interpolation : std::uint8_t { nearest, linear, cubic };

struct ResizeOptions {
  Number width{};
  Number height{};
  Interpolation interpolation = Interpolation::linear;
  /// Pillow's pixels instead of OpenCV's.
  bool antialias = false;
};

/// Resizes an image, a batch or a list. A list comes back as one batch.
Tensor resize(const Tensor& x, const ResizeOptions& options, const Tensor& out = {});

}  // namespace foveal
