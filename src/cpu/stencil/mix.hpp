// Vector routines that make one row of elements from several.
#pragma once

#include <cstdint>
#include <span>

#include "plan/formula.hpp"
#include "plan/stencil/filter.hpp"

namespace foveal::cpu {

using RowList = std::span<const std::uint8_t* const>;

/// The positions from `first` up to `end`, a whole number of kStageBlock apart.
struct Stretch {
  int first;
  int end;
  /// A row that will be needed next, with elements of `ahead_size`. Asking for it on the way lets
  /// the memory work while the arithmetic does.
  const std::uint8_t* ahead;
  int ahead_size;
};

/// `numbers` are the bits of each row's weight, or else as the routine says.
using Mix = void (*)(RowList rows, const std::uint32_t* numbers, std::uint8_t* out,
                     Stretch stretch);

/// The minimum, maximum, sum or weighted sum, in order, of rows of `type`. Integers wrap.
Mix mixer(stencil::Filter::Kind kind, DType type);
/// The weighted sum of float32, rounded to bytes. If `numbers[0]` is not 0, it counts the first
/// rows, whose own weighted sum goes to the last row, on the way. The weights follow it.
Mix byte_mixer();
/// The high half of the weighted sum of uint16, or of uint32 for DType::int32.
Mix halves_mixer(DType type);
/// Moves a window of integer sums down a row. The rows are the sums so far, which it changes, and
/// those that enter and leave.
Mix slider(DType rows, DType sums);
/// The same from uint16 rows to bytes, by the scale and the delta.
Mix byte_slider();
/// One row of bytes as uint16.
Mix byte_widener();
/// From uint16 or int32 sums to uint8 or uint16, by the top multiplier and the addend.
Mix fixer(DType sums, DType result);
/// From float32, int32 or uint32 sums to float32, by the scale and the delta.
Mix scaler(bool floats, bool is_signed);

struct Networks {
  /// The median of 3x3, from rows whose pixels lie `numbers[0]` bytes apart.
  Mix median_of_three;
  /// Sorts five rows at each position. The sorted rows lie `numbers[0]` bytes apart.
  Mix sort_five;
  /// The median of 5x5, from where each of its columns has been so sorted.
  Mix median_of_five;
};
Networks networks(DType type);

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
