#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "core/storage.hpp"
#include "foveal/tensor.hpp"

namespace foveal {

struct Node;

/// One of three things: a view of storage, a list of such views, or a value in a trace.
struct TensorData {
  // With `= default`, GCC would clear it with an instruction that is slow to start.
  TensorData() {}  // NOLINT(*-use-equals-default)

  Backend* backend = nullptr;
  DType dtype = DType::uint8;
  bool read_only = false;
  Dims shape;
  Dims strides;
  std::int64_t offset = 0;
  std::shared_ptr<Storage> storage;

  std::vector<Tensor> items;

  std::shared_ptr<const Node> node;
  std::uint32_t trace = 0;
  int trace_value = 0;

  Address address() const { return {storage->handle(), offset}; }
  /// A number whose low bits are those of the first element's address.
  std::uintptr_t address_bits() const {
    const bool pointer = backend->kind() != DeviceKind::opencl;
    return (pointer ? reinterpret_cast<std::uintptr_t>(storage->handle()) : 0) + offset;
  }
};

/// The images of a list, or any other tensor alone.
inline std::span<const Tensor> parts_of(const Tensor& tensor) {
  const auto& items = tensor.internal().items;
  return items.empty() ? std::span(&tensor, 1) : std::span(items);
}

/// Refuses negative lengths and sizes past 2^56 bytes, and returns the packed size in bytes.
std::int64_t checked_bytes(const Dims& shape, DType dtype);
Dims packed_strides(const Dims& shape, DType dtype);
bool is_packed(const Dims& shape, const Dims& strides, DType dtype);

/// The offsets of a view's first byte and of the byte after its last, from its first element.
std::pair<std::int64_t, std::int64_t> byte_range(const Dims& shape, const Dims& strides,
                                                 DType dtype);

/// Packed memory for use on `queue`.
Tensor allocate(const Dims& shape, DType dtype, Queue& queue);
/// Packed images in one block, so that one OpenCL launch can reach them all.
Tensor allocate_list(std::span<const Dims> shapes, DType dtype, Queue& queue);
/// Tensor::wrap for memory that is known to lie on the device.
Tensor wrap_unchecked(void* memory, const Dims& shape, const Dims& byte_strides, DType dtype,
                      Backend& backend, WrapOptions options);
/// Another view of the storage of `base`, starting `shift` bytes after it.
Tensor view_of(const TensorData& base, const Dims& shape, const Dims& strides, DType dtype,
               std::int64_t shift);
/// The data of a tensor that is neither a list nor traced; `action` names the caller in errors.
const TensorData& require_view(const Tensor& tensor, std::string_view action);

}  // namespace foveal
