// Stores that go around the caches, for results too large to stay in them. An ordinary store first
// reads the line that it fills, which is a third of a copy's traffic.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "plan/plan.hpp"

namespace foveal::cpu {

/// Whether the kernel moves so many bytes, and this CPU has such stores.
bool is_streamed(const Kernel& kernel);
/// The same if it moves `pixel_bytes` at each position.
bool is_streamed(const Kernel& kernel, std::int64_t pixel_bytes);

/// How many pixels to take from the source to the result at a time, in whole blocks. So few lines
/// are read and written in the background, while the next pixels are worked on.
int streamed_run(int pixel_bytes);

/// How many pixels lie before the first that starts a cache line, or 0 if none does.
inline int any_pixels_to_line(const std::uint8_t* first, std::uint64_t step) {
  const std::uint64_t bytes = -reinterpret_cast<std::uintptr_t>(first) % 64;
  const int twos = std::countr_zero(step | 64);
  if (bytes >> twos << twos != bytes) return 0;
  const std::uint64_t odd = step >> twos;
  const std::uint64_t inverse = odd * (2 - odd * odd);  // modulo 64
  return static_cast<int>((bytes >> twos) * inverse & 63 >> twos);
}

/// The same if it is even, so that pixels that share their chroma stay together.
inline int pixels_to_line(const std::uint8_t* first, std::int64_t step) {
  const int count = any_pixels_to_line(first, step);
  return count % 2 == 0 ? count : 0;
}

/// One thread's writer. It holds back the start of a line in case the next copy continues there, so
/// the bytes are in place only once it is destroyed. So are those that the thread streamed by
/// itself.
class Streamer {
 public:
  Streamer() = default;
  Streamer(const Streamer&) = delete;
  Streamer& operator=(const Streamer&) = delete;
  ~Streamer();

  void copy(std::uint8_t* to, const void* from, std::int64_t bytes);

 private:
  static constexpr int kLine = 64;

  void flush();

  alignas(kLine) std::array<std::uint8_t, kLine> line_{};
  /// The first `held_` bytes of `line_` belong just before `end_`.
  std::int64_t held_ = 0;
  std::uint8_t* end_ = nullptr;
};

}  // namespace foveal::cpu
