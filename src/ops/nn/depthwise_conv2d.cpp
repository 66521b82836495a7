#include <cmath>

#include "ops/nn/layers.hpp"

namespace foveal {
namespace ops::layers::depthwise {
namespace {

constexpr std::array kTypes{DType::uint8, DType::int8, DType::float16, DType::bfloat16,
                            DType::float32};
constexpr int kMaxStride = 3;
/// Sums of this many products of bytes are exact in float32.
constexpr int kMaxByteTaps = 256;

struct Centre {
  static constexpr std::string_view kName = "centre";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float level, Float zero_point) {
    return level - zero_point;
  }
};

struct LevelRatio {
  static constexpr std::string_view kName = "level_ratio";
  static constexpr int kPixelInputs = 0;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x_scale, Float weight_scale, Float scale) {
    return x_scale * weight_scale / scale;
  }
};

struct Requantize {
  static constexpr std::string_view kName = "requantize";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float sum, Int bias, Float ratio, Float zero_point) {
    // Both terms are exact, so this rounds as an integer sum would on its way to float32.
    const Float total = (sum + to_float(bias & 255)) + to_float(bias & ~255);
    return nearest(total * ratio) + zero_point;
  }
};

/// As (1, C, h, w).
NodeRef weights_for(const Call& call, const Node& x) {
  const Given& given = call["weights"];
  const Dims own = given.shape();
  const int rank = own.size();
  if ((rank != 3 && (rank != 4 || own[1] != 1)) || own[0] != x.shape()[1] ||
      (given.node && given.node->list)) {
    fail("weights must be ({0}, 1, h, w) or ({0}, h, w) for the {0} channels of x, got shape {1}",
         x.shape()[1], own);
  }
  const Dims shape{1, own[0], own[rank - 2], own[rank - 1]};
  if (std::min(shape[2], shape[3]) < 1 || std::max(shape[2], shape[3]) > kMaxWindowSide)
    fail("each side of the weights must be 1 to {}, got shape {}", kMaxWindowSide, own);
  if (!given.node) return constant_array(given.numbers, shape, DType::float32);
  const std::span<const DType> bytes = std::span(kTypes).first(2);
  require_type("the type of weights", given.node->dtype, is_float(x.dtype) ? kFloatTypes : bytes);
  return with_axes(given.node, rank == 3 ? Dims{1, 2, 3} : Dims{1, 0, 2, 3}, shape);
}

/// The type of weights that came as numbers, and so lost their own.
DType type_of_levels(const Call& call) {
  if (const NodeRef& weights = call["weights"].node) return weights->dtype;
  for (const char* name : {"weights", "weight_zero_point"}) {
    for (const double level : call[name].numbers) {
      if (level < 0) return DType::int8;
    }
  }
  return DType::uint8;
}

NodeRef build_quantized(const Call& call, const NodeRef& x, const NodeRef& weights,
                        const volume::Slide& slide, const Dims& shape) {
  if (slide.x.count * slide.y.count > kMaxByteTaps) {
    fail("8-bit weights have at most {} taps, got {}x{}; dequantize first", kMaxByteTaps,
         slide.x.count, slide.y.count);
  }
  const DType weight_type = type_of_levels(call);
  require_levels(call, "weights", weight_type);
  require_levels(call, "bias", DType::int32);
  const auto scale = [&](std::string_view name) { return scale_along(call, name, *x, 1); };
  const auto centred = [&](const NodeRef& levels, std::string_view name, DType type) {
    if (!call[name]) return levels;
    return apply_with(formula<Centre>(), levels, {zero_point_along(call, name, *x, 1, type)},
                      DType::float32)[0];
  };
  const NodeRef ratio =
      apply(formula<LevelRatio>(), {scale("x_scale"), scale("weight_scale"), scale("scale")},
            DType::float32)[0];
  const NodeRef sums = volume::apply(
      slide,
      {centred(x, "x_zero_point", x->dtype), centred(weights, "weight_zero_point", weight_type),
       constant(0, DType::float32)},
      DType::float32, shape);
  return apply_with(formula<Requantize>(), sums,
                    {along(call, "bias", *x, 1, 0, DType::int32), ratio,
                     zero_point_along(call, "zero_point", *x, 1, x->dtype)},
                    x->dtype)[0];
}

NodeRef build(const Call& call) {
  const NodeRef& x = planes(call, "x", kTypes);
  const NodeRef weights = weights_for(call, *x);
  const Pair size{static_cast<int>(weights->shape()[3]), static_cast<int>(weights->shape()[2])};
  const Window taps = window(call, *x, size, kMaxStride);
  const volume::Slide slide{taps.y, taps.x};
  const Dims shape{x->shape()[0], x->shape()[1], taps.y.result, taps.x.result};
  if (!is_float(x->dtype)) return ordered_like(build_quantized(call, x, weights, slide, shape), *x);
  for (const char* name :
       {"x_scale", "x_zero_point", "weight_scale", "weight_zero_point", "scale", "zero_point"}) {
    if (call[name]) fail("{} is only for 8-bit x, got {}; use quantize", name, x->dtype);
  }
  return ordered_like(
      volume::apply(slide, {x, weights, along(call, "bias", *x, 1, 0)}, x->dtype, shape), *x);
}

const Operator& definition() {
  static const nn::DepthwiseConv2dOptions defaults;
  static const Operator op{
      "nn.depthwise_conv2d",
      "Correlates each channel with its own weights, which are (C, 1, h, w) or (C, h, w).\n\n"
      "Pairs are (x, y), and `padding` may be (top, bottom, left, right). Strides are 1 to 3. "
      "8-bit "
      "`x` follows ONNX's QLinearConv: it needs `x_scale`, `weight_scale` and the result's "
      "`scale`, "
      "and takes an int32 `bias`.",
      {{"x", Kind::tensor},
       {"weights", Kind::array},
       Parameter{"bias", Kind::array}.optional({}).positional(),
       Parameter{"stride", Kind::values}.optional(defaults.stride),
       Parameter{"padding", Kind::values}.optional(defaults.padding),
       Parameter{"dilation", Kind::values}.optional(defaults.dilation),
       Parameter{"x_scale", Kind::array}.optional({}),
       Parameter{"x_zero_point", Kind::array}.optional({}),
       Parameter{"weight_scale", Kind::array}.optional({}),
       Parameter{"weight_zero_point", Kind::array}.optional({}),
       Parameter{"scale", Kind::array}.optional({}),
       Parameter{"zero_point", Kind::array}.optional({})},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::layers::depthwise

Tensor nn::depthwise_conv2d(const Tensor& x, const Values& weights,
                            const DepthwiseConv2dOptions& options, const Tensor& out) {
  return invoke(ops::layers::depthwise::definition(),
                {x, weights, options.bias, options.stride, options.padding, options.dilation,
                 options.x_scale, options.x_zero_point, options.weight_scale,
                 options.weight_zero_point, options.scale, options.zero_point},
                out);
}

}  // namespace foveal
