#include "gpu/opencl/backend.hpp"

namespace foveal::opencl {
namespace {

class OpenclEvent final : public Event {
 public:
  explicit OpenclEvent(const Queue& queue) {
    FOVEAL_CL(clEnqueueMarkerWithWaitList, handle_of(queue), 0, nullptr, &handle_);
    // Work that is never flushed may never start.
    FOVEAL_CL(clFlush, handle_of(queue));
  }
  ~OpenclEvent() override {
    if (const Driver* cl = driver_if_usable()) cl->clReleaseEvent(handle_);
  }
  OpenclEvent(const OpenclEvent&) = delete;
  OpenclEvent& operator=(const OpenclEvent&) = delete;

  const cl_event* handle() const { return &handle_; }
  // A negative status is an error, after which the work will not run.
  bool done() override {
    return driver_if_usable() == nullptr ||
           FOVEAL_CL_QUERY(cl_int, clGetEventInfo, handle_, CL_EVENT_COMMAND_EXECUTION_STATUS) <=
               CL_COMPLETE;
  }
  void synchronize() override { FOVEAL_CL(clWaitForEvents, 1, &handle_); }

 private:
  cl_event handle_ = nullptr;
};

class OpenclQueue final : public gpu::GpuQueue {
 public:
  OpenclQueue(OpenclBackend& backend, cl_command_queue handle) : GpuQueue(backend, handle) {
    FOVEAL_CL(clRetainCommandQueue, handle);
  }
  ~OpenclQueue() override {
    const Driver* cl = driver_if_usable();
    if (cl == nullptr) return;
    // Other queues are about to get its memory, and can wait only for queues that live.
    cl->clFinish(handle_of(*this));
    static_cast<OpenclBackend&>(backend()).forget(handle_of(*this));
    cl->clReleaseCommandQueue(handle_of(*this));
  }

  void synchronize() override { FOVEAL_CL(clFinish, handle_of(*this)); }
  std::unique_ptr<Event> record() override { return std::make_unique<OpenclEvent>(*this); }

  void wait_for(Queue& other) override {
    const OpenclEvent event(other);
    FOVEAL_CL(clEnqueueBarrierWithWaitList, handle_of(*this), 1, event.handle(), nullptr);
  }

  void hand_over() noexcept override {
    try {
      gathering().wait_for(*this);
      FOVEAL_CL(clFlush, handle_of(gathering()));
    } catch (const Error&) {
      if (const Driver* cl = driver_if_usable()) cl->clFinish(handle_of(*this));
    }
  }

  bool wait_for_handed_over() override {
    wait_for(gathering());
    return true;
  }

  void download(void* target, Address source, std::int64_t bytes) override {
    FOVEAL_CL(clEnqueueReadBuffer, handle_of(*this), static_cast<cl_mem>(source.handle), CL_TRUE,
              source.offset, bytes, target, 0, nullptr, nullptr);
  }

 private:
  Queue& gathering() const { return static_cast<OpenclBackend&>(backend()).gathering_queue(); }
};

}  // namespace

std::shared_ptr<Queue> make_opencl_queue(OpenclBackend& backend, cl_command_queue handle) {
  return std::make_shared<OpenclQueue>(backend, handle);
}

}  // namespace foveal::opencl
