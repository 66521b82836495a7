// The histogram pattern, and the two that turn counts into new levels.
#pragma once

#include "gpu/kernels/bins.h"
#include "plan/pattern.hpp"

namespace foveal {

/// With its padding.
inline Extent tile_size(const Extent& image, int tiles_x, int tiles_y) {
  const int width = static_cast<int>(image.width);
  const int height = static_cast<int>(image.height);
  const bool padded = dialect::pads_tiles(width, height, tiles_x, tiles_y);
  return {dialect::tile_side(width, tiles_x, padded), dialect::tile_side(height, tiles_y, padded)};
}

inline std::int64_t tile_pixels(const Extent& image, int tiles_x, int tiles_y) {
  const Extent tile = tile_size(image, tiles_x, tiles_y);
  return tile.width * tile.height;
}

/// From a packed table of counts, (N, rows, levels, 1), to packed uint8 or uint16 levels of that
/// shape, or for kBestSplit to one level a row.
struct Levels final : Pattern {
  dialect::Levelling levelling = dialect::kBestSplit;
  int levels = BYTE_LEVELS;
  double clip_limit = 0;

  int level_bytes() const { return levels == BYTE_LEVELS ? 1 : 2; }
  /// Of a row of its result.
  int width() const { return levelling == dialect::kBestSplit ? 1 : levels; }

  std::string_view name() const override { return "levels"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

/// Its sources are uint8, uint16, int16 or float32 images and, if `masked`, bytes of their shape.
/// kStoredEdges takes a float32 table of (N, 1, bins + 1, 1). Its result is int32, of
/// (N, tiles * C, bins, 1). Tiles are for kBinPerValue with no mask.
struct Histogram final : Pattern {
  dialect::Binning binning = dialect::kBinPerValue;
  DType type = DType::uint8;
  /// Whether its int16 were int8, so that their low bytes tell them apart.
  bool widened = false;
  int channels = 1;
  bool masked = false;
  int bins = BYTE_LEVELS;
  /// The ends of the range for kEvenBins, or each of kListedEdges.
  std::vector<float> edges;
  int tiles_x = 1;
  int tiles_y = 1;
  /// If set, its result is that of these Levels, and the counts stay on chip. One work-group or
  /// thread then counts a whole tile.
  std::optional<Levels> levelled;

  int tiles() const { return tiles_x * tiles_y; }

  std::string_view name() const override { return "histogram"; }
  bool joins_rows() const override { return tiles() == 1; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

/// Looks images up in the Levels of their tiles, and blends those of the nearest four.
struct TileLookup final : Pattern {
  int tiles_x = 1;
  int tiles_y = 1;
  /// If set it has no table, and counts for itself. Tables in memory would outweigh small tiles.
  std::optional<Levels> own_levels;

  /// Whether a work-group can count and level many such tiles at once.
  static bool has_small_tiles(const Levels& how, std::int64_t tile_pixels) {
    return how.levelling == dialect::kClipped && how.levels == BYTE_LEVELS && tile_pixels <= 1024;
  }

  std::string_view name() const override { return "tile lookup"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

}  // namespace foveal
