#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace foveal {

class Backend;
class Queue;

enum class DeviceKind : std::uint8_t { cpu, cuda, opencl };

/// A processor with its memory. Copies refer to the same one.
class Device {
 public:
  /// The CPU.
  Device();
  /// "cpu", "cuda", "cuda:1" or "opencl:0". Throws DeviceUnavailable, saying what is missing.
  Device(std::string_view name);
  Device(const char* name) : Device(std::string_view(name)) {}
  Device(DeviceKind kind, int index);
  explicit Device(Backend& backend) : backend_(&backend) {}

  DeviceKind kind() const;
  int index() const;
  /// "cpu", "cuda:0" or "opencl:0".
  const std::string& name() const;
  /// The maker's name for the hardware.
  std::string description() const;
  Backend& backend() const { return *backend_; }

  friend bool operator==(Device, Device) = default;

 private:
  Backend* backend_;
};

/// Every usable device: the CPU, then CUDA's, then OpenCL's.
std::vector<Device> devices();

/// The first CUDA device, else the first OpenCL device that is a GPU, else the CPU.
Device fastest_device();

struct MissingBackend {
  std::string name;
  std::string reason;
};

/// The back ends that have no usable device here.
std::vector<MissingBackend> missing_backends();

/// An ordered queue of work on one device. On the CPU, work is done when its call returns.
class Stream {
 public:
  /// A new stream.
  explicit Stream(Device device);
  explicit Stream(std::shared_ptr<Queue> queue) : queue_(std::move(queue)) {}

  /// The caller's own `cudaStream_t`, of a primary context. It must outlive the tensors used on
  /// it, unless `owner` keeps it alive. A null stream is the current device's default one.
  static Stream wrap(void* cuda_stream, std::shared_ptr<void> owner = {});
  /// The caller's own in-order `cl_command_queue`. Its context becomes a device of its own.
  static Stream wrap_opencl(void* command_queue);
  /// The stream of this thread's innermost StreamScope on `device`, else the device's default.
  static Stream current(Device device);

  Device device() const;
  /// The `cudaStream_t` or `cl_command_queue`.
  void* handle() const;
  /// Blocks until the work queued so far is done.
  void synchronize() const;
  /// Makes later work on this stream start after the work now queued on `other`.
  void wait_for(const Stream& other) const;
  Queue& queue() const { return *queue_; }

  friend bool operator==(const Stream&, const Stream&) = default;

 private:
  std::shared_ptr<Queue> queue_;
};

/// While it lives, this thread's calls on the stream's device are queued on the stream.
class StreamScope {
 public:
  explicit StreamScope(const Stream& stream);
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
};

/// Blocks until all work is done on every device that has been used.
void synchronize();

/// Sets how many threads a CPU call may use. The default is one per available core.
void set_num_threads(int count);
int num_threads();

struct CacheStats {
  std::int64_t compiled = 0;  ///< GPU kernels that this process compiled
  std::int64_t loaded = 0;    ///< GPU kernels that it read from the disk cache
};
CacheStats cache_stats();

struct MemoryStats {
  std::int64_t in_use = 0;       ///< bytes held by tensors, plans and graphs
  std::int64_t cached = 0;       ///< bytes kept for reuse
  std::int64_t cache_limit = 0;  ///< the cap on `cached`
  std::int64_t allocations = 0;  ///< times that the driver was asked for memory
};
MemoryStats memory_stats(Device device);

/// Caps the freed memory that `device` keeps for reuse. Zero gives it all back.
void set_memory_cache_limit(Device device, std::int64_t bytes);

}  // namespace foveal
