#include "foveal/tensor.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/tensor_data.hpp"
#include "plan/trace.hpp"

namespace foveal {
namespace {

constexpr std::int64_t kMaxBytes = std::int64_t{1} << 56;
// A GPU grid has no more layers.
constexpr std::size_t kMaxListSize = 65535;

/// Whether all images have the same length along `axis`, and it could count channels.
bool share_channels(const std::vector<Tensor>& images, int axis) {
  const std::int64_t channels = images.front().shape()[axis];
  return channels <= 4 && std::all_of(images.begin(), images.end(), [&](const Tensor& image) {
           return image.shape()[axis] == channels;
         });
}

}  // namespace

std::string to_string(const Dims& dims) {
  return fmt::format("({}{})", fmt::join(dims, ", "), dims.size() == 1 ? "," : "");
}

std::int64_t checked_bytes(const Dims& shape, DType dtype) {
  std::int64_t bound = size_of(dtype);
  for (const std::int64_t length : shape) {
    if (length < 0) fail("a shape has no negative lengths, got {}", shape);
    if (__builtin_mul_overflow(bound, std::max<std::int64_t>(length, 1), &bound) ||
        bound > kMaxBytes) {
      fail("a tensor holds at most 2^56 bytes, got shape {} of {}", shape, dtype);
    }
  }
  return shape.product() * size_of(dtype);
}

Dims packed_strides(const Dims& shape, DType dtype) {
  Dims strides = shape;
  std::int64_t stride = size_of(dtype);
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

bool is_packed(const Dims& shape, const Dims& strides, DType dtype) {
  const Dims packed = packed_strides(shape, dtype);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != packed[axis]) return shape.product() == 0;
  }
  return true;
}

std::pair<std::int64_t, std::int64_t> byte_range(const Dims& shape, const Dims& strides,
                                                 DType dtype) {
  std::int64_t first = 0;
  std::int64_t last = size_of(dtype);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {0, 0};
    (strides[axis] < 0 ? first : last) += strides[axis] * (shape[axis] - 1);
  }
  return {first, last};
}

Tensor allocate(const Dims& shape, DType dtype, Queue& queue) {
  if (queue.capturing()) {
    // The graph may run on any stream, so no block with work pending on this one will do.
    Tensor tensor;
    queue.outside_capture([&] { tensor = allocate(shape, dtype, *queue.backend().make_queue()); });
    return tensor;
  }
  auto data = std::make_shared<TensorData>();
  data->storage = std::make_shared<Storage>(checked_bytes(shape, dtype), queue);
  data->backend = &queue.backend();
  data->dtype = dtype;
  data->shape = shape;
  data->strides = packed_strides(shape, dtype);
  return Tensor(std::move(data));
}

Tensor allocate_list(std::span<const Dims> shapes, DType dtype, Queue& queue) {
  constexpr std::int64_t kAlignment = 256;
  std::vector<std::int64_t> offsets{0};
  for (const Dims& shape : shapes)
    offsets.push_back(round_up(offsets.back() + checked_bytes(shape, dtype), kAlignment));
  const Tensor block = allocate({offsets.back()}, DType::uint8, queue);
  std::vector<Tensor> images;
  images.reserve(shapes.size());
  for (const Dims& shape : shapes) {
    images.push_back(view_of(block.internal(), shape, packed_strides(shape, dtype), dtype,
                             offsets[images.size()]));
    if (!block.internal().storage->is_exact()) continue;
    const std::int64_t end = offsets[images.size() - 1] + checked_bytes(shape, dtype);
    queue.define({block.internal().storage->handle(), end}, -end & 3);
  }
  return Tensor::list(std::move(images));
}

Tensor view_of(const TensorData& base, const Dims& shape, const Dims& strides, DType dtype,
               std::int64_t shift) {
  auto data = std::make_shared<TensorData>(base);
  data->dtype = dtype;
  data->shape = shape;
  data->strides = strides;
  data->offset += shift;
  return Tensor(std::move(data));
}

const TensorData& require_view(const Tensor& tensor, std::string_view action) {
  const TensorData& data = tensor.internal();
  if (data.node) {
    fail("{}: a tensor inside a fused function has no memory yet; return it, and do this outside",
         action);
  }
  if (!data.items.empty()) fail("{}: a list has no single layout; use its items", action);
  return data;
}

Tensor Tensor::empty(const Dims& shape, DType dtype, Device device) {
  return allocate(shape, dtype, current_queue(device.backend()));
}

Tensor wrap_unchecked(void* memory, const Dims& shape, const Dims& byte_strides, DType dtype,
                      Backend& backend, WrapOptions options) {
  auto data = std::make_shared<TensorData>();
  data->backend = &backend;
  data->dtype = dtype;
  data->read_only = options.read_only;
  data->shape = shape;
  data->strides = byte_strides.empty() ? packed_strides(shape, dtype) : byte_strides;
  data->offset = options.offset;
  data->storage = std::make_shared<Storage>(backend, memory, std::move(options.owner));
  return Tensor(std::move(data));
}

Tensor Tensor::wrap(void* memory, const Dims& shape, const Dims& byte_strides, DType dtype,
                    Device device, WrapOptions options) {
  const std::int64_t bytes = checked_bytes(shape, dtype);
  if (!byte_strides.empty() && byte_strides.size() != shape.size()) {
    fail("wrap: shape {} needs {} strides, got {}", shape, shape.size(), byte_strides);
  }
  if (memory == nullptr && bytes != 0) fail("wrap: got a null pointer for shape {}", shape);
  Tensor tensor =
      wrap_unchecked(memory, shape, byte_strides, dtype, device.backend(), std::move(options));
  if (bytes != 0) {
    const TensorData& data = tensor.internal();
    const auto [first, last] = byte_range(shape, data.strides, dtype);
    data.backend->check_wrapped(memory, data.offset + first, data.offset + last);
  }
  return tensor;
}

Tensor Tensor::list(std::vector<Tensor> images) {
  if (images.empty() || images.size() > kMaxListSize) {
    fail("a list holds 1 to {} images, got {}", kMaxListSize, images.size());
  }
  if (std::any_of(images.begin(), images.end(),
                  [](const Tensor& image) { return image.internal().node; })) {
    fail("a list cannot be made inside a fused function; pass it in as one argument");
  }
  auto data = std::make_shared<TensorData>();
  const TensorData& first = require_view(images.front(), "list");
  for (std::size_t i = 0; i < images.size(); ++i) {
    const TensorData& image = require_view(images[i], "list");
    if (image.shape.size() != 2 && image.shape.size() != 3) {
      fail("a list holds images of shape (H, W) or (H, W, C), but item {} has shape {}", i,
           image.shape);
    }
    if (image.shape.size() != first.shape.size() || image.dtype != first.dtype ||
        image.backend != first.backend) {
      fail(
          "the images of a list share a rank, a type and a device, but item 0 is {} {} on {} and "
          "item {} is {} {} on {}",
          first.dtype, first.shape, first.backend->name(), i, image.dtype, image.shape,
          image.backend->name());
    }
    data->read_only |= image.read_only;
  }
  if (first.shape.size() == 3 && !share_channels(images, 2) && !share_channels(images, 0)) {
    const auto odd = std::find_if(images.begin(), images.end() - 1, [&](const Tensor& image) {
      return image.shape()[2] != first.shape[2];
    });
    fail("the images of a list share a count of 1 to 4 channels, got shapes {} and {}", first.shape,
         odd->shape());
  }
  data->backend = first.backend;
  data->dtype = first.dtype;
  data->items = std::move(images);
  return Tensor(std::move(data));
}

void Tensor::fail_as_absent() { fail("expected a tensor, got a default-constructed one"); }

bool Tensor::is_list() const { return internal().node ? data_->node->list : !data_->items.empty(); }

const std::vector<Tensor>& Tensor::items() const {
  if (internal().items.empty()) fail("items: only a list outside a fused function has items");
  return data_->items;
}

const Dims& Tensor::shape() const {
  if (is_list())
    fail(
        "a list of images has no one shape, and a fused function cannot take it apart; pass it "
        "whole to operators");
  if (data_->node) Trace::note_sizes_read();
  return data_->shape;
}

int Tensor::rank() const { return is_list() ? 4 : data_->shape.size(); }
const Dims& Tensor::strides() const { return require_view(*this, "strides").strides; }
DType Tensor::dtype() const { return internal().dtype; }
Device Tensor::device() const { return Device(*internal().backend); }
bool Tensor::is_read_only() const { return internal().read_only; }

bool Tensor::is_contiguous() const {
  const TensorData& data = require_view(*this, "is_contiguous");
  return is_packed(data.shape, data.strides, data.dtype);
}

void* Tensor::data() const {
  const TensorData& data = require_view(*this, "data");
  return static_cast<char*>(data.storage->handle()) + (data.offset - offset());
}

std::int64_t Tensor::offset() const {
  const TensorData& data = require_view(*this, "offset");
  return data.backend->kind() == DeviceKind::opencl ? data.offset : 0;
}

}  // namespace foveal
