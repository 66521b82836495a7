#include "ops/nn/layers.hpp"

namespace foveal {
namespace ops::layers::relu {
namespace {

struct Relu {
  static constexpr std::string_view kName = "relu";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float low) {
    return select(x < low, low, x);
  }
};

struct BoundedRelu {
  static constexpr std::string_view kName = "bounded_relu";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float low, Float high) {
    return select(x < low, low, select(high < x, high, x));
  }
};

NodeRef build(const Call& call) {
  const NodeRef& x = one_tensor(call, "x", kExactTypes);
  const double low = number(call, "min_value");
  std::vector inputs{x, constant(low, DType::float32)};
  if (!call["max_value"]) return ordered_like(apply(formula<Relu>(), inputs, x->dtype)[0], *x);
  const double high = number(call, "max_value");
  if (high < low) fail("max_value must be at least min_value, {}, got {}", low, high);
  inputs.push_back(constant(high, DType::float32));
  return ordered_like(apply(formula<BoundedRelu>(), inputs, x->dtype)[0], *x);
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
