// The steps that fuse after a Pattern (plan/pattern.hpp), a piece of a row at a time.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/small_vector.hpp"
#include "cpu/row_finder.hpp"
#include "cpu/strips.hpp"

namespace foveal::cpu {

/// A kernel's `after` program, which reads the pattern's results from arrays.
class AfterChain {
 public:
  /// Each result is an array of packed pixels or, if `planar`, an array for each channel.
  explicit AfterChain(const Kernel& kernel, bool planar = false);

 private:
  friend class AfterRows;

  const Kernel& kernel_;
  /// Of each array.
  std::vector<int> pixel_bytes_;
  /// Absent if the arrays are the outputs.
  std::optional<Chain> chain_;
};

/// One thread's memory for writing results.
class AfterRows {
 public:
  /// A piece has up to `height` rows of `capacity` pixels. If `streamed`, as is_streamed() advises,
  /// the outputs are complete once this is gone.
  AfterRows(const AfterChain& chain, const Memory& memory, std::int64_t capacity,
            bool streamed = false, int height = 1);

  /// Where to put each array's pixels from (x, y) of image `n`. They may be the output's own
  /// memory, so they have no alignment and nothing past them may be written.
  std::span<std::uint8_t* const> open(std::int64_t n, std::int64_t y, std::int64_t x) {
    n_ = n;
    y_ = y;
    x_ = x;
    for (std::size_t k = 0; k < arrays_.size() && own_.empty(); ++k)
      arrays_[k] = outputs_[k].row(n, y) + x * chain_.pixel_bytes_[k];
    return arrays_;
  }
  /// The bytes from one row of the open piece to the next, in array `k`.
  std::int64_t pitch(std::size_t k) const {
    return own_.empty() ? outputs_[k].pitch() : own_pitch(k);
  }
  /// Finishes the first `count` pixels in so many rows of the open piece.
  void close(std::int64_t count, int height = 1) {
    if (!own_.empty()) close_own(count, height);
  }
  /// Whether the arrays are Workspaces instead, with room for whole blocks.
  bool has_own_arrays() const { return !own_.empty(); }

 private:
  std::int64_t own_pitch(std::size_t k) const;
  void close_own(std::int64_t count, int height);

  const AfterChain& chain_;
  const Memory& memory_;
  std::int64_t capacity_;
  std::optional<Strips> strips_;
  /// Empty if there are strips.
  SmallVector<RowFinder, 2> outputs_;
  std::vector<Workspace> own_;
  std::vector<Streamer> streamers_;
  SmallVector<std::uint8_t*, 4> arrays_;
  /// Where the open piece starts.
  std::int64_t n_ = 0;
  std::int64_t y_ = 0;
  std::int64_t x_ = 0;
};

}  // namespace foveal::cpu
