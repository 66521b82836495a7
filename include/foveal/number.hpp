#pragma once

#include <cstdint>

namespace foveal {

/// A parameter's value. In a fused function it may stand for a number that changes per call.
class Number {
 public:
  constexpr Number(double value = 0) : value_(value) {}

  /// Throws InvalidArgument for a number that changes per call: a trace cannot depend on it.
  double value() const;
  constexpr bool is_traced() const { return trace_ != 0; }

 private:
  friend class Trace;
  double value_;
  std::uint32_t trace_ = 0;
  std::int32_t term_ = 0;
};

Number operator+(Number a, Number b);
Number operator-(Number a, Number b);
Number operator*(Number a, Number b);
Number operator/(Number a, Number b);
Number floor(Number a);
Number pow(Number base, Number exponent);

}  // namespace foveal
