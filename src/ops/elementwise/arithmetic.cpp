#include "ops/elementwise/arithmetic.hpp"

#include "foveal/elementwise.hpp"
#include "ops/elementwise/operands.hpp"
#include "ops/math.hpp"

namespace foveal {
namespace ops::arithmetic {
namespace {

template <bool kFloat>
struct Add {
  static constexpr std::string_view kName = kFloat ? "add_float" : "add_int";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kKeepsRange = !kFloat;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA T apply(T a, T b) {
    return a + b;
  }
};

template <bool kFloat>
struct Subtract {
  static constexpr std::string_view kName = kFloat ? "subtract_float" : "subtract_int";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kKeepsRange = !kFloat;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA T apply(T a, T b) {
    return a - b;
  }
};

struct AddSaturated {
  static constexpr std::string_view kName = "add_saturated";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int a, Int b) {
    const Int sum = a + b;
    return select(((a ^ sum) & (b ^ sum)) < 0, math::limit_towards(a), sum);
  }
};

struct SubtractSaturated {
  static constexpr std::string_view kName = "subtract_saturated";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int a, Int b) {
    const Int difference = a - b;
    return select(((a ^ b) & (a ^ difference)) < 0, math::limit_towards(a), difference);
  }
};

template <bool kFloat>
struct Distance {
  static constexpr std::string_view kName = kFloat ? "distance_float" : "distance_int";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kKeepsRange = !kFloat;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA T apply(T a, T b) {
    if constexpr (kFloat) {
      return math::absolute(a - b);
    } else {
      return max(a, b) - min(a, b);
    }
  }
};

struct DistanceSaturated {
  static constexpr std::string_view kName = "distance_saturated";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int a, Int b) {
    const Int distance = max(a, b) - min(a, b);
    return select(distance < 0, math::kIntMax, distance);
  }
};

template <bool kFloat>
struct Minimum {
  static constexpr std::string_view kName = kFloat ? "minimum_float" : "minimum_int";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kKeepsRange = !kFloat;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA T apply(T a, T b) {
    if constexpr (kFloat) {
      return select((b <= a) | !(b == b), b, a);  // NOLINT(misc-redundant-expression): NaN
    } else {
      return min(a, b);
    }
  }
};

template <bool kFloat>
struct Maximum {
  static constexpr std::string_view kName = kFloat ? "maximum_float" : "maximum_int";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kKeepsRange = !kFloat;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA T apply(T a, T b) {
    if constexpr (kFloat) {
      return select((a <= b) | !(b == b), b, a);  // NOLINT(misc-redundant-expression): NaN
    } else {
      return max(a, b);
    }
  }
};

struct WeightedSum {
  static constexpr std::string_view kName = "weighted_sum";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kOftenNumbers = true;
  static constexpr bool kOftenShort = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float a, Float b, Float alpha, Float beta, Float gamma) {
    return fma(a, alpha, fma(b, beta, gamma));
  }
};

/// Results saturate when they are stored, so `Saturated` is needed only if int32 could overflow.
template <template <bool> class Plain, class Saturated>
NodeRef build_sum(const Call& call) {
  const Operands operands(call, {"a", "b"});
  const DType dtype = operands.sum_type();
  const bool floats = operands.needs_floats(dtype);
  const bool plain = floats || operands.bound("a") + operands.bound("b") <= math::kIntMax;
  return operands.apply(plain ? either<Plain>(floats) : formula<Saturated>(), dtype);
}

template <template <bool> class Extreme>
NodeRef build_extreme(const Call& call) {
  const Operands operands(call, {"a", "b"});
  const DType dtype = operands.dtype_or(operands.type());
  return operands.apply(either<Extreme>(operands.needs_floats(dtype)), dtype);
}

NodeRef build_abs(const Call& call) {
  const Operands operands(call, {"x"});
  const DType dtype = operands.sum_type();
  const bool floats = operands.needs_floats(dtype);
  const bool plain = floats || operands.type() != DType::int32;
  return operands.apply(plain ? either<Distance>(floats) : formula<DistanceSaturated>(), dtype,
                        {constant(0, floats ? DType::float32 : DType::int32)});
}

NodeRef build_add_weighted(const Call& call) {
  const Operands operands(call, {"a", "b"});
  return operands.apply(formula<WeightedSum>(), operands.sum_type(),
                        {operands.parameter("alpha", 1), operands.parameter("beta", 1),
                         operands.parameter("gamma", 0)});
}

const Operator& add_definition() {
  static const Operator op{"add",
                           "Computes `a + b`. Integer results saturate.",
                           {{"a", Kind::operand}, {"b", Kind::operand}, dtype_parameter()},
                           build_sum<Add, AddSaturated>};
  return op;
}

const Operator& subtract_definition() {
  static const Operator op{"subtract",
                           "Computes `a - b`. Integer results saturate.",
                           {{"a", Kind::operand}, {"b", Kind::operand}, dtype_parameter()},
                           build_sum<Subtract, SubtractSaturated>};
  return op;
}

const Operator& absdiff_definition() {
  static const Operator op{"absdiff",
                           "Computes `|a - b|`. Integer results saturate.",
                           {{"a", Kind::operand}, {"b", Kind::operand}, dtype_parameter()},
                           build_sum<Distance, DistanceSaturated>};
  return op;
}

const Operator& abs_definition() {
  static const Operator op{"abs",
                           "Computes `|x|`. Integer results saturate.",
                           {{"x", Kind::tensor}, dtype_parameter()},
                           build_abs};
  return op;
}

const Operator& minimum_definition() {
  static const Operator op{"minimum",
                           "The smaller of `a` and `b`, or NaN if either is.",
                           {{"a", Kind::operand}, {"b", Kind::operand}, dtype_parameter()},
                           build_extreme<Minimum>};
  return op;
}

const Operator& maximum_definition() {
  static const Operator op{"maximum",
                           "The larger of `a` and `b`, or NaN if either is.",
                           {{"a", Kind::operand}, {"b", Kind::operand}, dtype_parameter()},
                           build_extreme<Maximum>};
  return op;
}

const Operator& add_weighted_definition() {
  static const Operator op{"add_weighted",
                           "Computes `a * alpha + b * beta + gamma` in float32.\n\nInteger results "
                           "round half to even and saturate.",
                           {{"a", Kind::operand},
                            {"alpha", Kind::values},
                            {"b", Kind::operand},
                            {"beta", Kind::values},
                            Parameter{"gamma", Kind::values}.optional(0).positional(),
                            dtype_parameter()},
                           build_add_weighted};
  return op;
}

const std::array kListings{Listing(add_definition),         Listing(subtract_definition),
                           Listing(absdiff_definition),     Listing(abs_definition),
                           Listing(minimum_definition),     Listing(maximum_definition),
                           Listing(add_weighted_definition)};

}  // namespace
}  // namespace ops::arithmetic

NodeRef ops::difference(const NodeRef& a, const NodeRef& b) {
  return arithmetic::subtract_definition()(std::array{Given{a, {}}, Given{b, {}}, Given{}});
}

Tensor add(const Values& a, const Values& b, const ResultOptions& options, const Tensor& out) {
  return invoke(ops::arithmetic::add_definition(), {a, b, options.dtype}, out);
}

Tensor subtract(const Values& a, const Values& b, const ResultOptions& options, const Tensor& out) {
  return invoke(ops::arithmetic::subtract_definition(), {a, b, options.dtype}, out);
}

Tensor absdiff(const Values& a, const Values& b, const ResultOptions& options, const Tensor& out) {
  return invoke(ops::arithmetic::absdiff_definition(), {a, b, options.dtype}, out);
}

Tensor minimum(const Values& a, const Values& b, const ResultOptions& options, const Tensor& out) {
  return invoke(ops::arithmetic::minimum_definition(), {a, b, options.dtype}, out);
}

Tensor maximum(const Values& a, const Values& b, const ResultOptions& options, const Tensor& out) {
  return invoke(ops::arithmetic::maximum_definition(), {a, b, options.dtype}, out);
}

Tensor abs(const Tensor& x, const ResultOptions& options, const Tensor& out) {
  return invoke(ops::arithmetic::abs_definition(), {x, options.dtype}, out);
}

Tensor add_weighted(const Values& a, const Values& alpha, const Values& b, const Values& beta,
                    const Values& gamma, const ResultOptions& options, const Tensor& out) {
  return invoke(ops::arithmetic::add_weighted_definition(),
                {a, alpha, b, beta, gamma, options.dtype}, out);
}

}  // namespace foveal
