#include "ops/nn/layers.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "ops/elementwise/operands.hpp"

namespace foveal::ops::layers {
namespace {

std::string describe_given(const Given& given) {
  return given.node ? describe(*given.node) : fmt::format("numbers of shape {}", given.shape());
}

/// The whole numbers of a parameter, of which there are one, two or `most_count`.
std::vector<int> whole_numbers(const Call& call, std::string_view name, std::size_t most_count,
                               int least, int most) {
  const std::vector<double>& given = call[name].numbers;
  if (given.size() != 1 && given.size() != 2 && given.size() != most_count) {
    fail("{} must be one number or (x, y){}, got {}", name,
         most_count == 4 ? " or (top, bottom, left, right)" : "", describe_given(call[name]));
  }
  std::vector<int> numbers;
  for (const double value : given) {
    if (value != std::floor(value) || value < least || value > most)
      fail("{} must be whole and {} to {}, got {}", name, least, most, fmt::join(given, ", "));
    numbers.push_back(static_cast<int>(value));
  }
  return numbers;
}

}  // namespace

const NodeRef& one_tensor(const Call& call, std::string_view name, std::span<const DType> types) {
  const NodeRef& x = call.tensor(name);
  if (x->list) fail("{} must be one tensor, got {}; stack them", name, describe(*x));
  require_type(fmt::format("the type of {}", name), x->dtype, types);
  return x;
}

const NodeRef& planes(const Call& call, std::string_view name, std::span<const DType> types) {
  const NodeRef& x = one_tensor(call, name, types);
  if (x->rank() != 4) {
    fail("{} must be (N, C, H, W), got shape {}; add the missing axes with length 1", name,
         x->shape());
  }
  const auto fits = [](std::int64_t length) { return length >= 1 && length <= volume::kMaxLength; };
  if (!std::all_of(x->shape().begin() + 1, x->shape().end(), fits))
    fail("C, H and W of {} must each be 1 to 2^24, got shape {}", name, x->shape());
  return x;
}

int axis_of(const Call& call, const Node& x) {
  const std::int64_t axis = call.integer("axis");
  if (axis < -x.rank() || axis >= x.rank()) {
    fail("axis must be at least {} and less than {} for shape {}, got {}", -x.rank(), x.rank(),
         x.shape(), axis);
  }
  return static_cast<int>(axis < 0 ? axis + x.rank() : axis);
}

double number(const Call& call, std::string_view name) {
  const std::vector<double>& given = call[name].numbers;
  if (given.size() != 1) fail("{} must be one number, got {}", name, describe_given(call[name]));
  if (!std::isfinite(static_cast<float>(given[0])))
    fail("{} must be finite in float32, got {}", name, given[0]);
  return given[0];
}

NodeRef along(const Call& call, std::string_view name, const Node& x, int axis, double fallback,
              DType wide) {
  const Given& given = call[name];
  if (!given && !given.axes) return constant(fallback, wide);
  const Dims own = given.shape();
  const std::int64_t count = own.product();
  const std::int64_t* longest = std::max_element(own.begin(), own.end());
  if ((given.node && given.node->list) ||
      (count != 1 && (count != x.shape()[axis] || count != *longest))) {
    fail("{} must have one value, or one for each of the {} along axis {} of shape {}, got {}",
         name, x.shape()[axis], axis, x.shape(), describe_given(given));
  }
  Dims shape = Dims::filled(count == 1 ? 0 : x.rank(), 1);
  if (count != 1) shape[axis] = count;
  if (given.node) {
    require_type(fmt::format("the type of {}", name), given.node->dtype, kNumberTypes);
    Dims axes = Dims::filled(own.size(), -1);
    if (count != 1) axes[static_cast<int>(longest - own.begin())] = axis;
    return with_axes(given.node, axes, shape);
  }
  if (wide == DType::int32) require_levels(call, name, wide);
  for (const double value : given.numbers) {
    if (!std::isfinite(static_cast<float>(value)))
      fail("{} must be finite in float32, got {}", name, value);
  }
  return count == 1 ? constant(given.numbers, wide) : constant_array(given.numbers, shape, wide);
}

NodeRef scale_along(const Call& call, std::string_view name, const Node& x, int axis) {
  if (!call[name]) fail("{} is required", name);
  for (const double scale : call[name].numbers) {
    if (!(scale >= 0x1p-100 && scale <= 0x1p100))
      fail("{} must be positive, from 2^-100 to 2^100, got {}", name, scale);
  }
  return along(call, name, x, axis, 1);
}

NodeRef zero_point_along(const Call& call, std::string_view name, const Node& x, int axis,
                         DType type) {
  require_levels(call, name, type);
  return along(call, name, x, axis, 0);
}

void require_levels(const Call& call, std::string_view name, DType type) {
  const Given& given = call[name];
  if (given.node && is_float(given.node->dtype))
    fail("{} must hold integers, as for {}, got {}", name, type, describe(*given.node));
  const ValueRange range = range_of(type);
  for (const double level : given.numbers) {
    if (level != std::floor(level) || level < range.low || level > range.high) {
      fail("{} must be whole and {} to {} for {}, got {}", name, range.low, range.high, type,
           level);
    }
  }
}

NodeRef ordered_like(const NodeRef& result, const Node& x) {
  if (x.order == Order::packed || result->rank() != 4) return result;
  Node node = *result;
  node.order = Order::channel_last;
  return make_node(std::move(node));
}

NodeRef with_axes(const NodeRef& x, const Dims& axes, const Dims& shape) {
  ViewOp map = identity_view(x->rank());
  for (int axis = 0; axis < x->rank(); ++axis)
    map.axes[axis].follows = static_cast<int>(axes[axis]);
  return make_node({std::move(map), {x}, x->dtype, {shape}});
}

Pair pair(const Call& call, std::string_view name, int least, int most) {
  const std::vector<int> numbers = whole_numbers(call, name, 2, least, most);
  return {numbers.front(), numbers.back()};
}

Padding padding(const Call& call) {
  const std::vector<int> sides = whole_numbers(call, "padding", 4, 0, kMaxWindowSide);
  if (sides.size() == 4) return {sides[0], sides[1], sides[2], sides[3]};
  return {sides.back(), sides.back(), sides.front(), sides.front()};
}

Window window(const Call& call, const Node& x, Pair size, int max_stride) {
  const Pair stride = pair(call, "stride", 1, max_stride);
  const Pair dilation = pair(call, "dilation", 1, kMaxWindowSide);
  const Padding sides = padding(call);
  const auto height = static_cast<int>(x.shape()[2]);
  const auto width = static_cast<int>(x.shape()[3]);
  const Pair padded{width + sides.left + sides.right, height + sides.top + sides.bottom};
  const Pair reach{(size.x - 1) * dilation.x + 1, (size.y - 1) * dilation.y + 1};
  if (reach.x > padded.x || reach.y > padded.y) {
    fail("the window covers {}x{}, more than the {}x{} of a padded plane; add padding", reach.x,
         reach.y, padded.x, padded.y);
  }
  return {{height, (padded.y - reach.y) / stride.y + 1, size.y, stride.y, dilation.y, sides.top},
          {width, (padded.x - reach.x) / stride.x + 1, size.x, stride.x, dilation.x, sides.left}};
}

}  // namespace foveal::ops::layers
