// interpolate and zero_upsample.
#include <cmath>

#include "ops/nn/layers.hpp"

namespace foveal {
namespace ops::layers::stretch {
namespace {

using dialect::Scaling;

constexpr std::array<std::string_view, 3> kInterpolations{"nearest", "nearest_exact", "linear"};

int result_side(std::string_view name, double length) {
  if (!(length >= 1 && length <= volume::kMaxLength))
    fail("the result's {} must be 1 to 2^24, got {}", name, length);
  return static_cast<int>(length);
}

NodeRef stretched(std::vector<NodeRef> sources, const Scaling& y, const Scaling& x, bool linear) {
  const NodeRef first = sources.front();
  const Dims& shape = first->shape();
  const volume::Stretch how{y, x, linear, static_cast<int>(shape[1])};
  return ordered_like(volume::apply(how, std::move(sources), first->dtype,
                                    {shape[0], shape[1], y.result, x.result}),
                      *first);
}

/// PyTorch's float32 positions. `factor` is 0 if the call gives the side `name` instead.
Scaling scaling(const Call& call, std::string_view name, std::int64_t source, double factor) {
  const auto length = static_cast<double>(source);
  Scaling axis{};
  axis.source = static_cast<int>(source);
  axis.result = result_side(
      name, call[name] ? static_cast<double>(call.integer(name)) : std::floor(length * factor));
  if (call.flag("align_corners")) {
    if (axis.result > 1)
      axis.scale = static_cast<float>(axis.source - 1) / static_cast<float>(axis.result - 1);
    return axis;
  }
  const auto interpolation = call.choice<nn::Interpolation>("interpolation");
  axis.scale = call[name] || axis.source == axis.result
                   ? static_cast<float>(axis.source) / static_cast<float>(axis.result)
                   : static_cast<float>(1 / factor);
  axis.shift = interpolation == nn::Interpolation::nearest ? 0.0F : 0.5F;
  axis.back = interpolation == nn::Interpolation::linear ? 0.5F : 0.0F;
  return axis;
}

NodeRef build_interpolate(const Call& call) {
  const NodeRef& x = planes(call, "x", kExactTypes);
  const bool linear = call.choice<nn::Interpolation>("interpolation") == nn::Interpolation::linear;
  if (call.flag("align_corners") && !linear)
    fail("align_corners is only for linear, got {}", call.choice_name("interpolation"));
  std::vector<double> factors = call["scale_factor"].numbers;
  if (call["scale_factor"] ? call["width"] || call["height"] : !call["width"] || !call["height"])
    fail("give width and height, or else scale_factor");
  if (!call["scale_factor"]) factors = {0};
  if (factors.empty() || factors.size() > 2) fail("scale_factor must be one number or (x, y)");
  return stretched({x}, scaling(call, "height", x->shape()[2], factors.back()),
                   scaling(call, "width", x->shape()[3], factors.front()), linear);
}

Scaling spreading(std::string_view name, std::int64_t source, int stride, int before, int after) {
  const auto length = static_cast<double>((source - 1) * stride + 1 + before + after);
  return {static_cast<int>(source), result_side(name, length), 0, 0, 0, stride, before};
}

NodeRef build_zero_upsample(const Call& call) {
  const NodeRef& x = planes(call, "x", kExactTypes);
  const Pair stride = pair(call, "stride", 1, kMaxWindowSide);
  const Pair extra = pair(call, "extra", 0, kMaxWindowSide);
  if (extra.x >= stride.x || extra.y >= stride.y) {
    fail("extra must be less than the stride, ({}, {}), got ({}, {})", stride.x, stride.y, extra.x,
         extra.y);
  }
  const Padding sides = padding(call);
  return stretched({x, constant(number(call, "value"), DType::float32)},
                   spreading("height", x->shape()[2], stride.y, sides.top + extra.y, sides.bottom),
                   spreading("width", x->shape()[3], stride.x, sides.left, sides.right + extra.x),
                   false);
}

const Operator& interpolate() {
  static const nn::InterpolateOptions defaults;
  static const Operator op{
      "nn.interpolate",
      "Resizes each plane as PyTorch's interpolate does, without antialiasing.\n\n"
      "Give `width` and `height`, or `scale_factor`: one number or (x, y).",
      {{"x", Kind::tensor},
       Parameter{"width", Kind::integer}.optional(defaults.width),
       Parameter{"height", Kind::integer}.optional(defaults.height),
       Parameter{"scale_factor", Kind::values}.optional(defaults.scale_factor),
       Parameter{"interpolation", Kind::choice, kInterpolations}.optional(defaults.interpolation),
       Parameter{"align_corners", Kind::flag}.optional(defaults.align_corners)},
      build_interpolate};
  return op;
}

const Operator& zero_upsample() {
  static const nn::ZeroUpsampleOptions defaults;
  static const Operator op{
      "nn.zero_upsample",
      "Moves the elements of each plane `stride` apart, with `value` between and around them.\n\n"
      "A plain convolution of the result is a transposed convolution of `x`. Pairs are (x, y), and "
      "`padding` may be (top, bottom, left, right). `extra` adds columns at the right and rows at "
      "the top.",
      {{"x", Kind::tensor},
       {"stride", Kind::values},
       Parameter{"padding", Kind::values}.optional(defaults.padding),
       Parameter{"extra", Kind::values}.optional(defaults.extra),
       Parameter{"value", Kind::values}.optional(defaults.value)},
      build_zero_upsample};
  return op;
}

const std::array kListings{Listing(interpolate), Listing(zero_upsample)};

}  // namespace
}  // namespace ops::layers::stretch

Tensor nn::interpolate(const Tensor& x, const InterpolateOptions& options, const Tensor& out) {
  return invoke(ops::layers::stretch::interpolate(),
                {x, options.width, options.height, options.scale_factor, options.interpolation,
                 options.align_corners},
                out);
}

Tensor nn::zero_upsample(const Tensor& x, const Values& stride, const ZeroUpsampleOptions& options,
                         const Tensor& out) {
  return invoke(ops::layers::stretch::zero_upsample(),
                {x, stride, options.padding, options.extra, options.value}, out);
}

}  // namespace foveal
