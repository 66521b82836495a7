// Patterns that compare a window of one image with windows of another.
#pragma once

#include "gpu/kernels/search/disparity.h"
#include "gpu/kernels/search/window_sums.h"
#include "plan/pattern.hpp"

namespace foveal {

/// For each block of table 0, the most alike along the same rows of table 1, by the sum of absolute
/// differences. Both are dense bytes. The result is the disparity in sixteenths, as int16.
struct RowSearch final : Pattern {
  /// So that the sums of one block's columns fit the least local memory of any GPU.
  static constexpr int kMaxColumnSums = 12288;
  static constexpr int kMaxCandidates = 512;
  /// The pixels of a row that a GPU's thread takes.
  static constexpr int kSegment = 5;

  dialect::RowSearchParameters how{};

  /// Whether every cost fits int16.
  bool narrow() const { return how.block * how.block * 2 * how.level <= INT16_MAX; }

  std::string_view name() const override { return "row search"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

/// A measure (kernels/search/likeness.h) of table 0 against each window of a uint8 or float32
/// source. Unless that is the plain product, the other tables are the template's means and
/// deviations in float64, and the running sums of the source and of its squares. Those two are both
/// float64, or both int32 that may wrap. The squares of bytes are added over the channels first.
struct Correlate final : Pattern {
  static constexpr int kMaxSide = 1024;

  int width = 0;
  int height = 0;
  int measure = 0;

  /// Whether the sum of the products of a window's bytes fits 32 bits.
  bool narrow(int channels) const { return 255L * 255 * width * height * channels <= UINT32_MAX; }

  std::string_view name() const override { return "correlate"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

/// Follows points from one pyramid of bytes to another. Its source only gives the size. Its tables
/// are the points and their guesses, (N, 1, P, 2); the counts, which are read only if `counted`;
/// and each level of both pyramids in turn. Its results are the new points, whether each was found,
/// and its error.
struct Follow final : Pattern {
  static constexpr int kFirstLevel = 3;
  static constexpr int kMaxLevels = 10;

  dialect::FollowParameters how{};
  bool counted = false;

  std::string_view name() const override { return "follow"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

}  // namespace foveal
