#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "gpu/cuda/driver.hpp"
#include "gpu/cuda/nvrtc.hpp"
#include "gpu/gpu_backend.hpp"

namespace foveal::cuda {

class CudaBackend;

/// Gathers, on a stream of its own, the work that may still use the pool's shared blocks. Waiting
/// for the whole device instead would end any capture on it.
class Handover {
 public:
  explicit Handover(CudaBackend& backend) : backend_(backend) {}

  void add(Handle stream, std::shared_ptr<void> owner) noexcept;
  /// The next taker does wait for the whole device, unless settle_unknown() has.
  void add_unknown() noexcept { unknown_ = true; }
  void settle_unknown();
  /// False while a stream that was added is being captured.
  bool order_before(Handle taker);

 private:
  void catch_up(std::vector<std::shared_ptr<void>>& done);
  void wait_for_unknown();
  Handle gathering();

  CudaBackend& backend_;
  std::mutex mutex_;
  Handle gathering_ = nullptr;
  /// Streams that cannot be waited for until their capture ends, and their owners.
  std::map<Handle, std::shared_ptr<void>> postponed_;
  std::atomic<bool> unknown_ = false;
};

/// One GPU's primary context, which the CUDA runtime and the frameworks use too.
class CudaBackend final : public gpu::GpuBackend {
 public:
  CudaBackend(int ordinal, const Nvrtc& compiler);

  /// Made on first use, as it takes time and memory.
  Handle context();
  /// The one Queue for a caller's stream.
  std::shared_ptr<Queue> wrap(Handle stream, std::shared_ptr<void> owner);
  Handover& handover() { return handover_; }

  std::string description() const override;
  bool is_gpu() const override { return true; }
  void* allocate(std::int64_t bytes) override;
  void free(void* handle) noexcept override;
  void check_wrapped(void* handle, std::int64_t first, std::int64_t last) override;
  Queue& default_queue() override { return *default_queue_; }
  std::shared_ptr<Queue> make_queue() override;
  void synchronize() override;
  void hand_over_unknown() noexcept override { handover_.add_unknown(); }

  void check_usable() const override { driver().library.check_own_process(); }
  std::string compiler_identity() const override { return compiler_.identity(architecture_); }
  std::string build(const std::string& text) override {
    return compiler_.compile(text, architecture_);
  }
  std::unique_ptr<gpu::Function> load(const std::string& binary,
                                      const gpu::KernelSource& source) override;
  void* allocate_pinned(std::int64_t bytes) override;
  void copy_from_pinned(Queue& queue, Address target, const void* source,
                        std::int64_t bytes) override;

 private:
  const Nvrtc& compiler_;
  int architecture_;
  std::once_flag context_made_;
  Handle context_ = nullptr;
  Handover handover_{*this};
  std::shared_ptr<Queue> default_queue_;
  std::mutex mutex_;
  struct Known {
    std::uint64_t id;
    std::weak_ptr<Queue> queue;
  };
  std::map<Handle, Known> queues_;
  /// The latest streams that have no owner. Sharing their blocks takes a wait for the whole device.
  std::array<std::shared_ptr<Queue>, 32> kept_;
  std::size_t kept_count_ = 0;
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

/// While it lives, this thread may make the calls that a capture on any thread otherwise forbids.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver().cuThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { loaded_driver().cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  int mode_ = kRelaxedCapture;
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
