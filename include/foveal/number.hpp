#pragma once

#include <concepts>
#include <cstdint>

namespace foveal {

/// A parameter's value. In a fused function it may stand for a number that changes per call.
class Number {
 public:
  constexpr Number(double value = 0) : value_(value) {}
  template <std::integral T>
  constexpr Number(T value) : value_(static_cast<double>(value)), integer_(true) {}

  /// Throws InvalidArgument for a number that changes per call: a trace cannot depend on it.
  double value() const;
  /// Whether it was given as an integer type, which matters where types are promoted.
  constexpr bool is_integer() const { return integer_; }
  constexpr bool is_traced() const { return trace_ != 0; }

 private:
  friend class Trace;
  double value_;
  std::uint32_t trace_ = 0;
  std::int32_t term_ : 31 = 0;
  bool integer_ : 1 = false;
};

Number operator+(Number a, Number b);
Number operator-(Number a, Number b);
Number operator*(Number a, Number b);
Number operator/(Number a, Number b);
Number floor(Number a);
Number pow(Number base, Number exponent);

}  // namespace foveal
