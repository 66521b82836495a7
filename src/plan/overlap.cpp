#include "plan/overlap.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/tensor_data.hpp"

namespace foveal {
namespace {

using Position = Reach::Position;

Position start_of(const TensorData& data) {
  const bool opencl = data.backend->kind() == DeviceKind::opencl;
  return {opencl ? data.storage->handle() : nullptr, data.address_bits()};
}

}  // namespace

Reach::Reach(const Tensor& tensor) : tensor_(&tensor) {
  bool found = false;
  for (const Tensor& part : parts_of(tensor)) {
    const TensorData& data = part.internal();
    const auto [space, start] = start_of(data);
    const auto [first, last] = byte_range(data.shape, data.strides, data.dtype);
    const Position from{space, start + first};
    const Position to{space, start + last};
    first_ = found ? std::min(first_, from) : from;
    last_ = found ? std::max(last_, to) : to;
    found = true;
  }
}

bool Reach::parts_meet(const Reach& other) const {
  if (!tensor_->is_list()) return !other.tensor_->is_list() || other.parts_meet(*this);
  if (!other.tensor_->is_list()) {
    return std::ranges::any_of(tensor_->items(),
                               [&](const Tensor& part) { return Reach(part).meets(other); });
  }
  struct Span {
    Position first;
    Position last;
    bool second_tensor;
  };
  std::vector<Span> spans;
  for (const Reach* whole : {this, &other}) {
    for (const Tensor& part : parts_of(*whole->tensor_)) {
      const Reach reach(part);
      spans.push_back({reach.first_, reach.last_, whole == &other});
    }
  }
  std::sort(spans.begin(), spans.end(), [](auto& x, auto& y) { return x.first < y.first; });
  std::array<Position, 2> reached{};
  for (const Span& span : spans) {
    if (span.first < reached[span.second_tensor ? 0 : 1]) return true;
    Position& own = reached[span.second_tensor ? 1 : 0];
    own = std::max(own, span.last);
  }
  return false;
}

bool start_together(const Tensor& a, const Tensor& b) {
  return !a.is_list() && !b.is_list() && start_of(a.internal()) == start_of(b.internal());
}

bool repeats_elements(const Tensor& tensor) {
  for (const Tensor& part : parts_of(tensor)) {
    const TensorData& data = part.internal();
    if (data.shape.product() == 0) continue;
    std::vector<std::pair<std::int64_t, std::int64_t>> axes;  // stride, length
    for (int axis = 0; axis < data.shape.size(); ++axis) {
      if (data.shape[axis] > 1) axes.emplace_back(std::abs(data.strides[axis]), data.shape[axis]);
    }
    std::sort(axes.begin(), axes.end());
    std::int64_t covered = size_of(data.dtype);
    for (const auto& [stride, length] : axes) {
      if (stride < covered) return true;
      covered += stride * (length - 1);
    }
  }
  return false;
}

}  // namespace foveal
