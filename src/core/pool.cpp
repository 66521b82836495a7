#include "core/pool.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/backend.hpp"
#include "core/fail.hpp"
#include "core/storage.hpp"

namespace foveal {
namespace {

/// Four sizes per doubling: at most a quarter is wasted, and random sizes share few shelves.
std::int64_t shelf_size(std::int64_t bytes) {
  constexpr std::int64_t kSmallest = 512;
  const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
  return round_up(std::max(bytes, kSmallest), std::max(power / 4, kSmallest));
}

}  // namespace

void* Pool::take_idle(Shelf shelf) {
  const std::lock_guard lock(mutex_);
  const auto found = idle_.find(shelf);
  if (found == idle_.end() || found->second.empty()) return nullptr;
  void* handle = found->second.back().handle;
  found->second.pop_back();
  stats_.cached -= shelf.second;
  stats_.in_use += shelf.second;
  return handle;
}

Pool::Block Pool::take(std::int64_t bytes, Queue& queue) {
  std::int64_t size = shelf_size(bytes);
  if (void* handle = take_idle({queue.id(), size})) return {handle, size};
  // The owners of what is released may free it, which would end a capture.
  if (!queue.interrupts_capture()) release_finished();
  if (void* handle = take_idle({kShared, size})) {
    const auto put_back = [&](void* unused) { give_back({unused, size}, kShared); };
    std::unique_ptr<void, decltype(put_back)> shared(handle, put_back);
    if (queue.wait_for_handed_over()) return {shared.release(), size};
  }
  // A block that will not be kept needs no shelf, and the device may lack the extra quarter.
  // Kernels load whole words.
  std::unique_lock lock(mutex_);
  const bool exact = size > stats_.cache_limit;
  lock.unlock();
  if (exact) size = round_up(std::max<std::int64_t>(bytes, 1), 4);
  void* handle = backend_.allocate(size);
  if (handle == nullptr) {
    shrink_to(0);
    handle = backend_.allocate(size);
  }
  if (handle != nullptr) queue.define({handle, bytes}, size - bytes);
  lock.lock();
  if (handle == nullptr) {
    fail<OutOfMemory>("{} has no room for {} bytes; foveal holds {} bytes there", backend_.name(),
                      bytes, stats_.in_use);
  }
  ++stats_.allocations;
  stats_.in_use += size;
  return {handle, size, exact};
}

void Pool::give_back(Block block, std::uint64_t queue_id) noexcept {
  std::unique_lock lock(mutex_);
  stats_.in_use -= block.bytes;
  const std::int64_t limit = stats_.cache_limit;
  if (block.bytes > limit) {
    lock.unlock();
    backend_.free(block.handle);
    return;
  }
  idle_[{queue_id, block.bytes}].push_back({block.handle, ++clock_});
  stats_.cached += block.bytes;
  if (stats_.cached <= limit) return;
  lock.unlock();
  shrink_to(limit);
}

void Pool::disown(std::uint64_t queue_id) noexcept {
  const std::lock_guard lock(mutex_);
  auto shelf = idle_.lower_bound({queue_id, 0});
  while (shelf != idle_.end() && shelf->first.first == queue_id) {
    auto& shared = idle_[{kShared, shelf->first.second}];
    shared.insert(shared.begin(), shelf->second.begin(), shelf->second.end());
    shelf = idle_.erase(shelf);
  }
}

void Pool::shrink_to(std::int64_t bytes) noexcept {
  std::vector<void*> evicted;
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(idle_, [](const auto& shelf) { return shelf.second.empty(); });
    while (stats_.cached > bytes) {
      const auto oldest = std::min_element(idle_.begin(), idle_.end(), [](auto& a, auto& b) {
        return a.second.front().since < b.second.front().since;
      });
      evicted.push_back(oldest->second.front().handle);
      oldest->second.pop_front();
      stats_.cached -= oldest->first.second;
      if (oldest->second.empty()) idle_.erase(oldest);
    }
  }
  for (void* handle : evicted) backend_.free(handle);
}

MemoryStats Pool::stats() {
  release_finished();
  const std::lock_guard lock(mutex_);
  return stats_;
}

void Pool::set_cache_limit(std::int64_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    stats_.cache_limit = bytes;
  }
  shrink_to(bytes);
}

}  // namespace foveal
