// Copies many rows in one call. On short ones, a call of memcpy for each takes several times as
// long.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/pixels.hpp"

namespace foveal::cpu {

/// A number for the planes, the rows and the columns of a box.
using Triple = std::array<std::int64_t, 3>;

/// Two boxes of `counts` elements. Strides are in bytes.
struct Move {
  const std::uint8_t* from;
  Triple from_strides;
  std::uint8_t* to;
  Triple to_strides;
  Triple counts;
  /// From each row of the source to one that will be needed soon, if that is known.
  std::int64_t ahead = 0;

  /// Calls `visit(from, to)` with the start of each row.
  template <class Visit>
  [[gnu::always_inline]] void for_each_row(Visit visit) const {
    const Move own = *this;
    for (std::int64_t i = 0; i < own.counts[0]; ++i) {
      const std::uint8_t* source = own.from + i * own.from_strides[0];
      std::uint8_t* target = own.to + i * own.to_strides[0];
      for (std::int64_t y = 0; y < own.counts[1]; ++y)
        visit(source + y * own.from_strides[1], target + y * own.to_strides[1]);
    }
  }
};

/// For dense rows of elements of `size` bytes. It touches nothing outside the boxes.
void copy_rows(const Move& move, int size);

/// It asks for as many rows after these.
inline void copy_rows(const RowPairs& rows, std::int64_t bytes) {
  copy_rows({rows.from,
             {0, rows.from_pitch, 1},
             rows.to,
             {0, rows.to_pitch, 1},
             {1, rows.count, bytes},
             rows.count * rows.from_pitch},
            1);
}

}  // namespace foveal::cpu
