// The vector loops of the patterns in plan/peaks.hpp and plan/votes.hpp.
#pragma once

#include <cstdint>

#include "plan/votes.hpp"

namespace foveal::cpu {

struct PeakLoops {
  /// The strengths over `threshold`, and else 0, from the seven rows around one. It works in whole
  /// blocks of 64.
  void (*arcs)(const std::uint8_t* const* rows, std::int64_t count, int threshold,
               std::uint8_t* to);
  /// The middle of three rows of strengths, without those that a neighbour rivals.
  void (*suppress)(const std::uint8_t* const* rows, std::int64_t count, std::uint8_t* to);
  /// Likewise for Peaks, with no pixel before the first or after the last.
  void (*peaks)(const float* const* rows, const std::uint8_t* mask, std::int64_t count, float least,
                float* to);

  /// Adds a row of votes, times each cell's weight, to the tallies of their columns.
  void (*vote)(const dialect::VoteParameters& how, const float* sizes, const float* places,
               std::int64_t count, const float* weights, float* tallies);
  /// Adds up the tallies of a block's columns, and normalises it.
  void (*finish_block)(const dialect::VoteParameters& how, const float* tallies,
                       const float* weights, float* block);
  /// Adds `length` weights times as many rows, `pitch` apart, to `count` sums. Neighbouring sums
  /// take elements `step` apart.
  void (*add_products)(const float* rows, std::int64_t pitch, std::int64_t step,
                       const float* weights, int length, std::int64_t count, float* sums);
};

const PeakLoops& peak_loops();

}  // namespace foveal::cpu
