// Tensor's views. Each is an operator, so that it can be recorded in a fused function; on a real
// tensor, its index map is applied to the strides instead.
#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/tensor_data.hpp"
#include "ops/arguments.hpp"
#include "plan/invocation.hpp"

namespace foveal {
namespace ops::views {
namespace {

const NodeRef& single(const Call& call) {
  const NodeRef& x = call.tensor("x");
  if (x->list) fail("a list has no axes of its own; take views of its images");
  return x;
}

/// `position` among `count`, counting from the end if it is negative.
std::int64_t resolve(std::string_view name, std::int64_t position, std::int64_t count,
                     const Node& x) {
  if (position < -count || position >= count) {
    fail("{} must be at least {} and less than {} for shape {}, got {}", name, -count, count,
         x.shape(), position);
  }
  return position < 0 ? position + count : position;
}

int axis_of(const Call& call, const Node& x, int count) {
  return static_cast<int>(resolve("axis", call.integer("axis"), count, x));
}

NodeRef slice(const Call& call) {
  const NodeRef& x = single(call);
  const int axis = axis_of(call, *x, x->rank());
  const std::int64_t length = x->shape()[axis];
  const std::int64_t step = call.integer("step");
  if (step == 0) fail("step must not be 0");
  const std::int64_t low = step > 0 ? 0 : -1;
  const auto bound = [&](std::string_view name, bool at_low) {
    if (!call[name]) return at_low ? low : low + length;
    const std::int64_t given = call.integer(name);
    return std::clamp(given < 0 ? given + length : given, low, low + length);
  };
  const std::int64_t start = bound("start", step > 0);
  const std::int64_t distance = (bound("stop", step < 0) - start) * (step > 0 ? 1 : -1);
  Dims shape = x->shape();
  shape[axis] = divide_up(std::max<std::int64_t>(distance, 0), std::abs(step));
  ViewOp map = identity_view(x->rank());
  map.axes[axis].step = shape[axis] > 1 ? step : 1;
  map.starts[0][axis] = shape[axis] > 0 ? start : 0;
  return view(x, std::move(map), {shape});
}

NodeRef at(const Call& call) {
  const NodeRef& x = single(call);
  const int dropped = axis_of(call, *x, x->rank());
  ViewOp map = identity_view(x->rank());
  map.starts[0][dropped] = resolve("the index", call.integer("index"), x->shape()[dropped], *x);
  Dims shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    map.axes[axis].follows = axis == dropped ? -1 : shape.size();
    if (axis != dropped) shape.push_back(x->shape()[axis]);
  }
  return view(x, std::move(map), {shape});
}

NodeRef expand(const Call& call) {
  const NodeRef& x = single(call);
  const int added = axis_of(call, *x, x->rank() + 1);
  ViewOp map = identity_view(x->rank());
  Dims shape;
  for (int axis = 0; axis <= x->rank(); ++axis) {
    if (axis == added) shape.push_back(1);
    if (axis == x->rank()) break;
    map.axes[axis].follows = shape.size();
    shape.push_back(x->shape()[axis]);
  }
  return view(x, std::move(map), {shape});
}

Dims dims_of(const Given& given) {
  Dims dims;
  for (const double number : given.numbers) dims.push_back(static_cast<std::int64_t>(number));
  return dims;
}

NodeRef permute(const Call& call) {
  const NodeRef& x = single(call);
  Dims axes;
  for (const std::int64_t axis : dims_of(call["dims"]))
    axes.push_back(resolve("an axis", axis, x->rank(), *x));
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (std::count(axes.begin(), axes.end(), axis) != 1) {
      fail("the axes must name each axis of shape {} once, got {}", x->shape(),
           dims_of(call["dims"]));
    }
  }
  return foveal::permute(x, axes);
}

NodeRef reshape(const Call& call) {
  const NodeRef& x = single(call);
  Dims shape = dims_of(call["dims"]);
  const auto open = static_cast<int>(std::find(shape.begin(), shape.end(), -1) - shape.begin());
  if (open < shape.size()) shape[open] = 1;
  checked_bytes(shape, x->dtype);
  if (open < shape.size() && shape.product() != 0)
    shape[open] = x->shape().product() / shape.product();
  if (shape.product() != x->shape().product()) {
    fail("shape {} cannot become {}: the numbers of elements differ", x->shape(),
         dims_of(call["dims"]));
  }
  return foveal::reshape(x, shape, x->dtype);
}

Tensor take_view(const Operator& op, std::initializer_list<Argument> arguments) {
  if (!arguments.begin()->tensor()) fail("{}: got a default-constructed tensor", op.name);
  const Tensor& x = *arguments.begin()->tensor();
  const TensorData& data = x.internal();
  const auto changes = [](const Argument& argument) {
    return !argument.numbers().empty() && argument.numbers().front().is_traced();
  };
  if (data.node || std::any_of(arguments.begin(), arguments.end(), changes))
    return invoke(op, arguments);

  const NodeRef result = op(resolve(arguments, std::array{input_node(x, 0)}));
  const auto* map = std::get_if<ViewOp>(&result->op);
  if (!map) {
    // Inside a fused function, a copy made now would miss later changes to the tensor.
    if (!x.is_contiguous() && Trace::active()) return invoke(op, arguments);
    return view_of(x.contiguous().internal(), result->shape(),
                   packed_strides(result->shape(), data.dtype), data.dtype, 0);
  }
  Dims strides = Dims::filled(result->rank(), 0);
  std::int64_t shift = 0;
  for (int axis = 0; axis < data.shape.size(); ++axis) {
    const ViewOp::Axis& along = map->axes[axis];
    if (along.follows >= 0) strides[along.follows] = along.step * data.strides[axis];
    shift += map->starts[0][axis] * data.strides[axis];
  }
  return view_of(data, result->shape(), strides, data.dtype, shift);
}

Tensor take_view(const Operator& op, const Tensor& x, const Dims& dims) {
  std::vector<Number> numbers;
  for (const std::int64_t number : dims) numbers.emplace_back(static_cast<double>(number));
  return take_view(op, {x, std::span<const Number>(numbers)});
}

constexpr Parameter kX{"x", Kind::tensor};
constexpr Parameter kAxis{"axis", Kind::integer};
constexpr Parameter kDims{"dims", Kind::values};

/// 64-bit elements as pairs of int32, which kernels can move.
Tensor as_words(const Tensor& tensor) {
  TensorData data = tensor.internal();
  if (size_of(data.dtype) <= 4) return tensor;
  data.shape.push_back(2);
  data.strides.push_back(4);
  return view_of(data, data.shape, data.strides, DType::int32, 0);
}

}  // namespace
}  // namespace ops::views

Tensor Tensor::slice(int axis, const Slice& range) const {
  using namespace ops::views;
  static const Operator op{"slice",
                           "",
                           {kX,
                            kAxis,
                            {"start", ops::Kind::integer},
                            {"stop", ops::Kind::integer},
                            {"step", ops::Kind::integer}},
                           ops::views::slice};
  return take_view(op, {*this, axis, range.start, range.stop, range.step});
}

Tensor Tensor::at(int axis, Number index) const {
  using namespace ops::views;
  static const Operator op{"index", "", {kX, kAxis, {"index", ops::Kind::integer}}, ops::views::at};
  return take_view(op, {*this, axis, index});
}

Tensor Tensor::expand(int axis) const {
  using namespace ops::views;
  static const Operator op{"expand", "", {kX, kAxis}, ops::views::expand};
  return take_view(op, {*this, axis});
}

Tensor Tensor::permute(const Dims& axes) const {
  using namespace ops::views;
  static const Operator op{"permute", "", {kX, kDims}, ops::views::permute};
  return take_view(op, *this, axes);
}

Tensor Tensor::reshape(const Dims& shape) const {
  using namespace ops::views;
  static const Operator op{"reshape", "", {kX, kDims}, ops::views::reshape};
  return take_view(op, *this, shape);
}

void copy_elements(const Tensor& source, const Tensor& target) {
  static const Operator op{
      "copy", "", {ops::views::kX}, [](const Call& call) { return call.tensor("x"); }};
  const Tensor from = ops::views::as_words(source);
  const Tensor to = ops::views::as_words(target);
  const Argument argument(from);
  Invocation(op, std::span(&argument, 1), std::span(&to, 1)).run(std::span(&to, 1));
}

}  // namespace foveal
