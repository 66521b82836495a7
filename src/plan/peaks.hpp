// Patterns that leave a number at a few pixels and 0 at all others, ready for compaction.
//
// Their one result is a batch even for a list, and is as large as its largest image, with the width
// rounded up to kPeakPitch. So a position in it means the same pixel for all images.
#pragma once

#include "plan/pattern.hpp"

namespace foveal {

inline constexpr int kPeakPitch = 16;

/// By how much nine adjacent pixels of the ring around each pixel all differ from it in one
/// direction, as uint8, if that is over `threshold`. The source has one channel of uint8. A table
/// of one byte, if there is one, replaces the threshold.
struct Arcs final : Pattern {
  /// That of the result.
  Extent size{};
  int threshold = 0;
  /// Whether it must also be over 1 and over that of each neighbour.
  bool suppress = true;

  std::string_view name() const override { return "arcs"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

/// The float32 pixels of table 0 that are over 0 and over table 1's one number, and no less than
/// any of eight neighbours. The source is a mask of bytes.
struct Peaks final : Pattern {
  /// That of the result.
  Extent size{};

  std::string_view name() const override { return "peaks"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

}  // namespace foveal
