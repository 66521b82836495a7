// The fused sources of a Pattern (plan/pattern.hpp), a piece of a row at a time.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/small_vector.hpp"
#include "cpu/row_finder.hpp"
#include "cpu/strips.hpp"

namespace foveal::cpu {

/// A kernel's `before` program, with its results grouped into arrays of packed pixels.
class SourceChain {
 public:
  /// Array k has the next `channels[k]` results. With no `channels`, each result is an array.
  explicit SourceChain(const Kernel& kernel, std::vector<int> channels = {});

  /// Whether inputs hold all the arrays.
  bool is_plain() const { return !chain_; }

 private:
  friend class SourceRows;

  struct Array {
    int pixel_bytes;
    /// The input that holds exactly these pixels, or -1 if they are computed.
    int input;
  };
  const Kernel& kernel_;
  std::vector<Array> arrays_;
  std::optional<Chain> chain_;
};

/// One thread's memory for reading sources.
class SourceRows {
 public:
  /// A read takes up to `capacity` pixels.
  SourceRows(const SourceChain& chain, const Memory& memory, std::int64_t capacity);

  /// Each array's `count` pixels from (x, y) of image `n`, until the next read. They may be the
  /// input's own memory, so they have no alignment and nothing past them may be read.
  std::span<const std::uint8_t* const> read(std::int64_t n, std::int64_t y, std::int64_t x,
                                            std::int64_t count) {
    for (Plain& plain : plains_)
      arrays_[plain.array] = plain.rows.row(n, y) + x * plain.pixel_bytes;
    if (strips_) compute(n, y, 1, x, count, nullptr, 0);
    return arrays_;
  }
  /// The same for `height` rows, end to end.
  std::span<const std::uint8_t* const> read_rows(std::int64_t n, std::int64_t y, int height,
                                                 std::int64_t x, std::int64_t count);
  /// Puts those rows of the chain's only array in `room`, `pitch` bytes apart.
  void read_into(std::int64_t n, std::int64_t y, int height, std::int64_t x, std::int64_t count,
                 std::uint8_t* room, std::int64_t pitch) {
    strips_ ? compute(n, y, height, x, count, room, pitch)
            : plains_[0].copy(n, y, height, x, count, room, pitch);
  }
  /// If the chain is plain, sets `rows` to where the first array has `height` rows from (x, y) on.
  bool find(std::int64_t n, std::int64_t y, int height, std::int64_t x, std::uint8_t** rows) {
    if (strips_) return false;
    plains_[0].rows.find(n, y, height, x * plains_[0].pixel_bytes, rows);
    return true;
  }

 private:
  /// An array that an input holds.
  struct Plain {
    std::size_t array;
    int pixel_bytes;
    RowFinder rows;
    /// For rows that do not lie end to end.
    std::optional<Workspace> joined{};

    void copy(std::int64_t n, std::int64_t y, int height, std::int64_t x, std::int64_t count,
              std::uint8_t* room, std::int64_t pitch);
  };

  void compute(std::int64_t n, std::int64_t y, int height, std::int64_t x, std::int64_t count,
               std::uint8_t* room, std::int64_t pitch);

  const SourceChain& chain_;
  const Memory& memory_;
  std::int64_t capacity_;
  std::optional<Strips> strips_;
  SmallVector<Plain, 2> plains_;
  std::vector<Workspace> computed_;
  SmallVector<const std::uint8_t*, 4> arrays_;
};

}  // namespace foveal::cpu
