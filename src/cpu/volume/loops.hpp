// The vector loops of the patterns over four axes. Each may read and write up to a vector past the
// end of its arrays.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu/row_copies.hpp"

namespace foveal::cpu::volumes {

/// No vector has more elements.
inline constexpr int kMostLanes = 16;

/// Windows are summed fastest for a multiple of this many rows.
inline constexpr int kSummedRows = 7;

/// Where each element of a row comes from; -1 is a gap.
struct Picks {
  /// If there are `starts`, each vector's elements lie within a vector from its start, and count
  /// from there.
  std::vector<std::int32_t> indices;
  std::vector<std::int32_t> starts;
};

/// Packed result (y, x) is the first term plus, for each tap, its weight times
/// `source[y * pitch + x * stride + offset]`.
struct TapSums {
  const float* source;
  std::int64_t pitch;
  /// 1 to 3; it is 1 if `by_column`.
  int stride;
  std::span<const std::int64_t> offsets;
  const float* term;
  const float* weights;
  /// The term and each weight is a row, with a number for each column.
  bool by_column;
  std::int64_t rows;
  std::int64_t columns;
  /// The stride both ways of a 3x3 window without gaps; else 0.
  int square_stride;
  /// Whether to round the sums to the values of float16.
  bool halves;
  /// Each has its own term and weights, after those of the one before.
  std::int64_t planes = 1;
  std::int64_t plane_pitch = 0;
};

/// Where the 3x3 windows of kSummedRows neighbouring results lie in a tensor whose channels are
/// adjacent. Distances are in bytes.
struct PlainWindows {
  /// Of each row: its first column, its second, and its last.
  std::array<std::array<const std::uint8_t*, 3>, 3> columns;
  /// Of each row, between the columns from the second on.
  std::array<std::int64_t, 3> steps;
  /// To the rows that the next row of results needs.
  std::int64_t ahead;
  /// The elements are float16, and else float32.
  bool halves;
};

/// `length` rows of `width` elements, in which each column is a line. `lanes * width` is a multiple
/// of kMostLanes, and there is room for a multiple of `lanes` rows.
struct Columns {
  float* values;
  std::int64_t length;
  std::int64_t width;
  int lanes;
  /// Room for `lanes` rows each.
  float* tops;
  float* others;
};

/// A part of a line of packed floats, and where its weights go.
struct PackedPart {
  const float* from;
  float* to;
  std::int64_t length;
  /// kMostLanes, or twice that.
  int lanes;
};

struct Loops {
  /// Whether sums can read float16, and round to it.
  bool has_halves;
  void (*sum_taps)(const TapSums& sums, float* to);
  /// The same for kSummedRows rows by column, of at least kMostLanes, from another source.
  void (*sum_in_place)(const TapSums& sums, const PlainWindows& windows, float* to);
  /// Each row's first word, all along it. It touches nothing outside the boxes.
  void (*fill_rows)(const Move& move);
  void (*fill)(float value, std::int64_t count, float* to);

  // These leave a value for each line in the first row of `tops` or `others`, or take it there.
  void (*find_tops)(const Columns& lines);
  /// Turns each element into its weight relative to `tops`.
  void (*weigh)(const Columns& lines, float rate);
  /// Into `others`, in the order that volume::Lines defines.
  void (*add_up)(const Columns& lines);
  /// By `others`, or by their reciprocals.
  void (*scale)(const Columns& lines, bool inverse);
  /// Leaves each line's greatest element in `tops`, and its position in `others`.
  void (*find_greatest)(const Columns& lines);

  // These two touch nothing outside the part.
  /// As find_tops(), weigh() and add_up(), whose results it gives. It asks for what follows the
  /// part.
  void (*weigh_part)(const PackedPart& part, float rate, float* top, float* sum);
  void (*scale_part)(const PackedPart& part, float factor);

  Picks (*plan_picks)(std::vector<std::int32_t> indices);
  void (*pick)(const float* from, const Picks& picks, float gap, float* to);
  /// `to = a * (1 - weight) + b * weight`; `weight_step` is 0 or 1.
  void (*mix)(const float* a, const float* b, const float* weights, int weight_step,
              std::int64_t count, float* to);
};

const Loops& loops();

}  // namespace foveal::cpu::volumes
