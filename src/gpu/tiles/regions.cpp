// The launches of the patterns in plan/regions.hpp.
#include "plan/regions.hpp"

#include "gpu/kernels/regions/ridge.h"
#include "gpu/tiles/tiles.hpp"

namespace foveal {
namespace gpu::tiles {
namespace {

// Measured on an H100.
constexpr int kRidgeTileWidth = 8 * kLanes;
constexpr int kRidgeTileBytes = 44 << 10;
constexpr int kRidgeRows = 8;
constexpr int kRidgeGroupsPerUnit = 4;
constexpr int kListedLinks = 4096;
/// Seeds leave few, and a kernel that takes most of the local memory delays the start of the next.
constexpr int kSeededLinks = 512;
constexpr int kSpreadSteps = 1;
constexpr int kSeamPixels = 4;
constexpr int kFinishedRowsEach = 4;

/// The launches that build an image's forest, and then those that a pattern adds.
class ForestWork {
 public:
  ForestWork(const Kernel& kernel, LaunchShape shape, const dialect::RegionParameters& parameters)
      : kernel_(kernel), work_{std::move(shape), {}}, parameters_(words_of(parameters)) {
    tiles_ = cut(kernel, work_.shape, {REGION_TILE_WIDTH, REGION_TILE_HEIGHT});
    add("link_tiles", "kernels/regions/link_tiles.h", tiles_);
    const auto seams = [](const Extent& size) {
      const int pieces = dialect::plane_words(static_cast<int>(size.width)) * (32 / kSeamPixels);
      return (size.height - 1) / REGION_TILE_HEIGHT * pieces +
             (size.width - 1) / REGION_TILE_WIDTH * size.height;
    };
    add("link_seams", "kernels/regions/link_seams.h", divide_up(most(kernel, seams), kThreads),
        option("SEAM_PIXELS", kSeamPixels));
  }

  void add(const std::string& entry, std::string_view file, std::int64_t groups,
           const std::string& options = "") {
    const bool seeded = kernel_.before.results.empty();
    const bool in_tile = work_.launches.empty();
    PatternLaunch launch{
        entry,
        {"kernels/regions/shared.h", "kernels/regions/forest.h", "kernels/regions/runs.h", file},
        options + option("SEEDED", seeded) + option("IN_TILE", in_tile) +
            option("MOST_LINKS", seeded ? kSeededLinks : kListedLinks) +
            option("SPREAD_STEPS", kSpreadSteps),
        groups,
        parameters_};
    work_.launches.push_back(tiled(kernel_, std::move(launch), in_tile && !seeded));
  }

  std::int64_t tiles() const { return tiles_; }
  PatternWork take() { return std::move(work_); }

 private:
  const Kernel& kernel_;
  PatternWork work_;
  std::vector<int> parameters_;
  std::int64_t tiles_;
};

}  // namespace
}  // namespace gpu::tiles

gpu::PatternWork Ridges::on_gpu(const Plan& plan, const Kernel& kernel,
                                const gpu::Traits& traits) const {
  using namespace gpu::tiles;
  const int channels = static_cast<int>(kernel.before.results.size());
  const int staged_rows =
      std::min(traits.local_bytes, kRidgeTileBytes) / (channels * (kRidgeTileWidth + 32));
  const int rows = std::min((staged_rows - 2 * radius - 2) / kTeams, kRidgeRows);
  gpu::LaunchShape shape = staging_shape(plan, kernel, traits);
  const int height =
      tile_height(kernel, traits, kRidgeTileWidth, kTeams, kTeams * rows, kRidgeGroupsPerUnit);
  gpu::PatternLaunch launch{
      "find_ridges",
      {"kernels/regions/shared.h", "kernels/regions/ridge.h", "kernels/regions/find_ridges.h"},
      option("RADIUS", radius) + option("SQUARED", squared) + option("MOST_ROWS", rows) +
          option("ROWS_AT_ONCE", radius == 1 && channels == 1 ? 3 : 1) +
          option("LEVELS_IN_TABLE", !kernel.after.inputs.empty()),
      cut(kernel, shape, {kRidgeTileWidth, height}),
      words_of(dialect::RidgeParameters{low, high})};
  return {std::move(shape), {tiled(kernel, std::move(launch), true)}};
}

gpu::PatternWork Flood::on_gpu(const Plan& plan, const Kernel& kernel,
                               const gpu::Traits& /*traits*/) const {
  using namespace gpu::tiles;
  gpu::LaunchShape shape = pixel_shape(plan, kernel);
  shape.span = 16;
  ForestWork work(kernel, std::move(shape), {1, 0, 0});
  work.add("paint_reached", "kernels/regions/paint_reached.h", work.tiles());
  return work.take();
}

gpu::PatternWork Regions::on_gpu(const Plan& plan, const Kernel& kernel,
                                 const gpu::Traits& traits) const {
  using namespace gpu::tiles;
  const auto words = [](const Extent& size) {
    return dialect::plane_words(static_cast<int>(size.width)) * size.height;
  };
  const int parts = static_cast<int>(
      std::min<std::int64_t>(divide_up(most(kernel, words), gpu::kThreads), REGION_PARTS));
  ForestWork work(kernel, staging_shape(plan, kernel, traits), {diagonals, capacity, parts});
  for (const int numbering : {0, 1}) {
    work.add("number_roots", "kernels/regions/number_roots.h", parts,
             option("NUMBERING", numbering));
  }
  work.add("paint_labels", "kernels/regions/paint_labels.h", work.tiles());
  work.add("finish_measures", "kernels/regions/finish_measures.h",
           divide_up(capacity, kFinishedRowsEach * gpu::kThreads),
           option("ROWS_EACH", kFinishedRowsEach));
  return work.take();
}

}  // namespace foveal
