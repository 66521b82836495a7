// The vector routines of cpu/moves.cpp.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace foveal::cpu {

/// Row y, pixel x of `from` goes to row x, pixel y of `to`. No other bytes are touched.
struct Turned {
  const std::uint8_t* from;
  std::ptrdiff_t from_pitch;
  std::uint8_t* to;
  std::ptrdiff_t to_pitch;
  int width;
  int height;
};
using TurnBlock = void (*)(const Turned& block);
TurnBlock block_turner(int pixel_bytes);

/// The middle one of three mosaic rows as planes: its own colour, green, and the other colour.
/// Position 0 is a sample of its own colour. All are padded like a Workspace, and the rows also
/// before their start.
using MosaicRow = void (*)(const std::array<const std::uint8_t*, 3>& rows,
                           const std::array<std::uint8_t*, 3>& planes, std::int64_t count);
MosaicRow mosaic_interpolator(int element_size);

/// Sums of adjacent fixed-point samples as bytes: one from `a`, one from `b`, and so on.
using PairSums = void (*)(const std::int32_t* a, const std::int32_t* b, std::uint8_t* to,
                          std::ptrdiff_t count);
PairSums pair_summer();

}  // namespace foveal::cpu
