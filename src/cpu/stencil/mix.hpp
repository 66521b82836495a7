// Vector routines that make one row of elements from several.
#pragma once

#include <cstdint>
#include <span>

#include "plan/formula.hpp"
#include "plan/stencil/filter.hpp"

namespace foveal::cpu {

using RowList = std::span<const std::uint8_t* const>;

/// A row that will be needed soon. Asking for it on the way lets the memory work while the
/// arithmetic does.
struct Wanted {
  /// By default none: asking for an unmapped address would take longer than for this one.
  const std::uint8_t* start = &kNothing;
  int element_size = 0;

  static constexpr std::uint8_t kNothing = 0;
};

/// The positions from `first` up to `end`, a whole number of kStageBlock apart.
struct Stretch {
  int first;
  int end;
  Wanted source{};
  Wanted target{};
  /// For the routines that join two passes: so many of the first rows are mixed into the last row
  /// on the way, and the result comes from the others. The two then wait for the cache together.
  int joined = 0;
};

/// A copy of a Stretch that was just made would wait for all earlier stores.
using GivenStretch = const Stretch& __restrict;

/// `numbers` are the bits of each row's weight, or else as the routine says.
using Mix = void (*)(RowList rows, const std::uint32_t* numbers, std::uint8_t* out,
                     GivenStretch stretch);

/// The minimum, maximum, sum or weighted sum, in order, of rows of `type`. Integers wrap. The sums,
/// and the next three routines, join passes. If a minimum or maximum has `numbers`, the bits of the
/// first mark rows that it does not read, but fills with the result so far.
Mix mixer(stencil::Filter::Kind kind, DType type);
/// The weighted sum of float32, rounded to bytes.
Mix byte_mixer();
/// The sum or weighted sum of uint16, as bytes. The top multiplier and the addend follow any
/// weights.
Mix fixed_mixer(stencil::Filter::Kind kind);
/// The weighted sum of an even number of rows of int16, each 32768 too low, as bytes. The weights
/// add up to 256, and that of every other row has the next one's in its high half.
Mix dot_mixer();
/// The minimum or maximum of int32, as the floats that they stand for.
Mix float_mixer(stencil::Filter::Kind kind);
/// The high half of the weighted sum of uint32.
Mix halves_mixer();
/// Moves a window of integer sums down a row. The rows are the sums so far, which it changes, and
/// those that enter and leave.
Mix slider(DType rows, DType sums);
/// The same from uint16 rows to bytes, by the scale and the delta.
Mix byte_slider();
/// One row of bytes as uint16, less `numbers[0]`.
Mix byte_widener();
/// From int32 sums to uint8 or uint16, by the top multiplier and the addend.
Mix fixer(DType result);
/// From float32, int32 or uint32 sums to float32, by the scale and the delta.
Mix scaler(bool floats, bool is_signed);

/// Networks for larger windows than 3x3 make so many rows of results at a time.
inline constexpr int kMedianRows = 8;

struct Networks {
  /// The median of 3x3, from three rows whose pixels lie `numbers[0]` bytes apart. What the lower
  /// two have for the next median goes to a fourth, which is four times as long.
  Mix median_of_three;
  /// That next median, from its last row and that one.
  Mix next_of_three;
  /// The medians of that many windows of the size, each a row lower. Pixels lie `numbers[0]` bytes
  /// apart, and the rows of results `numbers[1]`. It is null where histograms are quicker.
  Mix medians;
};
Networks networks(DType type, int size);

/// The bilateral filter, of floats. The rows are the middle and then three for each tap: its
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
