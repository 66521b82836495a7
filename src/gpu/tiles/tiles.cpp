#include "gpu/tiles/tiles.hpp"

namespace foveal::gpu::tiles {
namespace {

/// Bytes of one channel then fill a word.
constexpr int kLeastSpan = 4;
constexpr int kSpansInFlight = 3;

}  // namespace

LaunchShape pixel_shape(const Plan& plan, const Kernel& kernel) {
  LaunchShape shape;
  Kernel::for_each_operand(kernel, [&](const Operand& operand) {
    const int bytes = operand.pixel_bytes();
    shape.alignments.push_back(std::min(row_alignment(plan, operand), bytes & -bytes));
  });
  reserve_descriptors(kernel, shape);
  return shape;
}

LaunchShape staging_shape(const Plan& plan, const Kernel& kernel, const Traits& traits,
                          bool writes_spans) {
  LaunchShape shape = span_shape(plan, kernel, traits, writes_spans);
  if (shape.span < kLeastSpan) {
    shape.span = kLeastSpan;
    std::vector<int> sources;
    align(plan, kernel.before.inputs, shape.span, true, sources);
    std::copy(sources.begin(), sources.end(), shape.alignments.begin());
  }
  shape.spans = kernel.reads_plainly() && kernel.before.results.size() == 1 ? kSpansInFlight : 1;
  shape.tilings.clear();
  return shape;
}

std::int64_t cut(const Kernel& kernel, LaunchShape& shape, Extent tile,
                 const std::function<Extent(Extent)>& covered) {
  std::int64_t groups = 0;
  for (const Extent& size : kernel.extents) {
    const Extent area = covered(size);
    const std::int64_t columns = divide_up(area.width, tile.width);
    dialect::Tiling& tiling = shape.tilings.emplace_back(tiling_of(size, columns));
    tiling.tile_width = static_cast<int>(tile.width);
    tiling.tile_height = static_cast<int>(tile.height);
    groups = std::max(groups, columns * divide_up(area.height, tile.height));
  }
  return groups;
}

int tile_height(const Kernel& kernel, const Traits& traits, int width, int least, int most,
                int per_unit) {
  std::int64_t rows = 0;
  for (const Extent& size : kernel.extents) rows += divide_up(size.width, width) * size.height;
  if (!kernel.ragged) rows *= kernel.batch;
  const std::int64_t share = std::min(divide_up(rows, per_unit * traits.compute_units),
                                      tiles::most(kernel, std::mem_fn(&Extent::height)));
  const std::int64_t height = round_up(share, least);
  return static_cast<int>(std::clamp<std::int64_t>(height, least, most));
}

PatternLaunch tiled(PatternLaunch launch) {
  launch.files.insert(launch.files.begin(),
                      {"kernels/bits.h", "kernels/border.h", "kernels/tiles/tile.h"});
  return launch;
}

PatternLaunch staged(const Kernel& kernel, const LaunchShape& shape, int plane_bytes,
                     PatternLaunch launch) {
  const bool plain = kernel.reads_plainly() && kernel.before.results.size() == 1;
  launch.files.insert(launch.files.begin(),
                      {"kernels/local.h", "kernels/stage.h", "kernels/tiles/stage.h"});
  launch.options += option("PLAIN", plain) + option("COPIES", plain && shape.alignments[0] == 16) +
                    option("ROW_ALIGNMENT", 16) + option("CHANNEL_BYTES", plane_bytes);
  return tiled(std::move(launch));
}

}  // namespace foveal::gpu::tiles
