#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "cpu/memory.hpp"
#include "cpu/stencil/mix.hpp"

namespace foveal::cpu {

/// Memory for the latest few of any number of rows.
class Ring {
 public:
  /// At least `reach` rows follow on from any other, even if some then share a slot.
  Ring(int slots, std::int64_t pitch, int reach = 0)
      : slots_(slots), memory_(slots * pitch), table_(slots + std::max(slots, reach)) {
    for (int k = 0; k < std::ssize(table_); ++k)
      table_[k] = k < slots ? memory_.data() + k * pitch : table_[k - slots];
  }

  /// From row `y` on, which is not negative.
  Rows at(int y) const { return {table_.data() + y % slots_}; }
  int slots() const { return slots_; }

 private:
  int slots_;
  Workspace memory_;
  std::vector<std::uint8_t*> table_;
};

}  // namespace foveal::cpu
