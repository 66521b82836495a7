#include "foveal/elementwise.hpp"
#include "ops/elementwise/operands.hpp"

namespace foveal {
namespace ops::bitwise {
namespace {

struct And {
  static constexpr std::string_view kName = "bitwise_and";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kKeepsRange = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int a, Int b) {
    return a & b;
  }
};

struct Or {
  static constexpr std::string_view kName = "bitwise_or";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kKeepsRange = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int a, Int b) {
    return a | b;
  }
};

struct Xor {
  static constexpr std::string_view kName = "bitwise_xor";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kKeepsRange = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int a, Int b) {
    return a ^ b;
  }
};

void require_bits(const Operands& operands) {
  if (is_float(operands.type()))
    fail("takes integers and bools, got {}; convert it first", operands.type());
}

template <class Bitwise>
NodeRef build(const Call& call) {
  const Operands operands(call, {"a", "b"});
  require_bits(operands);
  const NodeRef& a = call["a"].node;
  const NodeRef& b = call["b"].node;
  const DType dtype = a && b ? operands.type() : (a ? a : b)->dtype;
  const ValueRange range = range_of(dtype);
  for (const char* name : {"a", "b"}) {
    for (const double number : call[name].numbers) {
      if (number < range.low || number > range.high)
        fail("{} must fit {}, which is {} to {}, got {}", name, dtype, range.low, range.high,
             number);
    }
  }
  return operands.apply(formula<Bitwise>(), dtype);
}

NodeRef build_not(const Call& call) {
  const Operands operands(call, {"x"});
  require_bits(operands);
  const ValueRange range = range_of(operands.type());
  return operands.apply(formula<Xor>(), operands.type(),
                        {integer(range.low < 0 ? -1 : range.high)});
}

const Operator& bitwise_and_definition() {
  static const Operator op{"bitwise_and",
                           "Computes `a & b`, on integers and bools.",
                           {{"a", Kind::operand}, {"b", Kind::operand}},
                           build<And>};
  return op;
}

const Operator& bitwise_or_definition() {
  static const Operator op{"bitwise_or",
                           "Computes `a | b`, on integers and bools.",
                           {{"a", Kind::operand}, {"b", Kind::operand}},
                           build<Or>};
  return op;
}

const Operator& bitwise_xor_definition() {
  static const Operator op{"bitwise_xor",
                           "Computes `a ^ b`, on integers and bools.",
                           {{"a", Kind::operand}, {"b", Kind::operand}},
                           build<Xor>};
  return op;
}

const Operator& bitwise_not_definition() {
  static const Operator op{
      "bitwise_not", "Computes `~x`, on integers and bools.", {{"x", Kind::tensor}}, build_not};
  return op;
}

const std::array kListings{Listing(bitwise_and_definition), Listing(bitwise_or_definition),
                           Listing(bitwise_xor_definition), Listing(bitwise_not_definition)};

}  // namespace
}  // namespace ops::bitwise

Tensor bitwise_and(const Values& a, const Values& b, const Tensor& out) {
  return invoke(ops::bitwise::bitwise_and_definition(), {a, b}, out);
}

Tensor bitwise_or(const Values& a, const Values& b, const Tensor& out) {
  return invoke(ops::bitwise::bitwise_or_definition(), {a, b}, out);
}

Tensor bitwise_xor(const Values& a, const Values& b, const Tensor& out) {
  return invoke(ops::bitwise::bitwise_xor_definition(), {a, b}, out);
}

Tensor bitwise_not(const Tensor& x, const Tensor& out) {
  return invoke(ops::bitwise::bitwise_not_definition(), {x}, out);
}

}  // namespace foveal
