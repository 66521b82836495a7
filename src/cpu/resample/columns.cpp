#include "cpu/resample/columns.hpp"

#include <bit>
#include <cstring>

#include "cpu/mosaic_reads.hpp"

namespace foveal::cpu {
namespace {

/// Copies kBytes from every `stride`th column.
template <std::size_t kBytes>
void copy_runs(Cursor cursor, int shift, std::span<const int> columns, std::size_t stride,
               std::int64_t ahead, std::uint8_t* to) {
  const std::uint8_t* row = cursor.row;
  std::size_t i = 0;
  if (shift == 0 && cursor.step * stride == kBytes) {
    // One wide move beats two narrow ones, wherever the row goes on for another pixel or two.
    std::size_t wide = columns.size();
    while (wide > 0 && columns[wide - 1] + 2 > columns.back()) wide -= stride;
    const bool apart = (columns.back() - columns.front()) * kBytes > 16 * columns.size();
    for (; i + 4 * stride <= wide; i += 4 * stride, to += 4 * kBytes) {
#pragma GCC unroll 4
      for (std::size_t k = 0; k < 4; ++k) {
        const std::uint8_t* from = row + columns[i + k * stride] * cursor.step;
        if (k == 0 || apart) __builtin_prefetch(from + ahead, 0, 2);
        std::memcpy(to + k * kBytes, from, std::bit_ceil(kBytes));
      }
    }
  }
  for (; i < columns.size(); i += stride, to += kBytes) {
    std::memcpy(to, row + ((columns[i] + cursor.phase) >> shift) * cursor.step, kBytes);
  }
}

template <std::size_t... kSizes>
auto copier(std::size_t bytes) {
  decltype(&copy_runs<1>) found = nullptr;
  ((found = bytes == kSizes ? copy_runs<kSizes> : found), ...);
  return found;
}

}  // namespace

void fetch_columns(const Operand& operand, const Cursor& cursor, Columns columns,
                   std::int64_t ahead, std::uint8_t* packed) {
  if (operand.mosaic) {
    for (const int column : columns.list) {
      read_mosaic_pixel(cursor, column, operand.channels, packed);
      packed += operand.pixel_bytes();
    }
    return;
  }
  const bool dense = operand.shift_x == 0 && cursor.step == operand.pixel_bytes();
  const std::size_t run = dense && columns.in_pairs ? 2 : 1;
  copier<1, 2, 3, 4, 6, 8, 12, 16, 24, 32>(run * operand.pixel_bytes())(
      cursor, operand.shift_x, columns.list, run, ahead, packed);
}

}  // namespace foveal::cpu
