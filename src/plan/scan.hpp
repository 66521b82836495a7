// The scan pattern: running sums down the columns, and perhaps along the rows too.
#pragma once

#include "plan/pattern.hpp"

namespace foveal {

/// Its source is uint8, uint16, int16, int32 or float32. Its results are the sums, which with
/// `across` have a first row and column of zeros; then, as scratch of type `sums`, a row for each
/// band, (N, bands, W, C), and a column for each tile across, (N, tiles, H, C).
struct Scan final : Pattern {
  static constexpr int kBandRows = 32;
  /// A tile is 16 segments wide.
  static constexpr int segment_pixels(int channels) { return channels > 2 ? 4 : 16 / channels; }
  static constexpr int tile_width(int channels) { return 16 * segment_pixels(channels); }

  DType type = DType::uint8;
  /// int32, which wraps, int64 or float64.
  DType sums = DType::int32;
  bool across = false;
  bool squares = false;

  std::string_view name() const override { return "scan"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

}  // namespace foveal
