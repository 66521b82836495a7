#include "plan/graph.hpp"

#include <algorithm>
#include <bit>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/tensor_data.hpp"

namespace foveal {
namespace {

bool is_array(const NodeRef& node) { return std::holds_alternative<ArrayOp>(node->op); }

bool is_constant(const NodeRef& node) {
  return is_array(node) || std::holds_alternative<ConstantOp>(node->op);
}

std::span<const std::uint32_t> bits_of(const Node& node) {
  if (const auto* array = std::get_if<ArrayOp>(&node.op)) return array->bits;
  return std::get<ConstantOp>(node.op).bits;
}

std::uint32_t bits_of(double value, DType dtype) {
  return dtype == DType::float32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                                 : static_cast<std::int32_t>(value);
}

/// Runs the formula's CPU stage now, so that numbers give the bits that tensors would.
std::vector<NodeRef> fold(const Formula& formula, const std::vector<NodeRef>& inputs,
                          const Dims& shape) {
  const std::int64_t count = round_up(std::max<std::int64_t>(shape.product(), 1), kStageBlock);
  std::vector lanes(inputs.size() + formula.results.size(), std::vector<std::uint32_t>(count));
  std::vector<void*> arrays;
  arrays.reserve(lanes.size());
  for (auto& array : lanes) arrays.push_back(array.data());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto bits = bits_of(*inputs[i]);
    for (std::int64_t k = 0; k < count && !bits.empty(); ++k) lanes[i][k] = bits[k % bits.size()];
  }
  formula.stage(false, false)(arrays.data(), arrays.data() + inputs.size(),
                              static_cast<int>(count));

  std::vector<NodeRef> results;
  for (std::size_t i = 0; i < formula.results.size(); ++i) {
    auto& bits = lanes[inputs.size() + i];
    Node result{ConstantOp{{bits[0], bits[1], bits[2], bits[3]}}, {}, formula.results[i], {shape}};
    if (std::any_of(inputs.begin(), inputs.end(), is_array)) {
      bits.resize(shape.product());
      result.op = ArrayOp{std::move(bits)};
    }
    results.push_back(make_node(std::move(result)));
  }
  return results;
}

bool can_fold(const Formula& formula, const std::vector<NodeRef>& inputs, DType dtype) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_constant(inputs[i]) || inputs[i]->dtype != formula.inputs[i]) return false;
  }
  return std::all_of(formula.results.begin(), formula.results.end(),
                     [&](DType result) { return result == dtype; });
}

const Node& highest_rank(const std::vector<NodeRef>& nodes) {
  return **std::max_element(nodes.begin(), nodes.end(), [](const NodeRef& a, const NodeRef& b) {
    return std::pair(a->rank(), a->list) < std::pair(b->rank(), b->list);
  });
}

std::vector<Dims> with_channels(std::vector<Dims> shapes, std::int64_t channels) {
  for (Dims& shape : shapes) shape[shape.size() - 1] = channels;
  return shapes;
}

}  // namespace

std::int64_t Node::longest(int axis) const {
  std::int64_t length = 0;
  for (const Dims& shape : shapes) length = std::max(length, shape[axis]);
  return length;
}

std::string describe(const Node& node) {
  if (!node.list) return fmt::format("{} {}", node.dtype, node.shape());
  const Dims first(std::span(node.shape().begin() + 1, node.bare ? 2 : 3));
  return fmt::format("a list of {} {} images, the first {}", node.shape()[0], node.dtype, first);
}

NodeRef make_node(Node node) { return std::make_shared<const Node>(std::move(node)); }

NodeRef constant(std::span<const double> values, DType dtype) {
  ConstantOp op{};
  for (std::size_t i = 0; i < op.bits.size(); ++i) {
    op.bits[i] = bits_of(values[i % values.size()], dtype);
  }
  const Dims shape = values.size() == 1 ? Dims{} : Dims{std::ssize(values)};
  return make_node({op, {}, dtype, {shape}});
}

NodeRef constant(double value, DType dtype) { return constant(std::span(&value, 1), dtype); }

NodeRef constant_array(std::span<const double> values, const Dims& shape, DType dtype) {
  ArrayOp op;
  op.bits.reserve(values.size());
  for (const double value : values) op.bits.push_back(bits_of(value, dtype));
  return make_node({std::move(op), {}, dtype, {shape}});
}

Dims new_strides(const Dims& shape, DType dtype, Order order) {
  if (order != Order::channel_last) return packed_strides(shape, dtype);
  const Dims strides = packed_strides({shape[0], shape[2], shape[3], shape[1]}, dtype);
  return {strides[0], strides[3], strides[1], strides[2]};
}

ViewOp identity_view(int rank) {
  ViewOp map;
  for (int axis = 0; axis < rank; ++axis) map.axes[axis].follows = axis;
  map.starts = {Dims::filled(rank, 0)};
  return map;
}

NodeRef view(const NodeRef& x, ViewOp map, std::vector<Dims> shapes) {
  const bool same_axes = shapes.front().size() == 4 && map.axes[1].follows == 1;
  Node node{std::move(map), {x}, x->dtype, std::move(shapes), x->list, x->bare};
  if (same_axes) node.order = x->order;
  return make_node(std::move(node));
}

NodeRef permute(const NodeRef& x, const Dims& axes) {
  ViewOp map = identity_view(x->rank());
  std::vector<Dims> shapes = x->shapes;
  for (int axis = 0; axis < axes.size(); ++axis) {
    const int from = static_cast<int>(axes[axis]);
    map.axes[from].follows = axis;
    for (std::size_t i = 0; i < shapes.size(); ++i) shapes[i][axis] = x->shapes[i][from];
  }
  return make_node({std::move(map), {x}, x->dtype, std::move(shapes), x->list});
}

NodeRef reshape(const NodeRef& x, const Dims& shape, DType dtype) {
  return make_node({ReshapeOp{}, {x}, dtype, {shape}});
}

NodeRef broadcast(const NodeRef& x, const Node& like) {
  if (x->rank() == 0 || x->shapes == like.shapes) return x;
  const int added = like.rank() - x->rank();
  if (added < 0 || (x->list && (!like.list || x->shape()[0] != like.shape()[0]))) return nullptr;
  ViewOp map = identity_view(x->rank());
  for (int axis = 0; axis < x->rank(); ++axis) {
    const auto is_one = [&](const Dims& shape) { return shape[axis] == 1; };
    const bool stretched = std::all_of(x->shapes.begin(), x->shapes.end(), is_one);
    map.axes[axis].follows = stretched ? -1 : axis + added;
    for (std::size_t i = 0; !stretched && i < like.shapes.size(); ++i) {
      if (item(x->shapes, i)[axis] != like.shapes[i][axis + added]) return nullptr;
    }
  }
  return make_node({std::move(map), {x}, x->dtype, like.shapes, like.list, like.bare});
}

std::vector<NodeRef> apply(const Formula& formula, const std::vector<NodeRef>& inputs,
                           DType dtype) {
  const Node& like = highest_rank(inputs);
  if (can_fold(formula, inputs, dtype)) return fold(formula, inputs, like.shape());
  std::vector<NodeRef> results;
  results.reserve(formula.results.size());
  Order order = Order::packed;
  for (const NodeRef& input : inputs) order = std::max(order, input->order);
  for (int i = 0; i < std::ssize(formula.results); ++i) {
    results.push_back(make_node(
        {MapOp{&formula, i}, inputs, dtype, like.shapes, like.list, like.bare, {}, order}));
  }
  return results;
}

NodeRef lookup(const NodeRef& index, const NodeRef& table, int axis) {
  LookupOp op{identity_view(table->rank()), axis};
  for (int k = 0; k < table->rank(); ++k) {
    const bool fixed = k == axis || table->shape()[k] == 1;
    op.first.axes[k].follows = fixed ? -1 : k < axis ? 0 : index->rank() - 1;
  }
  return make_node(
      {std::move(op), {index, table}, table->dtype, index->shapes, index->list, index->bare});
}

NodeRef channel(const NodeRef& x, int c) {
  const int last = x->rank() - 1;
  ViewOp map = identity_view(x->rank());
  map.axes[last].follows = -1;
  map.starts[0][last] = c;
  return view(x, std::move(map), with_channels(x->shapes, 1));
}

NodeRef merge(std::vector<NodeRef> channels, DType dtype) {
  const Node& like = highest_rank(channels);
  std::vector<Dims> shapes = with_channels(like.shapes, std::ssize(channels));
  return make_node({MergeOp{}, std::move(channels), dtype, std::move(shapes), like.list});
}

NodeRef resample(const NodeRef& x, ResampleOp op, std::vector<Dims> sizes, bool list) {
  return make_node({std::move(op), {x}, x->dtype, std::move(sizes), list});
}

}  // namespace foveal
