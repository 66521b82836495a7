#include "ops/arguments.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace foveal::ops {
namespace {

void check_image_shape(std::string_view name, const Node& node) {
  const int rank = node.rank();
  const Dims& shape = node.shape();
  if (rank < 2 || rank > 4) {
    fail("{} must be an image (H, W) or (H, W, C), or a batch (N, H, W, C), got shape {}", name,
         shape);
  }
  if (rank == 2) return;
  const bool fits = std::all_of(node.shapes.begin(), node.shapes.end(), [&](const Dims& each) {
    return each.back() >= 1 && each.back() <= 4 && each.back() == shape.back();
  });
  if (fits) return;
  std::string_view advice = "if it is a batch of gray images, add a last axis of length 1";
  if (rank == 3 && shape[0] <= 4) {
    advice =
        "if it is planar, pass its view permuted by (1, 2, 0); if it is a batch of gray "
        "images, add a last axis of length 1";
  } else if (rank == 4) {
    advice = node.list ? "if they are planar, pass their views permuted by (1, 2, 0)"
                       : "if it is planar, pass its view permuted by (0, 2, 3, 1)";
  }
  fail("{} must have 1 to 4 channels in its last axis, got {}; {}", name, describe(node), advice);
}

}  // namespace

void require_type(std::string_view name, DType type, std::span<const DType> allowed) {
  if (std::find(allowed.begin(), allowed.end(), type) != allowed.end()) return;
  fail("{} must be one of {}, got {}", name, fmt::join(allowed, ", "), type);
}

Images::Images(std::string_view name, const NodeRef& given) : node_(given), rank_(given->rank()) {
  check_image_shape(name, *given);
  if (rank_ == 4) return;
  const Dims& shape = given->shape();
  ViewOp map = identity_view(rank_);
  for (int axis = 0; axis < rank_; ++axis) map.axes[axis].follows = axis + 1;
  node_ = view(given, std::move(map), {{1, shape[0], shape[1], rank_ == 3 ? shape[2] : 1}});
}

NodeRef Images::restore(const NodeRef& result, bool drop_gray) const {
  const Dims& shape = result->shape();
  const bool bare = shape[3] == 1 && (drop_gray || rank_ == 2 || node_->bare);
  if (rank_ == 4) {
    if (!result->list || result->bare == bare) return result;
    return make_node({identity_view(4), {result}, result->dtype, result->shapes, true, bare});
  }
  ViewOp map = identity_view(4);
  for (int axis = 0; axis < 4; ++axis) map.axes[axis].follows = axis - 1;
  if (bare) map.axes[3].follows = -1;
  return view(result, std::move(map), {Dims(std::span(shape.begin() + 1, bare ? 2 : 3))});
}

std::int64_t side(const Call& call, std::string_view name) {
  const std::int64_t length = call.integer(name);
  if (length < 1 || length > kMaxImageSide) {
    fail("{} must be 1 to {}, got {}", name, kMaxImageSide, length);
  }
  return length;
}

NodeRef values(const Call& call, std::string_view name, const Node& x, double fallback) {
  const Given& given = call[name];
  if (!given) return constant(fallback, DType::float32);
  if (given.node) {
    require_type(fmt::format("the type of {}", name), given.node->dtype, kNumberTypes);
    if (!broadcast(given.node, x)) {
      fail(
          "each axis of {} must equal that of x or be 1, counting from the last; x is {} and {} is "
          "{}",
          name, describe(x), name, describe(*given.node));
    }
    return given.node;
  }
  for (const double number : given.numbers) {
    if (!std::isfinite(static_cast<float>(number))) {
      fail("{} must be finite in float32, got {}", name, number);
    }
  }
  const NodeRef node =
      given.numbers.size() <= 4 ? constant(given.numbers, DType::float32) : nullptr;
  if (!node || !broadcast(node, x)) {
    fail(
        "{} must be one number, or one for each of up to 4 channels in the last axis, but x is {} "
        "and {} has {} numbers; for other axes, pass a tensor that broadcasts, such as (C, 1, 1)",
        name, describe(x), name, given.numbers.size());
  }
  return node;
}

std::vector<NodeRef> apply_with(const Formula& formula, const NodeRef& x,
                                const std::vector<NodeRef>& parameters, DType dtype) {
  std::vector<NodeRef> inputs{x};
  for (const NodeRef& parameter : parameters) inputs.push_back(broadcast(parameter, *x));
  return apply(formula, inputs, dtype);
}

NodeRef fill(double value, DType dtype) {
  return cast(constant(value, is_float(dtype) ? DType::float32 : DType::int32), dtype);
}

}  // namespace foveal::ops
