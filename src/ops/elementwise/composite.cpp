#include "foveal/elementwise.hpp"
#include "ops/elementwise/operands.hpp"

namespace foveal {
namespace ops::composite {
namespace {

struct Composite {
  static constexpr std::string_view kName = "composite";
  static constexpr int kPixelInputs = 3;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int a, Int b, Int alpha) {
    // Times 257 over 2^16 is the nearest whole quotient by 255.
    return ((a - b) * alpha + b * 255 + 128) * 257 >> 16;
  }
};

NodeRef build(const Call& call) {
  const Operands operands(call, {"a", "b"}, "alpha");
  std::vector<NodeRef> inputs;
  for (const std::string_view name : {"a", "b", "alpha"}) {
    const Given& given = call[name];
    const auto is_byte = [](double number) { return number >= 0 && number <= 255; };
    if (given.node ? given.node->dtype != DType::uint8
                   : !given.integers || !std::ranges::all_of(given.numbers, is_byte)) {
      fail("{} must be uint8, or whole numbers from 0 to 255; convert it first", name);
    }
    inputs.push_back(operands.node(name, DType::int32));
  }
  return apply(formula<Composite>(), inputs, DType::uint8)[0];
}

const Operator& definition() {
  static const Operator op{
      "composite",
      "Lays `a` over `b`, as opaque as `alpha` says, with the pixels of Pillow's `composite`.",
      {{"a", Kind::operand}, {"b", Kind::operand}, {"alpha", Kind::tensor}},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::composite

Tensor composite(const Values& a, const Values& b, const Tensor& alpha, const Tensor& out) {
  return invoke(ops::composite::definition(), {a, b, alpha}, out);
}

}  // namespace foveal
