// New levels from counts.
#pragma once

#include <cstdint>

#include "plan/histogram.hpp"

namespace foveal::cpu {

/// From all of a channel's counts, to its levels or its best split.
void write_levels(const Levels& how, const int* counts, std::uint8_t* to);

}  // namespace foveal::cpu
