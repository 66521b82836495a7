// Functions for formulas. They use only correctly rounded steps, so all devices agree.
#pragma once

#include <limits>

#include "ops/formula.hpp"

namespace foveal::ops::math {

inline constexpr int kIntMax = std::numeric_limits<int>::max();
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
/// Adding 1.5 * 2^23 rounds half to even, and leaves the integer in the low bits.
inline constexpr float kRounder = 0x1.8p23F;
inline constexpr int kRounderBits = 0x4b400000;
/// ln 2 in two parts. The first has few bits, so that its multiples are exact.
inline constexpr float kLn2High = 0.693145751953125F;
inline constexpr float kLn2Low = static_cast<float>(0.6931471805599453 - kLn2High);

template <class Float>
FOVEAL_FORMULA Float absolute(Float x) {
  return bits_float(float_bits(x) & kIntMax);
}

template <class Float>
FOVEAL_FORMULA Float negated(Float x) {
  return -0.0F - x;
}

/// The end of int32's range that has the sign of `x`.
template <class Int>
FOVEAL_FORMULA Int limit_towards(Int x) {
  return (x >> 31) ^ kIntMax;
}

/// A saturated integer, from its low 32 bits and a float near it.
template <class Int, class Float>
FOVEAL_FORMULA Int saturated(Int wrapped, Float estimate) {
  return select(0x1p30F < absolute(estimate - to_float(wrapped)),
                limit_towards(float_bits(estimate)), wrapped);
}

template <class Int>
FOVEAL_FORMULA Int saturated_product(Int a, Int b) {
  return saturated(a * b, to_float(a) * to_float(b));
}

/// The coefficients go from the constant term up.
template <class Float, class... Rest>
FOVEAL_FORMULA Float polynomial(Float x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first;
  } else {
    return fma(polynomial(x, rest...), x, first);
  }
}

/// A CPU can leave out the steps for special values, where a whole vector has none.
template <class Float>
inline constexpr bool kIsVector = requires(Float x) { in_all_lanes(x < 0.0F); };

template <class Float>
FOVEAL_FORMULA auto is_positive_normal(Float x) {
  // With its exponent one higher, no other float is over this.
  return 0xffffff < float_bits(x) + 0x800000;
}

/// 2^n * m from n + 1.5 * 2^23, where both m and that are normal floats.
template <class Float>
FOVEAL_FORMULA Float scaled(Float m, Float shifted) {
  return bits_float(float_bits(m) + (float_bits(shifted) << 23));
}

/// n + 1.5 * 2^23, which has the integer n in its low bits, and m: e^x is 2^n * m.
template <class Float>
FOVEAL_FORMULA std::array<Float, 2> split_exponential(Float x) {
  const Float shifted = fma(x, 1.44269504F, kRounder);
  const Float n = shifted - kRounder;
  const Float r = fma(n, -kLn2High, x) + n * -kLn2Low;
  return {shifted, polynomial(r, 1.0F, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720,
                              1.0F / 5040)};
}

/// e^x, within 1 ulp.
template <class Float>
FOVEAL_FORMULA Float exponential(Float x) {
  if constexpr (kIsVector<Float>) {
    if (in_all_lanes(absolute(x) < 86.0F)) {
      const auto [shifted, series] = split_exponential(x);
      return scaled(series, shifted);
    }
  }
  const auto vanishes = x < -105.0F;
  auto [shifted, series] =
      split_exponential(select(vanishes, -105.0F, select(89.0F < x, 89.0F, x)));
  // A product that underflows takes a CPU many times as long as one with 0.
  if constexpr (kIsVector<Float>) series = select(vanishes, 0.0F, series);
  // Two factors make up 2^n, as it may be out of range when the result is not.
  const auto biased = float_bits(shifted) - (kRounderBits - 2 * 127);
  const auto half = biased >> 1;
  return series * bits_float(half << 23) * bits_float((biased - half) << 23);
}

/// e and f, such that a positive x is 2^e * (1 + f), with 1 + f between the roots of 1/2 and 2.
template <bool kNormal = false, class Float>
FOVEAL_FORMULA std::array<Float, 2> split_exponent(Float x) {
  constexpr int kRootHalf = 0x3f3504f3;
  const auto subnormal = x < 0x1p-126F;
  const auto bits = float_bits(kNormal ? x : select(subnormal, x * 0x1p24F, x));
  const auto exponent = (bits - kRootHalf) & ~0x7fffff;
  return {kNormal ? to_float(exponent >> 23)
                  : fma(to_float(exponent), 0x1p-23F, select(subnormal, -24.0F, 0.0F)),
          bits_float(bits - exponent) - 1.0F};
}

/// Of a finite, positive number. The polynomial is a minimax fit, to 6e-9.
template <bool kNormal, class Float>
FOVEAL_FORMULA Float finite_logarithm(Float x) {
  const auto [e, f] = split_exponent<kNormal>(x);
  const Float series = polynomial(f, -0.5F, 0.3333333F, -0.2500082F, 0.20001227F, -0.16623357F,
                                  0.14201757F, -0.13160184F, 0.12761582F, -0.076344974F);
  return fma(e, kLn2High, fma(f * series, f, e * kLn2Low) + f);
}

/// The natural logarithm, within 1 ulp.
template <class Float>
FOVEAL_FORMULA Float logarithm(Float x) {
  if constexpr (kIsVector<Float>) {
    if (in_all_lanes(is_positive_normal(x))) return finite_logarithm<true>(x);
  }
  const Float result = finite_logarithm<false>(x);
  const Float special = select(x == 0.0F, -kInfinity, fma(x, kInfinity, kInfinity));
  return select((0.0F < x) & (x < kInfinity), result, special);
}

/// The angle of (x, y) from the nearer half of the x axis, in eighths of a turn: 0 to 2, within
/// 2e-7 radians. The series is a minimax fit, in two halves that run side by side.
template <class Float>
FOVEAL_FORMULA Float acute_angle(Float x, Float y) {
  // Floats without a sign are in the order of their bits, with NaN last.
  const auto across = float_bits(absolute(x));
  const auto down = float_bits(absolute(y));
  const Float shorter = bits_float(min(across, down));
  const Float longer = bits_float(max(across, down));
  const Float t = shorter / longer;
  const Float z = t * t;
  const Float even = polynomial(z * z, 1.2732387F, 0.25396755F, 0.1227682F, 0.027836712F);
  const Float odd = polynomial(z * z, -0.42436898F, -0.17709014F, -0.07118969F, -0.005162415F);
  const Float angle = select(shorter == longer, select(across == 0, Float(0.0F), Float(1.0F)),
                             t * fma(odd, z, even));
  return select(across < down, 2.0F - angle, angle);
}

}  // namespace foveal::ops::math
