// Patterns for weighted histograms of overlapping blocks: see gpu/kernels/votes/blocks.h.
#pragma once

#include <vector>

#include "gpu/kernels/votes/blocks.h"
#include "plan/pattern.hpp"

namespace foveal {

/// Its two float32 sources are each pixel's vote and its place among the bins, from 0 to below
/// their number. A row of its result is a row of normalised blocks, and then SPARE_NUMBERS.
struct Votes final : Pattern {
  dialect::VoteParameters how{};
  /// Of each row for each cell down, and then of each cell across for each column.
  std::vector<float> weights;

  std::string_view name() const override { return "votes"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

/// Its source, which only gives the size, and its table 0 are a result of Votes. A row of its
/// result is a window's blocks, column by column.
///
/// With weights in table 1, the blocks are planar and the result is (N, 1, capacity, 1): the
/// descending_key() of each window's score if that reaches the threshold, and else 0.
struct BlockWindows final : Pattern {
  dialect::WindowParameters how{};

  std::string_view name() const override { return "block windows"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

}  // namespace foveal
