#pragma once

#include <cstdint>
#include <vector>

#include "foveal/tensor.hpp"
#include "foveal/values.hpp"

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
/// (C, H, W) to (H, W, C), and (N, C, H, W) to (N, H, W, C).
Tensor from_planar(const Tensor& x, const Tensor& out = {});

/// The channels of up to four images of one size and type, in one image.
Tensor merge(const std::vector<Tensor>& channels, const Tensor& out = {});

/// Channel c of the result is channel `order[c]` of `x`.
Tensor swap_channels(const Tensor& x, const Values& order, const Tensor& out = {});

enum class Flip : std::uint8_t { horizontal, vertical, both };
/// `horizontal` exchanges left and right.
Tensor flip(const Tensor& x, Flip direction, const Tensor& out = {});

}  // namespace foveal
