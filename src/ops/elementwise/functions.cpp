#include <algorithm>
#include <cmath>

#include "foveal/elementwise.hpp"
#include "ops/elementwise/operands.hpp"
#include "ops/math.hpp"

namespace foveal {
namespace ops::functions {
namespace {

struct Root {
  static constexpr std::string_view kName = "root";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x) {
    return sqrt(x);
  }
};

struct Exponential {
  static constexpr std::string_view kName = "exponential";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x) {
    return math::exponential(x);
  }
};

struct Logarithm {
  static constexpr std::string_view kName = "logarithm";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x) {
    return math::logarithm(x);
  }
};

struct Sigmoid {
  static constexpr std::string_view kName = "sigmoid";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x) {
    // This exponential cannot overflow.
    const Float e = math::exponential(0.0F - math::absolute(x));
    // Far down, 1 + e is 1. Dividing a subnormal by it would be slow.
    const auto far = x < -20.0F;
    return select(far, e, select((x < 0.0F) & !far, e, 1.0F) / (1.0F + e));
  }
};

/// What Power needs to know of its exponent. For a number, this is worked out once.
struct PowerTraits {
  static constexpr std::string_view kName = "power_traits";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Int, 3> apply(Float y) {
    // From 2^24 on, every float is even.
    const Float small = select(math::absolute(y) < 0x1p24F, y, 0.0F);
    const Int whole = truncate(small);
    const auto is_whole = to_float(whole) == small;
    const Float finite = select(0x1p120F < y, 0x1p120F, select(y < -0x1p120F, -0x1p120F, y));
    return {float_bits(finite), select(is_whole, whole << 31, 0),
            select(is_whole, ~math::kIntMax, ~0x800000)};
  }
};

/// With the special cases of C's pow, but for those of a power that is 0 or NaN if `kOrdinary`. The
/// polynomials are minimax fits.
template <bool kOrdinary>
struct Power {
  static constexpr std::string_view kName = kOrdinary ? "ordinary_power" : "power";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  static constexpr float kLn2 = 0.6931471805599453F;
  static constexpr float kLn2Rest = static_cast<float>(0.6931471805599453 - kLn2);

  /// s and a far smaller tail, such that ln(1 + f) = 2 s + tail.
  template <class Float>
  FOVEAL_FORMULA std::array<Float, 2> long_logarithm(Float f) {
    // ln(1 + f) = 2 atanh(s), where s = f / (2 + f). A fit to 1e-6 is quicker than dividing.
    const Float s = f * math::polynomial(f, 0.50000024F, -0.24999394F, 0.124963835F, -0.0627621F,
                                         0.032284494F, -0.013656944F);
    const Float z = s * s;
    // What s lacks, times the slope of 2 atanh there.
    const Float lost = fma(s, f, fma(s, 2.0F, math::negated(f))) * fma(s - 1.0F, z, s - 1.0F);
    const Float series = math::polynomial(z, 0.6666666F, 0.40000334F, 0.28537276F, 0.23582813F);
    return {s, fma(s * z, series, lost)};
  }

  /// n + 1.5 * 2^23, which has the integer n in its low bits, and m: x^y is 2^n * m. `x` is not
  /// negative, and with `kNormal` it is a normal float.
  template <bool kNormal, class Float>
  FOVEAL_FORMULA std::array<Float, 2> split_power(Float x, Float y) {
    const auto [e, f] = math::split_exponent<kNormal>(x);
    const auto [s, tail] = long_logarithm(f);
    Float log2 = fma(tail, 1 / kLn2, fma(s, 2 / kLn2, e));
    if constexpr (!kNormal)
      log2 = select(x == 0.0F, -math::kInfinity, select(x < math::kInfinity, log2, x));
    const Float shifted = fma(y, log2, math::kRounder);
    const Float n = shifted - math::kRounder;
    // This difference is exact, or under 1. The large terms of r then cancel before any rounding.
    const Float twos = fma(y, e, math::negated(n));
    const Float product = (y + y) * s;
    const Float r = fma(y, tail, fma(twos, kLn2, product)) +
                    fma(twos, kLn2Rest, fma(y + y, s, math::negated(product)));
    return {shifted, math::polynomial(r, 1.0F, 1.0F, 0.49999994F, 0.16666521F, 0.04166839F,
                                      0.008368738F, 0.001381457F)};
  }

  /// x^y, where x is not negative.
  template <class Int, class Float>
  FOVEAL_FORMULA Float size_of_power(Float x, Float y) {
    const auto [shifted, series] = split_power<false>(x, y);
    const Float n = shifted - math::kRounder;
    // Two factors make up 2^n, as it may be out of range when the result is not.
    const Int half = float_bits(shifted) << 22 & ~0x7fffff;
    const Float size = bits_float(float_bits(series) + half) *
                       bits_float((float_bits(shifted) << 23) - half + 0x3f800000);
    const Float extreme = n * math::kInfinity;
    return select(math::absolute(n) < 250.0F, size, select(extreme < 0.0F, 0.0F, extreme));
  }

  /// Less 1, the bits of finite negative floats are the lowest integers: those with no real power
  /// lie below `first_real`.
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Int y_bits, Int kept_sign, Int first_real) {
    const Float y = bits_float(y_bits);
    if constexpr (kOrdinary && math::kIsVector<Float>) {
      if (in_all_lanes(math::is_positive_normal(x))) {
        const auto [shifted, series] = split_power<true>(x, y);
        if (in_all_lanes(math::absolute(shifted - math::kRounder) < 125.0F))
          return math::scaled(series, shifted);
      }
    }
    const Float size = size_of_power<Int>(math::absolute(x), y);
    Float result = select(float_bits(x) - 1 < first_real, math::kNaN,
                          bits_float(float_bits(size) | (float_bits(x) & kept_sign)));
    if constexpr (kOrdinary) return result;
    return select((x == 1.0F) | (y == 0.0F), 1.0F, result);
  }
};

struct IntegerPower {
  static constexpr std::string_view kName = "integer_power";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int x, Int y) {
    // Past 31 only an exponent's parity counts.
    const Int exponent = select(y < 0, y & 1, min(y, (y & 1) + 32));
    Int result = select((exponent & 1) == 0, 1, x);
    Int square = x;
    for (int bit = 2; bit <= 32; bit *= 2) {
      square = math::saturated_product(square, square);
      result = math::saturated_product(result, select((exponent & bit) == 0, 1, square));
    }
    return select((y < 0) & !(square == 1), 0, result);
  }
};

struct Square {
  static constexpr std::string_view kName = "square";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x) {
    return x * x;
  }
};

template <class Function>
NodeRef build(const Call& call) {
  const Operands operands(call, {"x"});
  return operands.apply(formula<Function>(), operands.real_type());
}

NodeRef build_pow(const Call& call) {
  const Operands operands(call, {"x", "power"});
  const DType dtype = operands.sum_type();
  // A float holds the square of any integer whose square fits 16 bits.
  if (call["power"].numbers == std::vector{2.0} &&
      (operands.needs_floats(dtype) || size_of(dtype) < 4)) {
    return apply(formula<Square>(), {operands.node("x", DType::float32)}, dtype)[0];
  }
  if (!operands.needs_floats(dtype)) return operands.apply(formula<IntegerPower>(), dtype);
  std::vector<NodeRef> inputs =
      apply(formula<PowerTraits>(), {operands.node("power", DType::float32)}, DType::int32);
  inputs.insert(inputs.begin(), operands.node("x", DType::float32));
  const auto is_ordinary = [](double power) { return std::abs(static_cast<float>(power)) > 0; };
  const bool ordinary =
      !call["power"].node && std::ranges::all_of(call["power"].numbers, is_ordinary);
  return apply(ordinary ? formula<Power<true>>() : formula<Power<false>>(), inputs, dtype)[0];
}

const Operator& sqrt_definition() {
  static const Operator op{"sqrt",
                           "The square root, correctly rounded. Integers give float32.",
                           {{"x", Kind::tensor}, dtype_parameter()},
                           build<Root>};
  return op;
}

const Operator& exp_definition() {
  static const Operator op{"exp",
                           "Computes `e**x`. Integers give float32.",
                           {{"x", Kind::tensor}, dtype_parameter()},
                           build<Exponential>};
  return op;
}

const Operator& log_definition() {
  static const Operator op{"log",
                           "The natural logarithm. Integers give float32.",
                           {{"x", Kind::tensor}, dtype_parameter()},
                           build<Logarithm>};
  return op;
}

const Operator& sigmoid_definition() {
  static const Operator op{"sigmoid",
                           "Computes `1 / (1 + e**-x)`. Integers give float32.",
                           {{"x", Kind::tensor}, dtype_parameter()},
                           build<Sigmoid>};
  return op;
}

const Operator& pow_definition() {
  static const Operator op{
      "pow",
      "Computes `x**power`. Powers of integers to integers are exact, and saturate.",
      {{"x", Kind::operand}, {"power", Kind::operand}, dtype_parameter()},
      build_pow};
  return op;
}

const std::array kListings{Listing(sqrt_definition), Listing(exp_definition),
                           Listing(log_definition), Listing(sigmoid_definition),
                           Listing(pow_definition)};

}  // namespace
}  // namespace ops::functions

Tensor sqrt(const Tensor& x, const ResultOptions& options, const Tensor& out) {
  return invoke(ops::functions::sqrt_definition(), {x, options.dtype}, out);
}

Tensor exp(const Tensor& x, const ResultOptions& options, const Tensor& out) {
  return invoke(ops::functions::exp_definition(), {x, options.dtype}, out);
}

Tensor log(const Tensor& x, const ResultOptions& options, const Tensor& out) {
  return invoke(ops::functions::log_definition(), {x, options.dtype}, out);
}

Tensor sigmoid(const Tensor& x, const ResultOptions& options, const Tensor& out) {
  return invoke(ops::functions::sigmoid_definition(), {x, options.dtype}, out);
}

Tensor pow(const Values& x, const Values& power, const ResultOptions& options, const Tensor& out) {
  return invoke(ops::functions::pow_definition(), {x, power, options.dtype}, out);
}

}  // namespace foveal
