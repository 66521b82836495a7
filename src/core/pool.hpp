#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include "core/fork.hpp"
#include "foveal/device.hpp"

namespace foveal {

/// Keeps freed device memory for reuse, in stream order and up to a cap.
///
/// A block goes straight back to the one queue that used it. Any other block is reused only after
/// the taker has waited for the work that its users handed over.
class Pool {
 public:
  struct Block {
    void* handle = nullptr;
    std::int64_t bytes = 0;
    /// It will not be kept, so it has no bytes to spare.
    bool exact = false;
  };
  /// In place of a queue's id: used by several queues, or by someone else.
  static constexpr std::uint64_t kShared = 0;

  Pool(Backend& backend, std::int64_t cache_limit) : backend_(backend) {
    stats_.cache_limit = cache_limit;
  }

  Block take(std::int64_t bytes, Queue& queue);
  void give_back(Block block, std::uint64_t queue_id) noexcept;
  /// Lets other queues have the blocks of one that is gone.
  void disown(std::uint64_t queue_id) noexcept;

  MemoryStats stats();
  void set_cache_limit(std::int64_t bytes);

 private:
  struct Idle {
    void* handle;
    std::uint64_t since;
  };
  using Shelf = std::pair<std::uint64_t, std::int64_t>;  // queue id, bytes

  void* take_idle(Shelf shelf);
  void shrink_to(std::int64_t bytes) noexcept;

  Backend& backend_;
  std::mutex& mutex_ = new_fork_safe_mutex();
  std::map<Shelf, std::deque<Idle>> idle_;
  std::uint64_t clock_ = 0;
  MemoryStats stats_;
};

}  // namespace foveal
