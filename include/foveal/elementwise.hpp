#pragma once

#include "foveal/tensor.hpp"
#include "foveal/values.hpp"

namespace foveal {

struct ConvertOptions {
  Values scale{};
  Values shift{};
};

/// `x * scale + shift` as `dtype`. Integer results round half to even and saturate.
Tensor convert(const Tensor& x, DType dtype, const ConvertOptions& options = {},
               const Tensor& out = {});

struct NormalizeOptions {
  Values mean{};
  /// Either `std`, which divides, or `scale`, which multiplies.
  Values std{};
  Values scale{};
  /// Added to the square of `std`.
  Values epsilon = 0.0;
  Values global_scale = 1.0;
  Values global_shift = 0.0;
  Values input_scale = 1.0;
  DType dtype = DType::float32;
};

/// `(x * input_scale - mean) * scale * global_scale + global_shift`, in float32.
Tensor normalize(const Tensor& x, const NormalizeOptions& options, const Tensor& out = {});

}  // namespace foveal
