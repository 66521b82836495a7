#include "foveal/layout.hpp"
#include "ops/arguments.hpp"
#include "ops/moves.hpp"

namespace foveal {
namespace ops::transpose {
namespace {

NodeRef build(const Call& call) {
  const Images x("x", call.tensor("x"));
  const NodeRef turned = permute(x.node(), {0, 2, 1, 3});
  // Tiles hold elements of up to 32 bits.
  if (size_of(turned->dtype) > 4) return x.restore(turned);
  return x.restore(moves::apply(moves::Turn{}, {x.node()}, turned->shapes));
}

const Operator& definition() {
  static const Operator op{
      "transpose",
      "Exchanges the rows and columns of each image. Channels stay where they are.",
      {{"x", Kind::tensor}},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::transpose

Tensor transpose(const Tensor& x, const Tensor& out) {
  return invoke(ops::transpose::definition(), {x}, out);
}

}  // namespace foveal
