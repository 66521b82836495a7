// The launches of the patterns that sum or count: reduce, histogram and scan.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "gpu/pattern_launch.hpp"
#include "plan/histogram.hpp"
#include "plan/reduce.hpp"
#include "plan/scan.hpp"

namespace foveal {
namespace gpu::sweeps {
namespace {

// Measured on an H100.
/// Bytes that a thread loads before it computes.
constexpr int kReducedBytesInFlight = 128;
constexpr int kCountedBytesInFlight = 64;
constexpr int kReducingGroupsPerUnit = 4;
/// Few, since each clears and adds up its own counters.
constexpr int kCountingGroupsPerUnit = 2;
constexpr int kCounterBytes = 32 << 10;
/// A hand-off saves a launch, which matters only for a few images. It keeps a group of each
/// waiting.
constexpr std::int64_t kMaxHandingImages = 8;
/// A group that sweeps a batch ends sooner than this, so that the last few leave little idle.
constexpr std::int64_t kMaxRounds = 32;

template <class T>
std::string option(std::string_view name, const T& value) {
  return fmt::format("#define {} {}\n", name, value);
}

void require_float64(const Traits& traits, bool needed) {
  if (needed && !traits.float64) {
    fail<DeviceUnavailable>("this device has no float64, which these statistics need; use another");
  }
}

Extent largest(const Kernel& kernel) {
  Extent most{0, 0};
  for (const Extent& size : kernel.extents) {
    most = {std::max(most.width, size.width), std::max(most.height, size.height)};
  }
  return most;
}

std::int64_t most_pixels(const Kernel& kernel) {
  std::int64_t most = 0;
  for (const Extent& size : kernel.extents) most = std::max(most, size.width * size.height);
  return most;
}

LaunchShape sweep_shape(const Plan& plan, const Kernel& kernel, const Traits& traits,
                        int bytes_in_flight) {
  LaunchShape shape = span_shape(plan, kernel, traits);
  int bytes = 0;
  for (const Operand& source : kernel.before.inputs) {
    bytes += shape.span * source.pixel_bytes() >> source.shift_x;
  }
  shape.spans =
      std::clamp(bytes_in_flight / std::max(bytes, 1), 1, kernel.before.steps.empty() ? 8 : 4);
  return shape;
}

/// For each of `parts` of `pixels` each: enough to fill the device, and all equally busy.
int sweep_groups(const LaunchShape& shape, std::int64_t pixels, std::int64_t parts, int wanted) {
  const std::int64_t loads = divide_up(pixels + 1, 1L * shape.span * shape.spans * kThreads);
  const std::int64_t rounds = std::min(divide_up(loads * parts, wanted), kMaxRounds);
  return static_cast<int>(divide_up(loads, rounds));
}

std::string_view kernel_type(DType type) {
  if (type == DType::int32) return "u32";  // which may wrap
  return type == DType::int64 ? "i64" : type == DType::float32 ? "float" : "double";
}

}  // namespace
}  // namespace gpu::sweeps

gpu::PatternWork Reduce::on_gpu(const Plan& plan, const Kernel& kernel,
                                const gpu::Traits& traits) const {
  using namespace gpu::sweeps;
  require_float64(traits, how.float_sums || (how.statistic >= dialect::kNormL1 &&
                                             how.statistic <= dialect::kNormInf));
  gpu::PatternWork work{sweep_shape(plan, kernel, traits, kReducedBytesInFlight), {}};
  const int used = std::min(groups, sweep_groups(work.shape, most_pixels(kernel), kernel.batch,
                                                 kReducingGroupsPerUnit * traits.compute_units));
  const bool hand_off = traits.hand_offs && !kernel.ragged && kernel.batch <= kMaxHandingImages;
  const Program& source = kernel.before;
  const bool plain_bytes = source.results.size() == 1 && source.steps.empty() &&
                           source.inputs.size() == 1 && source.inputs[0].pixel_bytes() == 1 &&
                           source.inputs[0].shift_x == 0 &&
                           gpu::stepping_of(source.inputs[0]) != gpu::Stepping::still;
  gpu::PatternLaunch launch{
      "reduce",
      {"kernels/tallies.h", "kernels/sweep.h", "kernels/tally_image.h", "kernels/reduce.h"},
      option("REDUCTION", fmt::format("{}, {}, {}, {}", how.statistic, how.float_pixels,
                                      how.float_sums, how.float32_moments)) +
          option("PLAIN_BYTES", +plain_bytes) + option("MASKED", +masked) +
          option("HAND_OFF", +hand_off) + option("VALUES", values()) +
          option("RESULT_BYTES", size_of(kernel.outputs[1].type)),
      used,
      {used, 0}};
  work.launches.push_back(launch);
  if (used > 1 && hand_off) {
    work.shape.table_quads +=
        divide_up(kernel.batch * used * channels * sizeof(dialect::Tally), sizeof(dialect::Quad));
  } else if (used > 1) {
    launch.groups = launch.parameters[1] = 1;
    work.launches.push_back(launch);
  }
  return work;
}

gpu::PatternWork Histogram::on_gpu(const Plan& plan, const Kernel& kernel,
                                   const gpu::Traits& traits) const {
  using namespace gpu::sweeps;
  require_float64(traits, binning == dialect::kEvenBins);
  gpu::PatternWork work{sweep_shape(plan, kernel, traits, kCountedBytesInFlight), {}};
  const bool bytes = type == DType::uint8;
  const int counters = channels * (bytes ? BYTE_LEVELS : bins);
  const int room =
      std::min<int>(kCounterBytes, std::bit_floor<unsigned>(traits.local_bytes - 64)) / 4;
  const int copy_bits = std::clamp<int>(std::bit_width<unsigned>(room / counters), 1, 6) - 1;
  work.shape.arena_words = bytes ? counters << copy_bits : counters <= room ? room : 0;
  if (tiles() > 1) work.shape.spans = 1;
  const int per_unit = kCountingGroupsPerUnit * (tiles() > 1 || !bytes ? 3 : 1);
  const int used = sweep_groups(work.shape, most_pixels(kernel) / tiles(), kernel.batch * tiles(),
                                per_unit * traits.compute_units);

  gpu::PatternLaunch launch{
      "histogram",
      {"kernels/bins.h", "kernels/border.h", "kernels/sweep.h", "kernels/histogram.h"},
      option("BINNING", static_cast<int>(binning)) + option("MASKED", +masked) +
          option("TILED", +(tiles() > 1)) + option("BYTE_COPY_BITS", bytes ? copy_bits : 0),
      divide_up(1L * tiles() * channels * bins, gpu::kThreads),
      {0, bins, tiles_x, tiles_y, copy_bits}};
  for (std::size_t i = 0; i < MAX_LISTED_EDGES; ++i) {
    launch.parameters.push_back(std::bit_cast<int>(i < edges.size() ? edges[i] : INFINITY));
  }
  work.launches.push_back(launch);
  launch.groups = 1L * used * tiles();
  launch.parameters[0] = used;
  work.launches.push_back(launch);
  return work;
}

gpu::PatternWork Levels::on_gpu(const Plan& plan, const Kernel& kernel,
                                const gpu::Traits& traits) const {
  using namespace gpu::sweeps;
  static_assert(gpu::kThreads == BYTE_LEVELS);
  require_float64(traits, levelling != dialect::kEqualized);
  const auto limit = std::bit_cast<std::array<int, 2>>(clip_limit);
  return {gpu::span_shape(plan, kernel, traits),
          {{"levels",
            {"kernels/bins.h", "kernels/levels.h"},
            option("LEVELLING", static_cast<int>(levelling)),
            kernel.extents.front().height,
            {limit[0], limit[1]}}}};
}

gpu::PatternWork TileLookup::on_gpu(const Plan& plan, const Kernel& kernel,
                                    const gpu::Traits& traits) const {
  using namespace gpu::sweeps;
  gpu::LaunchShape shape = gpu::span_shape(plan, kernel, traits, true);
  std::int64_t spans = 0;
  for (const Extent& size : kernel.extents) {
    spans = std::max(spans, divide_up(size.width, shape.span) * size.height);
  }
  return {std::move(shape),
          {{"tile_lookup",
            {"kernels/bins.h", "kernels/sweep.h", "kernels/tile_lookup.h"},
            option("MASKED", 0),
            divide_up(spans, gpu::kThreads),
            {tiles_x, tiles_y}}}};
}

gpu::PatternWork Scan::on_gpu(const Plan& plan, const Kernel& kernel,
                              const gpu::Traits& traits) const {
  using namespace gpu::sweeps;
  const Operand& result = kernel.outputs.front();
  require_float64(traits, sums == DType::float64 || result.type == DType::float64);
  gpu::PatternWork work{gpu::span_shape(plan, kernel, traits), {}};
  const int segment = segment_pixels(result.channels);
  // A shorter span of subsampled pixels may not fill a word, so those are read one by one.
  const auto subsampled = [](const Operand& source) { return source.shift_x != 0; };
  if (std::none_of(kernel.before.inputs.begin(), kernel.before.inputs.end(), subsampled)) {
    work.shape.span = std::min(work.shape.span, segment);
  }
  const bool narrow_parts = sums == DType::int32 || size_of(type) <= (squares ? 1 : 2);
  const std::string options =
      fmt::format("#define Sum {}\n#define Part {}\n#define Result {}\n", kernel_type(sums),
                  narrow_parts && sums != DType::int32 ? "int" : kernel_type(sums),
                  kernel_type(result.type)) +
      option("MASKED", 0) + option("ACROSS", +across) + option("SQUARES", +squares) +
      option("SEGMENT", segment) + option("BAND_ROWS", kBandRows) +
      option("STEP_ROWS", narrow_parts ? 16 : 8);
  const Extent size = largest(kernel);
  const int tiles = static_cast<int>(divide_up(size.width, tile_width(result.channels)));
  for (int phase = 0; phase < 3; ++phase) {
    const std::int64_t groups = phase == 1 ? divide_up(size.width * result.channels, 32)
                                           : tiles * divide_up(size.height, kBandRows);
    work.launches.push_back({"scan",
                             {"kernels/sweep.h", "kernels/scan.h"},
                             options + option("PHASE", phase),
                             groups,
                             {tiles}});
  }
  return work;
}

}  // namespace foveal
