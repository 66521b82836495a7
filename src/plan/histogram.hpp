// The histogram pattern, and the two that turn counts into new levels.
#pragma once

#include "gpu/kernels/bins.h"
#include "plan/pattern.hpp"

namespace foveal {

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

  int tiles() const { return tiles_x * tiles_y; }

  std::string_view name() const override { return "histogram"; }
  bool joins_rows() const override { return tiles() == 1; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

/// From a packed table of counts, (N, rows, levels, 1), to packed uint8 or uint16 levels of that
/// shape, or for kBestSplit to one level a row.
struct Levels final : Pattern {
  dialect::Levelling levelling = dialect::kBestSplit;
  int levels = BYTE_LEVELS;
  double clip_limit = 0;

  std::string_view name() const override { return "levels"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

/// Looks images up in the Levels of their tiles, and blends those of the nearest four.
struct TileLookup final : Pattern {
  /// Up to these, it can make the levels of bytes itself: pixels in a tile, tiles in an image, and
  /// tiles times channels in a row of them.
  static constexpr int kSmallTilePixels = 1024;
  static constexpr int kSmallTiles = 256;
  static constexpr int kSmallRowTables = 24;

  int tiles_x = 1;
  int tiles_y = 1;
  /// If set it has no table, and counts for itself. Counts in memory would outweigh small tiles.
  std::optional<Levels> own_levels;

  std::string_view name() const override { return "tile lookup"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

}  // namespace foveal
