#include "cpu/memory.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/mosaic_reads.hpp"
#include "plan/graph.hpp"

namespace foveal::cpu {

namespace {

/// A thread's last few small blocks. Its next call likely needs the same sizes, and malloc() would
/// take a tenth of the time on a small image.
struct Spares {
  static constexpr std::size_t kMaxBytes = 64 << 10;
  struct Block {
    void* memory;
    std::size_t bytes;
  };
  std::array<Block, 8> blocks;
  unsigned next;
  /// Plans may free their workspaces after the thread has closed this.
  enum : std::uint8_t { kUnused, kOpen, kClosed } state;
};

constinit thread_local Spares spares{};

struct SparesCloser {
  ~SparesCloser() {
    for (const Spares::Block& block : spares.blocks) ::operator delete(block.memory);
    spares = {{}, 0, Spares::kClosed};
  }
};

void* take_block(std::size_t bytes) {
  for (Spares::Block& block : spares.blocks) {
    if (block.bytes == bytes) return std::exchange(block, {}).memory;
  }
  return ::operator new(bytes);
}

}  // namespace

void Workspace::Free::operator()(void* memory) const {
  Spares& own = spares;
  if (own.state == Spares::kUnused) {
    thread_local const SparesCloser closer;
    own.state = Spares::kOpen;
  }
  if (own.state == Spares::kOpen && bytes <= Spares::kMaxBytes) {
    auto* block = std::ranges::find(own.blocks, nullptr, &Spares::Block::memory);
    if (block == own.blocks.end()) block = &own.blocks[own.next++ % own.blocks.size()];
    memory = std::exchange(*block, {memory, bytes}).memory;
  }
  ::operator delete(memory);
}

// The aligned operator new takes several times as long, which shows on small images.
Workspace::Workspace(std::int64_t bytes) {
  constexpr std::size_t kAlignment = 64;
  const std::size_t padded = bytes + 4L * kStageBlock;
  std::size_t room = padded + kAlignment;
  memory_ = {aligned_ = take_block(room), Free{room}};
  std::align(kAlignment, padded, aligned_, room);
}

// Each member is stored by itself. Copying a Cursor that was just made would wait for all earlier
// stores, which took a third of the time on short rows.
void Memory::seek(std::span<const Operand> operands, std::int64_t n, std::int64_t y,
                  Cursor* cursors) const {
  for (const Operand& operand : operands) {
    const Place& place = item(operand.places, n);
    const Address& address = addresses[plan.buffers[operand.buffer].address(n)];
    std::uint8_t* first = static_cast<std::uint8_t*>(address.handle) + address.offset +
                          place.offset + n * place.batch;
    Cursor& cursor = *cursors++;
    cursor.row = first + ((y + place.phase_y) >> operand.shift_y) * place.row;
    cursor.step = place.step;
    cursor.phase = place.phase_x;
    cursor.down = {place.row, operand.shift_y,
                   static_cast<int>(y + place.phase_y) & operand.shift_y};
    cursor.mosaic = {};
    if (operand.mosaic) cursor = mosaic_row(first, place, y);
  }
}

Cursor row_of(const Memory& memory, const Operand& operand, std::int64_t image, std::int64_t y) {
  Cursor cursor;
  memory.seek(std::span(&operand, 1), image, y, &cursor);
  return cursor;
}

}  // namespace foveal::cpu
