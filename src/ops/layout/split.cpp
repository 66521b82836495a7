#include "foveal/layout.hpp"
#include "ops/arguments.hpp"
#include "plan/trace.hpp"

namespace foveal {
namespace ops::split {
namespace {

std::vector<NodeRef> build(const Call& call) {
  const Images x("x", call.tensor("x"));
  Trace::note_sizes_read();
  std::vector<NodeRef> planes;
  planes.reserve(x.channels());
  for (int c = 0; c < x.channels(); ++c) planes.push_back(x.restore(channel(x.node(), c), true));
  return planes;
}

const Operator& definition() {
  static const Operator op{
      "split",
      "Copies each channel to an image of its own: (H, W), or (N, H, W, 1) for a batch.",
      {{"x", Kind::tensor}},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::split

std::vector<Tensor> split(const Tensor& x, const std::vector<Tensor>& out) {
  return invoke_tuple(ops::split::definition(), {x}, out);
}

}  // namespace foveal
