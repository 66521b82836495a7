// Runs a chain of stages along a row, over strips that stay in cache.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cpu/chain.hpp"
#include "cpu/streamer.hpp"

namespace foveal::cpu {

/// One thread's memory for running a chain.
class Strips {
 public:
  /// If `streamed`, dense outputs go around the caches, so they are complete once this is gone.
  explicit Strips(const Chain& chain, bool streamed = false);

  /// Set these before run().
  std::span<Cursor> inputs;
  std::span<Cursor> outputs;
  /// The resampled row, an array per channel, each in a Workspace.
  std::array<const std::uint8_t*, 4> samples{};
  /// The bytes from one row of them to the next, for run_rows().
  std::int64_t sample_pitch = 0;

  /// Positions `x` up to `x + count`.
  void run(std::int64_t x, std::int64_t count);
  /// The same in several rows. `seek(k)` sets all of the above for row k, with each Cursor's
  /// `down`.
  template <class Seek>
  void run_rows(std::int64_t x, std::int64_t count, std::int64_t rows, Seek seek) {
    x *= chain_.positions_;
    count *= chain_.positions_;
    for (std::int64_t k = 0, most = 0; k < rows; k += most) {
      seek(k);
      if (chain_.positions_ > 1) step_by_elements();
      if (k == 0) most = rows == 1 ? 1 : rows_at_once(x, count, rows);
      most == 1 ? run(x, count) : run_joined(x, count, std::min(most, rows - k));
    }
  }

 private:
  void step_by_elements();
  // These two are in short_rows.cpp.
  std::int64_t rows_at_once(std::int64_t x, std::int64_t count, std::int64_t rows) const;
  void run_joined(std::int64_t x, std::int64_t count, std::int64_t rows);

  void run_strip(std::int64_t x, int count);
  /// Takes as many positions as the operands let it with nothing but the last call, and says how
  /// many. There is at least a block.
  std::int64_t run_one_pass(std::int64_t x, std::int64_t count);
  /// The same for a Regrouping.
  std::int64_t regroup(const Chain::Regrouping& how, std::int64_t x, std::int64_t count);
  void split(const Chain::Transfer& load, const Cursor& cursor, std::int64_t x, int count);
  /// For pixels that are not packed. Says whether the slots changed.
  bool fetch(std::size_t input, std::int64_t x, int count);
  void store(std::size_t output, std::int64_t x, int count);
  void pack_table(const Chain::Lookup& lookup, const std::uint8_t* table);
  void look_up(const Chain::Call& call, int count);
  std::uint8_t* own(int slot) const;

  const Chain& chain_;
  int strip_;
  /// The strips, and then what the spans hold.
  Workspace memory_;
  std::span<void*> arrays_;
  /// For each slot that holds a packed table, where that came from.
  std::span<const std::uint8_t*> packed_from_;
  /// For each input, the one pixel that fills its strips, if any.
  std::span<const std::uint8_t*> filled_from_;
  /// Whether the results of the lasting calls fill their strips.
  bool lasting_filled_ = false;
  /// One for each output, or none.
  std::vector<Streamer> streamers_;
  /// For short rows, end to end.
  std::optional<Workspace> joined_;
};

}  // namespace foveal::cpu
