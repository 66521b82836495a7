#include "cpu/streamer.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/rows.hpp"

namespace foveal::cpu {
namespace {

/// A last-level cache seldom has more room for one call.
constexpr std::int64_t kStreamedBytes = 12 << 20;
/// Shorter rows have too few whole lines.
constexpr std::int64_t kStreamedRowBytes = 1024;

}  // namespace

bool is_streamed(const Kernel& kernel) {
  std::int64_t bytes = 0;
  Kernel::for_each_operand(kernel, [&](const Operand& operand) {
    if (operand.places.front().step != 0)
      bytes += operand.pixel_bytes() >> (operand.shift_x + operand.shift_y);
  });
  return is_streamed(kernel, bytes);
}

bool is_streamed(const Kernel& kernel, std::int64_t pixel_bytes) {
  std::int64_t rows = 0;
  std::int64_t pixels = 0;
  for (const Extent& size : kernel.extents) rows += size.height, pixels += size.width * size.height;
  return line_streamer() != nullptr &&
         pixels * kernel.outputs.front().pixel_bytes() >= rows * kStreamedRowBytes &&
         pixels * (kernel.ragged ? 1 : kernel.batch) * pixel_bytes >= kStreamedBytes;
}

int streamed_run(int pixel_bytes) {
  constexpr int kRunBytes = 1152;
  return std::max(kRunBytes / pixel_bytes / kStageBlock, 1) * kStageBlock;
}

Streamer::~Streamer() {
  flush();
  finish_streaming();
}

void Streamer::flush() {
  if (held_ != 0) std::memcpy(end_ - held_, line_.data(), held_);
  held_ = 0;
}

void Streamer::copy(std::uint8_t* to, const void* from, std::int64_t bytes) {
  static const StreamLines stream = line_streamer();
  if (to != end_) flush();
  end_ = to + bytes;
  const auto* next = static_cast<const std::uint8_t*>(from);
  const auto head = std::min<std::int64_t>(-reinterpret_cast<std::uintptr_t>(to) % kLine, bytes);
  if (head != 0) std::memcpy(held_ == 0 ? to : line_.data() + held_, next, head);
  if (held_ != 0) held_ += head;
  if (held_ != 0 && held_ < kLine) return;
  const std::int64_t lines = (bytes - head) / kLine * kLine;
  stream(next + head, to + head, lines);
  // By now the stores into the line have ended, so that reading it does not stall.
  if (held_ != 0) stream(line_.data(), to + head - kLine, kLine);
  held_ = bytes - head - lines;
  if (held_ != 0) std::memcpy(line_.data(), next + head + lines, held_);
}

}  // namespace foveal::cpu
