// The inner loops of the scan and histogram patterns, for this CPU's instruction set.
#pragma once

#include "cpu/sweep.hpp"
#include "plan/histogram.hpp"
#include "plan/scan.hpp"

namespace foveal::cpu {

/// Adds `count` elements, or their squares, to an array of a Scan's sums.
using AddTerms = void (*)(const std::uint8_t* elements, void* sums, int count);
/// Converts `count` sums to results. Across, each is first added to its channel's `earlier` sum.
using WriteSums = void (*)(const void* sums, void* results, int count, void* earlier);
/// Rows of bytes, end to end, and their results.
struct RowsAcross {
  const std::uint8_t* bytes;
  int count;
  int height;
  /// The results of the row before the first.
  const std::uint8_t* above;
  std::uint8_t* results;
  std::int64_t pitch;
  /// Each channel's sum so far, for a piece of one row. If null, each row starts with a pixel of
  /// zeros, just before its results.
  std::uint32_t* earlier;
};
/// Adds the running sums of the bytes, or of their squares, to the results above. They stay under
/// 2^31.
using AddAcross = void (*)(const RowsAcross& rows);

/// Blends packed levels, four for each result: upper left and right, then lower left and right.
using BlendTiles = void (*)(const std::uint32_t* levels, const float* across, float down,
                            void* results, int count);
/// For the values from `first` up to `end`, between which all that were counted lie.
using MakeLevels = void (*)(const Levels& how, const int* counts, void* levels, int first, int end);

/// Elements that are in no bin take turns at the counters before the first, so that they do not
/// wait for each other.
inline constexpr int kLeftOutCounters = 16;
constexpr int left_out(int i) { return ~(i >> 2 & (kLeftOutCounters - 1)); }

struct RunningLoops {
  AddTerms (*add_terms)(const Scan& scan);
  WriteSums (*write_sums)(const Scan& scan, DType result, int channels);
  /// Null for other sources, and for results that round.
  AddAcross (*add_across)(const Scan& scan, DType result, int channels);
  /// The even bin of each element of `type`, or its left_out().
  void (*find_bins)(const std::uint8_t* elements, DType type, dialect::EvenBins bins, int* found,
                    int count);
  /// These two are for uint8 and for uint16.
  std::array<MakeLevels, 2> make_levels;
  std::array<BlendTiles, 2> blend_tiles;
};

const RunningLoops& running_loops();

}  // namespace foveal::cpu
