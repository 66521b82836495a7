// One step over a window around each pixel, as all back ends see it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "core/value_range.hpp"
#include "foveal/border.hpp"
#include "foveal/dtype.hpp"
#include "plan/plan.hpp"

namespace foveal::stencil {

inline constexpr int kMaxWindow = 255;
/// Dense windows without a row order add their taps column by column, in bands of this many rows.
inline constexpr int kBandRows = 32;

struct Window {
  int width = 1;
  int height = 1;
  /// The anchor.
  int left = 0;
  int top = 0;
  Border border = Border::replicate;
  /// The bits of each channel of the constant.
  std::array<std::uint32_t, 4> value{};

  /// The farthest that it reaches from the anchor, on either side.
  int reach_x() const { return std::max(left, width - 1 - left); }
  int reach_y() const { return std::max(top, height - 1 - top); }
  bool operator==(const Window&) const = default;
};

/// How a sum becomes an element.
struct Finish {
  enum class Kind : std::uint8_t {
    as_it_is,  ///< half to even, saturated
    scaled,    ///< the same for fma(sum, scale, delta), in float32
    fixed,     ///< (sum + addend) * multiplier >> shift, which must fit
  };
  Kind kind = Kind::as_it_is;
  float scale = 1;
  float delta = 0;
  std::uint32_t addend = 0;
  std::uint32_t multiplier = 1;
  int shift = 0;
  bool operator==(const Finish&) const = default;
};

/// The narrowest arithmetic that a filter allows.
enum class Arithmetic : std::uint8_t {
  pairs,   ///< 16 bits
  words,   ///< 32 bits
  halves,  ///< 32 bits across, and then a sum down for each half of those
  floats,
};

/// A formula of one element and some numbers, as int32 or float32 bits.
struct Pointwise {
  const Formula* formula;
  std::vector<std::uint32_t> numbers;
  DType result;
  bool operator==(const Pointwise&) const = default;
};

struct Filter {
  /// The first two and the median compare integers.
  enum class Kind : std::uint8_t { minimum, maximum, sum, weighted, median, bilateral };
  Kind kind;
  DType input;
  DType result;
  Window window;

  /// Of a minimum or maximum, row by row; a rectangle has none.
  std::vector<bool> mask{};
  /// Row by row or, if `separable`, a row and then a column. With none, they are the pattern's
  /// tables, as packed float32.
  std::vector<float> weights{};
  bool separable = false;
  /// If set, the input's integers lie in this range, and sums are exact. Otherwise they are
  /// float32.
  std::optional<ValueRange> exact{};
  Finish finish{};
  /// A bilateral weight is 2^-((color * difference)^2 + space * distance^2).
  float color = 0;
  float space = 0;
  /// Its floats were bytes, and `color` has just 16 bits.
  bool of_bytes = false;
  /// What happens to each result before the next filter of a chain reads it. The last keeps the
  /// type.
  std::vector<Pointwise> steps{};
  /// If the integers that it compares stand for floats, the formulas there and back. The second
  /// flips all but the sign of the negative ones.
  const Formula* to_ordered = nullptr;
  const Formula* from_ordered = nullptr;

  bool compares() const { return kind < Kind::sum || kind == Kind::median; }
  bool is_rectangle() const { return kind <= Kind::sum && mask.empty(); }
  bool has_tables() const { return kind == Kind::weighted && weights.empty(); }
  /// Whether it is separable, with known weights across, or else `down`, that read the same
  /// backwards.
  bool is_mirrored(bool down) const {
    if (!separable || weights.empty()) return false;
    const auto first = weights.begin() + (down ? window.width : 0);
    const auto end = first + (down ? window.height : window.width);
    return std::equal(first, end, std::reverse_iterator(end));
  }
  bool operator==(const Filter&) const = default;
};

/// Of a filter that is `exact`.
ValueRange sum_range(const Filter& filter);
Arithmetic arithmetic_of(const Filter& filter);
/// The weights' bits as floats, or else as integers.
std::vector<std::uint32_t> weight_bits(const Filter& filter, Arithmetic arithmetic);
/// The multiplier that leaves a fixed result in the top bytes of a word.
std::uint32_t top_multiplier(const Filter& filter);

/// The filter's steps. They read sample 0, and their numbers are the uniforms that they append.
Program program_of(const Filter& filter, std::vector<Uniform>& uniforms);

/// The same result from a filter across and then one down, if it has that form.
std::optional<std::pair<Filter, Filter>> split(const Filter& filter);

/// Whether every back end can run it in a chain, or beside another.
bool is_small(const Filter& filter);

/// Whether a dense window is so small that it adds its taps row by row.
bool has_row_order(const Filter& filter);

struct Tap {
  int x;
  int y;
};
/// The positions of a dense or bilateral window, in the order in which they are added. A
/// bilateral sum starts with the middle, which is left out.
std::vector<Tap> taps_of(const Filter& filter);

/// The least level, of extremes over 2^level positions, whose two taps cover a chord.
inline int chord_level(int length) {
  return std::max<int>(std::bit_width<unsigned>(length - 1), 1) - 1;
}

/// Calls `use(first, length)` for each run of positions from `first` to `end` that `is_set`.
template <class IsSet, class Use>
void for_each_chord(int first, int end, IsSet is_set, Use use) {
  for (int i = first; i < end; ++i) {
    const int start = i;
    while (i < end && is_set(i)) ++i;
    if (i > start) use(start, i - start);
  }
}

}  // namespace foveal::stencil
