// Maps that only move the bytes of packed pixels: copies, mirrors and changes of channels.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "cpu/memory.hpp"
#include "cpu/pixels.hpp"
#include "cpu/streamer.hpp"

namespace foveal::cpu {

/// How a block of 16 bytes of the source makes one of the result.
struct ByteOrder {
  static constexpr std::uint8_t kConstant = 0x80;

  /// Negative in a mirror, whose block ends with its first pixel.
  int from_step;
  int to_step;
  /// The whole pixels in both blocks.
  int pixels;
  /// So many pixels cover both blocks.
  int reach;
  /// Each byte of the result is the one that it picks or else, for kConstant, its constant.
  alignas(16) std::array<std::uint8_t, 16> picks;
  alignas(16) std::array<std::uint8_t, 16> constants;
  /// So many pixels of a block make whole words, and `words` picks those from four such blocks.
  int word_pixels;
  std::array<std::int32_t, 16> words;
  /// So many pixels cover four blocks, and 64 bytes of the result.
  int wide_reach;
};

class Shuffle {
 public:
  /// If the map is of this kind.
  static std::optional<Shuffle> of(const Kernel& kernel);

  /// Positions `x` up to `x + count` of rows of `width`. `streamer` may be null.
  void run(RowPairs rows, std::int64_t x, std::int64_t count, std::int64_t width,
           Streamer* streamer) const;

 private:
  /// Makes `count` pixels of each row. It asks for as many of the source, from `ahead` bytes on.
  using Routine = void (*)(const ByteOrder& order, RowPairs rows, std::int64_t count,
                           std::int64_t ahead, Streamer* streamer);

  ByteOrder order_{};
  /// Null for a plain copy.
  Routine routine_ = nullptr;
};

}  // namespace foveal::cpu
