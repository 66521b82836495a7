#pragma once

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "core/backend.hpp"

namespace foveal {

/// The memory behind tensors. It knows which queues use it, and orders them against each other.
class Storage {
 public:
  /// From the pool.
  Storage(std::int64_t bytes, Queue& queue);
  /// The caller's memory.
  Storage(Backend& backend, void* handle, std::shared_ptr<void> owner)
      : backend_(backend), block_{handle, 0}, owner_(std::move(owner)) {}
  ~Storage() {
    if (block_.bytes != 0 || owner_) release();
  }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  Backend& backend() const { return backend_; }
  void* handle() const { return block_.handle; }

  /// Call before queueing work that reads the memory.
  void begin_read(Queue& queue) {
    if (last_writer_.load(std::memory_order_relaxed) != &queue) add_reader(queue);
  }
  /// Call before queueing work that writes it.
  void begin_write(Queue& queue) {
    if (last_writer_.load(std::memory_order_relaxed) != &queue ||
        has_readers_.load(std::memory_order_relaxed)) {
      change_writer(queue);
    }
  }
  /// Makes `queue` wait for the last write, without counting it as a user.
  void order_before(Queue& queue);
  /// Notes that another library's work, which foveal cannot see, may use it.
  void share() { shared_ = true; }
  /// Calls Queue::hand_over() of each queue that uses it.
  void hand_over() noexcept;
  /// Whether it has an allocation of its own, as with the pool off, for a sanitizer to watch.
  bool is_exact() const { return block_.exact; }

 private:
  void release();
  void add_reader(Queue& queue);
  void change_writer(Queue& queue);

  Backend& backend_;
  Pool::Block block_;  // of no bytes if the memory is the caller's
  std::shared_ptr<void> owner_;
  std::mutex mutex_;
  std::shared_ptr<Queue> writer_;
  std::vector<std::shared_ptr<Queue>> readers_;
  // Copies of the above for the common case of one queue, which takes no lock.
  std::atomic<Queue*> last_writer_ = nullptr;
  std::atomic<bool> has_readers_ = false;
  std::atomic<bool> shared_ = false;
};

/// Holds `resource` until a release_finished() after `event` is done; a null event is done.
/// It calls no driver, so a driver's callback may use it.
void release_after(std::unique_ptr<Event> event, std::shared_ptr<const void> resource);
void release_finished();

}  // namespace foveal
