#include "core/storage.hpp"

#include <algorithm>
#include <list>

#include "core/fork.hpp"
#include "foveal/error.hpp"

namespace foveal {
namespace {

/// A constant tensor may be read from ever new streams, and must not keep them all alive.
constexpr std::size_t kMaxReaders = 32;

struct Pending {
  std::unique_ptr<Event> event;
  std::shared_ptr<const void> resource;
};

struct PendingList {
  std::mutex& mutex = new_fork_safe_mutex();
  std::list<Pending> entries;
};

PendingList& pending() {
  static auto& list = *new PendingList;
  return list;
}

}  // namespace

Storage::Storage(std::int64_t bytes, Queue& queue)
    : backend_(queue.backend()),
      block_(backend_.pool().take(bytes, queue)),
      writer_(queue.shared_from_this()),
      last_writer_(&queue) {}

void Storage::release() {
  if (block_.bytes != 0) {
    const bool one_user = !shared_ && readers_.empty();
    if (!one_user) hand_over();
    if (shared_) backend_.hand_over_unknown();
    backend_.pool().give_back(block_, one_user ? writer_->id() : Pool::kShared);
    return;
  }
  if (backend_.kind() == DeviceKind::cpu) return;
  // The owner would recycle the memory at once, knowing nothing of our queues.
  try {
    if (writer_) release_after(writer_->record(), owner_);
    for (const auto& reader : readers_) release_after(reader->record(), owner_);
    release_finished();
  } catch (const Error&) {
    // A device that cannot record an event runs no more work, so the memory is free to go.
  }
}

void Storage::hand_over() noexcept {
  const std::lock_guard lock(mutex_);
  if (writer_) writer_->hand_over();
  for (const auto& reader : readers_) reader->hand_over();
}

void Storage::add_reader(Queue& queue) {
  if (backend_.kind() == DeviceKind::cpu) return;
  const std::lock_guard lock(mutex_);
  const auto is_queue = [&](const auto& reader) { return reader.get() == &queue; };
  if (std::any_of(readers_.begin(), readers_.end(), is_queue)) return;
  if (writer_) queue.wait_for(*writer_);
  if (readers_.size() == kMaxReaders) {
    // Whoever waits for the new reader then waits for the oldest too.
    queue.wait_for(*readers_.front());
    readers_.erase(readers_.begin());
  }
  readers_.push_back(queue.shared_from_this());
  has_readers_ = true;
}

void Storage::order_before(Queue& queue) {
  const std::lock_guard lock(mutex_);
  if (writer_ && writer_.get() != &queue) queue.wait_for(*writer_);
}

void Storage::change_writer(Queue& queue) {
  if (backend_.kind() == DeviceKind::cpu) return;
  const std::lock_guard lock(mutex_);
  if (writer_ && writer_.get() != &queue) queue.wait_for(*writer_);
  for (const auto& reader : readers_) {
    if (reader.get() != &queue) queue.wait_for(*reader);
  }
  readers_.clear();
  has_readers_ = false;
  writer_ = queue.shared_from_this();
  last_writer_ = &queue;
}

void release_after(std::unique_ptr<Event> event, std::shared_ptr<const void> resource) {
  PendingList& list = pending();
  const std::lock_guard lock(list.mutex);
  list.entries.push_back({std::move(event), std::move(resource)});
}

void release_finished() {
  // Outside the lock, since releasing one resource may hand in the next.
  PendingList& list = pending();
  std::list<Pending> entries;
  {
    const std::lock_guard lock(list.mutex);
    entries.swap(list.entries);
  }
  if (entries.empty()) return;
  entries.remove_if([](const Pending& entry) { return !entry.event || entry.event->done(); });
  const std::lock_guard lock(list.mutex);
  list.entries.splice(list.entries.begin(), entries);
}

}  // namespace foveal
