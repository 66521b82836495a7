// Dividing the pixels of a kernel's images among tasks, for patterns that read each pixel once.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/arithmetic.hpp"
#include "cpu/bands.hpp"
#include "cpu/prefetch.hpp"
#include "cpu/source_rows.hpp"
#include "plan/graph.hpp"

namespace foveal::cpu {

/// The most pixels in one read of a Run. What is computed for them stays in the first cache.
inline constexpr int kPiecePixels = 3072;

/// Rows up to this long are read several at a time.
inline constexpr int kShortRowPixels = 256;

/// The pixels from `first` up to `end` of an image, in raster order.
struct Run {
  std::int64_t image;
  std::int64_t width;
  std::int64_t first;
  std::int64_t end;
  std::int64_t longest_piece = kPiecePixels;

  /// Calls `use(x, y, count)` for pieces of rows.
  template <class Use>
  void for_each_piece(Use use) const {
    for_each_block([&](auto x, auto y, int count, int /*height*/) { use(x, y, count); }, 0);
  }
  /// The same with a `height` too, since whole rows of up to `short_row` pixels go together.
  template <class Use>
  void for_each_block(Use use, int short_row = kShortRowPixels) const {
    if (first >= end) return;
    std::int64_t x = first % width;
    std::int64_t y = first / width;
    for (std::int64_t left = end - first; left > 0;) {
      const std::int64_t count = std::min({width - x, left, longest_piece});
      const std::int64_t height = count == width && width <= short_row
                                      ? std::min<std::int64_t>(left, kPiecePixels) / width
                                      : 1;
      use(x, y, static_cast<int>(count), static_cast<int>(height));
      left -= count * height;
      x += count;
      if (x == width) x = 0, y += height;
    }
  }
  /// Calls `use(arrays, pixels)` with what `rows` reads for each block.
  template <class Use>
  void read(SourceRows& rows, Use use) const {
    for_each_block([&](std::int64_t x, std::int64_t y, int count, int height) {
      use(height == 1 ? rows.read(image, y, x, count) : rows.read_rows(image, y, height, x, count),
          count * height);
    });
  }
};

/// Runs of up to `length` pixels, image by image.
inline std::vector<Run> cut_into_runs(const Kernel& kernel, std::int64_t length) {
  std::vector<Run> runs;
  for (std::int64_t n = 0; n < kernel.batch; ++n) {
    const Extent& size = item(kernel.extents, n);
    const std::int64_t pixels = size.width * size.height;
    for (std::int64_t first = 0; first < pixels; first += length) {
      runs.push_back({n, size.width, first, std::min(first + length, pixels)});
    }
  }
  return runs;
}

/// The same for work whose order does not matter. Pixels that lie packed in memory, with no gaps
/// between their rows, are then one row, and each run is one piece.
inline std::vector<Run> cut_into_long_runs(const Kernel& kernel, std::int64_t length) {
  std::vector<Run> runs = cut_into_runs(kernel, length);
  if (!kernel.reads_plainly()) return runs;
  for (Run& run : runs) {
    const Place& place = item(kernel.before.inputs[0].places, run.image);
    if (place.row == run.width * place.step) run.width *= item(kernel.extents, run.image).height;
    run.longest_piece = length;
  }
  return runs;
}

/// Element `i` of a source, which may lie at any address.
template <class T>
[[gnu::always_inline]] inline T element(const std::uint8_t* elements, std::ptrdiff_t i) {
  T value;
  std::memcpy(&value, elements + i * sizeof(T), sizeof(T));
  return value;
}

}  // namespace foveal::cpu
