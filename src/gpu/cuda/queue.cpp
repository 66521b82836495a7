#include <thread>
#include <utility>

#include "core/storage.hpp"
#include "gpu/cuda/backend.hpp"

namespace foveal::cuda {
namespace {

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
  void synchronize() override {
    const RelaxedCapture relaxed;
    FOVEAL_CUDA(cuEventSynchronize, handle_);
  }

 private:
  Handle handle_ = nullptr;
};

void order(Handle first, Handle second) {
  const CudaEvent event;
  FOVEAL_CUDA(cuEventRecord, event.handle(), first);
  FOVEAL_CUDA(cuStreamWaitEvent, second, event.handle(), 0);
}

/// Whether it is being captured, or is the default stream while a blocking one is.
bool is_off_limits(Handle stream) {
  int status = 0;
  return driver().cuStreamIsCapturing(stream, &status) != 0 || status != 0;
}

class CudaQueue final : public gpu::GpuQueue {
 public:
  CudaQueue(CudaBackend& backend, Handle stream, std::shared_ptr<void> owner)
      : GpuQueue(backend, stream), owner_(std::move(owner)) {}
  /// The pool is about to share its blocks.
  ~CudaQueue() override { CudaQueue::hand_over(); }

  /// To another thread, the handle of a thread's default stream means its own. The legacy stream is
  /// ordered with both.
  Handle stream() const {
    const bool per_thread = reinterpret_cast<std::uintptr_t>(handle()) == kPerThreadStream;
    return per_thread && std::this_thread::get_id() != maker_ ? nullptr : handle();
  }

  void synchronize() override {
    const ContextScope scope(backend());
    const RelaxedCapture relaxed;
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
      if (!is_off_limits(stream_of(other))) other.synchronize();
      return;
    }
    order(stream_of(other), stream());
  }

  void hand_over() noexcept override {
    const auto number = reinterpret_cast<std::uintptr_t>(handle());
    if (number <= kPerThreadStream) return handover().add(nullptr, nullptr);
    // A stream that foveal does not hold may be gone by now.
    owner_ ? handover().add(handle(), owner_) : handover().add_unknown();
  }

  bool wait_for_handed_over() override {
    // The work that was handed over may wait for anything, and so would the capture.
    return !interrupts_capture() && handover().order_before(stream());
  }

  bool interrupts_capture() const override { return captures_set_aside != 0; }

  void define(Address first, std::int64_t bytes) noexcept override {
    try {
      const ContextScope scope(backend());
      if (bytes != 0) FOVEAL_CUDA(cuMemsetD8Async, pointer_to(first), 0, bytes, stream());
    } catch (const Error&) {
      // Nothing depends on it, and the next call reports a device that has failed.
    }
  }

  void download(void* target, Address source, std::int64_t bytes) override {
    const ContextScope scope(backend());
    const RelaxedCapture relaxed;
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
  Handover& handover() const { return static_cast<CudaBackend&>(backend()).handover(); }

  std::shared_ptr<void> owner_;
  std::thread::id maker_ = std::this_thread::get_id();
};

}  // namespace

void Handover::add(Handle stream, std::shared_ptr<void> owner) noexcept {
  try {
    const ContextScope scope(backend_);
    // An owner may take a lock of its own when it is let go.
    std::vector<std::shared_ptr<void>> done;
    const std::lock_guard lock(mutex_);
    postponed_.try_emplace(stream, owner);
    catch_up(done);
  } catch (const Error&) {
    add_unknown();
  }
}

bool Handover::order_before(Handle taker) {
  const ContextScope scope(backend_);
  std::vector<std::shared_ptr<void>> done;
  const std::lock_guard lock(mutex_);
  catch_up(done);
  if (!postponed_.empty()) return false;
  wait_for_unknown();
  order(gathering(), taker);
  return true;
}

void Handover::settle_unknown() {
  const ContextScope scope(backend_);
  const std::lock_guard lock(mutex_);
  wait_for_unknown();
}

void Handover::catch_up(std::vector<std::shared_ptr<void>>& done) {
  std::erase_if(postponed_, [&](const auto& entry) {
    if (is_off_limits(entry.first)) return false;
    order(entry.first, gathering());
    done.push_back(entry.second);
    return true;
  });
}

void Handover::wait_for_unknown() {
  if (!unknown_.exchange(false)) return;
  try {
    if (driver().cuCtxRecordEvent == nullptr) return FOVEAL_CUDA(cuCtxSynchronize);
    const CudaEvent event;
    FOVEAL_CUDA(cuCtxRecordEvent, backend_.context(), event.handle());
    FOVEAL_CUDA(cuStreamWaitEvent, gathering(), event.handle(), 0);
  } catch (const Error&) {
    add_unknown();
    throw;
  }
}

Handle Handover::gathering() {
  if (gathering_ == nullptr) FOVEAL_CUDA(cuStreamCreate, &gathering_, kNonBlockingStream);
  return gathering_;
}

Handle stream_of(const Queue& queue) { return static_cast<const CudaQueue&>(queue).stream(); }

std::shared_ptr<Queue> make_cuda_queue(CudaBackend& backend, Handle stream,
                                       std::shared_ptr<void> owner) {
  return std::make_shared<CudaQueue>(backend, stream, std::move(owner));
}

}  // namespace foveal::cuda
