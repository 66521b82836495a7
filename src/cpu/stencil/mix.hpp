// Vector routines that make a few rows of elements, each from several others.
#pragma once

#include <cstdint>
#include <span>

#include "plan/formula.hpp"
#include "plan/stencil/filter.hpp"

namespace foveal::cpu {

/// Successive rows, wherever each lies, from `offset` bytes on.
struct Rows {
  std::uint8_t* const* table = nullptr;
  int offset = 0;

  std::uint8_t* operator[](std::ptrdiff_t y) const { return table[y] + offset; }
  Rows below(int rows) const { return {table + rows, offset}; }
  Rows right(std::int64_t bytes) const { return {table, offset + static_cast<int>(bytes)}; }
  /// Calls `use(first, count, pitch)` for runs of evenly spaced rows among the first `height`.
  template <class Use>
  void for_each_run(int height, Use use) const {
    for (int first = 0, end = 1; first < height; first = end++) {
      const std::int64_t pitch = end < height ? table[end] - table[first] : 0;
      while (end < height && table[end] - table[end - 1] == pitch) ++end;
      use(first, end - first, pitch);
    }
  }
};

/// Row y of a routine's results comes from row y of each.
using Taps = std::span<const Rows>;

/// Rows that will be needed soon. Asking for them on the way lets the memory work while the
/// arithmetic does.
struct Wanted {
  const std::uint8_t* start = nullptr;
  std::int64_t pitch = 0;
  /// By default there are none.
  int element_size = 0;
  /// Whether little or nothing lies between them.
  bool adjacent = false;
};

inline constexpr int kJoinedTaps = 4;

/// The positions from `first` up to `end`, at least kStageBlock, in `height` rows. Unless they are
/// whole blocks, some near the end are made twice.
struct Stretch {
  int first;
  int end;
  int height;
  Wanted source{};
  Wanted target{};
  /// For a pointer to each tap's row, unless the routine takes just one.
  std::uint8_t** room = nullptr;
  /// The last tap but one is not read, but filled with the mix so far. A sum then has four taps. An
  /// extreme has kJoinedTaps more at first, whose mix likewise fills the next.
  bool keeps = false;
};

/// A copy of a Stretch that was just made would wait for all earlier stores.
using GivenStretch = const Stretch& __restrict;

/// `numbers` are the bits of each tap's weight, or else as the routine says.
using Mix = void (*)(Taps taps, const std::uint32_t* numbers, Rows out, GivenStretch stretch);

/// What a routine makes of its sums or extremes.
enum class Outcome : std::uint8_t {
  as_they_are,
  /// The floats that int32 extremes stand for.
  unordered,
  /// Integers of up to 16 bits from weighted sums of float32.
  rounded,
  /// The same from sums of int32, by the scale and the delta. Only walks make it.
  scaled,
  /// Bytes from sums of uint16. The top multiplier and the addend follow any weights.
  fixed,
};

/// The minimum, maximum, sum or weighted sum, in order, of taps of `type`. Integers wrap.
Mix mixer(stencil::Filter::Kind kind, DType type, Outcome outcome = Outcome::as_they_are,
          DType result = DType::uint8);
/// The weighted sum of an even number of taps of int16, each 32768 too low, as bytes. The weights
/// add up to 256, and that of every other tap has the next one's in its high half.
Mix dot_mixer();
/// The high half of the weighted sum of uint32.
Mix halves_mixer();
/// Moves a window of integer sums down. The taps are the sums so far, one row that only suits
/// stretches of one width, and the rows that enter and leave.
Mix slider(DType rows, DType sums);
/// The same from sums of int32 to results, by the scale and the delta. It may be null.
Mix scaling_slider(DType rows, DType result);
/// One tap of bytes as it is, where it is not there already. The stretch may have any width.
Mix copier();
/// One tap of bytes as uint16, less `numbers[0]`.
Mix byte_widener();
/// From int32 sums to uint8 or uint16, by the top multiplier and the addend.
Mix fixer(DType result);
/// From float32, int32 or uint32 sums to float32, by the scale and the delta.
Mix scaler(bool floats, bool is_signed);

/// Networks for larger windows than 3x3 make so many rows of results at a time.
inline constexpr int kMedianRows = 8;

/// Medians of square windows, with taps as in walk.hpp. It is null where histograms are quicker.
Mix median_mixer(DType type, int size, Outcome outcome);

/// The bilateral filter, of floats. The taps are the middle and then three for each other: its
/// pixels, its weights if they are known, and where to keep them if they are wanted. Planes lie
/// `numbers[0]` bytes apart, as in `out`. The other numbers are the factor of colour; the position
/// up to which weights are known, from the second block on; and each tap's term of space.
Mix bilateral_mixer(int channels, bool of_bytes);

/// The histograms of one column of bytes, as running totals: of each sixteen values, and within
/// those.
struct ColumnCounts {
  std::uint8_t coarse[16];
  std::uint8_t fine[16][16];
};
struct Ranking {
  /// Adds a row to `count` columns, or takes it away.
  void (*count)(const std::uint8_t* row, bool adds, ColumnCounts* columns, int count);
  /// The medians of `count` elements, whose windows are `size` columns that lie `step` apart.
  void (*pick)(const ColumnCounts* columns, int size, int step, std::uint8_t* out, int count);
};
Ranking ranking();

}  // namespace foveal::cpu
