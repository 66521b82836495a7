// What kernels/stencil/matrices.h is told about a filter's weights.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/stencil/filter.hpp"

namespace foveal::gpu {

struct WeightBands {
  /// Steps of 32 elements, and of 32 rows.
  int across;
  int down;
  std::vector<std::uint32_t> words;
};

/// Whether its input, weights and result are bytes, and its sums across have 16 bits.
bool has_bands(const stencil::Filter& filter);
/// A row's first tap lies `skipped` bytes after where its threads start to read.
WeightBands bands_of(const stencil::Filter& filter, int channels, int skipped);

}  // namespace foveal::gpu
