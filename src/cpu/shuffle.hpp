// Maps that only move the bytes of packed pixels: copies, mirrors and changes of channels.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "cpu/memory.hpp"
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
};

class Shuffle {
 public:
  /// If the map is of this kind.
  static std::optional<Shuffle> of(const Kernel& kernel);

  /// Positions `x` up to `x + count` of a row of `width`. The next row is `pitch` bytes on.
  struct Piece {
    std::int64_t x, count, width, pitch;
  };
  /// `streamer` may be null.
  void run(const Cursor& from, const Cursor& to, const Piece& piece, Streamer* streamer) const;

 private:
  /// Makes `count` pixels, and may touch `room`. It asks for as many of the source from `ahead` on.
  using Routine = void (*)(const ByteOrder& order, const std::uint8_t* from, std::uint8_t* to,
                           std::int64_t count, std::int64_t room, const std::uint8_t* ahead);

  ByteOrder order_{};
  /// Null for a plain copy.
  Routine routine_ = nullptr;
};

}  // namespace foveal::cpu
