// What the rest of the library asks of a device.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/pool.hpp"
#include "foveal/device.hpp"

namespace foveal {

struct Plan;

/// A byte in device memory. OpenCL has no pointers, so the offset stays apart from the handle.
struct Address {
  void* handle = nullptr;
  std::int64_t offset = 0;
};

/// A point in a queue's work.
class Event {
 public:
  virtual ~Event() = default;
  virtual bool done() = 0;
  virtual void synchronize() = 0;
};

/// A stream. The defaults suit a device whose work is done when its call returns.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  explicit Queue(Backend& backend, void* handle = nullptr);
  virtual ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  Backend& backend() const { return backend_; }
  void* handle() const { return handle_; }
  /// Never reused, unlike addresses and handles.
  std::uint64_t id() const { return id_; }

  virtual void synchronize() {}
  /// Null if the work so far is done.
  virtual std::unique_ptr<Event> record() { return nullptr; }
  virtual void wait_for(Queue& /*other*/) {}
  /// Notes that memory which its work so far may use is going to other queues.
  virtual void hand_over() noexcept {}
  /// Waits on the device for all work that was handed over. False if a capture forbids that now.
  virtual bool wait_for_handed_over() { return true; }
  /// True inside outside_capture().
  virtual bool interrupts_capture() const { return false; }

  /// Gives bytes that no result depends on some value. Kernels load whole words, and a sanitizer
  /// would report the rest of a tensor's last one.
  virtual void define(Address /*first*/, std::int64_t /*bytes*/) noexcept {}

  /// Returns once `source` has been read.
  virtual void upload(Address target, const void* source, std::int64_t bytes);
  /// Returns once `target` has been written.
  virtual void download(void* target, Address source, std::int64_t bytes);

  /// Whether work is being recorded into a graph instead of run.
  virtual bool capturing() { return false; }
  /// Keeps `resource` alive for as long as the graph under capture, or any copy of it, lives.
  virtual void keep_in_graph(const std::shared_ptr<const void>& /*resource*/) {}
  /// Runs `work`, which may allocate, compile and wait, without disturbing a capture.
  virtual void outside_capture(const std::function<void()>& work) { work(); }

 private:
  Backend& backend_;
  void* handle_;
  std::uint64_t id_;
};

/// What an executable derives before it can launch: tables and batch descriptors.
class Prepared {
 public:
  virtual ~Prepared() = default;
};

/// A plan, compiled for one device. `buffers` has the address of each of the plan's buffers.
class Executable {
 public:
  virtual ~Executable() = default;
  /// The result serves any addresses, unless the plan has lists.
  virtual std::unique_ptr<Prepared> prepare(std::span<const Address> buffers,
                                            Queue& queue) const = 0;
  /// Only enqueues.
  virtual void launch(std::span<const Address> buffers, const Prepared* prepared,
                      Queue& queue) const = 0;
};

/// One device. Back ends are never destroyed, as drivers may be gone by the time the process ends.
class Backend {
 public:
  Backend(DeviceKind kind, int index, std::int64_t cache_limit);
  virtual ~Backend() = default;

  DeviceKind kind() const { return kind_; }
  int index() const { return index_; }
  const std::string& name() const { return name_; }
  Pool& pool() { return pool_; }

  virtual std::string description() const = 0;
  virtual bool is_gpu() const = 0;

  /// Null if the device is out of memory.
  virtual void* allocate(std::int64_t bytes) = 0;
  /// Safe while queued work still uses the memory.
  virtual void free(void* handle) noexcept = 0;
  /// Refuses a caller's handle that cannot hold the bytes from `first` up to `last`.
  virtual void check_wrapped(void* /*handle*/, std::int64_t /*first*/, std::int64_t /*last*/) {}

  virtual Queue& default_queue() = 0;
  virtual std::shared_ptr<Queue> make_queue() = 0;
  virtual void synchronize() {}
  /// As Queue::hand_over(), for work on streams that foveal cannot reach.
  virtual void hand_over_unknown() noexcept {}

  /// The plan must outlive the result.
  virtual std::unique_ptr<Executable> compile(const Plan& plan) = 0;

 private:
  DeviceKind kind_;
  int index_;
  std::string name_;
  Pool pool_;
};

/// The devices of one kind, or why there are none.
struct Discovery {
  std::vector<Backend*> backends;
  std::string problem;
};

// Each back end's entry points. The first call loads its driver.
Backend& cpu_backend();
const Discovery& discover_cuda();
const Discovery& discover_opencl();
std::shared_ptr<Queue> wrap_cuda_stream(void* stream, std::shared_ptr<void> owner);
std::shared_ptr<Queue> wrap_cuda_stream(Backend& backend, void* stream,
                                        std::shared_ptr<void> owner);
std::shared_ptr<Queue> wrap_opencl_queue(void* queue);

/// Puts `backend` among those that foveal::synchronize() waits for.
void note_in_use(Backend& backend);

/// See Stream::current.
Queue& current_queue(Backend& backend);

}  // namespace foveal
