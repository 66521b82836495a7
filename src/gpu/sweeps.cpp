// The launches of the patterns that sum or count: reduce and histogram.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/arithmetic.hpp"
#include "gpu/sweeps.hpp"
#include "gpu/tile_counts.hpp"
#include "plan/histogram.hpp"
#include "plan/reduce.hpp"

namespace foveal {
namespace gpu::sweeps {
namespace {

// Measured on an H100.
/// Bytes that a thread loads before it computes.
constexpr int kReducedBytesInFlight = 64;
constexpr int kCountedBytesInFlight = 64;
constexpr int kReducingThreads = 512;
constexpr int kReducingThreadsPerUnit = 1024;
/// Few, since each clears and adds up its own counters.
constexpr int kCountingGroupsPerUnit = 2;
constexpr int kCountingThreads = 1024;
constexpr int kSlicingThreads = 512;
/// With fewer pixels than this, 32 copies of each counter cost more to add up than they save.
constexpr std::int64_t kFewPixels = 8192;
/// Reading an image this often is still quicker than an atomic in global memory for each pixel.
constexpr int kMaxSlices = 16;
constexpr int kCounterBytes = 32 << 10;
constexpr std::int64_t kLargeArenaPixels = 1 << 20;
/// A hand-off saves a launch, which matters only for a few images. It keeps a group of each
/// waiting.
constexpr std::int64_t kMaxHandingImages = 8;
/// A group that sweeps a batch ends about so soon, so that the last few leave little idle.
constexpr std::int64_t kReducingRounds = 8;
constexpr std::int64_t kCountingRounds = 32;

/// A hand-off between the groups of a histogram keeps one waiting for each 32 of this many counts.
constexpr int kMaxHandedCounts = 1024;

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

/// For each of `parts` of `pixels` each, and all equally busy. With `others` more for each part,
/// they fill the device a whole number of times: a few more would run alone.
int sweep_groups(const LaunchShape& shape, int threads, std::int64_t pixels, std::int64_t parts,
                 int wanted_threads, std::int64_t usual_rounds, int others = 0) {
  const std::int64_t loads = divide_up(pixels + 1, 1L * shape.span * shape.spans * threads);
  const std::int64_t wave = std::max(wanted_threads / threads, 1);
  const std::int64_t waves = divide_up(loads * parts, wave * usual_rounds);
  const std::int64_t room = std::max<std::int64_t>(waves * wave / parts - others, 1);
  return static_cast<int>(divide_up(loads, divide_up(loads, room)));
}

/// Fewer and larger work-groups leave less to merge, where there is enough work for each unit.
int sweep_threads(const LaunchShape& shape, const Kernel& kernel, const Traits& traits, int most) {
  const std::int64_t threads = most_pixels(kernel) * kernel.batch / shape.span / shape.spans;
  const bool large = threads >= 1L * most * traits.compute_units * 3 / 4 &&
                     most_pixels(kernel) >= 1L * most * shape.span * shape.spans;
  return traits.large_groups && large ? most : kThreads;
}

/// The words of local memory that a work-group of a histogram counts in.
int counter_room(int counters, bool sliced, bool large, const Traits& traits) {
  const auto floor = [](int bytes) { return static_cast<int>(std::bit_floor<unsigned>(bytes)); };
  if (large) return floor(std::min(traits.large_arena_bytes - 64, 2 * counters)) / 4;
  if (sliced && traits.local_bytes - 64 >= kSixthBytes) return kSixthBytes / 4;
  return std::min(kCounterBytes, floor(traits.local_bytes - 64)) / 4;
}

std::string sweep_options(const Kernel& kernel, bool masked) {
  // Not for lists, which would need twice the kernels.
  return option("MASKED", +masked) +
         option("ONE_ROW", +(!kernel.ragged && kernel.largest().height == 1));
}

}  // namespace
}  // namespace gpu::sweeps

gpu::PatternWork Reduce::on_gpu(const Plan& plan, const Kernel& kernel,
                                const gpu::Traits& traits) const {
  using namespace gpu::sweeps;
  require_float64(traits, how.float_sums || (how.statistic >= dialect::kNormL1 &&
                                             how.statistic <= dialect::kNormInf));
  const bool plain_bytes = !masked && type == DType::uint8 && kernel.reads_plainly();
  // One plain channel needs so few registers that twice the threads fit, each with half the bytes.
  const bool full = !masked && channels == 1 && kernel.reads_plainly();
  const int share = full && traits.large_groups ? 2 : 1;
  gpu::PatternWork work{sweep_shape(plan, kernel, traits, kReducedBytesInFlight / share), {}};
  const int threads = sweep_threads(work.shape, kernel, traits, kReducingThreads * share);
  const bool hand_off =
      traits.hand_offs && !kernel.ragged &&
      kernel.batch <= std::min<std::int64_t>(kMaxHandingImages, traits.compute_units / 2);
  const int used =
      std::min(groups, sweep_groups(work.shape, threads, most_pixels(kernel), kernel.batch,
                                    kReducingThreadsPerUnit * share * traits.compute_units,
                                    kReducingRounds, +hand_off));
  gpu::PatternLaunch launch{
      "reduce",
      {"kernels/bits.h", "kernels/tallies.h", "kernels/sweep.h", "kernels/tally_image.h",
       "kernels/reduce.h"},
      option("REDUCTION", fmt::format("{}, {}, {}, {}", how.statistic, how.float_pixels,
                                      how.float_sums, how.float32_moments)) +
          option("PLAIN_BYTES", +plain_bytes) + option("FULL", +full) +
          sweep_options(kernel, masked) + option("HAND_OFF", +hand_off) +
          option("VALUES", values()) + option("RESULT_BYTES", size_of(kernel.outputs[1].type)),
      used + (used > 1 && hand_off ? 1 : 0),
      {used, 0, width},
      threads};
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
  if (levelled) return tile_levels(*this, *levelled, plan, kernel, traits);
  require_float64(traits, binning == dialect::kEvenBins);
  gpu::PatternWork work{sweep_shape(plan, kernel, traits, kCountedBytesInFlight), {}};
  const bool bytes = type == DType::uint8 || widened;
  const int counters = channels * (bytes ? BYTE_LEVELS : bins);
  const std::int64_t pixels = most_pixels(kernel) / tiles();
  const bool sliced = binning == dialect::kBinPerValue && channels == 1 && !bytes;
  // More room means fewer slices, each of which reads the image.
  const bool large = sliced && traits.large_arena_bytes > 2 * kCounterBytes &&
                     most_pixels(kernel) * kernel.batch >= kLargeArenaPixels;
  const int room = counter_room(counters, sliced, large, traits);
  const auto needed = static_cast<int>(divide_up(counters, room));
  const int slices = sliced && needed <= kMaxSlices ? needed : 1;
  const int copy_bits =
      std::clamp<int>(std::bit_width<unsigned>(room / counters), 1, pixels < kFewPixels ? 3 : 6) -
      1;
  work.shape.arena_words = bytes ? counters << copy_bits : counters <= room * slices ? room : 0;
  const bool local = work.shape.arena_words != 0;
  const bool plain = bytes && tiles() == 1 && kernel.reads_plainly();
  const int most_threads = plain ? kCountingThreads : sliced ? kSlicingThreads : gpu::kThreads;
  const int threads =
      large ? kCountingThreads : sweep_threads(work.shape, kernel, traits, most_threads);
  const int shares = bytes || large ? 1 : slices > 1 ? 2 : 3;
  const int per_unit = std::max(threads, gpu::kThreads * kCountingGroupsPerUnit) * shares;
  const int used = sweep_groups(work.shape, threads, pixels, kernel.batch * tiles() * slices,
                                per_unit * traits.compute_units, kCountingRounds);
  const bool count_per_counter = local && (!bytes || binning == dialect::kBinPerValue);
  const bool alone = used == 1 && count_per_counter;
  const std::int64_t takers = divide_up(1L * channels * bins, 32);
  const bool hand_off =
      traits.hand_offs && count_per_counter && tiles() == 1 && !kernel.ragged &&
      kernel.batch * takers <= std::min(kMaxHandedCounts / 32, traits.compute_units / 2);

  gpu::PatternLaunch launch{"histogram",
                            {"kernels/bins.h", "kernels/border.h", "kernels/sweep.h",
                             "kernels/tile_sweep.h", "kernels/histogram.h"},
                            option("BINNING", static_cast<int>(binning)) +
                                sweep_options(kernel, masked) + option("TILED", +(tiles() > 1)) +
                                option("BYTE_COPY_BITS", bytes ? copy_bits : 0) +
                                option("HAND_OFF", +hand_off) + option("SLICES", slices) +
                                option("BY_VALUE", +bytes) + option("HAS_LARGE_ARENA", +large),
                            divide_up(1L * tiles() * channels * bins, threads),
                            {0, bins, tiles_x, tiles_y, copy_bits, alone},
                            threads};
  if (large) launch.large_arena_bytes = 4 * room + static_cast<int>(sizeof(dialect::Quad));
  for (std::size_t i = 0; i < MAX_LISTED_EDGES; ++i) {
    launch.parameters.push_back(std::bit_cast<int>(i < edges.size() ? edges[i] : INFINITY));
  }
  if (!alone && !hand_off) work.launches.push_back(launch);
  launch.groups = 1L * used * tiles() * slices;
  if (!alone && hand_off) {
    work.shape.table_quads = divide_up(kernel.batch * used * channels * bins, 4);
  }
  launch.parameters[0] = used;
  work.launches.push_back(launch);
  return work;
}

}  // namespace foveal
