#include "gpu/staging.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/gpu_backend.hpp"

namespace foveal::gpu {

Staging::Block Staging::take(Ring& ring) {
  std::unique_lock lock(mutex_);
  const auto is_free = [](const Block& block) { return !block.read || block.read->done(); };
  if (ring.blocks.empty() || (ring.blocks.size() < ring.limit && !is_free(ring.blocks.front()))) {
    lock.unlock();
    return {backend_.allocate_pinned(ring.block_bytes), nullptr};
  }
  Block block = std::move(ring.blocks.front());
  ring.blocks.pop_front();
  lock.unlock();
  if (block.read) block.read->synchronize();
  return block;
}

void Staging::upload(Queue& queue, Address target, const void* source, std::int64_t bytes) {
  backend_.check_usable();
  Ring& ring = rings_[bytes <= rings_[0].block_bytes ? 0 : 1];
  for (std::int64_t sent = 0; sent < bytes; sent += ring.block_bytes) {
    const std::int64_t piece = std::min(ring.block_bytes, bytes - sent);
    Block block = take(ring);
    std::memcpy(block.memory, static_cast<const char*>(source) + sent, piece);
    // Even after an error, as when an OpenCL driver finds only now that it has no room.
    const auto put_back = [&](Block* used) {
      const std::lock_guard lock(mutex_);
      ring.blocks.push_back(std::move(*used));
    };
    const std::unique_ptr<Block, decltype(put_back)> loan(&block, put_back);
    backend_.copy_from_pinned(queue, {target.handle, target.offset + sent}, block.memory, piece);
    block.read = queue.record();
  }
}

}  // namespace foveal::gpu
