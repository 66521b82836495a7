// Launch shapes of the patterns in ops/moves.hpp.
#include "ops/moves.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "gpu/kernels/packing.h"

namespace foveal::gpu {
namespace {

/// The most local memory that the pixels of a turned tile take.
constexpr int kTurnTileBytes = 16 << 10;
constexpr int kWidenedRowPixels = 128;
/// Of a thread. One, and four, took 2% to 6% longer on an H100.
constexpr int kPickedRows = 2;
constexpr int kShiftedRowBytes = 64;

/// Kernels number their threads in an int.
std::int64_t groups_for(std::int64_t threads) {
  if (threads > std::numeric_limits<int>::max() - kThreads) {
    fail("this image is too large for one GPU kernel; pass it in parts");
  }
  return divide_up(threads, kThreads);
}

/// For the moves that steps fuse after: the shape of a map over all that they read and write.
LaunchShape map_shape(const MoveRequest& request) {
  const Kernel& kernel = request.kernel;
  Kernel map;
  // The pixels in between fill whole words too.
  Operand between = kernel.samples.front();
  between.buffer = request.plan.scratch_buffer();
  between.places = {{0, 0, 0, between.pixel_bytes(), 0, 0}};
  map.after.inputs = {between};
  for (const Program* program : {&kernel.before, &kernel.after})
    map.after.inputs.insert(map.after.inputs.end(), program->inputs.begin(), program->inputs.end());
  map.outputs = kernel.outputs;
  map.batch = kernel.batch;
  map.extents = kernel.result_extents;
  LaunchShape shape = choose_launch_shape(request.plan, map, request.traits);
  shape.alignments.erase(shape.alignments.begin());
  reserve_descriptors(kernel, shape);
  return shape;
}

/// Makes spans of a plain source and the result whole vectors, where a map would take half that.
void widen_spans(const MoveRequest& request, LaunchShape& shape) {
  const Kernel& kernel = request.kernel;
  if (!kernel.reads_plainly() || !kernel.writes_plainly() ||
      shape.span * kernel.outputs.front().pixel_bytes() != 24)
    return;
  // The ends of short rows would take more threads than their spans.
  if (kernel.extents.front().width < kWidenedRowPixels) return;
  shape.span *= 2;
  const std::array operands{&kernel.before.inputs.front(), &kernel.outputs.front()};
  const auto has_vectors = [&](const Operand* one) {
    return stepping_of(*one) == Stepping::dense && row_alignment(request.plan, *one) == 16;
  };
  shape.aligned = std::all_of(operands.begin(), operands.end(), has_vectors);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    shape.alignments[i] =
        shape.aligned ? 16 : std::min(shape.alignments[i], size_of(operands[i]->type));
  }
}

/// `launch`, with the files that read and write spans before its own.
PatternWork reading_spans(const MoveRequest& request, LaunchShape shape, PatternLaunch launch) {
  launch.files.insert(launch.files.begin(), "kernels/source_span.h");
  if (!request.kernel.samples.empty())
    launch.files.insert(launch.files.begin(), "kernels/result_span.h");
  launch.options += fmt::format("#define PLAIN {}\n", request.kernel.reads_plainly() ? 1 : 0);
  return {std::move(shape), {std::move(launch)}};
}

/// For kernels/inner_spans.h. The inner part of the result's rows starts at `first` and leaves
/// `ends` pixels in all.
PatternWork fill_inner_spans(const MoveRequest& request, LaunchShape shape, PatternLaunch launch,
                             int first, int ends) {
  for (std::size_t i = 0; i < shape.tilings.size(); ++i) {
    const Extent& source = request.kernel.extents[i];
    const Extent& size = request.kernel.result_extents[i];
    const std::int64_t columns = std::max<std::int64_t>(size.width - ends, 0) / shape.span;
    dialect::Tiling& tiling = shape.tilings[i] = tiling_of(size, columns);
    tiling.x = {static_cast<int>(source.width), 0, first, tiling.width - ends, 0, 0};
    tiling.y.source = static_cast<int>(source.height);
    tiling.edge_groups = static_cast<int>(groups_for(size.height * (ends + 2L * shape.span)));
    launch.groups = std::max(launch.groups, tiling.edge_groups + groups_for(columns * size.height));
  }
  launch.files.emplace_back("kernels/inner_spans.h");
  return reading_spans(request, std::move(shape), std::move(launch));
}

}  // namespace

PatternWork shape_move(const MoveRequest& request, const moves::Extend& how) {
  LaunchShape shape = map_shape(request);
  widen_spans(request, shape);
  const std::vector<Operand>& sources = request.kernel.before.inputs;
  for (std::size_t i = 0; i < sources.size() && how.left % shape.span != 0; ++i) {
    shape.alignments[i] = std::min(shape.alignments[i], size_of(sources[i].type));
  }
  PatternLaunch launch{"extend",
                       {"kernels/border.h", "kernels/extend.h"},
                       "",
                       0,
                       {how.value.begin(), how.value.end()}};
  launch.parameters.insert(launch.parameters.end(), {how.top, static_cast<int>(how.border)});
  return fill_inner_spans(request, std::move(shape), std::move(launch), how.left,
                          how.left + how.right);
}

PatternWork shape_move(const MoveRequest& request, const moves::Mosaic& how) {
  return fill_inner_spans(request, map_shape(request),
                          {"mosaic", {"kernels/mosaic.h"}, "", 0, {how.x, how.y}}, 1, 2);
}

PatternWork shape_move(const MoveRequest& request, const moves::Turn& /*how*/) {
  LaunchShape shape = map_shape(request);
  const Operand& result = request.kernel.samples.front();
  const int bytes = result.pixel_bytes();
  int side = 128;
  while (side * side * bytes > std::min(kTurnTileBytes, request.traits.local_bytes * 3 / 4))
    side /= 2;
  const int stack = std::max(4 / (bytes & -bytes), 1);
  PatternLaunch launch{"turn",
                       {"kernels/turn.h"},
                       fmt::format("#define SIDE {}\n#define STACK {}\n#define SAMPLE_BYTES {}\n",
                                   side, stack, size_of(result.type)),
                       0,
                       {}};
  const bool vectors = request.kernel.writes_plainly() &&
                       row_alignment(request.plan, request.kernel.outputs[0]) == 16;
  launch.options += fmt::format("#define ROWS_OF_VECTORS {}\n", vectors ? 1 : 0);
  for (std::size_t i = 0; i < shape.tilings.size(); ++i) {
    const Extent& size = request.kernel.extents[i];
    shape.tilings[i] = tiling_of(size, divide_up(vectors ? size.width : size.height, side));
    launch.groups =
        std::max(launch.groups, divide_up(size.width, side) * divide_up(size.height, side));
  }
  return reading_spans(request, std::move(shape), std::move(launch));
}

PatternWork shape_move(const MoveRequest& request, const moves::Subsample& how) {
  LaunchShape shape = span_shape(request.plan, request.kernel, request.traits, true);
  const int rows = how.packing == PACK_QUARTERS || how.packing == PACK_PAIRS ? 2 : 1;
  PatternLaunch launch{"subsample",
                       {"kernels/packing.h", "kernels/subsample.h"},
                       fmt::format("#define PACKING {}\n", how.packing),
                       0,
                       {}};
  for (std::size_t i = 0; i < shape.tilings.size(); ++i) {
    const Extent& size = request.kernel.extents[i];
    const std::int64_t columns =
        size.width / shape.span + size.width % shape.span / (how.packing == PACK_WHOLE ? 1 : 2);
    shape.tilings[i] = tiling_of(size, columns);
    launch.groups = std::max(launch.groups, groups_for(columns * size.height / rows));
  }
  return reading_spans(request, std::move(shape), std::move(launch));
}

PatternWork shape_move(const MoveRequest& request, const moves::PickRows& how) {
  const Kernel& kernel = request.kernel;
  const Extent& size = kernel.extents.front();
  const int element = kernel.outputs.front().pixel_bytes();
  std::int64_t bits = size.width * element;
  bool dense = true;
  LaunchShape shape;
  Kernel::for_each_operand(kernel, [&](const Operand& operand) {
    const int alignment = row_alignment(request.plan, operand);
    shape.alignments.push_back(std::min(alignment, operand.pixel_bytes()));
    if (&operand == &kernel.after.inputs[1]) return;
    bits |= alignment;
    dense = dense && stepping_of(operand) == Stepping::dense;
  });
  const int bytes = dense ? static_cast<int>(bits & -bits) : 1;
  const bool shifted = dense && bytes < 8 && size.width * element >= kShiftedRowBytes &&
                       size.width * element < 1 << 30;
  const int unit = shifted ? 16 / element : bytes < 4 ? 1 : std::max(bytes / element, 1);
  const std::int64_t units = divide_up(size.width, unit) + (shifted ? 1 : 0);
  const auto threads = std::bit_ceil<unsigned>(std::min<std::int64_t>(units, kThreads));
  const std::int64_t across = divide_up(units, threads);
  shape.tilings = {tiling_of(size, 1)};
  shape.spans = kPickedRows;
  PatternLaunch launch{
      "pick_rows",
      {"kernels/pick_rows.h"},
      fmt::format("#define UNIT {}\n#define SHIFTED {:d}\n", unit, shifted),
      across * divide_up(size.height, kThreads / threads * shape.spans),
      {how.length, how.count, std::countr_zero(threads), static_cast<int>(across)}};
  return {std::move(shape), {std::move(launch)}};
}

}  // namespace foveal::gpu
