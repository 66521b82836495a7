#include <algorithm>

#include "foveal/layout.hpp"
#include "ops/arguments.hpp"

namespace foveal {
namespace ops::from_planar {
namespace {

NodeRef build(const Call& call) {
  const NodeRef& x = call.tensor("x");
  const int rank = x->rank();
  const auto fits = [&](const Dims& shape) {
    return shape[rank - 3] >= 1 && shape[rank - 3] <= 4 && shape[rank - 3] == x->shape()[rank - 3];
  };
  if (rank < 3 || rank > 4 || x->bare || !std::all_of(x->shapes.begin(), x->shapes.end(), fits)) {
    fail("x must be (C, H, W) or (N, C, H, W), with 1 to 4 channels, got {}", describe(*x));
  }
  return permute(x, rank == 3 ? Dims{1, 2, 0} : Dims{0, 2, 3, 1});
}

const Operator& definition() {
  static const Operator op{
      "from_planar",
      "Copies (C, H, W) to (H, W, C), and (N, C, H, W) to (N, H, W, C). A list stays a list.",
      {{"x", Kind::tensor}},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::from_planar

Tensor from_planar(const Tensor& x, const Tensor& out) {
  return invoke(ops::from_planar::definition(), {x}, out);
}

}  // namespace foveal
