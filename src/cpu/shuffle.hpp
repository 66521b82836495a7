// Maps that only move the bytes of packed pixels: copies, mirrors and changes of channels.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "cpu/memory.hpp"
#include "cpu/pixels.hpp"
#include "cpu/streamer.hpp"

namespace foveal::cpu {

/// Where the bytes of a row come from. The result is cut into blocks of 16 bytes, which repeat
/// after a period of whole pixels. Tables go on for as many periods as a vector has blocks.
struct ByteOrder {
  static constexpr int kTableBlocks = 3 * 4;
  static constexpr std::uint8_t kNone = 0x80;
  using Table = std::array<std::uint8_t, 16L * kTableBlocks>;

  /// Negative in a mirror.
  int from_step;
  int to_step;
  /// For each byte of a pixel, the byte of the source's pixel, or kNone for a constant.
  std::array<std::uint8_t, 16> sources;

  /// In a period: 1 or 3.
  int blocks;
  int pixels;
  /// A block picks from so many times 16 bytes: 1 or 2.
  int loads;
  /// So many pixels cover all that a period loads.
  int reach;
  /// Where each block's loads start, in bytes from the first pixel.
  std::array<std::int32_t, kTableBlocks> starts;
  /// Each byte is what it picks from one of the loads, or else its constant.
  std::array<Table, 2> picks;
  Table constants;

  /// The same for permute_bytes(), where each vector picks from two loads of a whole vector.
  bool permutes;
  std::array<std::int32_t, 2L * 3> wide_starts;
  Table wide_picks;
};

class Shuffle {
 public:
  /// If the map is of this kind.
  static std::optional<Shuffle> of(const Kernel& kernel);

  /// Positions `x` up to `x + count` of rows of `width`. `streamer` may be null.
  void run(RowPairs rows, std::int64_t x, std::int64_t count, std::int64_t width,
           Streamer* streamer) const;

  /// Makes `count` pixels of each row, where `room` may be touched. It asks for as many of the
  /// source, from `ahead` bytes on. Some pixels are made twice, so no row is its own source.
  using Routine = void (*)(const ByteOrder& order, const RowPairs& rows, std::int64_t count,
                           std::int64_t room, std::int64_t ahead);

 private:
  ByteOrder order_{};
  /// Null for a plain copy.
  Routine routine_ = nullptr;
};

}  // namespace foveal::cpu
