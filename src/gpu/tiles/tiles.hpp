// What the launches of the patterns that work tile by tile share.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <functional>

#include "core/arithmetic.hpp"
#include "gpu/pattern_launch.hpp"

namespace foveal::gpu::tiles {

inline constexpr int kTeams = kThreads / kLanes;

using Files = std::vector<std::string_view>;

inline std::string option(std::string_view name, std::int64_t value) {
  return fmt::format("#define {} {}\n", name, value);
}

/// A struct of 32-bit members, as a launch's parameters.
template <class Parameters>
std::vector<int> words_of(const Parameters& parameters) {
  const auto words = std::bit_cast<std::array<int, sizeof(Parameters) / 4>>(parameters);
  return {words.begin(), words.end()};
}

/// The greatest `measure(extent)` among the kernel's images.
template <class Measure>
std::int64_t most(const Kernel& kernel, Measure measure) {
  std::int64_t greatest = 0;
  for (const Extent& size : kernel.extents) {
    greatest = std::max<std::int64_t>(greatest, measure(size));
  }
  return greatest;
}

/// For kernels that reach each operand a pixel at a time. It has no tilings yet.
LaunchShape pixel_shape(const Plan& plan, const Kernel& kernel);

/// The same, but the sources are read in spans, of whole words in each plane of a stage, and if
/// `writes_spans` the first result is written so.
LaunchShape staging_shape(const Plan& plan, const Kernel& kernel, const Traits& traits,
                          bool writes_spans = false);

/// Cuts each image into tiles or, if `covered` is given, the area that it makes of the image's
/// size. Returns the most tiles that an image has.
std::int64_t cut(const Kernel& kernel, LaunchShape& shape, Extent tile,
                 const std::function<Extent(Extent)>& covered = std::identity());

/// The height, a multiple of `least` up to `most`, at which tiles of `width` fill the device with
/// `per_unit` work-groups for each compute unit.
int tile_height(const Kernel& kernel, const Traits& traits, int width, int least, int most,
                int per_unit);

/// `launch`, after kernels/tiles/tile.h.
PatternLaunch tiled(PatternLaunch launch);

/// The same with kernels/tiles/stage.h too, for planes of `plane_bytes`.
PatternLaunch staged(const Kernel& kernel, const LaunchShape& shape, int plane_bytes,
                     PatternLaunch launch);

}  // namespace foveal::gpu::tiles
