// Patterns over planes of one bit a pixel, and the connected regions in them.
//
// A plane is int32 of shape (N, H, plane_words(W), 1), with zeros past the width. Planes and
// scratch never reach a caller, so they are packed.
#pragma once

#include "gpu/kernels/edges/shared.h"
#include "gpu/kernels/regions/shared.h"
#include "plan/pattern.hpp"

namespace foveal {

/// Each run of a plane is numbered in an int.
inline constexpr std::int64_t kMaxPlaneWords = std::int64_t{1} << 25;

/// Where the magnitude of Sobel's gradient peaks across an edge, in the channel where it is
/// greatest: 255 at the peaks above `low` that such peaks join to one above `high`. Its source is
/// uint8. A table of two int32 channels, if there is one, replaces those two levels.
struct Edges final : Pattern {
  /// Its results, all but the first of them scratch. See kernels/edges/cells.h.
  enum Result {
    kEdges,
    kWeak,  ///< a plane, as the next is
    kStrong,
    kPorts,  ///< (N, 16, count_ports() / 16, 1)
    kNotes   ///< (N, tiles, NOTE_WORDS, 1)
  };
  /// 1 to 3.
  int radius = 1;
  /// dx² + dy², and not |dx| + |dy|.
  bool squared = false;
  int low = 0;
  int high = 0;

  std::string_view name() const override { return "edges"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

/// Numbers and measures the regions where a source of bytes is not zero.
struct Regions final : Pattern {
  /// Its results. Those from kSums to kCentroids are (N, 1, capacity, C).
  enum Result {
    kLabels,
    kPlane,    ///< scratch, as the next three are
    kParents,  ///< of the plane's runs, (N, 16, its words, 1)
    kParts,    ///< (N, 1, REGION_PARTS, 1)
    kSums,     ///< of x and y, each in two words
    kAreas,
    kBoxes,
    kCentroids,
    kCount,
    kFound
  };
  bool diagonals = true;
  int capacity = 0;

  std::string_view name() const override { return "regions"; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override;
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override;
};

}  // namespace foveal
