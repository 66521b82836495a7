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
/// Adds the running sums of `count` bytes, or of their squares, to a row of results, and writes
/// those to `copy` too, unless that is null. Each channel's starts from its `earlier` sum, and
/// stays under 2^31.
using AddAcross = void (*)(const std::uint8_t* bytes, void* results, void* copy, int count,
                           std::uint32_t* earlier);

/// Blends packed levels, four for each result: upper left and right, then lower left and right.
using BlendTiles = void (*)(const std::uint32_t* levels, const float* across, float down,
                            void* results, int count);
/// For the values from `first` up to `end`, between which all that were counted lie.
using MakeLevels = void (*)(const Levels& how, const int* counts, void* levels, int first, int end);

struct RunningLoops {
  AddTerms (*add_terms)(const Scan& scan);
  WriteSums (*write_sums)(const Scan& scan, DType result, int channels);
  /// Null for other sources, and for results that round.
  AddAcross (*add_across)(const Scan& scan, DType result, int channels);
  /// The even bin of each element of `type`, or -1.
  void (*find_bins)(const std::uint8_t* elements, DType type, dialect::EvenBins bins, int* found,
                    int count);
  /// These two are for uint8 and for uint16.
  std::array<MakeLevels, 2> make_levels;
  std::array<BlendTiles, 2> blend_tiles;
};

const RunningLoops& running_loops();

}  // namespace foveal::cpu
