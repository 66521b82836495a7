#include <bit>
#include <cmath>

#include "foveal/elementwise.hpp"
#include "ops/arguments.hpp"
#include "ops/formula.hpp"

namespace foveal {
namespace ops::normalize {
namespace {

struct Normalize {
  static constexpr std::string_view kName = "normalize";
  static constexpr int kPixelInputs = 1;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float input_scale, Float mean, Float scale,
                             Float global_scale, Float global_shift) {
    return (x * input_scale - mean) * scale * global_scale + global_shift;
  }
};

struct ScaleFromStd {
  static constexpr std::string_view kName = "scale_from_std";
  static constexpr int kPixelInputs = 0;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float deviation, Float epsilon) {
    return 1.0F / sqrt(deviation * deviation + epsilon);
  }
};

/// As values(), but beside a batch or a list, a tensor (N, C) has a row for each image.
NodeRef image_values(const Call& call, std::string_view name, const Node& x, double fallback) {
  const NodeRef& given = call[name].node;
  const std::int64_t images = x.rank() == 4 ? x.shape()[0] : 0;
  if (given && images > 1 && given->rank() == 2 && given->shape()[0] == images) {
    require_type(fmt::format("the type of {}", name), given->dtype, kNumberTypes);
    if (broadcast(given, x)) {
      fail(
          "{} of shape {} could be for each image or for each column of x, which is {}; pass it as "
          "(N, 1, 1, C) or (1, 1, W, C)",
          name, given->shape(), describe(x));
    }
    ViewOp map = identity_view(2);
    map.axes[1].follows = 3;
    NodeRef rows = view(given, std::move(map), {{images, 1, 1, given->shape()[1]}});
    if (broadcast(rows, x)) return rows;
  }
  return values(call, name, x, fallback);
}

NodeRef scale_from_std(const Call& call, const Node& x) {
  const NodeRef deviation = image_values(call, "std", x, 1);
  if (call["epsilon"].node || call["epsilon"].numbers.size() > 1)
    fail("epsilon must be one number");
  const NodeRef epsilon = values(call, "epsilon", x, 0);
  for (const char* name : {"std", "epsilon"}) {
    for (const double number : call[name].numbers) {
      if (number < 0) fail("{} must not be negative, got {}", name, number);
    }
  }
  NodeRef scale = apply(formula<ScaleFromStd>(), {deviation, epsilon}, DType::float32)[0];
  if (const auto* known = std::get_if<ConstantOp>(&scale->op)) {
    for (const std::uint32_t bits : known->bits) {
      if (std::isinf(std::bit_cast<float>(bits)))
        fail("std must not be 0 unless epsilon is positive");
    }
  }
  return scale;
}

NodeRef build(const Call& call) {
  const NodeRef& x = call.tensor("x");
  const auto dtype = call.choice<DType>("dtype");
  require_type("the type of x", x->dtype, kNumberTypes);
  require_type("dtype", dtype, kNumberTypes);
  if (call["std"] && call["scale"])
    fail("give std, which divides, or scale, which multiplies, not both");
  const auto parameter = [&](std::string_view name, double fallback) {
    return image_values(call, name, *x, fallback);
  };
  return apply_with(formula<Normalize>(), x,
                    {parameter("input_scale", 1), parameter("mean", 0),
                     call["std"] ? scale_from_std(call, *x) : parameter("scale", 1),
                     parameter("global_scale", 1), parameter("global_shift", 0)},
                    dtype)[0];
}

const Operator& definition() {
  static const NormalizeOptions defaults;
  static const Operator op{
      "normalize",
      "Computes `(x * input_scale - mean) * scale * global_scale + global_shift` in float32.\n\n"
      "With `std` instead of `scale`, the scale is `1 / sqrt(std**2 + epsilon)`. Each parameter "
      "but `epsilon` is a number, one number per channel, or a tensor that broadcasts to `x`. "
      "Integer results round half to even and saturate. `input_scale=1/255` suits torchvision's "
      "constants.",
      {{"x", Kind::tensor},
       Parameter{"mean", Kind::values}.optional(defaults.mean),
       Parameter{"std", Kind::values}.optional(defaults.std),
       Parameter{"scale", Kind::values}.optional(defaults.scale),
       Parameter{"epsilon", Kind::values}.optional(defaults.epsilon),
       Parameter{"global_scale", Kind::values}.optional(defaults.global_scale),
       Parameter{"global_shift", Kind::values}.optional(defaults.global_shift),
       Parameter{"input_scale", Kind::values}.optional(defaults.input_scale),
       Parameter{"dtype", Kind::choice, kDTypeNames}.optional(defaults.dtype)},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::normalize

Tensor normalize(const Tensor& x, const NormalizeOptions& options, const Tensor& out) {
  return invoke(ops::normalize::definition(),
                {x, options.mean, options.std, options.scale, options.epsilon, options.global_scale,
                 options.global_shift, options.input_scale, options.dtype},
                out);
}

}  // namespace foveal
