#include "gpu/stencil/bands.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "core/arithmetic.hpp"

namespace foveal::gpu {
namespace {

/// Appends a quad for each of 32 threads. `weight(row, part, byte)` is for one of 16 rows, and one
/// of the eight bytes that each of its four threads has.
template <class Weight>
void add_matrix(std::vector<std::uint32_t>& words, Weight weight) {
  for (int i = 0; i < 4 * 32; ++i) {
    std::uint32_t& word = words.emplace_back();
    for (int byte = 0; byte < 4; ++byte)
      word |= weight(i / 16 + i % 2 * 8, i / 4 % 4, i % 4 / 2 * 4 + byte) << 8 * byte;
  }
}

}  // namespace

bool has_bands(const stencil::Filter& filter) {
  if (!filter.exact || filter.input != DType::uint8 || filter.result != DType::uint8) return false;
  if (filter.kind == stencil::Filter::Kind::sum) return true;
  if (!filter.separable) return false;
  const auto across = std::span(filter.weights).first(filter.window.width);
  const auto [least, most] = std::ranges::minmax(filter.weights);
  return least >= 0 && most < 256 && std::accumulate(across.begin(), across.end(), 0.0F) <= 257;
}

WeightBands bands_of(const stencil::Filter& filter, int channels, int skipped) {
  const stencil::Window& window = filter.window;
  const auto weight = [&](int first, int count, int tap) -> std::uint32_t {
    if (tap < 0 || tap >= count) return 0;
    return filter.weights.empty() ? 1 : static_cast<std::uint32_t>(filter.weights[first + tap]);
  };
  WeightBands bands{static_cast<int>(divide_up(skipped + 16 + (window.width - 1) * channels, 32)),
                    static_cast<int>(divide_up(31 + window.height, 32)),
                    {}};
  for (int i = 0; i < 2 * bands.down; ++i) {
    add_matrix(bands.words, [&](int row, int part, int byte) {
      // Sums across come to a thread in twos, from each eight rows.
      const int from = i / 2 * 32 + byte / 2 * 8 + 2 * part + byte % 2;
      return weight(window.width, window.height, from - i % 2 * 16 - row);
    });
  }
  for (int step = 0; step < bands.across; ++step) {
    add_matrix(bands.words, [&](int row, int part, int byte) {
      // In this order of the columns, a thread ends with four that are adjacent.
      const int column = row % 8 / 2 * 4 + row / 8 * 2 + row % 2;
      const int distance = 32 * step + 8 * part + byte - skipped - column;
      return distance % channels == 0 ? weight(0, window.width, distance / channels) : 0;
    });
  }
  return bands;
}

}  // namespace foveal::gpu
