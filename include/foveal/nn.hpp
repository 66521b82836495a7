// The small layers around a model, on (N, C, H, W) tensors with any strides. Results of
// channel-last tensors are channel-last.
//
// A parameter "per channel" is one number, C numbers, or a tensor of either size. Pairs are (x, y),
// and one number stands for both. Padding may also be (top, bottom, left, right).
#pragma once

#include <cstdint>
#include <optional>

#include "foveal/tensor.hpp"
#include "foveal/values.hpp"

namespace foveal::nn {

struct BatchNormOptions {
  Number epsilon = 1e-5;
};

/// `gamma * (x - mean) / sqrt(variance + epsilon) + beta`, each per channel. Without `gamma` and
/// `beta`, they are 1 and 0.
Tensor batch_norm(const Tensor& x, const Values& mean, const Values& variance,
                  const Values& gamma = {}, const Values& beta = {},
                  const BatchNormOptions& options = {}, const Tensor& out = {});

struct ReluOptions {
  std::optional<Number> max_value{};
  Number min_value = 0;
};

Tensor relu(const Tensor& x, const ReluOptions& options = {}, const Tensor& out = {});

enum class Region : std::uint8_t { channels, row, square };

struct LocalResponseNormOptions {
  /// Odd.
  Number size = 5;
  Region region = Region::channels;
  Number alpha = 1e-4;
  Number beta = 0.5;
  Number kappa = 1.0;
  /// Whether `alpha` is divided by the number of elements in the window.
  bool scaled = true;
};

/// `x / (kappa + alpha * sum)^beta`, with the sum of the squares in a window around x.
Tensor local_response_norm(const Tensor& x, const LocalResponseNormOptions& options = {},
                           const Tensor& out = {});

struct DepthwiseConv2dOptions {
  Values bias{};
  /// 1 to 3.
  Values stride = 1;
  Values padding = 0;
  Values dilation = 1;
  // Only for 8-bit tensors, which need the three scales. Each is per channel.
  Values x_scale{};
  Values x_zero_point{};
  Values weight_scale{};
  Values weight_zero_point{};
  Values scale{};
  Values zero_point{};
};

/// Correlates each channel with its own `weights`, which are (C, 1, h, w) or (C, h, w).
Tensor depthwise_conv2d(const Tensor& x, const Values& weights,
                        const DepthwiseConv2dOptions& options = {}, const Tensor& out = {});

struct ZeroUpsampleOptions {
  Values padding = 0;
  /// More columns at the right and rows at the top, fewer than the stride.
  Values extra = 0;
  Number value = 0;
};

/// Moves the elements of each plane `stride` apart.
Tensor zero_upsample(const Tensor& x, const Values& stride, const ZeroUpsampleOptions& options = {},
                     const Tensor& out = {});

struct SoftmaxOptions {
  Number axis = -1;
  Number beta = 1.0;
  /// Of an 8-bit tensor, whose result has a scale of 1 / 256.
  std::optional<Number> scale{};
};

Tensor softmax(const Tensor& x, const SoftmaxOptions& options = {}, const Tensor& out = {});

enum class Interpolation : std::uint8_t { nearest, nearest_exact, linear };

struct InterpolateOptions {
  std::optional<Number> width{};
  std::optional<Number> height{};
  /// Instead of those two.
  Values scale_factor{};
  Interpolation interpolation = Interpolation::linear;
  bool align_corners = false;
};

/// Resizes each plane as PyTorch does.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options, const Tensor& out = {});

struct ArgmaxOptions {
  bool keepdims = false;
  DType dtype = DType::int32;
};

/// Where the greatest element first occurs. NaN is greater than all.
Tensor argmax(const Tensor& x, Number axis, const ArgmaxOptions& options = {},
              const Tensor& out = {});

struct MaxOptions {
  bool keepdims = false;
};

Tensor max(const Tensor& x, Number axis, const MaxOptions& options = {}, const Tensor& out = {});

struct QuantizeOptions {
  /// Each has one value, or one for each position along `axis`.
  Values scale{};
  Values zero_point{};
  Number axis = 1;
  DType dtype = DType::uint8;
};

/// `round(x / scale) + zero_point`, half to even and saturated.
Tensor quantize(const Tensor& x, const QuantizeOptions& options, const Tensor& out = {});

struct DequantizeOptions {
  Values scale{};
  Values zero_point{};
  Number axis = 1;
  DType dtype = DType::float32;
};

/// `(x - zero_point) * scale`.
Tensor dequantize(const Tensor& x, const DequantizeOptions& options, const Tensor& out = {});

struct MinMaxQuantized {
  /// uint8.
  Tensor values{};
  /// float32, one for each item of the batch.
  Tensor min{};
  Tensor max{};
};

/// Divides each item's own range into 256 levels.
MinMaxQuantized quantize_min_max(const Tensor& x, const MinMaxQuantized& out = {});

struct DequantizeMinMaxOptions {
  DType dtype = DType::float32;
};

/// `min + x * (max - min) / 255`, with one range for all items or one for each.
Tensor dequantize_min_max(const Tensor& x, const Values& min, const Values& max,
                          const DequantizeMinMaxOptions& options = {}, const Tensor& out = {});

struct Im2colOptions {
  Values stride = 1;
  Values padding = 0;
  Values dilation = 1;
  /// Whether each row ends with a 1.
  bool bias = false;
  /// Of the padding.
  Number value = 0;
};

/// (N, windows, C * h * w): each window of `size` as a row.
Tensor im2col(const Tensor& x, const Values& size, const Im2colOptions& options = {},
              const Tensor& out = {});

/// (C * h * w, filters) from (filters, C, h, w), and then `bias` as one more row.
Tensor reshape_weights(const Tensor& weights, const Values& bias = {}, const Tensor& out = {});

}  // namespace foveal::nn
