// The launches of the patterns in plan/votes.hpp.
#include "plan/votes.hpp"

#include "gpu/tiles/tiles.hpp"

namespace foveal {

gpu::PatternWork Votes::on_gpu(const Plan& plan, const Kernel& kernel,
                               const gpu::Traits& /*traits*/) const {
  using namespace gpu::tiles;
  using dialect::places_in;
  const int columns = std::min(MAX_TALLIES / tally_slots(how) - 1, gpu::kThreads);
  const int each = std::min(places_in(columns, how.block_width, how.step_x),
                            MAX_BLOCK_LENGTH / block_length(how));
  gpu::PatternWork work{pixel_shape(plan, kernel), {}};
  const std::int64_t groups = cut(kernel, work.shape, {each, 1}, [&](Extent size) {
    return Extent{places_in(static_cast<int>(size.width), how.block_width, how.step_x),
                  places_in(static_cast<int>(size.height), how.block_height, how.step_y)};
  });
  for (dialect::Tiling& tiling : work.shape.tilings) {
    tiling.x.table = static_cast<int>(work.shape.descriptor_quads);
  }
  for (const float weight : weights) work.constants.push_back(dialect::float_bits(weight));
  work.launches = {tiled({"tally_blocks",
                          {"kernels/votes/blocks.h", "kernels/votes/tally_blocks.h"},
                          option("CELLS_DOWN", how.cells_down),
                          groups,
                          words_of(how)})};
  return work;
}

gpu::PatternWork BlockWindows::on_gpu(const Plan& plan, const Kernel& kernel,
                                      const gpu::Traits& /*traits*/) const {
  using namespace gpu::tiles;
  gpu::LaunchShape shape = pixel_shape(plan, kernel);
  cut(kernel, shape, {1, 1});
  gpu::PatternLaunch launch{
      "score_windows",
      {"kernels/routine/arrays.h", "kernels/votes/blocks.h", "kernels/votes/score_windows.h"},
      option("LENGTH", how.length),
      divide_up(how.capacity, gpu::kThreads / SCORE_PARTS),
      words_of(how)};
  if (kernel.after.inputs.size() == 1) {
    const Operand& result = kernel.outputs[0];
    const bool vectors = how.length % 4 == 0 && gpu::row_alignment(plan, result) == 16 &&
                         gpu::stepping_of(result) == gpu::Stepping::dense;
    launch = {"gather_windows",
              {"kernels/votes/blocks.h", "kernels/votes/gather_windows.h"},
              option("UNIT", vectors ? 4 : 1),
              how.capacity,
              words_of(how)};
  }
  return {std::move(shape), {tiled(std::move(launch))}};
}

}  // namespace foveal
