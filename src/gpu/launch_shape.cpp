#include "gpu/launch_shape.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "gpu/kernels/weights.h"

namespace foveal::gpu {
namespace {

using dialect::Axis;
using dialect::Tiling;

// Measured on an H100.
/// Neighbouring threads' stores interleave poorly once a span is longer than this.
constexpr int kMapSpanBytes = 32;
constexpr int kStagedSpanBytes = 64;
/// Pixels of a row that a gathering thread makes.
constexpr int kGatherSpan = 4;
/// Rows that a gathering thread walks, if that still leaves enough work-groups.
constexpr int kGatherRows = 8;
constexpr int kGroupsPerUnit = 10;
constexpr int kWindowArenaBytes = 44 << 10;
/// Batches of kLanes source rows in a window tile: the first rows of each tile are read twice.
constexpr int kWindowBatches = 8;
constexpr int kMaxWindowTileWidth = 128;

constexpr int kVectorBytes = 16;

int unit_of(std::int64_t bytes) {
  return static_cast<int>(std::min<std::int64_t>(bytes & -bytes, kVectorBytes));
}

int span_bytes(const Operand& operand, int span) {
  return span * operand.pixel_bytes() >> operand.shift_x;
}

/// The span at which the widest operand is read in whole vectors, and the others in whole words.
int vector_span(std::span<const Operand> inputs, std::span<const Operand> outputs, int most_bytes) {
  int span = kVectorBytes;
  for (const auto operands : {inputs, outputs}) {
    for (const Operand& operand : operands) {
      span = std::min(
          span, most_bytes / static_cast<int>(std::bit_ceil<unsigned>(operand.pixel_bytes())));
      if (stepping_of(operand) == Stepping::still) continue;
      span = std::min(span, kVectorBytes / unit_of(operand.pixel_bytes()));
    }
  }
  return std::max({span, word_span(inputs), word_span(outputs)});
}

void shape_map(const Plan& plan, const Kernel& kernel, LaunchShape& shape) {
  const std::vector<Operand>& inputs = kernel.after.inputs;
  shape.span = vector_span(inputs, kernel.outputs, kMapSpanBytes);

  std::vector<int> outputs;
  shape.aligned = align(plan, kernel.outputs, shape.span, true, outputs);
  align(plan, inputs, shape.span, shape.aligned, shape.alignments);
  shape.alignments.insert(shape.alignments.end(), outputs.begin(), outputs.end());

  for (const Extent& size : kernel.extents) {
    const std::int64_t columns = size.width / shape.span;
    Tiling& tiling = shape.tilings.emplace_back(tiling_of(size, columns));
    if (!shape.aligned || size.width % shape.span != 0) {
      tiling.edge_groups = static_cast<int>(divide_up(size.height, kThreads / (2 * shape.span)));
    }
    shape.groups =
        std::max(shape.groups, tiling.edge_groups + divide_up(columns * size.height, kThreads));
  }
}

Axis axis_of(const ResampledAxis& axis, std::int64_t count) {
  return {axis.source, axis.target, axis.first, static_cast<int>(count), 0, 1};
}

Tiling tile_gather(const Extent& size, const LaunchShape& shape, std::int64_t tiles_wanted) {
  constexpr int kTeams = kThreads / kLanes;
  Tiling tiling = tiling_of(size, divide_up(size.width, 1L * kLanes * shape.span));
  const std::int64_t most = divide_up(size.height, kTeams) * tiling.columns;
  tiling.tile_width = kLanes * shape.span;
  tiling.tile_height =
      kTeams * static_cast<int>(std::clamp<std::int64_t>(most / tiles_wanted, 1, kGatherRows));
  return tiling;
}

Tiling tile_window(const Extent& size, Axis& x, Axis& y, const Kernel& kernel,
                   const LaunchShape& shape, std::int64_t tiles_wanted) {
  const int window = static_cast<int>(kernel.resampling->window);
  const int channels = static_cast<int>(kernel.before.results.size());
  // A window may start on the last pixel of a word.
  const int reach_x = dialect::window_taps(x, window) + 3;
  const int reach_y = dialect::window_taps(y, window) + 3;
  x.stride = static_cast<int>(divide_up(reach_x, 4));
  y.stride = static_cast<int>(divide_up(reach_y, 4));
  const int ring_groups = static_cast<int>(std::bit_ceil<unsigned>(y.stride + kLanes / 4));
  const auto stage_pitch = [&](std::int64_t width) {
    const std::int64_t pixels =
        divide_up((width - 1) * x.source, x.target) + reach_x + shape.span - 4;
    return static_cast<int>(round_up(pixels, shape.span) / 4 * channels) | 1;
  };
  std::int64_t width = kMaxWindowTileWidth;
  while (width > 1 &&
         1L * kLanes * stage_pitch(width) + width * ((ring_groups * channels | 1) + 4 * x.stride) >
             shape.arena_words) {
    width -= width > kLanes ? kLanes : 1;
  }
  Tiling tiling = tiling_of(size, divide_up(size.width, width));
  tiling.tile_width =
      static_cast<int>(width >= kLanes ? width : divide_up(size.width, tiling.columns));
  tiling.stage_pitch = stage_pitch(tiling.tile_width);
  tiling.ring_groups = ring_groups;

  // As many output rows as some whole number of batches covers.
  const std::int64_t source_rows = divide_up(size.height * y.source, y.target);
  const std::int64_t work = std::max(source_rows, size.height) * tiling.columns / tiles_wanted;
  const std::int64_t batches = std::clamp<std::int64_t>(divide_up(work, kLanes), 1, kWindowBatches);
  const std::int64_t rows = std::max(batches * kLanes, round_up(2L * reach_y, kLanes));
  const std::int64_t covered =
      std::min((rows - reach_y) * y.target / y.source + 1, batches * kLanes);
  tiling.tile_height = static_cast<int>(std::max<std::int64_t>(covered, 1));
  return tiling;
}

void shape_resample(const Plan& plan, const Kernel& kernel, const Traits& traits,
                    LaunchShape& shape) {
  const Resampling& resampling = *kernel.resampling;
  const bool on_chip = resampling.sampling == Sampling::window;
  if (on_chip) {
    shape.span = std::max(vector_span(kernel.before.inputs, {}, kStagedSpanBytes), 4);

    shape.arena_words = std::min(kWindowArenaBytes, traits.local_bytes) / 4;
  } else {
    // A pass of a window loops over its taps for each pixel in turn, so it wants more threads.
    const bool few_taps = resampling.sampling < Sampling::window && size_of(resampling.type) == 1;
    shape.span = std::max(word_span(kernel.outputs), few_taps ? kGatherSpan : 1);
  }
  align(plan, kernel.before.inputs, on_chip ? shape.span : 1, true, shape.alignments);
  align(plan, kernel.after.inputs, 1, true, shape.alignments);
  align(plan, kernel.outputs, on_chip ? 1 : shape.span, true, shape.alignments);

  const std::int64_t tiles_wanted =
      divide_up(1L * kGroupsPerUnit * traits.compute_units, kernel.batch);
  for (std::size_t i = 0; i < kernel.extents.size(); ++i) {
    const Extent& size = kernel.extents[i];
    Axis x = axis_of(resampling.x[i], size.width);
    Axis y = axis_of(resampling.y[i], size.height);
    if (resampling.sampling > Sampling::window) {
      Axis& axis = resampling.sampling == Sampling::window_across ? x : y;
      axis.stride = 1 + (dialect::window_taps(axis, static_cast<int>(resampling.window)) + 1) / 2;
    }
    // An image that the kernel skips may be past the limits of its sampling.
    Tiling tiling = on_chip && size.width != 0
                        ? tile_window(size, x, y, kernel, shape, tiles_wanted)
                        : tile_gather(size, shape, tiles_wanted);
    for (Axis* axis : {&x, &y}) {
      axis->table = static_cast<int>(shape.table_quads);
      shape.table_quads += 1L * axis->count * axis->stride;
    }
    tiling.x = x;
    tiling.y = y;
    shape.tilings.push_back(tiling);
    shape.groups =
        std::max(shape.groups, tiling.columns * divide_up(size.height, tiling.tile_height));
  }
  if (std::max(shape.table_quads, shape.groups) > std::numeric_limits<int>::max()) {
    fail<OutOfMemory>("these images are too large to resample together; pass fewer at once");
  }
}

}  // namespace

int word_span(std::span<const Operand> operands) {
  int span = 1;
  for (const Operand& operand : operands) {
    while (span_bytes(operand, span) % 4 != 0 || span <= operand.shift_x) span *= 2;
  }
  return span;
}

bool align(const Plan& plan, std::span<const Operand> operands, int pixels, bool allowed,
           std::vector<int>& alignments) {
  std::vector<int> found;
  const auto wanted = [&](const Operand& operand) {
    const bool spans = pixels > 1 && stepping_of(operand) == Stepping::dense;
    return unit_of(spans ? span_bytes(operand, pixels) : operand.pixel_bytes());
  };
  for (const Operand& operand : operands) {
    for (const Place& place : operand.places)
      allowed = allowed && (pixels == 1 || place.phase_x == 0);
    found.push_back(row_alignment(plan, operand));
    allowed = allowed && found.back() >= wanted(operand);
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const int size = size_of(operands[i].type);
    alignments.push_back(allowed ? wanted(operands[i]) : found[i] >= size ? size : 1);
  }
  return allowed;
}

Tiling tiling_of(const Extent& size, std::int64_t columns) {
  Tiling tiling{};
  tiling.width = static_cast<int>(size.width);
  tiling.height = static_cast<int>(size.height);
  tiling.columns = static_cast<int>(std::max<std::int64_t>(columns, 1));
  // Exact for every index below 2^31: index / columns = (index * (2^32 + reciprocal)) >> (32 +
  // shift).
  tiling.shift = static_cast<int>(std::bit_width<unsigned>(tiling.columns - 1));
  tiling.reciprocal = static_cast<std::uint32_t>(
      (((std::uint64_t{1} << tiling.shift) - tiling.columns) << 32) / tiling.columns + 1);
  return tiling;
}

Stepping stepping_of(const Operand& operand) {
  const auto all_step = [&](std::int64_t bytes) {
    return std::all_of(operand.places.begin(), operand.places.end(),
                       [&](const Place& place) { return place.step == bytes; });
  };
  if (all_step(operand.pixel_bytes())) return Stepping::dense;
  return all_step(0) ? Stepping::still : Stepping::strided;
}

int row_alignment(const Plan& plan, const Operand& operand) {
  std::int64_t bits = plan.buffers[operand.buffer].misalignment | kVectorBytes;
  const bool strided = stepping_of(operand) == Stepping::strided;
  for (const Place& place : operand.places) {
    bits |= place.offset | place.batch | place.row | (strided ? place.step : 0);
  }
  return unit_of(bits);
}

void reserve_descriptors(const Kernel& kernel, LaunchShape& shape) {
  if (!kernel.ragged) return;
  std::size_t bytes = sizeof(Tiling);
  Kernel::for_each_operand(kernel, [&](const Operand& /*operand*/) { bytes += sizeof(Place); });
  shape.descriptor_quads =
      divide_up(kernel.batch * static_cast<std::int64_t>(bytes), sizeof(dialect::Quad));
  shape.table_quads = shape.descriptor_quads;
}

LaunchShape choose_launch_shape(const Plan& plan, const Kernel& kernel, const Traits& traits) {
  LaunchShape shape;
  reserve_descriptors(kernel, shape);
  if (kernel.resampling) {
    shape_resample(plan, kernel, traits, shape);
  } else {
    shape_map(plan, kernel, shape);
  }
  return shape;
}

}  // namespace foveal::gpu
