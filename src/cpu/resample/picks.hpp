// Where each output's taps lie in a source row, for fetching them by byte shuffles.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/resample/blend.hpp"

namespace foveal::cpu {

class Picks {
 public:
  /// For bytes. Each output has `pairs` pairs of taps from its `left` on, and the two of a pair are
  /// `apart`. The row has `length` bytes.
  static Picks of_bytes(std::vector<int> left, int length, int apart = 1, int pairs = 1);
  /// For pairs of adjacent floats, in a row of `length` of them.
  static Picks of_floats(std::vector<int> left, int length);

  /// False if the taps of some neighbours do not lie within 16 bytes.
  bool usable() const { return usable_; }
  /// Whether no load passes the row's end.
  bool stays_inside() const { return stays_inside_; }
  PairTables tables(const void* weights = nullptr) const {
    return {offsets_.data(), picks_.data(), static_cast<const std::uint32_t*>(weights)};
  }

 private:
  bool usable_ = true;
  bool stays_inside_ = true;
  std::vector<std::int32_t> offsets_;
  std::vector<std::uint32_t> picks_;
};

}  // namespace foveal::cpu
