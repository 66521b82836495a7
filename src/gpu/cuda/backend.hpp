#pragma once

#include <map>
#include <mutex>

#include "gpu/cuda/driver.hpp"
#include "gpu/cuda/nvrtc.hpp"
#include "gpu/gpu_backend.hpp"

namespace foveal::cuda {

/// One GPU's primary context, which the CUDA runtime and the frameworks use too.
class CudaBackend final : public gpu::GpuBackend {
 public:
  CudaBackend(int ordinal, const Nvrtc& compiler);

  /// Made on first use, as it takes time and memory.
  Handle context();
  /// The one Queue for a caller's stream.
  std::shared_ptr<Queue> wrap(Handle stream, std::shared_ptr<void> owner);

  std::string description() const override;
  bool is_gpu() const override { return true; }
  void* allocate(std::int64_t bytes) override;
  void free(void* handle) noexcept override;
  void check_wrapped(void* handle, std::int64_t first, std::int64_t last) override;
  Queue& default_queue() override { return *default_queue_; }
  std::shared_ptr<Queue> make_queue() override;
  void synchronize() override;

  void check_usable() const override { driver().library.check_own_process(); }
  std::string compiler_identity() const override { return compiler_.identity(architecture_); }
  std::string build(const std::string& text) override {
    return compiler_.compile(text, architecture_);
  }
  std::unique_ptr<gpu::Function> load(const std::string& binary, const std::string& entry) override;
  void* allocate_pinned(std::int64_t bytes) override;
  void copy_from_pinned(Queue& queue, Address target, const void* source,
                        std::int64_t bytes) override;

 private:
  const Nvrtc& compiler_;
  int architecture_;
  std::once_flag context_made_;
  Handle context_ = nullptr;
  std::shared_ptr<Queue> default_queue_;
  std::mutex mutex_;
  struct Known {
    std::uint64_t id;
    std::weak_ptr<Queue> queue;
  };
  std::map<Handle, Known> queues_;
};

/// Makes the back end's context current for a while.
class ContextScope {
 public:
  explicit ContextScope(Backend& backend);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  Handle previous_ = nullptr;
  bool restore_ = false;
};

/// With no `owner`, the stream is the caller's to destroy.
std::shared_ptr<Queue> make_cuda_queue(CudaBackend& backend, Handle stream,
                                       std::shared_ptr<void> owner);

/// The stream on which the calling thread must put the queue's work.
Handle stream_of(const Queue& queue);

inline Pointer pointer_to(Address address) {
  return reinterpret_cast<Pointer>(address.handle) + address.offset;
}

}  // namespace foveal::cuda
