// Moving elements between tensors, and between devices.
#include <exception>
#include <utility>

#include "core/fail.hpp"
#include "core/tensor_data.hpp"
#include "plan/operator.hpp"

namespace foveal {
namespace {

bool on_host(const Tensor& tensor) { return tensor.device().kind() == DeviceKind::cpu; }

Queue& transfer_queue(const TensorData& data) {
  Queue& queue = current_queue(*data.backend);
  if (queue.capturing()) fail("a copy between host and device cannot be captured in a CUDA graph");
  return queue;
}

// Both tensors are packed.
void upload(const Tensor& target, const Tensor& source) {
  const TensorData& data = target.internal();
  Queue& queue = transfer_queue(data);
  data.storage->begin_write(queue);
  queue.upload(data.address(), source.data(), checked_bytes(data.shape, data.dtype));
}

void download(const Tensor& target, const Tensor& source) {
  const TensorData& data = source.internal();
  Queue& queue = transfer_queue(data);
  data.storage->begin_read(queue);
  queue.download(target.data(), data.address(), checked_bytes(data.shape, data.dtype));
}

}  // namespace

void Tensor::copy_from(const Tensor& source) const {
  const TensorData& to = require_view(*this, "copy_from");
  const TensorData& from = require_view(source, "copy_from");
  if (to.shape != from.shape || to.dtype != from.dtype) {
    fail("copy_from: the source must be {} {}, got {} {}", to.dtype, to.shape, from.dtype,
         from.shape);
  }
  if (to.read_only) fail("copy_from: the target is read-only");
  if (to.shape.product() == 0) return;
  if (to.backend == from.backend) {
    copy_elements(source, *this);
  } else if (!is_contiguous()) {
    copy_elements(source.to(device()), *this);
  } else if (on_host(*this)) {
    download(*this, source.contiguous());
  } else {
    upload(*this, source.to(Device()).contiguous());
  }
}

Tensor Tensor::to(Device device) const {
  if (device == this->device()) return *this;
  if (!internal().items.empty()) {
    std::vector<Dims> shapes;
    shapes.reserve(items().size());
    for (const Tensor& item : items()) shapes.push_back(item.shape());
    Tensor moved = allocate_list(shapes, dtype(), current_queue(device.backend()));
    for (std::size_t i = 0; i < shapes.size(); ++i) moved.items()[i].copy_from(items()[i]);
    return moved;
  }
  const TensorData& data = require_view(*this, "to");
  Tensor copy = empty(data.shape, data.dtype, device);
  copy.copy_from(*this);
  return copy;
}

Tensor Tensor::contiguous() const {
  if (internal().node || is_contiguous()) return *this;
  Tensor copy = empty(shape(), dtype(), device());
  copy.copy_from(*this);
  return copy;
}

Mapping Tensor::map(Access access) const { return {*this, access}; }

Mapping::Mapping(Tensor tensor, Access access) {
  const TensorData& data = require_view(tensor, "map");
  if (access != Access::read && data.read_only) fail("map: the tensor is read-only");
  if (on_host(tensor)) {
    host_ = std::move(tensor);
    return;
  }
  host_ = access == Access::write ? Tensor::empty(data.shape, data.dtype) : tensor.to(Device());
  if (access != Access::read) written_ = std::move(tensor);
}

Mapping::~Mapping() noexcept(false) {
  try {
    unmap();
  } catch (const Error&) {
    if (std::uncaught_exceptions() == 0) throw;
  }
}

void Mapping::unmap() {
  if (written_) std::exchange(written_, {}).copy_from(host_);
}

}  // namespace foveal
