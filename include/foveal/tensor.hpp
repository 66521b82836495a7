#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "foveal/device.hpp"
#include "foveal/dims.hpp"
#include "foveal/dtype.hpp"
#include "foveal/number.hpp"

namespace foveal {

class Mapping;
struct TensorData;

/// Python's start:stop:step.
struct Slice {
  std::optional<Number> start{};
  std::optional<Number> stop{};
  Number step = 1;
};

struct WrapOptions {
  /// Bytes from the pointer, or from the start of the OpenCL buffer, to the first element.
  std::int64_t offset = 0;
  bool read_only = false;
  /// Released once the last view is gone and the work queued on it is done.
  std::shared_ptr<void> owner{};
};

enum class Access : std::uint8_t { read, write, read_write };

/// A strided view of memory on one device, or a list of images of different sizes.
/// Copies share the memory.
class Tensor {
 public:
  /// No tensor. As `out`, it asks an operator to allocate its result.
  Tensor() = default;
  explicit Tensor(std::shared_ptr<const TensorData> data) : data_(std::move(data)) {}

  /// Packed, uninitialised memory from the device's pool.
  static Tensor empty(const Dims& shape, DType dtype, Device device = {});
  /// The caller's memory: a host or CUDA pointer, or a `cl_mem`. No strides means packed.
  static Tensor wrap(void* memory, const Dims& shape, const Dims& byte_strides, DType dtype,
                     Device device = {}, WrapOptions options = {});
  /// One batch of images that share a type, a channel count and a device.
  static Tensor list(std::vector<Tensor> images);

  explicit operator bool() const { return data_ != nullptr; }
  bool is_list() const;
  /// The images of a list.
  const std::vector<Tensor>& items() const;

  const Dims& shape() const;
  /// In bytes.
  const Dims& strides() const;
  int rank() const;
  DType dtype() const;
  Device device() const;
  bool is_contiguous() const;
  bool is_read_only() const;
  /// The first element's address, on the CPU and CUDA; the `cl_mem`, on OpenCL.
  void* data() const;
  /// Bytes from data() to the first element: zero, except on OpenCL.
  std::int64_t offset() const;

  // Views. A negative axis or index counts from the end.
  Tensor slice(int axis, const Slice& range) const;
  /// Drops `axis`, keeping one position of it.
  Tensor at(int axis, Number index) const;
  /// Inserts an axis of length 1.
  Tensor expand(int axis) const;
  Tensor permute(const Dims& axes) const;
  /// One length may be -1. Copies if the tensor is not contiguous.
  Tensor reshape(const Dims& shape) const;

  /// This tensor if it is on `device`, else a packed copy there.
  Tensor to(Device device) const;
  /// This tensor if it is packed, else a packed copy.
  Tensor contiguous() const;
  /// Overwrites the elements with those of `source`, which may be on another device.
  void copy_from(const Tensor& source) const;
  /// Waits for the tensor's pending work and gives the host access to its elements.
  Mapping map(Access access = Access::read_write) const;

  /// For foveal's own use.
  const TensorData& internal() const {
    if (!data_) fail_as_absent();
    return *data_;
  }

 private:
  [[noreturn]] static void fail_as_absent();

  std::shared_ptr<const TensorData> data_;
};

/// Host access to a tensor. Writes reach the device at unmap(), or when the mapping ends.
class Mapping {
 public:
  Mapping(Tensor tensor, Access access);
  Mapping(Mapping&&) = default;
  Mapping& operator=(Mapping&&) = delete;
  /// A failed write-back throws, unless another exception is under way.
  ~Mapping() noexcept(false);

  /// The elements, on the CPU, with strides of their own.
  const Tensor& host() const { return host_; }
  void unmap();

 private:
  Tensor host_;
  Tensor written_;
};

/// `x` on `device`, copied only if it lives elsewhere.
inline Tensor asarray(const Tensor& x, Device device) { return x.to(device); }

}  // namespace foveal
