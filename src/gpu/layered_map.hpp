// Maps whose rows are too short or too many for spans: see kernels/map_pixels.h.
#pragma once

#include <optional>

#include "gpu/pattern_launch.hpp"

namespace foveal::gpu {

struct LayeredMap {
  PatternWork work;
  /// How many of the plan's kernels it runs.
  std::size_t kernels;
};

/// For the plan's kernel `first` and its later layers. Nothing, if spans would be faster.
std::optional<LayeredMap> layered_map(const Plan& plan, std::size_t first, const Traits& traits);

}  // namespace foveal::gpu
