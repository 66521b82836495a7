#include <algorithm>
#include <cmath>

#include "foveal/elementwise.hpp"
#include "ops/elementwise/operands.hpp"

namespace foveal {
namespace ops::threshold {
namespace {

constexpr std::array<std::string_view, 5> kModes{"binary", "binary_inv", "trunc", "tozero",
                                                 "tozero_inv"};

template <bool kFloat>
struct ReplaceAll {
  static constexpr std::string_view kName = kFloat ? "replace_all_float" : "replace_all_int";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kKeepsRange = !kFloat;
  static constexpr bool kOftenNumbers = true;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA T apply(T x, T level, T above, T below) {
    return select(level < x, above, below);
  }
};

template <bool kFloat>
struct ReplaceAbove {
  static constexpr std::string_view kName = kFloat ? "replace_above_float" : "replace_above_int";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kKeepsRange = !kFloat;
  static constexpr bool kOftenNumbers = true;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA T apply(T x, T level, T above) {
    return select(level < x, above, x);
  }
};

template <bool kFloat>
struct ReplaceBelow {
  static constexpr std::string_view kName = kFloat ? "replace_below_float" : "replace_below_int";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kKeepsRange = !kFloat;
  static constexpr bool kOftenNumbers = true;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA T apply(T x, T level, T below) {
    return select(level < x, x, below);
  }
};

struct Floor {
  static constexpr std::string_view kName = "floor";
  static constexpr int kPixelInputs = 0;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Float x) {
    const Int nearest = round_to_int(x);
    return nearest - select(x < to_float(nearest), select(x < -0x1p31F, 0, 1), 0);
  }
};

/// A parameter at the shape of `x`, as a float or else as an integer, which `whole` makes of it.
template <class Whole>
NodeRef level_of(const Call& call, std::string_view name, const Node& x, Whole whole) {
  const Given& given = call[name];
  // Statistics of a batch, such as Otsu's levels, are (N, C).
  if (given.node && x.rank() == 4 && given.node->shape() == Dims{x.shape()[0], x.shape()[3]}) {
    require_type(fmt::format("the type of {}", name), given.node->dtype, kNumberTypes);
    ViewOp map = identity_view(2);
    map.axes[1].follows = 3;
    return view(given.node, std::move(map), {{x.shape()[0], 1, 1, x.shape()[3]}});
  }
  NodeRef checked = values(call, name, x, 0);
  if (given.node || is_float(x.dtype)) return checked;
  // float32 would lose the low bits of a large number.
  std::vector<double> numbers = given.numbers;
  const ValueRange range = range_of(DType::int32);
  for (double& number : numbers) number = std::clamp(whole(number), range.low, range.high);
  return constant(numbers, DType::int32);
}

NodeRef build(const Call& call) {
  const NodeRef& x = call.tensor("x");
  require_type("the type of x", x->dtype, kNumberTypes);
  if (!call["thresh"]) fail("thresh must be a number or a tensor, got none");
  const auto mode = call.choice<ThresholdMode>("mode");
  const bool floats = is_float(x->dtype);
  NodeRef level = level_of(call, "thresh", *x, [](double number) { return std::floor(number); });
  if (!floats && is_float(level->dtype)) level = apply(formula<Floor>(), {level}, DType::int32)[0];
  const NodeRef zero = constant(0, floats ? DType::float32 : DType::int32);
  if (mode == ThresholdMode::tozero)
    return apply_with(either<ReplaceBelow>(floats), x, {level, zero}, x->dtype)[0];
  if (mode == ThresholdMode::trunc || mode == ThresholdMode::tozero_inv) {
    return apply_with(either<ReplaceAbove>(floats), x,
                      {level, mode == ThresholdMode::trunc ? level : zero}, x->dtype)[0];
  }
  if (!call["max_value"]) fail("mode '{}' needs max_value, such as 255", call.choice_name("mode"));
  NodeRef top =
      level_of(call, "max_value", *x, [](double number) { return std::nearbyint(number); });
  if (!floats && is_float(top->dtype)) top = cast(top, DType::int32);
  const bool inverse = mode == ThresholdMode::binary_inv;
  return apply_with(either<ReplaceAll>(floats), x,
                    {level, inverse ? zero : top, inverse ? top : zero}, x->dtype)[0];
}

const Operator& threshold_definition() {
  static const Operator op{
      "threshold",
      "Replaces elements by whether they are above `thresh`, as OpenCV's `threshold` "
      "does.\n\n`thresh` and `max_value` are each a number, one per channel, a tensor that "
      "broadcasts to `x`, or for a batch a tensor `(N, C)`. Only the binary modes use `max_value`.",
      {{"x", Kind::tensor},
       {"thresh", Kind::values},
       Parameter{"max_value", Kind::values}.optional({}).positional(),
       Parameter{"mode", Kind::choice, kModes}.optional(ThresholdOptions().mode).positional()},
      build};
  return op;
}

const Listing kListing(threshold_definition);

}  // namespace
}  // namespace ops::threshold

Tensor threshold(const Tensor& x, const Values& thresh, const Values& max_value,
                 const ThresholdOptions& options, const Tensor& out) {
  return invoke(ops::threshold::threshold_definition(), {x, thresh, max_value, options.mode}, out);
}

}  // namespace foveal
