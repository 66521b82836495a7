#include "cpu/resample/columns.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "cpu/mosaic_reads.hpp"
#include "cpu/pixels.hpp"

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

template <std::size_t kBytes>
void copy_pixels_of(CopiedRows rows, std::span<const int> columns) {
  const auto copy = [&]<std::size_t kMoved>(std::size_t i) {
    const std::size_t at = columns[i] * kBytes;
#pragma GCC unroll 4
    for (int r = 0; r < kPackedRows; ++r)
      std::memcpy(rows.to[r] + i * kBytes, rows.from[r] + at, kMoved);
  };
  std::size_t wide = columns.size();
  while (wide > 0 && columns[wide - 1] == columns.back()) --wide;
  // One wide move beats two narrow ones, wherever both rows go on for another pixel.
  std::size_t i = 0;
  const std::size_t step = wide == 0 ? 1 : (columns.back() - columns.front()) * kBytes / wide + 1;
  for (const std::size_t in_line = 64 / std::max(step, kBytes) + 1; i + in_line <= wide;) {
#pragma GCC unroll 4
    for (int r = 0; r < kPackedRows; ++r) {
      __builtin_prefetch(rows.next[r] + columns[i] * kBytes, 0, 2);
      if (i * kBytes % 64 < in_line * kBytes)
        __builtin_prefetch(rows.to[r] + i * kBytes + rows.to_ahead);
    }
    for (const std::size_t end = i + in_line; i < end; ++i)
      copy.template operator()<std::bit_ceil(kBytes)>(i);
  }
  for (; i < columns.size(); ++i) copy.template operator()<kBytes>(i);
}

/// One pixel of a mosaic costs as much as about this many in a run.
constexpr int kMosaicRunRatio = 32;

/// Interpolates whole runs of a mosaic, and keeps the listed pixels.
template <class T>
void pick_colours(const Cursor& row, std::span<const int> columns, int channels, std::uint8_t* to) {
  constexpr int kRun = 1024;
  std::array<std::array<T, kRun>, 4> planes;
  for (auto column = columns.begin(); column != columns.end();) {
    const int first = *column;
    const auto end = std::lower_bound(column, columns.end(), first + kRun);
    read_mosaic_run(row, first, end[-1] + 1 - first, channels,
                    {planes[0].data(), planes[1].data(), planes[2].data(), planes[3].data()});
    for (; column != end; ++column, to += channels * sizeof(T)) {
      const int at = *column - first;
#pragma GCC unroll 4
      for (int c = 0; c < 4; ++c) {
        if (c < 3 || channels == 4) std::memcpy(to + c * sizeof(T), &planes[c][at], sizeof(T));
      }
    }
  }
}

}  // namespace

void fetch_columns(const Operand& operand, const Cursor& cursor, Columns columns,
                   std::int64_t ahead, std::uint8_t* packed) {
  if (operand.mosaic) {
    const std::span<const int> list = columns.list;
    if (list.back() - list.front() < kMosaicRunRatio * std::ssize(list)) {
      return cursor.step == 1 ? pick_colours<std::uint8_t>(cursor, list, operand.channels, packed)
                              : pick_colours<std::uint16_t>(cursor, list, operand.channels, packed);
    }
    for (const int column : list) {
      read_mosaic_pixel(cursor, column, operand.channels, packed);
      packed += operand.pixel_bytes();
    }
    return;
  }
  const bool dense = operand.shift_x == 0 && cursor.step == operand.pixel_bytes();
  const std::size_t run = dense && columns.in_pairs ? 2 : 1;
  with_pixel_bytes(run * operand.pixel_bytes(), [&]<std::size_t kBytes>() {
    copy_runs<kBytes>(cursor, operand.shift_x, columns.list, run, ahead, packed);
  });
}

void copy_columns(const CopiedRows& rows, std::span<const int> columns, int pixel_bytes) {
  with_pixel_bytes(pixel_bytes,
                   [&]<std::size_t kBytes>() { copy_pixels_of<kBytes>(rows, columns); });
}

}  // namespace foveal::cpu
