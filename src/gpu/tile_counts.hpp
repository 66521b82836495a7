// The launches that are built on kernels/tile_counts.h, where a work-group holds one tile's counts
// or levels at a time.
#pragma once

#include "gpu/pattern_launch.hpp"
#include "plan/histogram.hpp"

namespace foveal::gpu::sweeps {

std::int64_t most_tile_pixels(const Kernel& kernel, int tiles_x, int tiles_y);

/// For a Histogram that is levelled.
PatternWork tile_levels(const Histogram& histogram, const Levels& how, const Plan& plan,
                        const Kernel& kernel, const Traits& traits);

/// For a TileLookup that has its own levels, or tables of uint16.
PatternWork cell_lookup(const TileLookup& lookup, const Plan& plan, const Kernel& kernel,
                        const Traits& traits);

}  // namespace foveal::gpu::sweeps
