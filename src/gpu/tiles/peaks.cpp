// The launches of the patterns in plan/peaks.hpp.
#include "plan/peaks.hpp"

#include "gpu/kernels/peaks/arc.h"
#include "gpu/tiles/tiles.hpp"

namespace foveal {
namespace gpu::tiles {
namespace {

/// Two threads take each of its columns and of the two beside it, and a bit stands for each row.
constexpr Extent kArcTile{112, 56};

std::vector<int> peak_parameters(Extent size, int threshold = 0, bool suppress = false) {
  return words_of(dialect::PeakParameters{static_cast<int>(size.width),
                                          static_cast<int>(size.height), threshold, suppress});
}

}  // namespace
}  // namespace gpu::tiles

gpu::PatternWork Arcs::on_gpu(const Plan& plan, const Kernel& kernel,
                              const gpu::Traits& traits) const {
  using namespace gpu::tiles;
  gpu::LaunchShape shape = staging_shape(plan, kernel, traits);
  gpu::PatternLaunch launch{"find_arcs",
                            {"kernels/peaks/arc.h", "kernels/peaks/find_arcs.h"},
                            option("TILE_WIDTH", kArcTile.width) +
                                option("TILE_HEIGHT", kArcTile.height) +
                                option("LEVELS_IN_TABLE", !kernel.after.inputs.empty()),
                            cut(kernel, shape, kArcTile, [&](Extent /*image*/) { return size; }),
                            peak_parameters(size, threshold, suppress)};
  launch = staged(kernel, shape, 0, std::move(launch));
  return {std::move(shape), {std::move(launch)}};
}

gpu::PatternWork Peaks::on_gpu(const Plan& plan, const Kernel& kernel,
                               const gpu::Traits& /*traits*/) const {
  using namespace gpu::tiles;
  gpu::LaunchShape shape = pixel_shape(plan, kernel);
  gpu::PatternLaunch launch{
      "find_peaks",
      {"kernels/peaks/arc.h", "kernels/peaks/find_peaks.h"},
      "",
      cut(kernel, shape, {4 * gpu::kLanes, kTeams}, [&](Extent /*image*/) { return size; }),
      peak_parameters(size)};
  return {std::move(shape), {tiled(std::move(launch))}};
}

}  // namespace foveal
