#include "foveal/layout.hpp"
#include "ops/arguments.hpp"

namespace foveal {
namespace ops::to_planar {
namespace {

NodeRef build(const Call& call) {
  const NodeRef& given = call.tensor("x");
  const Images x("x", given);
  NodeRef planar = permute(x.node(), {0, 3, 1, 2});
  if (given->rank() == 4) return planar;
  ViewOp map = identity_view(4);
  for (int axis = 0; axis < 4; ++axis) map.axes[axis].follows = axis - 1;
  return view(planar, std::move(map), {Dims(std::span(planar->shape().begin() + 1, 3))});
}

const Operator& definition() {
  static const Operator op{"to_planar",
                           "Copies (H, W, C) to (C, H, W), and (N, H, W, C) to (N, C, H, W).\n\n"
                           "An (H, W) image becomes (1, H, W), and a list stays a list.",
                           {{"x", Kind::tensor}},
                           build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::to_planar

Tensor to_planar(const Tensor& x, const Tensor& out) {
  return invoke(ops::to_planar::definition(), {x}, out);
}

}  // namespace foveal
