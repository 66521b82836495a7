#pragma once

#include <cstdint>
#include <span>

#include "cpu/resample/blend.hpp"
#include "cpu/strips.hpp"

namespace foveal::cpu {

/// Ascending source columns.
struct Columns {
  std::span<const int> list;
  /// Every second one is the right neighbour of the one before.
  bool in_pairs = false;
  /// How many rows further on they will be wanted next.
  int rows_ahead = 1;
};

/// Copies the pixels at `columns` of one row of `operand` to `packed`. It reads and writes no more.
/// Meanwhile it asks for the same pixels `ahead` bytes further on.
void fetch_columns(const Operand& operand, const Cursor& cursor, Columns columns,
                   std::int64_t ahead, std::uint8_t* packed);

/// The same for several rows of dense pixels at once.
void copy_columns(const CopiedRows& rows, std::span<const int> columns, int pixel_bytes);

}  // namespace foveal::cpu
