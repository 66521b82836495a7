// The launches of the patterns in plan/search.hpp.
#include "plan/search.hpp"

#include "core/fail.hpp"
#include "gpu/kernels/search/likeness.h"
#include "gpu/tiles/tiles.hpp"

namespace foveal {
namespace gpu::tiles {
namespace {

// Measured on an H100.
constexpr int kColumnSumBytes = 32 << 10;
constexpr int kSearchGroupsPerUnit = 8;
constexpr int kFollowedPixels = 4096;

}  // namespace
}  // namespace gpu::tiles

gpu::PatternWork RowSearch::on_gpu(const Plan& plan, const Kernel& kernel,
                                   const gpu::Traits& traits) const {
  using namespace gpu::tiles;
  // The kernel has six more words for each thread.
  const int quads = std::min(kColumnSumBytes, traits.local_bytes - 6 * 4 * gpu::kThreads) / 16;
  const int eights = how.candidates / 8;
  const int segments = std::min({gpu::kThreads / eights, gpu::kThreads / kSegment,
                                 (quads / eights - (how.block - 1)) / kSegment});
  const int width = segments * kSegment;
  gpu::LaunchShape shape = pixel_shape(plan, kernel);
  const int height = tile_height(kernel, traits, width, 4, 8 * how.block, kSearchGroupsPerUnit);
  gpu::PatternLaunch launch{
      "search_rows",
      {"kernels/search/disparity.h", "kernels/search/search_rows.h"},
      option("NARROW", narrow()) + option("SEGMENT", kSegment) + option("SUM_QUADS", quads),
      cut(kernel, shape, {width, height}),
      words_of(how)};
  return {std::move(shape), {tiled(std::move(launch))}};
}

gpu::PatternWork Correlate::on_gpu(const Plan& plan, const Kernel& kernel,
                                   const gpu::Traits& traits) const {
  using namespace gpu::tiles;
  if (!traits.float64) {
    fail<DeviceUnavailable>("this device has no float64, which these measures need; use another");
  }
  const std::vector<Operand>& tables = kernel.after.inputs;
  const bool bytes = tables[0].type == DType::uint8;
  const int channels = tables[0].channels;
  const bool wrapping = tables.back().type == DType::int32;
  // The tiles of all channels must fit in local memory.
  const int columns = bytes || channels == 1 ? 4 : 1;
  const bool tight = channels == 4 && !bytes && traits.local_bytes <= 32 << 10;
  const int piece_height = (bytes ? 32 : 16) / (channels < 3 ? 1 : tight ? 4 : 2);
  const int piece_width = bytes ? 32 : 16;
  const int plane_bytes =
      (columns * gpu::kLanes + piece_width) * (bytes ? 1 : 4) * (4 * kTeams + piece_height);
  gpu::LaunchShape shape = staging_shape(plan, kernel, traits);
  gpu::PatternLaunch launch{
      "correlate",
      {"kernels/search/likeness.h", "kernels/search/correlate.h"},
      option("MEASURE", measure) + option("PIECE_WIDTH", piece_width) +
          option("PIECE_HEIGHT", piece_height) + option("COLUMNS", columns) +
          fmt::format("#define Total {}\n#define Sum {}\n",
                      bytes && narrow(channels) ? "u32" : "double", wrapping ? "u32" : "double"),
      cut(kernel, shape, {columns * gpu::kLanes, 4 * kTeams},
          [&](Extent size) {
            return Extent{size.width - width + 1, size.height - height + 1};
          }),
      words_of(dialect::CorrelateParameters{width, height, measure})};
  launch = staged(kernel, shape, plane_bytes, std::move(launch));
  return {std::move(shape), {std::move(launch)}};
}

gpu::PatternWork Follow::on_gpu(const Plan& plan, const Kernel& kernel,
                                const gpu::Traits& /*traits*/) const {
  using namespace gpu::tiles;
  gpu::LaunchShape shape = pixel_shape(plan, kernel);
  cut(kernel, shape, {1, 1});
  const int teams = std::min(kFollowedPixels / (how.width * how.height), kTeams);
  gpu::PatternLaunch launch{"follow_points",
                            {"kernels/search/window_sums.h", "kernels/search/follower.h",
                             "kernels/search/follow.h", "kernels/search/follow_points.h"},
                            option("LEVELS", (std::ssize(kernel.after.inputs) - kFirstLevel) / 2) +
                                option("COUNTED", counted) +
                                option("WINDOW_PIXELS", kFollowedPixels),
                            divide_up(how.points, teams),
                            words_of(how)};
  return {std::move(shape), {tiled(std::move(launch))}};
}

}  // namespace foveal
