#pragma once

#include <array>
#include <deque>
#include <memory>
#include <mutex>

#include "core/backend.hpp"

namespace foveal::gpu {

class GpuBackend;

/// Uploads through a bounded set of pinned blocks, so that the host copies one piece while the
/// device fetches the last, and a call returns without waiting for its stream.
class Staging {
 public:
  explicit Staging(GpuBackend& backend) : backend_(backend) {}
  void upload(Queue& queue, Address target, const void* source, std::int64_t bytes);

 private:
  struct Block {
    void* memory;
    /// After this, the device has read the block.
    std::unique_ptr<Event> read;
  };
  struct Ring {
    std::int64_t block_bytes;
    std::size_t limit;
    /// Oldest first.
    std::deque<Block> blocks{};
  };

  Block take(Ring& ring);

  GpuBackend& backend_;
  std::mutex mutex_;
  /// Batch descriptors are small, and many may be in flight.
  std::array<Ring, 2> rings_{Ring{64 << 10, 256}, Ring{2 << 20, 32}};
};

}  // namespace foveal::gpu
