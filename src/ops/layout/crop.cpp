#include "foveal/layout.hpp"
#include "ops/arguments.hpp"

namespace foveal {
namespace ops::crop {
namespace {

NodeRef build(const Call& call) {
  const Images images("image", call.tensor("image"));
  const NodeRef& image = images.node();
  const std::int64_t x = call.integer("x");
  const std::int64_t y = call.integer("y");
  const Dims size{image->shape()[0], side(call, "height"), side(call, "width"), images.channels()};
  for (const Dims& shape : image->shapes) {
    if (x < 0 || y < 0 || x + size[2] > shape[2] || y + size[1] > shape[1]) {
      fail("the rectangle must lie inside the image, got {}x{} at ({}, {}) in {}x{}", size[2],
           size[1], x, y, shape[2], shape[1]);
    }
  }
  ViewOp map = identity_view(4);
  map.starts[0] = {0, y, x, 0};
  return images.restore(make_node({std::move(map), {image}, image->dtype, {size}}));
}

const Operator& definition() {
  static const CropOptions defaults;
  static const Operator op{
      "crop",
      "Copies the rectangle whose top left pixel is (x, y). It must lie inside the image.\n\n"
      "A list comes back as one batch. Inside a fused function a crop costs nothing; outside, a "
      "slice gives the same pixels without a copy.",
      {{"image", Kind::tensor},
       Parameter{"x", Kind::integer}.optional(defaults.x).positional(),
       Parameter{"y", Kind::integer}.optional(defaults.y).positional(),
       Parameter{"width", Kind::integer}.keyword(),
       Parameter{"height", Kind::integer}.keyword()},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::crop

Tensor crop(const Tensor& image, const CropOptions& options, const Tensor& out) {
  return invoke(ops::crop::definition(),
                {image, options.x, options.y, options.width, options.height}, out);
}

}  // namespace foveal
