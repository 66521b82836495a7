#pragma once

#include <cstdint>
#include <vector>

#include "foveal/border.hpp"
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

/// Each channel as an image of its own. `out` has a tensor for each, or none.
std::vector<Tensor> split(const Tensor& x, const std::vector<Tensor>& out = {});
/// The channels of up to four images of one size and type, in one image.
Tensor merge(const std::vector<Tensor>& channels, const Tensor& out = {});

/// Channel c of the result is channel `order[c]` of `x`.
Tensor swap_channels(const Tensor& x, const Values& order, const Tensor& out = {});

enum class Flip : std::uint8_t { horizontal, vertical, both };
/// `horizontal` exchanges left and right.
Tensor flip(const Tensor& x, Flip direction, const Tensor& out = {});

/// Exchanges the rows and columns of each image.
Tensor transpose(const Tensor& x, const Tensor& out = {});

struct PadOptions {
  Border border = Border::constant;
  /// Of the constant border: one number, or one per channel.
  Values value = 0;
};

/// Puts a border around each image.
Tensor pad(const Tensor& x, Number top, Number bottom, Number left, Number right,
           const PadOptions& options = {}, const Tensor& out = {});

struct TakeOptions {
  Number axis = 0;
};

/// Picks entries along an axis, as NumPy does. An index outside it, or negative, gives zeros.
Tensor take(const Tensor& x, const Tensor& indices, const TakeOptions& options = {},
            const Tensor& out = {});

}  // namespace foveal
