#include "gpu/layered_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/arithmetic.hpp"

namespace foveal::gpu {
namespace layered {
namespace {

// Measured on an H100.
constexpr int kMostRows = 8;
constexpr int kFewestLayers = 4;
constexpr int kLoadedBytes = 32;
/// Below so many spans, the ends of a row cost more than the spans save.
constexpr int kShortRowSpans = 32;
constexpr int kShortRowPixels = 160;
/// Less work than this takes no longer than its launch either way.
constexpr std::int64_t kFewPixels = 1 << 18;
/// From here on, a launch for each of several kernels costs little.
constexpr std::int64_t kPixelsOfOwnLaunch = 1 << 21;

/// A map in which no step depends on where its pixel lies, and no result is read.
bool is_plain_map(const Kernel& kernel) {
  const auto is_output = [&](const Operand& input) {
    return std::ranges::count(kernel.outputs, input.buffer, &Operand::buffer) != 0;
  };
  return !kernel.pattern && !kernel.resampling && !kernel.ragged &&
         std::ranges::all_of(
             kernel.operands(),
             [](const Operand* one) { return one->shift_x + one->shift_y == 0 && !one->mosaic; }) &&
         std::ranges::all_of(kernel.uniforms, [](const Uniform& one) { return one.period == 1; }) &&
         std::ranges::all_of(kernel.after.steps, [](const Step& one) { return one.formula; }) &&
         std::ranges::none_of(kernel.after.inputs, is_output);
}

struct Layers {
  std::int64_t count;
  /// Of each operand.
  std::vector<std::int64_t> strides;
};

Layers layers_of(std::span<const Kernel> kernels) {
  Layers layers{std::ssize(kernels), {}};
  const std::vector<const Operand*> own = kernels.front().operands();
  const std::vector<const Operand*> next = kernels[kernels.size() > 1 ? 1 : 0].operands();
  for (std::size_t i = 0; i < own.size(); ++i)
    layers.strides.push_back(next[i]->places[0].offset - own[i]->places[0].offset);
  return layers;
}

bool has_short_rows(const Plan& plan, const Kernel& kernel, const Traits& traits) {
  const Extent& size = kernel.extents[0];
  if (size.width > kShortRowPixels || size.height < kMostRows) return false;
  const LaunchShape shape = choose_launch_shape(plan, kernel, traits);
  return shape.tilings[0].edge_groups != 0 && size.width < 1L * kShortRowSpans * shape.span;
}

std::optional<PatternWork> shape_layers(const Plan& plan, const Kernel& kernel,
                                        const Layers& layers) {
  PatternWork work;
  const std::vector<const Operand*> operands = kernel.operands();
  unsigned shared = 0;
  int loaded = 0;
  std::vector<int> strides;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::int64_t stride = layers.strides[i];
    const std::int64_t bits =
        row_alignment(plan, *operands[i]) | operands[i]->pixel_bytes() | stride;
    work.shape.alignments.push_back(static_cast<int>(bits & -bits));
    strides.insert(strides.end(), {static_cast<int>(stride), static_cast<int>(stride >> 32)});
    if (i >= kernel.after.inputs.size()) continue;
    const bool moves = operands[i]->places[0].row != 0;
    shared |= (moves ? 0U : 1U) << i;
    loaded += moves ? operands[i]->pixel_bytes() : 0;
  }
  work.shape.spans = std::clamp(kLoadedBytes / std::max(loaded, 1), 2, kMostRows);
  const auto [width, height] = kernel.extents[0];
  const std::int64_t apart = divide_up(height, work.shape.spans);
  const std::int64_t threads = width * apart * layers.count;
  if (threads > std::numeric_limits<int>::max() - kThreads) return std::nullopt;
  work.shape.tilings = {tiling_of(kernel.extents[0], width)};
  PatternLaunch& launch = work.launches.emplace_back(
      PatternLaunch{"map_pixels",
                    {"kernels/map_pixels.h"},
                    fmt::format("#define SHARED_INPUTS {}\n", shared),
                    divide_up(threads, kThreads),
                    {static_cast<int>(layers.count), static_cast<int>(apart)}});
  launch.parameters.insert(launch.parameters.end(), strides.begin(), strides.end());
  return work;
}

}  // namespace
}  // namespace layered

std::optional<LayeredMap> layered_map(const Plan& plan, std::size_t first, const Traits& traits) {
  using namespace layered;
  const Kernel& kernel = plan.kernels[first];
  if (!is_plain_map(kernel)) return std::nullopt;
  const std::int64_t pixels = kernel.batch * kernel.extents[0].height * kernel.extents[0].width;
  if (pixels == 0) return std::nullopt;
  const bool short_rows = has_short_rows(plan, kernel, traits);
  const bool joins = short_rows || pixels < kPixelsOfOwnLaunch;
  const Layers layers =
      layers_of(std::span(plan.kernels).subspan(first, 1 + (joins ? kernel.later_layers : 0)));
  if (layers.count < kFewestLayers && (!short_rows || pixels < kFewPixels)) return std::nullopt;
  std::optional<PatternWork> work = shape_layers(plan, kernel, layers);
  if (!work) return std::nullopt;
  return LayeredMap{std::move(*work), static_cast<std::size_t>(layers.count)};
}

}  // namespace foveal::gpu
