#include "ops/nn/layers.hpp"

namespace foveal {
namespace ops::layers::batch_norm {
namespace {

struct GainAndShift {
  static constexpr std::string_view kName = "gain_and_shift";
  static constexpr int kPixelInputs = 0;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 2> apply(Float mean, Float variance, Float gamma, Float beta,
                                            Float epsilon) {
    const Float gain = gamma / sqrt(variance + epsilon);
    return {gain, fma(-0.0F - mean, gain, beta)};
  }
};

NodeRef build(const Call& call) {
  const NodeRef& x = one_tensor(call, "x", kFloatTypes);
  if (x->rank() < 2) fail("x must have its channels in axis 1, got shape {}", x->shape());
  const double epsilon = number(call, "epsilon");
  if (epsilon < 0) fail("epsilon must not be negative, got {}", epsilon);
  for (const char* name : {"mean", "variance"}) {
    if (!call[name] && !call[name].axes) fail("{} is required", name);
  }
  for (const double variance : call["variance"].numbers) {
    if (variance < 0) fail("variance must not be negative, got {}", variance);
    if (static_cast<float>(variance) + static_cast<float>(epsilon) == 0)
      fail("variance must not be 0 unless epsilon is positive");
  }
  const auto per_channel = [&](std::string_view name, double fallback) {
    return along(call, name, *x, 1, fallback);
  };
  const std::vector<NodeRef> line =
      apply(formula<GainAndShift>(),
            {per_channel("mean", 0), per_channel("variance", 1), per_channel("gamma", 1),
             per_channel("beta", 0), constant(epsilon, DType::float32)},
            DType::float32);
  return ordered_like(apply_with(formula<BatchNorm>(), x, line, x->dtype)[0], *x);
}

const Operator& definition() {
  static const Operator op{
      "nn.batch_norm",
      "Computes `gamma * (x - mean) / sqrt(variance + epsilon) + beta` in float32.\n\n"
      "Each of the four has one value, or one for each channel along axis 1.",
      {{"x", Kind::tensor},
       {"mean", Kind::array},
       {"variance", Kind::array},
       Parameter{"gamma", Kind::array}.optional({}).positional(),
       Parameter{"beta", Kind::array}.optional({}).positional(),
       Parameter{"epsilon", Kind::values}.optional(nn::BatchNormOptions().epsilon)},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::layers::batch_norm

Tensor nn::batch_norm(const Tensor& x, const Values& mean, const Values& variance,
                      const Values& gamma, const Values& beta, const BatchNormOptions& options,
                      const Tensor& out) {
  return invoke(ops::layers::batch_norm::definition(),
                {x, mean, variance, gamma, beta, options.epsilon}, out);
}

}  // namespace foveal
