#include "foveal/elementwise.hpp"
#include "ops/elementwise/operands.hpp"
#include "ops/math.hpp"
#include "ops/shortcuts.hpp"

namespace foveal {
namespace ops::products {
namespace {

constexpr std::array<std::string_view, 3> kRoundings{"half_even", "half_up", "toward_zero"};
constexpr std::array<std::string_view, 2> kOverflows{"saturate", "wrap"};

template <bool kFloat>
struct Product {
  static constexpr std::string_view kName = kFloat ? "product_float" : "product_int";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kOftenShort = true;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA T apply(T a, T b) {
    return a * b;
  }
};

struct ProductSaturated {
  static constexpr std::string_view kName = "product_saturated";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int a, Int b) {
    return math::saturated_product(a, b);
  }
};

struct ScaledProduct {
  static constexpr std::string_view kName = "scaled_product";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kOftenNumbers = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float a, Float b, Float scale) {
    return scale * a * b;
  }
};

/// Keeps the product in two floats, since one has too few bits to round or wrap it.
struct RoundedProduct {
  static constexpr std::string_view kName = "rounded_product";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  static constexpr bool kOftenNumbers = true;
  static constexpr bool kOftenShort = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Float a, Float b, Float scale, Int rounding, Int wraps) {
    const Float product = a * b;
    const Float high = product * scale;
    const Float low =
        fma(fma(a, b, math::negated(product)), scale, fma(product, scale, math::negated(high)));
    if constexpr (math::kIsVector<Float>) {
      // Mostly `low` does not change the nearest integer.
      const Float shifted = high + math::kRounder;
      const auto is_clear = math::absolute((high - (shifted - math::kRounder)) + low) < 0.5F;
      const auto settled = (is_clear & !(rounding == static_cast<int>(Rounding::toward_zero))) |
                           ((low == 0.0F) & (rounding == static_cast<int>(Rounding::half_even)));
      if (in_all_lanes(settled & (math::absolute(high) < 0x1p22F)))
        return float_bits(shifted) - math::kRounderBits;
    }
    // high + low = whole + fraction, where `whole` wraps and `fraction` is at most a half in size.
    const Int upper = round_to_int(high * 0x1p-16F);
    const Float rest = fma(to_float(upper), -0x1p16F, high);
    const Int middle = round_to_int(rest);
    const Float remainder = (rest - to_float(middle)) + low;
    const Int lower = round_to_int(remainder);
    const Float fraction = remainder - to_float(lower);
    const Int whole = (upper << 16) + middle + lower;

    const auto to_even = rounding == static_cast<int>(Rounding::half_even);
    const auto up = rounding == static_cast<int>(Rounding::half_up);
    const auto to_zero = rounding == static_cast<int>(Rounding::toward_zero);
    const auto moves = (to_even & (math::absolute(fraction) == 0.5F) & ((whole & 1) == 1)) |
                       (up & (fraction == 0.5F)) | (to_zero & (fraction * high < 0.0F));
    const Int rounded = whole + select(moves, select(fraction < 0.0F, -1, 1), 0);
    return select(wraps == 0, math::saturated(rounded, high), rounded);
  }
};

/// The same in a few steps, for the usual rules and results that saturate well below 2^22.
struct ShortProduct {
  static constexpr std::string_view kName = "short_scaled_product";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  static constexpr bool kOftenNumbers = true;
  static constexpr bool kOftenShort = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Float a, Float b, Float scale) {
    // A larger one saturates all the same, but might overflow. NaN gives 0.
    const Float limit = select(scale < 0.0F, -0x1p20F, select(0.0F < scale, 0x1p20F, 0.0F));
    scale = select(math::absolute(scale) < 0x1p20F, scale, limit);
    const Float product = a * b;
    const Float near = fma(product, scale, math::kRounder);
    const Float rest =
        fma(fma(a, b, math::negated(product)), scale, fma(product, scale, math::kRounder - near));
    return max(float_bits(near + rest), 0) - math::kRounderBits;
  }
};

struct Wrap {
  static constexpr std::string_view kName = "wrap";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kNumbersOnly = true;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int x, Int lowest, Int mask) {
    return ((x - lowest) & mask) + lowest;
  }
};

struct Quotient {
  static constexpr std::string_view kName = "quotient";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kOftenNumbers = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float a, Float b, Float scale) {
    return a * scale / b;
  }
};

struct QuotientOfWholes {
  static constexpr std::string_view kName = "quotient_of_wholes";
  static constexpr int kPixelInputs = 2;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float a, Float b) {
    return divide_whole(a, b);
  }
};

struct QuotientOrZero {
  static constexpr std::string_view kName = "quotient_or_zero";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kOftenNumbers = true;
  static constexpr bool kOftenShort = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float a, Float b, Float scale) {
    return select(b == 0.0F, 0.0F, a * scale / b);
  }
};

NodeRef build_multiply(const Call& call) {
  const Operands operands(call, {"a", "b"});
  const DType dtype = operands.sum_type();
  const auto rounding = call.choice<Rounding>("rounding");
  const bool wraps = call.choice<Overflow>("overflow") == Overflow::wrap;
  const bool usual = rounding == Rounding::half_even && !wraps;
  if (is_float(dtype) && !usual) {
    fail("rounding and overflow apply to integer results, but this one is {}; pass dtype", dtype);
  }
  const bool floats = operands.needs_floats(dtype);
  const double bound = floats ? 0 : operands.bound("a") * operands.bound("b");
  const DType stored = wraps ? DType::int32 : dtype;
  NodeRef product;
  if (!call["scale"] && (usual || !floats)) {
    const bool plain = wraps || bound <= math::kIntMax;
    // A float holds each product that 16 bits do.
    const Formula& saturating =
        size_of(dtype) < 4 ? formula<Product<true>>() : formula<ProductSaturated>();
    product = operands.apply(plain ? either<Product>(floats) : saturating, stored);
  } else if (usual && bound <= 0x1p24) {
    product = operands.apply(formula<ScaledProduct>(), stored, {operands.parameter("scale", 1)});
  } else if (usual && size_of(dtype) < 4) {
    product = operands.apply(formula<ShortProduct>(), stored, {operands.parameter("scale", 1)});
  } else {
    product = operands.apply(
        formula<RoundedProduct>(), stored,
        {operands.parameter("scale", 1), integer(static_cast<int>(rounding)), integer(wraps)});
  }
  if (stored == dtype) return product;
  const ValueRange range = range_of(dtype);
  return apply(formula<Wrap>(), {product, integer(range.low), integer(range.high - range.low)},
               dtype)[0];
}

NodeRef build_divide(const Call& call) {
  const Operands operands(call, {"a", "b"});
  const DType dtype = operands.real_type();
  const bool wholes =
      !is_float(operands.type()) && std::max(operands.bound("a"), operands.bound("b")) <= 0x1p31;
  if (wholes && is_float(dtype) && !call["scale"])
    return operands.apply(formula<QuotientOfWholes>(), dtype);
  return operands.apply(is_float(dtype) ? formula<Quotient>() : formula<QuotientOrZero>(), dtype,
                        {operands.parameter("scale", 1)});
}

const Operator& multiply_definition() {
  static const MultiplyOptions defaults;
  static const Operator op{
      "multiply",
      "Computes `a * b * scale`.\n\nInteger results round as `rounding` says, and then saturate or "
      "wrap.",
      {{"a", Kind::operand},
       {"b", Kind::operand},
       Parameter{"scale", Kind::values}.optional(defaults.scale),
       Parameter{"rounding", Kind::choice, kRoundings}.optional(defaults.rounding),
       Parameter{"overflow", Kind::choice, kOverflows}.optional(defaults.overflow),
       dtype_parameter()},
      build_multiply};
  return op;
}

const Operator& divide_definition() {
  static const Operator op{
      "divide",
      "Computes `a * scale / b`. Integers give float32.\n\nWith an integer `dtype` the result "
      "rounds half to even and saturates, and is 0 where `b` is.",
      {{"a", Kind::operand},
       {"b", Kind::operand},
       Parameter{"scale", Kind::values}.optional({}),
       dtype_parameter()},
      build_divide};
  return op;
}

const std::array kListings{Listing(multiply_definition), Listing(divide_definition)};

}  // namespace
}  // namespace ops::products

Tensor multiply(const Values& a, const Values& b, const MultiplyOptions& options,
                const Tensor& out) {
  return invoke(ops::products::multiply_definition(),
                {a, b, options.scale, options.rounding, options.overflow, options.dtype}, out);
}

Tensor divide(const Values& a, const Values& b, const DivideOptions& options, const Tensor& out) {
  return invoke(ops::products::divide_definition(), {a, b, options.scale, options.dtype}, out);
}

}  // namespace foveal
