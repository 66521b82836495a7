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
    return math::exponential(x, Float(0.0F));
  }
};

struct Logarithm {
  static constexpr std::string_view kName = "logarithm";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x) {
    return select(x < 0.0F, math::kNaN, math::logarithm(x)[0]);
  }
};

struct Sigmoid {
  static constexpr std::string_view kName = "sigmoid";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x) {
    // This exponential cannot overflow.
    const Float e = math::exponential(0.0F - math::absolute(x), Float(0.0F));
    return select(x < 0.0F, e, 1.0F) / (1.0F + e);
  }
};

/// With the special cases of C's pow.
struct Power {
  static constexpr std::string_view kName = "power";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float y) {
    const Float size = math::absolute(x);
    const auto [high, low] = math::logarithm(size);
    const Float exponent =
        select((size == 1.0F) & (math::absolute(y) == math::kInfinity), 0.0F, y * high);
    const Float error = fma(y, low, fma(y, high, math::negated(exponent)));
    const auto in_range =
        (math::absolute(exponent) < 128.0F) & (math::absolute(y) < math::kInfinity);
    const Float power = math::exponential(exponent, select(in_range, error, 0.0F));

    // From 2^24 on, every float is even.
    const Float small = select(math::absolute(y) < 0x1p24F, y, 0.0F);
    const Int whole = truncate(small);
    const auto is_whole = to_float(whole) == small;
    const Int sign = select(is_whole, float_bits(x) & (whole << 31), 0);
    const auto complex = (x < 0.0F) & (size < math::kInfinity) & !is_whole;
    const Float result = select(complex, math::kNaN, bits_float(float_bits(power) | sign));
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
  return operands.apply(operands.needs_floats(dtype) ? formula<Power>() : formula<IntegerPower>(),
                        dtype);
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
