// The reduce pattern: one or two numbers for each channel of each image.
#pragma once

#include "gpu/kernels/tallies.h"
#include "plan/pattern.hpp"

namespace foveal {

/// Positions and counts within one image fit 31 bits, and the sums of squares of 16-bit
/// elements 63.
inline constexpr std::int64_t kMaxCountedPixels = 2'000'000'000;

/// Its sources are uint8, uint16, int16, int32 or float32 images and, if `masked`, bytes of their
/// shape. Its results are scratch, of (N, groups, C, 3) int64; one or two values, of (N, 1, 1, C);
/// and for kLocatedExtremes their (x, y), of (N, 1, C, 2).
struct Reduce final : Pattern {
  dialect::Reduction how{};
  DType type = DType::uint8;
  int channels = 1;
  bool masked = false;
  /// The most work-groups that may share an image.
  int groups = 1;
  /// That of all the images, or 0. It turns a position into a point even after rows were joined.
  int width = 0;

  int values() const {
    return how.statistic == dialect::kMoments || how.statistic >= dialect::kExtremes ? 2 : 1;
  }

  std::string_view name() const override { return "reduce"; }
  bool joins_rows() const override {
    return width != 0 || how.statistic != dialect::kLocatedExtremes;
  }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

}  // namespace foveal
