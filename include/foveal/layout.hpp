#pragma once

#include "foveal/tensor.hpp"

namespace foveal {

struct CropOptions {
  Number x = 0;
  Number y = 0;
  Number width{};
  Number height{};
};

/// Copies a rectangle that lies inside the image. A list comes back as one batch.
Tensor crop(const Tensor& image, const CropOptions& options, const Tensor& out = {});

/// (H, W, C) to (C, H, W), and (N, H, W, C) to (N, C, H, W).
Tensor to_planar(const Tensor& x, const Tensor& out = {});

}  // namespace foveal
