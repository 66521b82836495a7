#include "cpu/mosaic_reads.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/move_rows.hpp"
#include "gpu/kernels/mosaic_pixel.h"

namespace foveal::cpu {
namespace {

/// `x` counts from the mosaic's own first column.
std::array<std::uint32_t, 4> colours_at(const Cursor& row, std::int64_t x) {
  const int inner = dialect::inner_position(static_cast<int>(x), row.mosaic.phase);
  std::array<std::uint32_t, 4> colours;
  dialect::demosaic_pixel(colours.data(), row.row + inner * row.step, row.down.pitch,
                          static_cast<int>(row.step), dialect::parity_of(inner, row.mosaic.phase),
                          row.mosaic.odd);
  return colours;
}

void put_colour(std::uint32_t colour, std::int64_t size, void* elements, std::int64_t index) {
  auto* to = static_cast<std::uint8_t*>(elements) + index * size;
  size == 1 ? std::memcpy(to, &colour, 1) : std::memcpy(to, &colour, 2);
}

}  // namespace

Cursor mosaic_row(std::uint8_t* first, const Place& place, std::int64_t y) {
  const int inner = dialect::inner_position(static_cast<int>(y), place.phase_y);
  return {first + inner * place.row,
          place.step,
          0,
          {place.row},
          {place.phase_x, dialect::parity_of(inner, place.phase_y)}};
}

void read_mosaic_pixel(const Cursor& row, std::int64_t x, int channels, std::uint8_t* pixel) {
  const auto colours = colours_at(row, x + row.phase);
  for (int c = 0; c < channels; ++c) put_colour(colours[c], row.step, pixel, c);
}

void read_mosaic_run(const Cursor& row, std::int64_t x, int count, int channels,
                     const std::array<void*, 4>& planes) {
  constexpr std::int64_t kPiece = 512;
  constexpr std::int64_t kMargin = 64;
  const std::int64_t size = row.step;
  x += row.phase;
  const std::int64_t inner_first = std::max<std::int64_t>(x, 1);
  const std::int64_t inner_end = std::min<std::int64_t>(x + count, (row.mosaic.phase >> 1) + 1);
  // Three rows and three planes.
  alignas(64) std::array<std::array<std::uint8_t, 2 * kPiece + 4 * kMargin>, 6> lines;
  const auto line = [&](int i) { return lines[i].data() + kMargin; };
  for (std::int64_t first = inner_first; first < inner_end; first += kPiece) {
    const std::int64_t length = std::min(kPiece, inner_end - first);
    // The routine starts at a sample of the row's own colour.
    const std::int64_t early =
        dialect::parity_of(static_cast<int>(first), row.mosaic.phase) ^ row.mosaic.odd;
    for (int i = 0; i < 3; ++i) {
      std::memcpy(line(i) + (early - 1) * size,
                  row.row + (i - 1) * row.down.pitch + (first - 1) * size, (length + 2) * size);
    }
    mosaic_interpolator(static_cast<int>(size))(
        {line(0), line(1), line(2)},
        {line(3 + 2 * row.mosaic.odd), line(4), line(5 - 2 * row.mosaic.odd)}, length + early);
    for (int c = 0; c < 3; ++c) {
      std::memcpy(static_cast<std::uint8_t*>(planes[c]) + (first - x) * size,
                  line(3 + c) + early * size, length * size);
    }
  }
  for (const auto& [first, end] :
       {std::pair{x, inner_first}, {std::max(inner_end, inner_first), x + count}}) {
    for (std::int64_t at = first; at < end; ++at) {
      const auto colours = colours_at(row, at);
      for (int c = 0; c < 3; ++c) put_colour(colours[c], size, planes[c], at - x);
    }
  }
  if (channels == 4) std::memset(planes[3], 0xff, count * size);
}

}  // namespace foveal::cpu
