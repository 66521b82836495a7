// The inner loops of the reduce, histogram and scan patterns, for this CPU's instruction set.
#pragma once

#include "cpu/sweep.hpp"
#include "plan/histogram.hpp"
#include "plan/reduce.hpp"
#include "plan/scan.hpp"

namespace foveal::cpu {

/// Up to this many 16-bit elements, or squares of bytes, add up within 32 bits.
inline constexpr std::int64_t kMaxTalliedPixels = 1 << 16;

/// Sets a tally for each channel. Extremes are ranked by the start of the run.
using TallyRun = void (*)(const Reduce& reduce, SourceRows& rows, const Run& run,
                          dialect::Tally* tallies);
/// Adds `count` elements, or their squares, to an array of a Scan's sums.
using AddTerms = void (*)(const std::uint8_t* elements, void* sums, int count);
/// Writes the running sums of `count` pixels, of one channel, to adjacent results. They start
/// from `sum`, which gets the last.
using SumAcross = void (*)(const std::uint32_t* sums, std::uint32_t* results, std::int64_t count,
                           std::uint32_t& sum);

/// Blends packed levels, four for each result: upper left and right, then lower left and right.
using BlendTiles = void (*)(const std::uint32_t* levels, const float* across, float down,
                            void* results, int count);

struct Sums {
  TallyRun (*tally_run)(const Reduce& reduce);
  AddTerms (*add_terms)(const Scan& scan);
  SumAcross sum_across;
  /// The even bin of each element of `type`, or -1.
  void (*find_bins)(const std::uint8_t* elements, DType type, dialect::EvenBins bins, int* found,
                    int count);
  /// For uint8 and for uint16.
  std::array<BlendTiles, 2> blend_tiles;
};

const Sums& sums();

}  // namespace foveal::cpu
