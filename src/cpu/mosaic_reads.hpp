// Reads the colours of an operand that is a mosaic (plan/plan.hpp).
#pragma once

#include <array>
#include <cstdint>

#include "cpu/memory.hpp"

namespace foveal::cpu {

/// Row `y` of the mosaic that starts at `first`.
Cursor mosaic_row(std::uint8_t* first, const Place& place, std::int64_t y);

/// Pixel `x` of that row, as `channels` packed elements.
void read_mosaic_pixel(const Cursor& row, std::int64_t x, int channels, std::uint8_t* pixel);

/// `count` pixels from `x`, an array for each channel.
void read_mosaic_run(const Cursor& row, std::int64_t x, int count, int channels,
                     const std::array<void*, 4>& planes);

}  // namespace foveal::cpu
