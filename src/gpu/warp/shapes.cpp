// Launch shapes of the patterns in ops/geometry/warping.hpp.
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "gpu/pattern_launch.hpp"
#include "ops/geometry/warping.hpp"

namespace foveal::warping {
namespace {

using gpu::kLanes;
using gpu::kThreads;

// Measured on an H100.
/// Source pixels that a thread stages together.
constexpr int kSpan = 4;
/// Spans of one word a pixel that a thread loads at once.
constexpr int kStagedSpans = 6;
/// Holds the source under a 64x64 tile of one word a pixel, at any angle.
constexpr int kArenaWords = 10200;
constexpr int kStagedRows = 64;
constexpr int kDirectRows = 64;
/// Staging work-groups that a compute unit runs at once.
constexpr int kGroupsPerUnit = 5;
/// Tiles get shorter until each compute unit has this many.
constexpr int kLeastTilesPerUnit = 2;
constexpr int kLeastDirectTilesPerUnit = 10;
constexpr int kLongRowPixels = 512;
/// With at most this many pixels for each compute unit, a thread makes only one.
constexpr int kTinyPixels = 1024;
constexpr int kTinyThreads = 64;
/// Source pixels for each of the result, from which a warp is not staged.
constexpr std::int64_t kSparseRatio = 3;

struct Tiles {
  bool tiny;
  bool staged;
  int cell_words;
  int threads;
  /// Of each thread.
  int columns;
  int height;

  std::int64_t across(const Extent& size) const {
    return divide_up(size.width, 1L * columns * kLanes);
  }
  std::int64_t count(const Extent& size) const {
    return across(size) * divide_up(size.height, height);
  }
};

Tiles choose_tiles(const Kernel& kernel, Positions positions, const gpu::Traits& traits) {
  const std::int64_t copies = kernel.ragged ? 1 : kernel.batch;
  const auto in_all = [&](const std::vector<Extent>& sizes, auto each) {
    std::int64_t sum = 0;
    for (const Extent& size : sizes) sum += each(size) * copies;
    return sum;
  };
  const auto area = [](const Extent& size) { return size.width * size.height; };
  const int words = static_cast<int>(divide_up(kernel.samples.front().pixel_bytes(), 4));
  const std::int64_t pixels = in_all(kernel.result_extents, area);
  if (pixels <= 1L * kTinyPixels * traits.compute_units) {
    return {true, false, words, kTinyThreads, 1, kTinyThreads / kLanes};
  }
  // The matrix is not known yet, but a much smaller result suggests one that shrinks. Its taps are
  // too far apart to stage, and their long waits want many threads.
  const std::int64_t ratio = in_all(kernel.extents, area) / pixels;
  if (positions != Positions::maps && ratio >= kSparseRatio)
    return {false, false, words, kThreads, ratio < 2 * kSparseRatio ? 2 : 1, kThreads / kLanes};
  // A staged tile is about square, so that the source under it is small at any angle.
  Tiles tiles{
      false, true, words, kThreads, words == 1 ? 2 : 1, words <= 2 ? kStagedRows : kStagedRows / 2};
  if (positions == Positions::maps ||
      traits.local_bytes < 4 * kArenaWords + 16 * kStagedRows + 128) {
    // Four columns pay only in long rows.
    const bool wide = words == 1 && std::ranges::all_of(kernel.result_extents, [](Extent size) {
                        return size.width >= kLongRowPixels;
                      });
    tiles = {false, false, words, kThreads, wide ? kSpan : 2, kDirectRows};
  }
  const int least = tiles.staged ? kLeastTilesPerUnit : kLeastDirectTilesPerUnit;
  while (tiles.height > kThreads / kLanes && in_all(kernel.result_extents, [&](const Extent& size) {
                                               return tiles.count(size);
                                             }) < 1L * least * traits.compute_units) {
    tiles.height /= 2;
  }
  return tiles;
}

/// Promises aligned spans in the maps, the other inputs and the outputs, if they all have them.
bool align_for_spans(const Plan& plan, const Kernel& kernel, gpu::LaunchShape& shape) {
  if (gpu::result_spans(kernel).least > kSpan) return false;
  for (const Operand& map : std::span(kernel.after.inputs).first(kernel.tables)) {
    if (gpu::stepping_of(map) != gpu::Stepping::dense) return false;
  }
  std::vector<int> alignments = shape.alignments;
  alignments.resize(kernel.before.inputs.size());
  for (const auto* operands : {&kernel.after.inputs, &kernel.outputs}) {
    if (!gpu::align(plan, *operands, kSpan, true, alignments)) return false;
  }
  shape.alignments = std::move(alignments);
  return true;
}

}  // namespace

gpu::PatternWork Warp::on_gpu(const Plan& plan, const Kernel& kernel,
                              const gpu::Traits& traits) const {
  const Tiles tiles = choose_tiles(kernel, how_.positions, traits);
  const bool reads_spans = (tiles.staged || (kernel.reads_plainly() && !tiles.tiny)) &&
                           gpu::span_range(kernel.before.inputs).least <= kSpan;

  gpu::PatternWork work;
  gpu::LaunchShape& shape = work.shape =
      gpu::fusing_shape(plan, kernel, reads_spans ? kSpan : 1, 1);
  shape.span = kSpan;
  const bool spanned = how_.positions == Positions::maps && tiles.columns == kSpan &&
                       align_for_spans(plan, kernel, shape);
  shape.spans = kernel.before.steps.empty() ? std::max(kStagedSpans / tiles.cell_words, 2) : 2;
  shape.arena_words = kArenaWords;
  gpu::PatternLaunch& launch = work.launches.emplace_back();
  for (std::size_t i = 0; i < kernel.extents.size(); ++i) {
    const Extent& size = kernel.result_extents[i];
    dialect::Tiling& tiling = shape.tilings.emplace_back(gpu::tiling_of(size, tiles.across(size)));
    tiling.tile_height = tiles.height;
    tiling.x.source = static_cast<int>(kernel.extents[i].width);
    tiling.y.source = static_cast<int>(kernel.extents[i].height);
    launch.groups = std::max(launch.groups, tiles.count(size));
  }
  if (launch.groups > std::numeric_limits<int>::max() / 2)
    fail("this result is too large for one GPU kernel; make it in parts");

  launch.entry = "warp";
  launch.threads = tiles.threads;
  launch.files = {"kernels/result_span.h", "kernels/border.h",        "kernels/warp/arithmetic.h",
                  "kernels/warp/taps.h",   "kernels/warp/anywhere.h", "kernels/warp/direct.h"};
  if (tiles.staged) launch.files.emplace_back("kernels/warp/staged.h");
  launch.files.emplace_back("kernels/warp/warp.h");
  const std::string_view matrix = how_.matrices == 0   ? "IN_OPERAND"
                                  : how_.matrices == 1 ? "IN_PARAMETERS"
                                                       : "IN_TABLES";
  // With more taps, arithmetic hides the stores of single bytes.
  const Operand& output = kernel.outputs.front();
  const bool rows_of_words = how_.taps == 1 && tiles.staged && kernel.writes_plainly() &&
                             output.pixel_bytes() == 3 && gpu::row_alignment(plan, output) >= 4;
  launch.options = fmt::format(
      "#define POSITIONS {}\n#define MATRIX {}\n#define TAPS {}\n#define FAR_POSITION {:.1f}f\n"
      "#define TINY {:d}\n#define STAGED {:d}\n#define COLUMNS {}\n#define CELL_WORDS {}\n"
      "#define PLAIN {:d}\n#define READS_SPANS {:d}\n#define ROWS_OF_WORDS {:d}\n"
      "#define SPANNED {:d}\n#define MOST_ROWS {}\n",
      static_cast<int>(how_.positions), matrix, how_.taps, kFarPosition, tiles.tiny, tiles.staged,
      tiles.columns, tiles.cell_words, kernel.reads_plainly(), reads_spans, rows_of_words, spanned,
      kStagedRows);

  const auto groups = static_cast<int>(std::max<std::int64_t>(launch.groups, 1));
  const int wave = kGroupsPerUnit * traits.compute_units;
  launch.parameters.assign(kMatrixWords, 0);
  launch.parameters.insert(launch.parameters.end(), how_.value.begin(), how_.value.end());
  launch.parameters.insert(launch.parameters.end(),
                           {static_cast<int>(how_.border), wave / groups, wave % groups, groups});
  if (how_.matrices > 0) work.live_slot = how_.live_slot;
  if (how_.matrices > 1) {
    work.constants.resize(how_.matrices * kMatrixWords);
    launch.parameters[0] = static_cast<int>(shape.descriptor_quads);
  }
  return work;
}

gpu::PatternWork Matrices::on_gpu(const Plan& plan, const Kernel& kernel,
                                  const gpu::Traits& traits) const {
  if (!traits.float64) {
    fail<DeviceUnavailable>(
        "this device has no float64, which it needs to make a warp's matrix; pass the matrix or "
        "angle from the host, or a float32 matrix with inverse=True");
  }
  std::vector<int> parameters(2 * kPivotNumbers);
  parameters.insert(parameters.end(), {form_, rows_});
  return {gpu::span_shape(plan, kernel, traits),
          {{"make_matrices",
            {"kernels/warp/matrices.h", "kernels/warp/make_matrices.h"},
            "",
            1,
            std::move(parameters)}},
          {},
          live_slot_};
}

}  // namespace foveal::warping
