#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "gpu/gpu_backend.hpp"
#include "gpu/opencl/driver.hpp"

namespace foveal::opencl {

/// One device in one context: foveal's own, or a caller's.
class OpenclBackend final : public gpu::GpuBackend {
 public:
  /// With no `context`, it makes its own on first use.
  OpenclBackend(int index, cl_device_id device, cl_context context);

  cl_device_id device() const { return device_; }
  cl_context context();
  bool has_context(cl_context context) const { return context_ == context; }
  /// The one Queue for a command queue, which it retains.
  std::shared_ptr<Queue> wrap(cl_command_queue handle);
  /// It waits for the work that may still use the pool's shared blocks.
  Queue& gathering_queue();
  /// For a Queue's destructor, once its work is done.
  void forget(cl_command_queue handle);

  std::string description() const override;
  bool is_gpu() const override;
  void* allocate(std::int64_t bytes) override;
  void free(void* handle) noexcept override;
  void check_wrapped(void* handle, std::int64_t first, std::int64_t last) override;
  Queue& default_queue() override;
  std::shared_ptr<Queue> make_queue() override;
  void synchronize() override;

  void check_usable() const override { driver(); }
  std::string compiler_identity() const override;
  std::string build(const std::string& text) override;
  std::unique_ptr<gpu::Function> load(const std::string& binary,
                                      const gpu::KernelSource& source) override;
  void* allocate_pinned(std::int64_t bytes) override;
  void copy_from_pinned(Queue& queue, Address target, const void* source,
                        std::int64_t bytes) override;

 private:
  std::string options() const;
  /// The work of all other queues is done when it returns.
  std::vector<std::shared_ptr<Queue>> live_queues();

  cl_device_id device_;
  std::atomic<cl_context> context_;
  std::once_flag context_made_;
  std::once_flag default_queue_made_;
  std::shared_ptr<Queue> default_queue_;
  std::once_flag gathering_queue_made_;
  std::shared_ptr<Queue> gathering_queue_;
  std::mutex mutex_;
  std::map<cl_command_queue, std::weak_ptr<Queue>> queues_;
};

std::shared_ptr<Queue> make_opencl_queue(OpenclBackend& backend, cl_command_queue handle);

inline cl_command_queue handle_of(const Queue& queue) {
  return static_cast<cl_command_queue>(queue.handle());
}

bool has_extension(cl_device_id device, std::string_view name);

template <class T>
T device_info(cl_device_id device, cl_device_info name) {
  return FOVEAL_CL_QUERY(T, clGetDeviceInfo, device, name);
}

}  // namespace foveal::opencl
