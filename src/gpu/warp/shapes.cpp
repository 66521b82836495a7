// Launch shapes of the patterns in ops/geometry/warping.hpp.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "gpu/pattern_launch.hpp"
#include "ops/geometry/warping.hpp"

namespace foveal::warping {
namespace {

using gpu::kThreads;

// Measured on an H100.
/// The most that a thread stores at once in one operand.
constexpr int kSpanBytes = 32;
constexpr int kLongestSpan = 4;
/// Holds the source under a 64x64 tile of one word a pixel, at any angle.
constexpr int kArenaWords = 9700;
/// Tiles get shorter until each compute unit has this many.
constexpr int kTilesPerUnit = 6;
/// With at most this many pixels for each compute unit, a thread makes only one.
constexpr int kTinyPixels = 1024;

int choose_span(const Kernel& kernel) {
  int span = kLongestSpan;
  for (const auto* operands : {&kernel.samples, &kernel.outputs}) {
    for (const Operand& operand : *operands) {
      while (span * operand.pixel_bytes() > kSpanBytes) span /= 2;
    }
  }
  const int least =
      std::max(gpu::result_spans(kernel).least, gpu::span_range(kernel.before.inputs).least);
  return std::clamp(least, span, kLongestSpan);
}

}  // namespace

gpu::PatternWork Warp::on_gpu(const Plan& plan, const Kernel& kernel,
                              const gpu::Traits& traits) const {
  const bool maps = how_.positions == Positions::maps;
  std::int64_t pixels = 0;
  for (const Extent& size : kernel.result_extents)
    pixels += size.width * size.height * (kernel.ragged ? 1 : kernel.batch);
  const bool tiny = pixels <= 1L * kTinyPixels * traits.compute_units;
  const int span = tiny ? 1 : choose_span(kernel);
  const int cell_words = static_cast<int>(divide_up(kernel.samples.front().pixel_bytes(), 4));
  const int arena_words = kArenaWords;
  const bool staged = !maps && !tiny && traits.local_bytes > 4 * arena_words + 64;
  const bool reads_spans = staged && gpu::span_range(kernel.before.inputs).least <= span;
  const bool writes_spans = gpu::result_spans(kernel).least <= span;

  gpu::PatternWork work;
  gpu::LaunchShape& shape = work.shape =
      gpu::fusing_shape(plan, kernel, reads_spans ? span : 1, writes_spans ? span : 1);
  shape.span = span;
  shape.spans = kernel.before.steps.empty() ? 6 : 2;
  shape.arena_words = arena_words;
  if (maps) {
    std::vector<int> alignments;
    gpu::align(plan, std::span(kernel.after.inputs).first(2), span, true, alignments);
    std::copy(alignments.begin(), alignments.end(),
              shape.alignments.begin() + std::ssize(kernel.before.inputs));
  }

  // A staged tile is about square, so that the source under it is small at any angle.
  const int across = staged ? (cell_words == 1 ? 64 : 32) / span : 32;
  const int team = staged || tiny ? 8 : 32;
  const int rows_at_once = kThreads / across;
  std::int64_t tile_height = !staged ? 16 : cell_words <= 2 ? 64 : 32;
  const auto tiles_of = [&](const Extent& size) {
    return divide_up(size.width, 1L * across * span) * divide_up(size.height, tile_height);
  };
  if (tiny) tile_height = rows_at_once;
  while (tile_height > rows_at_once && tiles_of(kernel.result_extents.front()) * kernel.batch <
                                           1L * kTilesPerUnit * traits.compute_units) {
    tile_height /= 2;
  }

  gpu::PatternLaunch& launch = work.launches.emplace_back();
  for (std::size_t i = 0; i < kernel.extents.size(); ++i) {
    const Extent& size = kernel.result_extents[i];
    dialect::Tiling& tiling =
        shape.tilings.emplace_back(gpu::tiling_of(size, divide_up(size.width, 1L * across * span)));
    tiling.tile_height = static_cast<int>(tile_height);
    tiling.x.source = static_cast<int>(kernel.extents[i].width);
    tiling.y.source = static_cast<int>(kernel.extents[i].height);
    launch.groups = std::max(launch.groups, tiles_of(size));
  }
  if (launch.groups > std::numeric_limits<int>::max())
    fail("this result is too large for one GPU kernel; make it in parts");

  launch.entry = "warp";
  launch.files = {"kernels/result_span.h", "kernels/border.h",        "kernels/warp/arithmetic.h",
                  "kernels/warp/taps.h",   "kernels/warp/anywhere.h", "kernels/warp/direct.h"};
  if (staged) launch.files.emplace_back("kernels/warp/staged.h");
  launch.files.emplace_back("kernels/warp/warp.h");
  const std::string_view matrix = how_.matrices == 0   ? "IN_OPERAND"
                                  : how_.matrices == 1 ? "IN_PARAMETERS"
                                                       : "IN_TABLES";
  launch.options = fmt::format(
      "#define POSITIONS {}\n#define MATRIX {}\n#define TAPS {}\n#define FAR_POSITION {:.1f}f\n"
      "#define ACROSS {}\n#define TEAM {}\n#define STAGED {:d}\n#define CELL_WORDS {}\n"
      "#define PLAIN {:d}\n#define READS_SPANS {:d}\n#define WRITES_SPANS {:d}\n#define TINY "
      "{:d}\n",
      static_cast<int>(how_.positions), matrix, how_.taps, kFarPosition, across, team, staged,
      cell_words, kernel.reads_plainly(), reads_spans, writes_spans, tiny);
  launch.parameters.assign(kMatrixWords, 0);
  launch.parameters.insert(launch.parameters.end(), how_.value.begin(), how_.value.end());
  launch.parameters.push_back(static_cast<int>(how_.border));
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
