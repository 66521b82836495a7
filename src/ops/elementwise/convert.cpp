#include "foveal/elementwise.hpp"
#include "ops/arguments.hpp"
#include "ops/formula.hpp"

namespace foveal {
namespace ops::convert {
namespace {

// The planner converts a formula's inputs and results, so these two only choose the route.
struct ThroughInt {
  static constexpr std::string_view kName = "through_int";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kOnlyConverts = true;
  static constexpr bool kKeepsRange = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int x) {
    return x;
  }
};

struct ThroughFloat {
  static constexpr std::string_view kName = "through_float";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kOnlyConverts = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x) {
    return x;
  }
};

struct ScaleAndShift {
  static constexpr std::string_view kName = "scale_and_shift";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kOftenNumbers = true;
  static constexpr bool kOftenShort = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float scale, Float shift) {
    return fma(x, scale, shift);
  }
};

NodeRef build(const Call& call) {
  const NodeRef& x = call.tensor("x");
  const auto dtype = call.choice<DType>("dtype");
  if (x->dtype != DType::boolean) require_type("the type of x", x->dtype, kNumberTypes);
  require_type("dtype", dtype, kNumberTypes);
  if (!call["scale"] && !call["shift"]) return cast(x, dtype);
  return apply_with(formula<ScaleAndShift>(), x,
                    {values(call, "scale", *x, 1), values(call, "shift", *x, 0)}, dtype)[0];
}

const Operator& definition() {
  static const ConvertOptions defaults;
  static const Operator op{
      "convert",
      "Converts to `dtype`, as `x * scale + shift` in one float32 rounding if either is given.\n\n"
      "Integer results round half to even and saturate; NaN gives 0. `scale` and `shift` are each "
      "a number, one number per channel, or a tensor that broadcasts to `x`.",
      {{"x", Kind::tensor},
       {"dtype", Kind::choice, kDTypeNames},
       Parameter{"scale", Kind::values}.optional(defaults.scale),
       Parameter{"shift", Kind::values}.optional(defaults.shift)},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::convert

NodeRef ops::cast(const NodeRef& x, DType dtype) {
  if (x->dtype == dtype) return x;
  const bool floats = is_float(x->dtype) || is_float(dtype);
  return apply(floats ? formula<convert::ThroughFloat>() : formula<convert::ThroughInt>(), {x},
               dtype)[0];
}

Tensor convert(const Tensor& x, DType dtype, const ConvertOptions& options, const Tensor& out) {
  return invoke(ops::convert::definition(), {x, dtype, options.scale, options.shift}, out);
}

}  // namespace foveal
