// Runs a chain of stages along a row, over strips that stay in cache.
#pragma once

#include <array>
#include <cstdint>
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

  /// Positions `x` up to `x + count`.
  void run(std::int64_t x, std::int64_t count);

 private:
  void run_strip(std::int64_t x, int count);
  /// Takes as many positions as the operands let it with nothing but the last call, and says how
  /// many. There is at least a block.
  std::int64_t run_one_pass(std::int64_t x, std::int64_t count);
  void split(const Chain::Transfer& load, const Cursor& cursor, std::int64_t x, int count);
  /// For pixels that are not packed. Says whether the slots changed.
  bool fetch(std::size_t input, std::int64_t x, int count);
  void store(std::size_t output, std::int64_t x, int count);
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
};

}  // namespace foveal::cpu
