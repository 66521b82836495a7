#include <cmath>

#include "ops/geometry/resized.hpp"
#include "plan/plan.hpp"

namespace foveal {
namespace ops::crop_resize {
namespace {

/// As (N, K, 4), in float32.
NodeRef boxes_of(const Call& call, std::int64_t images) {
  const Given& given = call["boxes"];
  // An empty array from the host has lost its shape.
  const Dims shape = given ? given.shape() : Dims{images, 0, 4};
  const bool one = shape.size() == 2 && images == 1;
  if ((!one && (shape.size() != 3 || shape[0] != images)) || shape.back() != 4) {
    fail("boxes must be {}({}, K, 4), as left, top, right and bottom, got shape {}",
         images == 1 ? "(K, 4) or " : "", images, shape);
  }
  if (given.node) require_type("the type of boxes", given.node->dtype, kNumberTypes);
  NodeRef boxes = given.node ? cast(given.node, DType::float32)
                             : constant_array(given.numbers, shape, DType::float32);
  if (!one) return boxes;
  ViewOp map = identity_view(2);
  for (const int axis : {0, 1}) map.axes[axis].follows = axis + 1;
  return view(boxes, std::move(map), {{1, shape[0], 4}});
}

/// As (N), in int32.
NodeRef counts_of(const Call& call, std::int64_t images) {
  const Given& given = call["count"];
  const Dims shape = given.shape();
  if (shape.size() > 1 || (shape.product() != 1 && shape.product() != images)) {
    fail("count must be one number, or one for each of {} images, got shape {}", images, shape);
  }
  if (given.node)
    require_type("the type of count", given.node->dtype, std::array{DType::int32, DType::int64});
  for (const double number : given.numbers) {
    if (number != std::floor(number) || number < 0 || number > 0x1p30)
      fail("count must be a whole number from 0 to 2^30, got {}", number);
  }
  const NodeRef counts =
      given.node ? given.node : constant_array(given.numbers, shape, DType::int32);
  // Of an int64, the low word will do.
  const bool wide = counts->dtype == DType::int64;
  ViewOp map = identity_view(wide ? 2 : shape.size());
  if (shape.product() == 1) map.axes[0].follows = -1;
  map.axes[1].follows = -1;
  return view(wide ? reshape(counts, {shape.product(), 2}, DType::int32) : counts, std::move(map),
              {{images}});
}

NodeRef build(const Call& call) {
  const NodeRef x = resizable(call).node();
  const std::int64_t images = x->shape()[0];
  const auto interpolation = call.choice<Interpolation>("interpolation");
  const Weighting weighting = opencv_weighting(interpolation, x->dtype);
  if (interpolation == Interpolation::area || weighting >= Weighting::cubic) {
    fail("interpolation must be nearest, nearest_exact, linear or linear_exact, got {}",
         call.choice_name("interpolation"));
  }
  std::vector<NodeRef> inputs{x, boxes_of(call, images)};
  if (call["count"]) inputs.push_back(counts_of(call, images));
  const std::int64_t crops = images * inputs[1]->shape()[1];
  if (crops > kMaxKernelBatch)
    fail("one call cuts at most {} boxes, got {}", kMaxKernelBatch, crops);
  const Dims size{crops, side(call, "height"), side(call, "width"), x->shape()[3]};
  return make_node({ResampleOp{weighting}, std::move(inputs), x->dtype, {size}});
}

const Operator& definition() {
  static const CropResizeOptions defaults;
  static const Operator op{
      "crop_resize",
      "Cuts boxes out of images and resizes them into one batch, with OpenCV's pixels.\n\n"
      "`boxes` is (K, 4) for one image and (N, K, 4) for N, as left, top, right and bottom; the "
      "result has N * K images. A crop is the pixels that its box touches. Boxes that touch none, "
      "and those from `count` on, give zeros. Both may stay on the device.",
      {{"x", Kind::tensor},
       {"boxes", Kind::array},
       Parameter{"width", Kind::integer}.keyword(),
       Parameter{"height", Kind::integer}.keyword(),
       Parameter{"count", Kind::array}.optional(defaults.count),
       Parameter{"interpolation", Kind::choice, kInterpolations}.optional(defaults.interpolation)},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::crop_resize

Tensor crop_resize(const Tensor& x, const Values& boxes, const CropResizeOptions& options,
                   const Tensor& out) {
  return invoke(ops::crop_resize::definition(),
                {x, boxes, options.width, options.height, options.count, options.interpolation},
                out);
}

}  // namespace foveal
