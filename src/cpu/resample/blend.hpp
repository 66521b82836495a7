// The vector arithmetic of resampling. Arrays are in a Workspace, so whole blocks may be touched.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "foveal/dtype.hpp"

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

/// For floats, a block of 16 bytes serves two outputs, and its picks give both left taps and then
/// both right ones. In each run of so many outputs, the blocks of outputs 4k and 4k + 1 come first.
/// `weights` has the float32 weight of each right tap.
inline constexpr int kFloatPickRun = 16;

/// A word is four neighbouring pixels of one channel, and its weights are four pairs of int16: the
/// low and high parts of the even taps' weights, and of the odd taps'.
inline constexpr int kWeightSplit = 11;
/// Rows that a window pass across takes at once, as a vector's lanes.
inline constexpr int kWindowRows = 16;

/// Output i has the weights from `starts[i]` up to `starts[i + 1]`, for taps from `first[i]` on.
template <class Weight>
struct Windows {
  const int* first;
  const int* starts;
  const Weight* weights;
};

/// How a sum becomes a float32: in float32 as `(sum + offset) * scale`; in float64 by rounding,
/// which with `whole` is half up to an integer.
struct Ending {
  float offset;
  float scale;
  bool whole;
};

/// Sums of products, tap by tap.
template <class Weight>
struct Weighing {
  /// From a line for each tap, the first of them for tap `origin`, to a line for each output.
  /// Float32 sums stay as they are.
  void (*across)(const float* lines, int origin, Windows<Weight> windows, Ending ending,
                 float* sums, int count);
  /// `rows[k] + shift` is the row of tap k.
  using Down = void (*)(const float* const* rows, std::ptrdiff_t shift, const Weight* weights,
                        int taps, Ending ending, void* row, int count);
  /// To float32.
  Down down;
  /// The same, rounded. Not for float64.
  Down down_to_uint8 = nullptr, down_to_uint16 = nullptr, down_to_int16 = nullptr;

  /// The one that gives `type`, or null.
  Down down_to(DType type) const {
    if (type == DType::uint8) return down_to_uint8;
    if (type == DType::uint16) return down_to_uint16;
    if (type == DType::int16) return down_to_int16;
    return type == DType::float32 ? down : nullptr;
  }
};

/// Rows that a pass across packed pixels takes at once. They share its tables, and memory serves
/// several rows faster than one.
inline constexpr int kPackedRows = 4;
/// It makes up to so many outputs at once.
inline constexpr int kPackedOutputs = 16;
inline constexpr int kPackedLoadBytes = 128;

struct CopiedRows {
  std::array<const std::uint8_t*, kPackedRows> from;
  std::array<std::uint8_t*, kPackedRows> to;
  /// To ask for meanwhile: the rows that will be read next, and how far on the next are written.
  std::array<const std::uint8_t*, kPackedRows> next{};
  std::ptrdiff_t to_ahead = 0;
};

struct PackedRows {
  std::array<const std::uint8_t*, kPackedRows> from;
  std::array<float*, kPackedRows> to;
  /// Rows of the output to ask for meanwhile, so that memory is busy in both passes.
  std::array<const std::uint8_t*, kPackedRows> ahead;
  /// The rows that are read next, to ask for where windows lie far apart.
  std::array<const std::uint8_t*, kPackedRows> next;
};

/// Windows of equal length. They are padded with weights of zero, or for floats NaN, and
/// kPackedLoadBytes may be read at any tap.
struct PackedTaps {
  int channels;
  /// Two if linear, and otherwise a multiple of four.
  int count;
  /// Of those, the most that any output has.
  int used;
  /// In bytes, of each output's first tap.
  const std::int32_t* offsets;
  const float* weights;
  /// A multiple of kPackedOutputs, and at least the number of outputs.
  std::ptrdiff_t pitch;
  /// Whether windows lie more than a cache line apart.
  bool sparse;
  /// The cache is asked for the next rows of so many outputs at once: a power of two.
  int asked;

  std::ptrdiff_t weight_index(std::ptrdiff_t x, int tap) const {
    return channels == 1 ? tap * pitch + x : (tap / 4 * pitch + x) * 4 + tap % 4;
  }
};

/// Makes the packed sums of outputs `first` up to `end`. Those of linear uint8 are truncated, and
/// stored as int32.
using PackedAcross = void (*)(const PackedRows& rows, const PackedTaps& taps, int first, int end);

/// Byte i of a result is byte `offsets[i / 16] + picks[i]` of a row.
struct BytePicks {
  const std::int32_t* offsets;
  const std::uint8_t* picks;
  /// So many blocks of 16 bytes are read at each offset.
  int blocks;
};

/// Two rows of packed pixels, and the `count` elements that they make.
struct Halved {
  const std::uint8_t* upper;
  const std::uint8_t* lower;
  std::uint8_t* row;
  std::ptrdiff_t count;
};

struct Blend {
  /// OpenCV's horizontal sums, shifted right by 4.
  void (*pairs_across)(Lines<const std::uint8_t> rows, PairTables tables, Lines<std::int32_t> sums,
                       int count);
  /// Sums of two pairs, as floats, with weights of CURVE_BITS bits. Each run of kStageBlock
  /// outputs has the weights of the first pair, and then those of the second.
  void (*fours_across)(Lines<const std::uint8_t> rows, PairTables tables, Lines<float> sums,
                       int count);
  void (*floats_across)(const std::uint8_t* row, PairTables tables, float* sums, int count);
  void (*pick_bytes)(const CopiedRows& rows, int row_count, BytePicks tables, int count);
  using PairsDown = void (*)(const std::int32_t* upper, const std::int32_t* lower,
                             std::uint32_t weights, std::uint8_t* row, int count);
  /// For Sampling::linear_fixed and Sampling::linear_exact.
  PairsDown pairs_down, exact_pairs_down;

  /// Word k of row r, of kWindowRows rows, becomes `words[k * words_pitch + r]`. It takes words in
  /// fours. `pitch` is in bytes.
  void (*transpose_words)(const void* rows, int pitch, void* words, std::ptrdiff_t words_pitch,
                          int count);
  /// For output x, `groups` words of transposed rows from `first[x]` on, to kWindowRows bytes.
  void (*window_across)(const std::int32_t* words, const int* first, const std::int32_t* weights,
                        int groups, std::uint8_t* columns, int count);
  /// For output x, the words `words[k * pitch + x]` of `groups` groups of rows, to one byte.
  void (*window_down)(const std::int32_t* words, std::ptrdiff_t pitch, const std::int32_t* weights,
                      int groups, std::uint8_t* row, int count);

  /// Each transposed word becomes four lines, of a float for each of kWindowRows rows.
  void (*spread_bytes)(const std::int32_t* words, float* lines, int count);
  Weighing<float> floats;
  /// With fused multiply-adds.
  Weighing<float> fused_floats;
  Weighing<double> doubles;
  /// `type` is not float16.
  PackedAcross (*packed_across)(DType type, bool linear, bool fused, int channels);

  /// The means of 2x2 pixels. It touches no element past these. Integers round half up, and floats
  /// are added and then scaled; or the `other_way`, half to even, and scaled and then added.
  void (*halve)(DType type, int channels, bool other_way, const Halved& rows);
};

const Blend& blend();

}  // namespace foveal::cpu
