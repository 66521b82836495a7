#include "plan/overlap.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/tensor_data.hpp"

namespace foveal {
namespace {

/// A byte, comparable across tensors: OpenCL buffers are address spaces of their own.
using Position = std::pair<const void*, std::uintptr_t>;

struct Span {
  Position first;
  Position last;
  bool second_tensor;
};

Position start_of(const TensorData& data) {
  const bool opencl = data.backend->kind() == DeviceKind::opencl;
  return {opencl ? data.storage->handle() : nullptr, data.address_bits()};
}

Span span_of(const Tensor& part, bool second_tensor) {
  const TensorData& data = part.internal();
  const auto [space, start] = start_of(data);
  const auto [first, last] = byte_range(data.shape, data.strides, data.dtype);
  return {{space, start + first}, {space, start + last}, second_tensor};
}

}  // namespace

bool may_overlap(const Tensor& a, const Tensor& b) {
  if (parts_of(a).size() == 1 || parts_of(b).size() == 1) {
    for (const Tensor& part_a : parts_of(a)) {
      const Span one = span_of(part_a, false);
      for (const Tensor& part_b : parts_of(b)) {
        const Span other = span_of(part_b, true);
        if (one.first < other.last && other.first < one.last) return true;
      }
    }
    return false;
  }
  std::vector<Span> spans;
  for (const Tensor& part : parts_of(a)) spans.push_back(span_of(part, false));
  for (const Tensor& part : parts_of(b)) spans.push_back(span_of(part, true));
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
