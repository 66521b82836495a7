// Counting how often each value occurs in each channel of byte pixels.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "cpu/memory.hpp"

namespace foveal::cpu {

/// One thread's counts.
class ByteCounts {
 public:
  /// About so many `pixels` come between a clear() and its finish().
  ByteCounts(int channels, std::int64_t pixels);

  void clear();
  /// Up to kPiecePixels. A `mask` has a byte for each element, and leaves out those where it is 0.
  void add(const std::uint8_t* pixels, const std::uint8_t* mask, int count);
  void finish();
  /// By value, once finished.
  const std::uint32_t* of_channel(int c) const { return tables_[c].data(); }

 private:
  /// Neighbours are often equal, and would wait for each other at one counter. So byte i counts in
  /// table i % kTables, which belongs to one channel however many there are.
  static constexpr int kTables = 12;

  template <int kUsed>
  void add_to_tables(const std::uint8_t* bytes, const std::uint8_t* mask, int count);
  void add_to_queues(const std::uint8_t* pixels, const std::uint8_t* mask, int count);
  /// Counts and empties those of a channel's queues that hold more than `most` bytes.
  void drain(int c, int most);
  std::uint8_t* queues_of(int c) const;

  int channels_;
  /// If present, bytes wait here in four queues for each channel, and are counted in vectors.
  std::optional<Workspace> queues_;
  std::array<std::array<int, 4>, 4> queued_{};
  int used_tables_;
  /// The padding keeps equal values of different tables from sharing a 4 KiB offset.
  alignas(64) std::array<std::array<std::uint32_t, 256 + 16>, kTables> tables_;
};

}  // namespace foveal::cpu
