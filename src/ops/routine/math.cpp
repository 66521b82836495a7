#include "ops/routine/math.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "ops/math.hpp"

namespace foveal {

const std::vector<const std::string*>& math_formulas() {
  static const std::string exponential = [] {
    traced::Function function("routine_exp");
    function.result(ops::math::exponential<traced::Float>(function.input<traced::Float>()));
    return function.text();
  }();
  static const std::string angle = [] {
    traced::Function function("routine_angle");
    const auto x = function.input<traced::Float>();
    const auto y = function.input<traced::Float>();
    function.result(ops::math::acute_angle(x, y));
    return function.text();
  }();
  static const std::vector formulas{&exponential, &angle};
  return formulas;
}

/// The value types of a formula, one number wide.
namespace scalar {

struct Mask {
  bool set;
};

struct Int {
  Int(std::uint32_t bits) : bits(bits) {}
  friend Int operator-(Int a, Int b) { return a.bits - b.bits; }
  friend Int operator&(Int a, Int b) { return a.bits & b.bits; }
  friend Int operator<<(Int a, int by) { return a.bits << by; }
  friend Int operator>>(Int a, int by) { return static_cast<std::int32_t>(a.bits) >> by; }
  friend Mask operator==(Int a, Int b) { return {a.bits == b.bits}; }
  friend Mask operator<(Int a, Int b) {
    return {static_cast<std::int32_t>(a.bits) < static_cast<std::int32_t>(b.bits)};
  }
  std::uint32_t bits;
};

struct Float {
  Float(float value) : value(value) {}
  friend Float operator+(Float a, Float b) { return a.value + b.value; }
  friend Float operator-(Float a, Float b) { return a.value - b.value; }
  friend Float operator*(Float a, Float b) { return a.value * b.value; }
  friend Float operator/(Float a, Float b) { return a.value / b.value; }
  friend Mask operator<(Float a, Float b) { return {a.value < b.value}; }
  friend Mask operator==(Float a, Float b) { return {a.value == b.value}; }
  float value;
};

inline Int min(Int a, Int b) { return (a < b).set ? a : b; }
inline Int max(Int a, Int b) { return (a < b).set ? b : a; }
inline Float select(Mask mask, Float a, Float b) { return mask.set ? a : b; }
inline Float fma(Float a, Float b, Float c) { return std::fma(a.value, b.value, c.value); }
inline Int float_bits(Float a) { return std::bit_cast<std::uint32_t>(a.value); }
inline Float bits_float(Int a) { return std::bit_cast<float>(a.bits); }

}  // namespace scalar

namespace dialect {

void formula_routine_exp(float x, float* result) {
  *result = ops::math::exponential<scalar::Float>(x).value;
}

void formula_routine_angle(float x, float y, float* result) {
  *result = ops::math::acute_angle<scalar::Float>(x, y).value;
}

}  // namespace dialect
}  // namespace foveal
