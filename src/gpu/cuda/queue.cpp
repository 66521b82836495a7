#include <thread>
#include <utility>

#include "core/storage.hpp"
#include "gpu/cuda/backend.hpp"

namespace foveal::cuda {
namespace {

/// While it lives, this thread may make the calls that a capture otherwise forbids.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver().cuThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { loaded_driver().cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  int mode_ = kRelaxedCapture;
};

thread_local int captures_set_aside = 0;

class CudaEvent final : public Event {
 public:
  CudaEvent() { FOVEAL_CUDA(cuEventCreate, &handle_, kEventWithoutTiming); }
  ~CudaEvent() override {
    if (!loaded_driver().library.inherited()) loaded_driver().cuEventDestroy(handle_);
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;

  Handle handle() const { return handle_; }
  // After an error, no more work will run.
  bool done() override {
    if (driver().library.inherited()) return true;
    const RelaxedCapture relaxed;
    return driver().cuEventQuery(handle_) != kNotReady;
  }
  void synchronize() override { FOVEAL_CUDA(cuEventSynchronize, handle_); }

 private:
  Handle handle_ = nullptr;
};

class CudaQueue final : public gpu::GpuQueue {
 public:
  CudaQueue(CudaBackend& backend, Handle stream, std::shared_ptr<void> owner)
      : GpuQueue(backend, stream), owner_(std::move(owner)) {}

  /// To another thread, the handle of a thread's default stream means its own. The legacy stream is
  /// ordered with both.
  Handle stream() const {
    const bool per_thread = reinterpret_cast<std::uintptr_t>(handle()) == kPerThreadStream;
    return per_thread && std::this_thread::get_id() != maker_ ? nullptr : handle();
  }

  void synchronize() override {
    const ContextScope scope(backend());
    FOVEAL_CUDA(cuStreamSynchronize, stream());
  }

  std::unique_ptr<Event> record() override {
    if (capturing()) return nullptr;
    const ContextScope scope(backend());
    auto event = std::make_unique<CudaEvent>();
    FOVEAL_CUDA(cuEventRecord, event->handle(), stream());
    return event;
  }

  void wait_for(Queue& other) override {
    const ContextScope scope(backend());
    if (capturing() && !other.capturing()) {
      // A graph cannot wait for outside work, so the host does. But while a blocking stream is
      // captured the default stream is out of bounds, and that stream comes after its work anyway.
      const RelaxedCapture relaxed;
      int status = 0;
      if (driver().cuStreamIsCapturing(stream_of(other), &status) == 0) other.synchronize();
      return;
    }
    const CudaEvent event;
    FOVEAL_CUDA(cuEventRecord, event.handle(), stream_of(other));
    FOVEAL_CUDA(cuStreamWaitEvent, stream(), event.handle(), 0);
  }

  void wait_for_device() override {
    if (driver().cuCtxRecordEvent == nullptr) return backend().synchronize();
    const ContextScope scope(backend());
    const CudaEvent event;
    FOVEAL_CUDA(cuCtxRecordEvent, static_cast<CudaBackend&>(backend()).context(), event.handle());
    FOVEAL_CUDA(cuStreamWaitEvent, stream(), event.handle(), 0);
  }

  bool can_wait_for_device() const override { return captures_set_aside == 0; }

  void download(void* target, Address source, std::int64_t bytes) override {
    const ContextScope scope(backend());
    FOVEAL_CUDA(cuMemcpyDtoHAsync, target, pointer_to(source), bytes, stream());
    synchronize();
  }

  bool capturing() override {
    if (stream() == nullptr) return false;
    const ContextScope scope(backend());
    int status = 0;
    FOVEAL_CUDA(cuStreamIsCapturing, stream(), &status);
    return status != 0;
  }

  void keep_in_graph(const std::shared_ptr<const void>& resource) override {
    using Held = std::shared_ptr<const void>;
    constexpr unsigned kNoDestructorSync = 1;
    constexpr unsigned kMoveReference = 1;
    const ContextScope scope(backend());
    int status = 0;
    Handle graph = nullptr;
    Handle object = nullptr;
    FOVEAL_CUDA(cuStreamGetCaptureInfo, stream(), &status, nullptr, &graph, nullptr, nullptr);
    const auto release = [](void* held) {
      release_after(nullptr, std::move(*std::unique_ptr<Held>(static_cast<Held*>(held))));
    };
    FOVEAL_CUDA(cuUserObjectCreate, &object, new Held(resource), release, 1, kNoDestructorSync);
    FOVEAL_CUDA(cuGraphRetainUserObject, graph, object, 1, kMoveReference);
  }

  void outside_capture(const std::function<void()>& work) override {
    if (!capturing()) return work();
    const RelaxedCapture relaxed;
    ++captures_set_aside;
    const std::unique_ptr<int, void (*)(int*)> restore(&captures_set_aside,
                                                       [](int* count) { --*count; });
    work();
  }

 private:
  std::shared_ptr<void> owner_;
  std::thread::id maker_ = std::this_thread::get_id();
};

}  // namespace

Handle stream_of(const Queue& queue) { return static_cast<const CudaQueue&>(queue).stream(); }

std::shared_ptr<Queue> make_cuda_queue(CudaBackend& backend, Handle stream,
                                       std::shared_ptr<void> owner) {
  return std::make_shared<CudaQueue>(backend, stream, std::move(owner));
}

}  // namespace foveal::cuda
