// The inner loops of the reduce pattern, for this CPU's instruction set.
#pragma once

#include "cpu/sweep.hpp"
#include "plan/reduce.hpp"

namespace foveal::cpu {

/// Up to this many 16-bit elements, or squares of bytes, add up within 32 bits.
inline constexpr std::int64_t kMaxTalliedPixels = 1 << 16;
/// Up to this many are counted within 16 bits.
inline constexpr std::int64_t kMaxNonzeroPixels = kMaxTalliedPixels - 256;

/// Sets a tally for each channel. Extremes are ranked by the start of the run.
using TallyRun = void (*)(const Reduce& reduce, SourceRows& rows, const Run& run,
                          dialect::Tally* tallies);

struct Tallier {
  TallyRun tally;
  /// The first pixel, among `count` elements, that has these `bits` in `channel` and that the mask,
  /// if any, keeps; or -1.
  int (*find)(const std::uint8_t* elements, const std::uint8_t* mask, int count, int channel,
              int channels, int bits);
};

Tallier tallier(const Reduce& reduce);

}  // namespace foveal::cpu
