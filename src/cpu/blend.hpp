// The vector arithmetic of resampling. Arrays are in a Workspace, so whole blocks may be touched.
#pragma once

#include <cstddef>
#include <cstdint>

namespace foveal::cpu {

/// One array per channel, at equal distances.
template <class T>
struct Lines {
  T* first;
  std::ptrdiff_t pitch;
  int count;
};

/// Four outputs of a linear pass across, whose taps all lie within 16 bytes of `offset`.
struct PairTables {
  const std::int32_t* offsets;   ///< per four outputs
  const std::uint32_t* picks;    ///< per output: the bytes (tap, 0x80, tap + 1, 0x80)
  const std::uint32_t* weights;  ///< per output: two int16
};

/// A word is four neighbouring pixels of one channel, and its weights are four pairs of int16: the
/// low and high parts of the even taps' weights, and of the odd taps'.
inline constexpr int kWeightSplit = 11;
/// Rows that a window pass across takes at once, as a vector's lanes.
inline constexpr int kWindowRows = 16;

struct Blend {
  /// OpenCV's horizontal sums, shifted right by 4.
  void (*pairs_across)(Lines<const std::uint8_t> rows, PairTables tables, Lines<std::int32_t> sums,
                       int count);
  /// The left tap of each pair.
  void (*pick_left)(const std::uint8_t* row, PairTables tables, std::uint8_t* picked, int count);
  void (*pairs_down)(const std::int32_t* upper, const std::int32_t* lower, int upper_weight,
                     int lower_weight, std::uint8_t* row, int count);

  /// `taps` and `weights` alternate between the left tap and the right.
  void (*floats_across)(const float* taps, const std::uint32_t* weights, float* sums, int count);
  void (*floats_down)(const float* upper, const float* lower, float upper_weight,
                      float lower_weight, float* row, int count);

  /// Word k of row r, of kWindowRows rows, becomes `words[k * kWindowRows + r]`.
  void (*transpose_words)(const std::uint8_t* rows, int pitch, std::int32_t* words, int count);
  /// For output x, `groups` words of transposed rows from `first[x]` on, to kWindowRows bytes.
  void (*window_across)(const std::int32_t* words, const int* first, const std::int32_t* weights,
                        int groups, std::uint8_t* columns, int count);
  /// For output x, the words `words[k * pitch + x]` of `groups` groups of rows, to one byte.
  void (*window_down)(const std::int32_t* words, std::ptrdiff_t pitch, const std::int32_t* weights,
                      int groups, std::uint8_t* row, int count);

  /// Adds `weights[k] * lines[k * pitch + x]` to `sums[x]`, tap by tap; `count` is 16 times some
  /// number.
  void (*accumulate)(const float* lines, std::ptrdiff_t pitch, const double* weights, int taps,
                     double* sums, int count);
  /// With `whole`, rounds half up to an integer.
  void (*finish_sums)(const double* sums, bool whole, float* row, int count);
};

const Blend& blend();

}  // namespace foveal::cpu
