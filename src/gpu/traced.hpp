// The value types that print a formula as kernel text.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace foveal::traced {

/// The name of a variable, or a literal. It has no conversion to bool: formulas use select().
struct Value {
  std::string text;
};

Value literal(int number);
Value literal(float number);

struct Int : Value {
  static constexpr std::string_view kType = "int";
  explicit Int(Value value) : Value(std::move(value)) {}
  template <std::same_as<int> T>
  Int(T number) : Value(literal(number)) {}
};

struct Float : Value {
  static constexpr std::string_view kType = "float";
  explicit Float(Value value) : Value(std::move(value)) {}
  template <std::same_as<float> T>
  Float(T number) : Value(literal(number)) {}
};

struct Mask : Value {
  static constexpr std::string_view kType = "bool";
};

/// While it lives, operations on this thread's traced values become its statements.
class Function {
 public:
  explicit Function(std::string_view name);
  ~Function();
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;

  template <class T>
  T input() {
    return T(add_input(T::kType));
  }
  template <class T>
  void result(const T& value) {
    add_result(T::kType, value);
  }
  /// `void formula_NAME(inputs..., pointers to results...)`.
  std::string text() const;

  static Value statement(std::string_view type, const std::string& expression);

 private:
  Value add_input(std::string_view type);
  void add_result(std::string_view type, const Value& value);

  std::string_view name_;
  std::string parameters_;
  std::string body_;
  int variables_ = 0;
};

Int operator+(const Int& a, const Int& b);
Int operator-(const Int& a, const Int& b);
Int operator*(const Int& a, const Int& b);
inline Int short_product(const Int& a, const Int& b) { return a * b; }
Int operator&(const Int& a, const Int& b);
Int operator|(const Int& a, const Int& b);
Int operator^(const Int& a, const Int& b);
Int operator<<(const Int& a, int bits);
Int operator>>(const Int& a, int bits);
Int min(const Int& a, const Int& b);
Int max(const Int& a, const Int& b);
Mask operator==(const Int& a, const Int& b);
Mask operator<(const Int& a, const Int& b);
Int select(const Mask& a, const Int& b, const Int& c);

Float operator+(const Float& a, const Float& b);
Float operator-(const Float& a, const Float& b);
Float operator*(const Float& a, const Float& b);
Float operator/(const Float& a, const Float& b);
Float sqrt(const Float& a);
Float fma(const Float& a, const Float& b, const Float& c);
Mask operator==(const Float& a, const Float& b);
Mask operator<(const Float& a, const Float& b);
Mask operator<=(const Float& a, const Float& b);
Float select(const Mask& a, const Float& b, const Float& c);

Mask operator&(const Mask& a, const Mask& b);
Mask operator|(const Mask& a, const Mask& b);
Mask operator!(const Mask& a);

Float to_float(const Int& a);
Int truncate(const Float& a);
Int round_to_int(const Float& a);
Int float_bits(const Float& a);
Float bits_float(const Int& a);

}  // namespace foveal::traced
