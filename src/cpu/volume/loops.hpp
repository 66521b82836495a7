// The vector loops of the patterns over four axes. Each may read and write up to a vector past the
// end of its arrays.
#pragma once

#include <cstdint>
#include <span>

namespace foveal::cpu::volumes {

/// No vector has more elements.
inline constexpr int kMostLanes = 16;

/// Packed result (y, x) is the first term plus, for each tap, its weight times
/// `source[y * pitch + x * stride + offset]`.
struct TapSums {
  const float* source;
  std::int64_t pitch;
  /// 1 to 3; it is 1 if `by_column`.
  int stride;
  std::span<const std::int64_t> offsets;
  /// The first term, and then each tap's weight.
  const float* weights;
  /// Each of those is a row, with a number for each column.
  bool by_column;
  std::int64_t rows;
  std::int64_t columns;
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

struct Loops {
  void (*sum_taps)(const TapSums& sums, float* to);
  /// Turns each element into its share, as volume::Lines defines that.
  void (*share)(const Columns& lines, float rate);
  /// Leaves each line's greatest element in `tops`, and its position in `others`.
  void (*find_greatest)(const Columns& lines);
  /// `to[i] = from[indices[i]]`.
  void (*pick)(const float* from, const std::int32_t* indices, std::int64_t count, float* to);
  /// `to = a * (1 - weight) + b * weight`; `weight_step` is 0 or 1.
  void (*mix)(const float* a, const float* b, const float* weights, int weight_step,
              std::int64_t count, float* to);
};

const Loops& loops();

}  // namespace foveal::cpu::volumes
