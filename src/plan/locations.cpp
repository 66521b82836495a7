#include "plan/locations.hpp"

#include <algorithm>

#include "core/tensor_data.hpp"

namespace foveal {
namespace {

/// The images of a list have addresses of their own, so a view must leave each in its position.
bool keeps_images(const Node& view) {
  const auto& map = std::get<ViewOp>(view.op);
  const auto from_first = [](const Dims& start) { return start[0] == 0; };
  return map.axes[0].follows == 0 && map.axes[0].step == 1 &&
         view.shape()[0] == view.inputs[0]->shape()[0] &&
         std::all_of(map.starts.begin(), map.starts.end(), from_first);
}

}  // namespace

std::optional<Location> location_of_view(const Node& view, const Location& input) {
  const auto& map = std::get<ViewOp>(view.op);
  if (input.items.size() > 1 && !keeps_images(view)) return std::nullopt;
  Location location{input.buffer, {}};
  for (std::size_t i = 0; i < std::max(input.items.size(), map.starts.size()); ++i) {
    const Location::Item& from = item(input.items, i);
    Location::Item to{from.offset, Dims::filled(view.rank(), 0)};
    for (int axis = 0; axis < view.inputs[0]->rank(); ++axis) {
      const ViewOp::Axis& along = map.axes[axis];
      if (along.shift != 0) return std::nullopt;
      to.offset += item(map.starts, i)[axis] * from.strides[axis];
      if (along.follows >= 0) to.strides[along.follows] += along.step * from.strides[axis];
    }
    location.items.push_back(to);
  }
  return location;
}

std::optional<Location> location_of_reshape(const Node& reshape, const Location& input) {
  const Node& source = *reshape.inputs[0];
  const auto& [offset, strides] = input.items.front();
  Location::Item to{offset, packed_strides(reshape.shape(), reshape.dtype)};
  if (source.shape().product() == 0) return Location{input.buffer, {to}};
  // From the last axis on, the input falls into runs of one stride. No new axis may cross two.
  std::int64_t stride = 1;
  std::int64_t length = size_of(source.dtype);
  int next = source.rank() - 1;
  const auto extend = [&] {
    for (; next >= 0 && (source.shape()[next] == 1 || strides[next] == stride * length); --next)
      length *= source.shape()[next];
  };
  extend();
  std::int64_t used = size_of(reshape.dtype);
  for (int axis = reshape.rank() - 1; axis >= 0 && length % used == 0; --axis) {
    if (used == length && next >= 0) {
      stride = strides[next];
      length = source.shape()[next--];
      used = 1;
      extend();
    }
    to.strides[axis] = stride * used;
    used *= reshape.shape()[axis];
  }
  if (used != length || next >= 0) return std::nullopt;
  // Operators reshape an array to have its rows packed.
  const Dims packed = packed_strides(reshape.shape(), reshape.dtype);
  for (int axis = std::max(reshape.rank() - 2, 0); axis < reshape.rank(); ++axis) {
    if (reshape.shape()[axis] > 1 && to.strides[axis] != packed[axis]) return std::nullopt;
    to.strides[axis] = packed[axis];
  }
  return Location{input.buffer, {to}};
}

std::optional<Location> location_under_view(const Node& view, const Location& target) {
  const auto& map = std::get<ViewOp>(view.op);
  const Node& input = *view.inputs[0];
  const bool lists = input.shapes.size() > 1 || target.items.size() > 1;
  if (lists && !keeps_images(view)) return std::nullopt;
  Location location{target.buffer, {}};
  for (std::size_t i = 0; i < std::max(target.items.size(), input.shapes.size()); ++i) {
    const Dims& shape = item(input.shapes, i);
    const Dims& seen = item(view.shapes, i);
    if (shape.product() != seen.product()) return std::nullopt;
    Location::Item to{item(target.items, i).offset, Dims::filled(input.rank(), 0)};
    for (int axis = 0; axis < input.rank(); ++axis) {
      const ViewOp::Axis& along = map.axes[axis];
      if (shape[axis] == 1) continue;
      if (along.follows < 0 || along.step != 1 || along.shift != 0 ||
          seen[along.follows] != shape[axis]) {
        return std::nullopt;
      }
      to.strides[axis] = item(target.items, i).strides[along.follows];
    }
    location.items.push_back(to);
  }
  return location;
}

bool has_whole_pixels(const Plan& plan, const Node& node, const Location& location) {
  const int size = size_of(node.dtype);
  const bool scratch = location.buffer >= plan.scratch_buffer();
  std::int64_t bits = scratch ? 0 : plan.buffers[location.buffer].misalignment;
  for (const auto& [offset, strides] : location.items) {
    if (node.shape()[3] != 1 && strides[3] != size) return false;
    bits |= offset | strides[0] | strides[1] | strides[2];
  }
  return bits % size == 0;
}

bool has_aligned_elements(const Plan& plan, const Node& node, const Location& location) {
  const bool scratch = location.buffer >= plan.scratch_buffer();
  std::int64_t bits = scratch ? 0 : plan.buffers[location.buffer].misalignment;
  for (const auto& [offset, strides] : location.items) {
    if (strides[3] != static_cast<int>(strides[3])) return false;
    bits |= offset | strides[0] | strides[1] | strides[2] | strides[3];
  }
  return bits % size_of(node.dtype) == 0;
}

Operand array_operand(const Node& node, const Location& location, std::int64_t places) {
  Operand operand{location.buffer, node.dtype, 1, 0, 0, {}};
  for (std::int64_t i = 0; i < places; ++i) {
    const auto& [offset, strides] = item(location.items, i);
    const Dims& shape = item(node.shapes, i);
    const std::int64_t batch = shape[0] == 1 ? 0 : strides[0];
    operand.places.push_back({offset + i * batch, places == 1 ? batch : 0, strides[1], strides[2],
                              static_cast<int>(shape[1]), static_cast<int>(strides[3])});
  }
  return operand;
}

Operand image_operand(const Node& node, const Location& location, bool ragged) {
  Operand operand{location.buffer, node.dtype, static_cast<int>(node.shape()[3]), 0, 0, {}};
  for (std::int64_t i = 0; i < (ragged ? node.shape()[0] : 1); ++i) {
    const auto& [offset, strides] = item(location.items, i);
    const Dims& shape = item(node.shapes, i);
    // The stride along an axis of length 1 is arbitrary, and must not decide alignment.
    const std::int64_t batch = shape[0] == 1 ? 0 : strides[0];
    operand.places.push_back({offset + i * batch, ragged ? 0 : batch,
                              shape[1] == 1 ? 0 : strides[1],
                              shape[2] == 1 ? operand.pixel_bytes() : strides[2], 0, 0});
  }
  return operand;
}

}  // namespace foveal
