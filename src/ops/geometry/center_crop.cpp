#include "foveal/geometry.hpp"
#include "ops/arguments.hpp"

namespace foveal {
namespace ops::center_crop {
namespace {

/// Half of what is cut off. torchvision rounds a half to even.
std::int64_t start_of(std::int64_t spare) { return spare / 2 + (spare % 4 == 3 ? 1 : 0); }

NodeRef build(const Call& call) {
  const Images images("x", call.tensor("x"));
  const NodeRef& x = images.node();
  const Dims size{x->shape()[0], side(call, "height"), side(call, "width"), images.channels()};
  ViewOp map = identity_view(4);
  map.starts.clear();
  for (const Dims& shape : x->shapes) {
    if (size[2] > shape[2] || size[1] > shape[1]) {
      fail("the crop must fit each image, got {}x{} from {}x{}; resize or pad it first", size[2],
           size[1], shape[2], shape[1]);
    }
    map.starts.push_back({0, start_of(shape[1] - size[1]), start_of(shape[2] - size[2]), 0});
  }
  return images.restore(make_node({std::move(map), {x}, x->dtype, {size}}));
}

const Operator& definition() {
  static const Operator op{
      "center_crop",
      "Copies the middle of each image, as torchvision places it. A list comes back as one "
      "batch.\n\n"
      "Inside a fused function, a resize before it makes only these pixels.",
      {{"x", Kind::tensor},
       Parameter{"width", Kind::integer}.keyword(),
       Parameter{"height", Kind::integer}.keyword()},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::center_crop

Tensor center_crop(const Tensor& x, const CenterCropOptions& options, const Tensor& out) {
  return invoke(ops::center_crop::definition(), {x, options.width, options.height}, out);
}

}  // namespace foveal
