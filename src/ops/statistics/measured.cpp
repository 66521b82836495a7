#include "ops/statistics/measured.hpp"

#include <algorithm>

#include "plan/reduce.hpp"

namespace foveal::ops {

Parameter mask_parameter() { return Parameter{"mask", Kind::tensor}.optional({}); }

Measured::Measured(const Call& call)
    : given_(call.tensor("x")), images_("x", given_), node_(images_.node()) {
  const DType type = node_->dtype;
  if (type != DType::boolean) require_type("the type of x", type, kNumberTypes);
  if (most_pixels() > kMaxCountedPixels) {
    fail("an image has at most {} pixels, got {}; pass it in parts", kMaxCountedPixels,
         describe(*given_));
  }
  if (is_float(type)) node_ = cast(node_, DType::float32);
  if (type == DType::int8) node_ = cast(node_, DType::int16);
}

std::int64_t Measured::most_pixels() const {
  std::int64_t most = 0;
  for (const Dims& shape : node_->shapes) most = std::max(most, shape[1] * shape[2]);
  return most;
}

void Measured::require_pixels() const {
  for (const Dims& shape : node_->shapes) {
    if (shape[1] * shape[2] == 0) fail("an image must have a pixel, got {}", describe(*given_));
  }
}

std::vector<NodeRef> Measured::with_mask(const Call& call) const {
  const NodeRef& given = call["mask"].node;
  if (!given) return {node_};
  require_type("the type of mask", given->dtype, std::array{DType::boolean, DType::uint8});
  const NodeRef mask = Images("mask", given).node();
  const NodeRef stretched = broadcast(mask, *node_);
  if (!stretched) {
    fail(
        "mask must have the height and width of x, and its channels and batch or one of each; x is "
        "{} and mask is {}",
        describe(*given_), describe(*given));
  }
  return {node_, stretched};
}

NodeRef Measured::restore(const NodeRef& result, int channel_axis, int last_axis) const {
  const bool has_channels = given_->rank() > 2 && !given_->bare;
  ViewOp map = identity_view(4);
  for (ViewOp::Axis& axis : map.axes) axis.follows = -1;
  Dims shape;
  for (const int axis :
       {given_->rank() == 4 ? 0 : -1, has_channels ? channel_axis : -1, last_axis}) {
    if (axis < 0) continue;
    map.axes[axis].follows = shape.size();
    shape.push_back(result->shape()[axis]);
  }
  return view(result, std::move(map), {shape});
}

}  // namespace foveal::ops
