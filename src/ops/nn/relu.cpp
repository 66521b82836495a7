#include "ops/math.hpp"
#include "ops/nn/layers.hpp"

namespace foveal {
namespace ops::layers::relu {
namespace {

struct Relu {
  static constexpr std::string_view kName = "relu";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x) {
    return select(x <= 0.0F, 0.0F, x);
  }
};

struct BoundedRelu {
  static constexpr std::string_view kName = "bounded_relu";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float low, Float high) {
    return select(x <= low, low, select(high < x, high, x));
  }
};

/// The usual pair as one step, which saves the CPU a pass over its strips.
struct NormRelu {
  static constexpr std::string_view kName = "batch_norm_relu";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float gain, Float shift) {
    return Relu::apply<Int, Float>(BatchNorm::apply<Int, Float>(x, gain, shift));
  }
};

/// A formula's result before it rounds to 16 bits. Rounding keeps the order of numbers, so clamping
/// first gives the same bits with one conversion instead of three.
NodeRef unrounded(const NodeRef& x) {
  const auto* step = std::get_if<MapOp>(&x->op);
  if (!step || !is_float(x->dtype) || size_of(x->dtype) != 2) return x;
  return apply(*step->formula, x->inputs, DType::float32)[step->result];
}

NodeRef rectified(const NodeRef& x) {
  const auto* step = std::get_if<MapOp>(&x->op);
  if (step && step->formula == &formula<BatchNorm>())
    return apply(formula<NormRelu>(), x->inputs, x->dtype)[0];
  return apply(formula<Relu>(), {unrounded(x)}, x->dtype)[0];
}

NodeRef build(const Call& call) {
  const NodeRef& x = one_tensor(call, "x", kExactTypes);
  // Adding zero takes the sign from a zero.
  const float low = static_cast<float>(number(call, "min_value")) + 0.0F;
  const float high =
      call["max_value"] ? static_cast<float>(number(call, "max_value")) + 0.0F : math::kInfinity;
  if (high < low) fail("max_value must be at least min_value, {}, got {}", low, high);
  if (low == 0 && !call["max_value"]) return ordered_like(rectified(x), *x);
  return ordered_like(
      apply(formula<BoundedRelu>(),
            {unrounded(x), constant(low, DType::float32), constant(high, DType::float32)},
            x->dtype)[0],
      *x);
}

const Operator& definition() {
  static const nn::ReluOptions defaults;
  static const Operator op{
      "nn.relu",
      "Raises elements to `min_value` and, if it is given, lowers them to `max_value`. NaN stays.",
      {{"x", Kind::tensor},
       Parameter{"max_value", Kind::values}.optional(defaults.max_value).positional(),
       Parameter{"min_value", Kind::values}.optional(defaults.min_value)},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::layers::relu

Tensor nn::relu(const Tensor& x, const ReluOptions& options, const Tensor& out) {
  return invoke(ops::layers::relu::definition(), {x, options.max_value, options.min_value}, out);
}

}  // namespace foveal
