// The launches of the patterns in plan/regions.hpp.
#include "plan/regions.hpp"

#include "gpu/tiles/tiles.hpp"

namespace foveal {
namespace gpu::tiles {
namespace {

// Measured on an H100.
constexpr int kRidgeColumns = 8;
/// Of the tiles of images that are no wider, if those have so many rows in all.
constexpr int kNarrowTileWidth = 64;
constexpr int kNarrowRows = 4096;
constexpr int kRidgeTileBytes = 44 << 10;
constexpr int kRidgeRows = 8;
constexpr int kRidgeGroupsPerUnit = 4;
/// The tile with the most nodes sets the time, so it gets more threads than cells.
constexpr int kLinkingThreads = 512;
constexpr int kRegionTileWidth = 256;
constexpr int kListedLinks = 4096;
constexpr int kSharingThreads = 1024;
constexpr int kSharedTilesPerUnit = 2;
constexpr int kSeamPixels = 4;
constexpr int kFinishedRowsEach = 4;

/// `launch`, after the files of a forest of runs.
PatternLaunch on_forest(PatternLaunch launch, bool in_tile = false,
                        int tile_width = kRegionTileWidth) {
  launch.files.insert(launch.files.begin(), {"kernels/regions/shared.h", "kernels/regions/forest.h",
                                             "kernels/regions/runs.h"});
  launch.options += option("IN_TILE", in_tile) + option("REGION_TILE_WIDTH", tile_width);
  return launch;
}

}  // namespace
}  // namespace gpu::tiles

gpu::PatternWork Edges::on_gpu(const Plan& plan, const Kernel& kernel,
                               const gpu::Traits& traits) const {
  using namespace gpu::tiles;
  const int channels = static_cast<int>(kernel.before.results.size());
  const bool narrow = most(kernel, std::mem_fn(&Extent::width)) <= kNarrowTileWidth &&
                      most(kernel, std::mem_fn(&Extent::height)) * kernel.batch >= kNarrowRows;
  const int width = narrow ? kNarrowTileWidth : kRidgeColumns * gpu::kLanes;
  const int teams = gpu::kThreads * kRidgeColumns / width;
  const int staged_rows = std::min(traits.local_bytes, kRidgeTileBytes) / (channels * (width + 32));
  const int rows = std::min((staged_rows - 2 * radius - 2) / teams, kRidgeRows);
  gpu::LaunchShape shape = staging_shape(plan, kernel, traits, true);
  const int height = tile_height(kernel, traits, width, teams, teams * rows, kRidgeGroupsPerUnit);
  const auto launch = [&](const std::string& entry, Files files, const std::string& options,
                          std::int64_t groups) {
    files.insert(files.begin(), {"kernels/edges/shared.h", "kernels/edges/cells.h"});
    return on_forest(
        {entry, std::move(files), options, groups, words_of(dialect::EdgeParameters{low, high})});
  };
  const std::int64_t tiles = most(kernel, [](const Extent& size) {
    return dialect::count_edge_tiles(static_cast<int>(size.width), static_cast<int>(size.height));
  });
  const gpu::PatternLaunch ridges =
      launch("find_ridges", {"kernels/edges/ridge.h", "kernels/edges/find_ridges.h"},
             option("ACROSS", width / kRidgeColumns) + option("RADIUS", radius) +
                 option("SQUARED", squared) +
                 option("ROWS_AT_ONCE", radius == 1 && channels == 1 ? 3 : 1) +
                 option("LEVELS_IN_TABLE", !kernel.after.inputs.empty()),
             cut(kernel, shape, {width, height}));
  const int plane_bytes = (width + 32) * (teams * rows + 2 * radius + 2);
  std::vector launches{staged(kernel, shape, plane_bytes, ridges),
                       tiled(launch("link_cells", {"kernels/edges/link_cells.h"}, "", tiles)),
                       tiled(launch("paint_edges", {"kernels/edges/paint_edges.h"}, "", tiles))};
  if (traits.large_groups) launches[1].threads = kLinkingThreads;
  return {std::move(shape), std::move(launches)};
}

gpu::PatternWork Regions::on_gpu(const Plan& plan, const Kernel& kernel,
                                 const gpu::Traits& traits) const {
  using namespace gpu::tiles;
  const auto words = [](const Extent& size) {
    return dialect::plane_words(static_cast<int>(size.width)) * size.height;
  };
  const int parts = static_cast<int>(
      std::min<std::int64_t>(divide_up(most(kernel, words), gpu::kThreads), REGION_PARTS));
  // Narrow images would leave most of a wide tile's threads idle.
  const int width = static_cast<int>(std::clamp<std::uint64_t>(
      std::bit_ceil<std::uint64_t>(most(kernel, std::mem_fn(&Extent::width))), kNarrowTileWidth,
      kRegionTileWidth));
  const int height = REGION_TILE_PIXELS / width;
  const auto seams = [&](const Extent& size) {
    const int pieces = dialect::plane_words(static_cast<int>(size.width)) * (32 / kSeamPixels);
    return (size.height - 1) / height * pieces + (size.width - 1) / width * size.height;
  };
  gpu::PatternWork work{staging_shape(plan, kernel, traits), {}};
  const auto add = [&](const std::string& entry, Files files, std::int64_t groups,
                       const std::string& options = "") {
    const gpu::PatternLaunch launch{
        entry, std::move(files), options, groups,
        words_of(dialect::RegionParameters{diagonals, capacity, parts})};
    work.launches.push_back(tiled(on_forest(launch, work.launches.empty(), width)));
  };
  const std::int64_t tiles = cut(kernel, work.shape, {width, height});
  add("link_tiles", {"kernels/source_span.h", "kernels/regions/link_tiles.h"}, tiles,
      option("MOST_LINKS", kListedLinks) + option("PLAIN", kernel.reads_plainly()));
  // Few tiles leave the device idle while each thread follows its links in turn.
  const bool shares =
      traits.large_groups && tiles * kernel.batch <= kSharedTilesPerUnit * traits.compute_units;
  if (shares) work.launches.back().threads = kSharingThreads;
  add("link_seams", {"kernels/regions/link_seams.h"}, divide_up(most(kernel, seams), gpu::kThreads),
      option("SEAM_PIXELS", kSeamPixels));
  for (const int numbering : {0, 1}) {
    // The first launch serves later parts, and paths between tiles.
    if (numbering == 0 && parts <= 1 && tiles <= 1) continue;
    add("number_roots", {"kernels/regions/number_roots.h"}, parts, option("NUMBERING", numbering));
    if (shares && numbering == 0) work.launches.back().threads = kSharingThreads;
  }
  add("paint_labels", {"kernels/regions/paint_labels.h"}, tiles);
  add("finish_measures", {"kernels/regions/finish_measures.h"},
      divide_up(capacity, kFinishedRowsEach * gpu::kThreads),
      option("ROWS_EACH", kFinishedRowsEach));
  return work;
}

}  // namespace foveal
