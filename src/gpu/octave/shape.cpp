// The launch shape of ops/geometry/octave.hpp.
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "gpu/pattern_launch.hpp"
#include "ops/geometry/octave.hpp"

namespace foveal {
namespace {

/// Result rows that a thread makes. On an H100, more threads beat more rows or longer spans.
constexpr int kRows = 2;

/// One axis of the result. Its inner part has whole units that read only pixels of the source.
dialect::Axis inner_axis(bool doubles, std::int64_t source, std::int64_t result, int first,
                         int unit, int read_past) {
  const std::int64_t usable = source - read_past;
  const std::int64_t end = std::min(doubles ? 2 * usable : usable / 2, result);
  const std::int64_t count = std::max<std::int64_t>(end - first, 0) / unit * unit;
  return {static_cast<int>(source), 0, first, static_cast<int>(count), 0, 0};
}

}  // namespace

gpu::PatternWork Octave::on_gpu(const Plan& plan, const Kernel& kernel,
                                const gpu::Traits& traits) const {
  const int bytes = kernel.samples.front().pixel_bytes();
  const gpu::SpanRange sources = gpu::span_range(kernel.before.inputs);
  const gpu::SpanRange results = gpu::result_spans(kernel);
  const int least = std::max({sources.least, results.least, gpu::word_span(kernel.samples)});
  const int wanted = bytes <= 3 ? 4 : bytes <= 12 ? 2 : 1;
  const int span = std::max(least, std::min({wanted, sources.most, results.most}));
  // Where no span suits all operands, the frame is everything.
  const bool inner = span <= std::min(sources.most, results.most) && span * bytes <= 32;
  const bool plain = kernel.reads_plainly();
  const int made = doubles_ ? 2 * span : span;

  gpu::PatternWork work;
  gpu::LaunchShape& shape = work.shape =
      inner ? gpu::fusing_shape(plan, kernel, plain && !doubles_ ? 2 * span : span,
                                kernel.writes_plainly() ? made : span)
            : gpu::fusing_shape(plan, kernel, 1, 1);
  shape.span = span;
  gpu::PatternLaunch& launch = work.launches.emplace_back();
  for (std::size_t i = 0; i < kernel.extents.size(); ++i) {
    const Extent& source = kernel.extents[i];
    const Extent& size = kernel.result_extents[i];
    dialect::Axis x = inner_axis(doubles_, source.width, size.width, made, made,
                                 static_cast<int>(divide_up(round_up(bytes, 4), bytes)));
    dialect::Axis y = inner_axis(doubles_, source.height, size.height, 1, 1, 1);
    if (!inner || x.count == 0 || y.count == 0) x.count = y.count = 0;
    const std::int64_t frame = size.width * size.height - 1L * x.count * y.count;
    const std::int64_t threads = x.count / made * divide_up(y.count, kRows);
    if (std::max(frame, threads) > std::numeric_limits<int>::max() - gpu::kThreads)
      fail("this image is too large for one GPU kernel; pass it in parts");
    dialect::Tiling& tiling = shape.tilings.emplace_back(gpu::tiling_of(size, x.count / made));
    tiling.x = x;
    tiling.y = y;
    tiling.edge_groups = static_cast<int>(divide_up(frame, gpu::kThreads));
    launch.groups = std::max(launch.groups, tiling.edge_groups + divide_up(threads, gpu::kThreads));
  }
  launch.entry = "octave";
  launch.files = {"kernels/source_span.h", "kernels/result_span.h", "kernels/border.h",
                  "kernels/octave/binomial.h", "kernels/octave/octave.h"};
  launch.options =
      fmt::format("#define DOUBLES {:d}\n#define ROWS {}\n#define PLAIN {:d}\n#define INNER {:d}\n",
                  doubles_, kRows, plain, inner);
  const bool trades = doubles_ && inner && kernel.writes_plainly() && !shape.aligned &&
                      kRows * gpu::kThreads * made * bytes < traits.local_bytes;
  launch.options += fmt::format("#define TRADES {:d}\n", trades);
  launch.parameters = {static_cast<int>(border_)};
  return work;
}

}  // namespace foveal
