// Moves whole pixels one by one. A call of memcpy for each would take several times as long.
#pragma once

#include <cstdint>
#include <utility>

namespace foveal::cpu {

/// The first pixels of `count` rows of a source and a result.
struct RowPairs {
  const std::uint8_t* from;
  std::int64_t from_pitch;
  std::uint8_t* to;
  std::int64_t to_pitch;
  std::int64_t count;

  void next() { --count, from += from_pitch, to += to_pitch; }
};

/// Calls `visit` with the size of a pixel as a constant.
template <class Visit>
void with_pixel_bytes(std::size_t bytes, Visit visit) {
  [&]<std::size_t... kSizes>(std::index_sequence<kSizes...> /*sizes*/) {
    ((bytes == kSizes ? visit.template operator()<kSizes>() : void()), ...);
  }(std::index_sequence<1, 2, 3, 4, 6, 8, 12, 16, 24, 32>());
}

/// Copies `count` pixels of `bytes` each, between any steps.
void copy_pixels(const std::uint8_t* from, std::int64_t from_step, std::uint8_t* to,
                 std::int64_t to_step, std::int64_t count, int bytes);

/// Fills `count` pixels with the one at `pixel`.
void repeat_pixel(const std::uint8_t* pixel, std::uint8_t* to, std::int64_t count, int bytes);

}  // namespace foveal::cpu
