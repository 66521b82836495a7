// Small steps that the colour formulas share.
#pragma once

#include <array>
#include <type_traits>

#include "ops/formula.hpp"
#include "ops/math.hpp"

namespace foveal::ops::color {

/// The product rounded to an integer, with no rounding before that. It must be under 2^22.
template <class Float>
FOVEAL_FORMULA auto round_product(Float a, Float b) {
  return float_bits(fma(a, b, Float(math::kRounder))) - math::kRounderBits;
}

/// If `kShort`, both factors fit int16.
template <bool kShort, class Int>
FOVEAL_FORMULA Int times(Int value, const std::type_identity_t<Int>& weight) {
  if constexpr (kShort) return short_product(value, weight);
  return value * weight;
}

/// Ties go up.
template <class Int>
FOVEAL_FORMULA Int round_shift(Int value, int bits) {
  return (value + (1 << (bits - 1))) >> bits;
}

template <class Float>
FOVEAL_FORMULA Float lesser(Float a, Float b) {
  return select(a < b, a, b);
}

template <class Float>
FOVEAL_FORMULA Float greater(Float a, Float b) {
  return select(a < b, b, a);
}

/// To [0, 1]. Positive floats are in the order of their bits.
template <class Float>
FOVEAL_FORMULA Float clamp_to_unit(Float a) {
  return bits_float(min(max(float_bits(a), 0), 0x3f800000));
}

using Matrix3 = std::array<std::array<double, 3>, 3>;

inline constexpr Matrix3 kRgbToXyz{{{0.412453, 0.357580, 0.180423},
                                    {0.212671, 0.715160, 0.072169},
                                    {0.019334, 0.119193, 0.950227}}};
inline constexpr Matrix3 kXyzToRgb{{{3.240479, -1.53715, -0.498535},
                                    {-0.969256, 1.875991, 0.041556},
                                    {0.055648, -0.204043, 1.057311}}};

/// A row of a matrix times a colour, where the row has 12 bits after the point.
template <bool kShort = false, class Int>
FOVEAL_FORMULA Int fixed_dot(const std::array<double, 3>& row, Int a, Int b, Int c) {
  const auto fixed = [](double w) { return static_cast<int>(w * 4096 + (w < 0 ? -0.5 : 0.5)); };
  return times<kShort>(a, fixed(row[0])) + times<kShort>(b, fixed(row[1])) +
         times<kShort>(c, fixed(row[2]));
}

template <class Float>
FOVEAL_FORMULA Float float_dot(const std::array<double, 3>& row, Float a, Float b, Float c) {
  return fma(a, Float(static_cast<float>(row[0])),
             fma(b, Float(static_cast<float>(row[1])), c * static_cast<float>(row[2])));
}

}  // namespace foveal::ops::color
