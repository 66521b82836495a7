#pragma once

#include <cstdint>
#include <span>

#include "cpu/strips.hpp"

namespace foveal::cpu {

/// Ascending source columns.
struct Columns {
  std::span<const int> list;
  /// Every second one is the right neighbour of the one before.
  bool in_pairs = false;
};

/// Copies the pixels at `columns` of one row of `operand` to `packed`, which is in a Workspace.
void fetch_columns(const Operand& operand, const Cursor& cursor, Columns columns,
                   std::uint8_t* packed);

}  // namespace foveal::cpu
