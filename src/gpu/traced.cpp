#include "gpu/traced.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstdint>

namespace foveal::traced {
namespace {

thread_local Function* current = nullptr;

template <class T, class... Operands>
T emit(std::string_view pattern, const Operands&... operands) {
  return T{Function::statement(T::kType, fmt::format(fmt::runtime(pattern), operands.text...))};
}

}  // namespace

Value literal(int number) {
  return {fmt::format("(int){:#x}u", static_cast<std::uint32_t>(number))};
}
Value literal(float number) {
  return {fmt::format("bits_float({:#x}u)", std::bit_cast<std::uint32_t>(number))};
}

Function::Function(std::string_view name) : name_(name) { current = this; }
Function::~Function() { current = nullptr; }

Value Function::add_input(std::string_view type) {
  Value value{fmt::format("v{}", variables_++)};
  parameters_ += fmt::format("{}{} {}", parameters_.empty() ? "" : ", ", type, value.text);
  return value;
}

void Function::add_result(std::string_view type, const Value& value) {
  parameters_ += fmt::format(", {}* v{}", type, variables_);
  body_ += fmt::format("  *v{} = {};\n", variables_++, value.text);
}

Value Function::statement(std::string_view type, const std::string& expression) {
  Value value{fmt::format("v{}", current->variables_++)};
  current->body_ += fmt::format("  const {} {} = {};\n", type, value.text, expression);
  return value;
}

std::string Function::text() const {
  return fmt::format("INLINE void formula_{}({}) {{\n{}}}\n", name_, parameters_, body_);
}

Int operator+(const Int& a, const Int& b) { return emit<Int>("(int)((u32){} + (u32){})", a, b); }
Int operator-(const Int& a, const Int& b) { return emit<Int>("(int)((u32){} - (u32){})", a, b); }
Int operator*(const Int& a, const Int& b) { return emit<Int>("(int)((u32){} * (u32){})", a, b); }
Int operator&(const Int& a, const Int& b) { return emit<Int>("{} & {}", a, b); }
Int operator|(const Int& a, const Int& b) { return emit<Int>("{} | {}", a, b); }
Int operator^(const Int& a, const Int& b) { return emit<Int>("{} ^ {}", a, b); }
Int operator<<(const Int& a, int bits) { return emit<Int>("(int)((u32){} << {})", a, Int(bits)); }
Int operator>>(const Int& a, int bits) { return emit<Int>("{} >> {}", a, Int(bits)); }
Int min(const Int& a, const Int& b) { return emit<Int>("min({}, {})", a, b); }
Int max(const Int& a, const Int& b) { return emit<Int>("max({}, {})", a, b); }
Mask operator==(const Int& a, const Int& b) { return emit<Mask>("{} == {}", a, b); }
Mask operator<(const Int& a, const Int& b) { return emit<Mask>("{} < {}", a, b); }
Int select(const Mask& a, const Int& b, const Int& c) { return emit<Int>("{} ? {} : {}", a, b, c); }

Float operator+(const Float& a, const Float& b) { return emit<Float>("{} + {}", a, b); }
Float operator-(const Float& a, const Float& b) { return emit<Float>("{} - {}", a, b); }
Float operator*(const Float& a, const Float& b) { return emit<Float>("multiply32({}, {})", a, b); }
Float operator/(const Float& a, const Float& b) { return emit<Float>("{} / {}", a, b); }
Float sqrt(const Float& a) { return emit<Float>("sqrt({})", a); }
Float fma(const Float& a, const Float& b, const Float& c) {
  return emit<Float>("fma({}, {}, {})", a, b, c);
}
Mask operator==(const Float& a, const Float& b) { return emit<Mask>("{} == {}", a, b); }
Mask operator<(const Float& a, const Float& b) { return emit<Mask>("{} < {}", a, b); }
Mask operator<=(const Float& a, const Float& b) { return emit<Mask>("{} <= {}", a, b); }
Float select(const Mask& a, const Float& b, const Float& c) {
  return emit<Float>("{} ? {} : {}", a, b, c);
}

Mask operator&(const Mask& a, const Mask& b) { return emit<Mask>("{} && {}", a, b); }
Mask operator|(const Mask& a, const Mask& b) { return emit<Mask>("{} || {}", a, b); }
Mask operator!(const Mask& a) { return emit<Mask>("!{}", a); }

Float to_float(const Int& a) { return emit<Float>("(float){}", a); }
Int truncate(const Float& a) { return emit<Int>("(int){}", a); }
Int round_to_int(const Float& a) { return emit<Int>("round_to_int({})", a); }
Int float_bits(const Float& a) { return emit<Int>("(int)float_bits({})", a); }
Float bits_float(const Int& a) { return emit<Float>("bits_float({})", a); }

}  // namespace foveal::traced
