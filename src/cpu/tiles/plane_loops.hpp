// Vector loops that make and read planes of bits. Rows are taken in whole blocks of 64 pixels.
#pragma once

#include <cstdint>

namespace foveal::cpu {

struct GradientRow {
  std::int16_t* dx;
  std::int16_t* dy;
  std::int32_t* magnitude;
};

struct PlaneLoops {
  /// Sobel's gradients from the rows around one. Unless `first`, only a greater magnitude replaces
  /// what is in `to`.
  using Gradients = void (*)(const std::uint8_t* const* rows, std::int64_t blocks, bool first,
                             GradientRow to);
  Gradients (*gradients)(int radius, bool squared);
  /// The peaks of `middle` above `low`, and those above `high`.
  void (*peaks)(const std::int32_t* above, GradientRow middle, const std::int32_t* below,
                std::int64_t blocks, int low, int high, std::uint64_t* weak, std::uint64_t* strong);
  /// These two touch exactly `count` bytes.
  void (*pack)(const std::uint8_t* bytes, std::int64_t count, std::uint64_t* bits);
  void (*unpack)(const std::uint64_t* bits, std::int64_t count, std::uint8_t* bytes);
};

const PlaneLoops& plane_loops();

}  // namespace foveal::cpu
