// Launch shapes of the lines, stretch and unfold patterns.
#include "gpu/volume/launch.hpp"

namespace foveal::gpu {
namespace {

using dialect::Division;
using volume::inner_axis;
using volumes::Launch;
using volumes::plane_run;

/// The most elements of a line that a thread keeps.
constexpr std::int64_t kMaxKeptElements = 32;

}  // namespace

PatternWork shape_volume(const VolumeRequest& request, const volume::Lines& how) {
  Launch launch(request);
  const int team = how.lanes();
  const std::int64_t each = divide_up(how.length, team);
  const auto keep =
      static_cast<int>(each < 4 ? each : std::min(round_up(each, 4), kMaxKeptElements));
  Dims counts = volume::join_positions(request.kernel, request.shape);
  const Dims whole{request.shape[0], request.shape[1], request.shape[2], how.length};
  counts[3] = 1;

  const std::vector<int> sources = launch.operands_of(0);
  const bool adjacent = !sources.empty() && inner_axis(launch.operand(sources.front())) == 3;
  // A large team takes whole sectors of memory by itself.
  const auto can_stage = [&](const Operand& one) {
    return team * size_of(one.type) <= 32 && how.length > 1 && launch.is_packed(one, whole);
  };
  const Operand& output = request.kernel.outputs.front();
  const bool stage_source = adjacent && can_stage(launch.operand(0));
  const bool stage_result =
      !how.greatest && request.kernel.outputs.size() == 1 && can_stage(output);
  // Lines of an even number of vectors would all start in the same banks.
  const auto padding = [&](const Operand& one) {
    const int bytes = how.length * size_of(one.type);
    const bool pads = bytes % 32 == 0 && launch.alignment(one) == 16;
    return static_cast<std::uint32_t>(pads ? divide_up(1L << 32, bytes) : 0);
  };
  // Small work-groups spend less time at barriers, but a GPU starts only so many a second.
  const bool small = (stage_source || stage_result) && keep > 8;
  launch.threads = std::max(small ? 64 : kThreads, team);

  launch.define("TEAM", team);
  launch.define("KEEP", keep);
  launch.define("CHUNKS", each > keep);
  launch.define("ADJACENT", adjacent);
  launch.define("STAGE_SOURCE", stage_source);
  launch.define("STAGE_RESULT", stage_result);
  launch.define("SHARES", !how.greatest);
  launch.define("POSITION", how.greatest == volume::Greatest::position);
  launch.define_pieces();
  const Division division = launch.divide(counts, {3, 2, 1, 0}, 1);
  return launch.finish(
      "lines",
      {"kernels/stencil/local.h", "kernels/volume/pieces.h", "kernels/volume/scalars.h",
       "kernels/volume/decay.h", "kernels/volume/lines.h"},
      dialect::LineWork{division, how.length, how.rate, padding(launch.operand(0)),
                        padding(output)},
      launch.threads / team);
}

PatternWork shape_volume(const VolumeRequest& request, const volume::Stretch& how) {
  Launch launch(request);
  launch.threads = 64;
  Dims counts = request.shape;
  int rows = 0;
  if (how.greatest) {
    const int shared = how.y.result >= 6L * how.y.source   ? 8
                       : how.y.result >= 3L * how.y.source ? 4
                                                           : 2;
    launch.define("POSITION", how.greatest == volume::Greatest::position);
    launch.define("ROWS", shared);
    rows = launch.rows_for(counts, 8, 8);
  } else {
    const int axis = plane_run(request);
    const int most = std::min(16 / size_of(request.kernel.outputs.front().type), 8);
    launch.keeps_steady = true;
    launch.choose_runs(axis, most, counts[axis]);
    counts[axis] /= launch.span;
    rows =
        launch.rows_for(counts, 2, std::min((how.linear && axis == 3 ? 64 : 32) / launch.span, 32));
  }
  counts[2] = divide_up(counts[2], rows);
  launch.define("LINEAR", how.linear);
  launch.define("SPREAD", how.spread());
  const Division division = launch.divide(counts, launch.memory_order(), rows);
  return launch.finish("stretch", {"kernels/volume/stretch.h"},
                       dialect::StretchWork{division, how.y, how.x, how.channels});
}

PatternWork shape_volume(const VolumeRequest& request, const volume::Unfold& how) {
  Launch launch(request);
  Dims counts = request.shape;
  launch.choose_runs(3, 4, counts[3]);
  // The taps of a planar window lie far apart, so there neighbouring threads take other windows.
  const std::vector<int> sources = launch.operands_of(0);
  const bool planar = !sources.empty() && inner_axis(launch.operand(sources.front())) == 3;
  const int abreast = !planar || launch.span < 4 || counts[2] < 12 ? 1 : counts[2] < 48 ? 4 : 8;
  launch.define("ABREAST", abreast);
  counts[3] = round_up(counts[3] / launch.span, abreast == 1 ? 1 : kLanes / abreast) * abreast;
  counts[2] = divide_up(counts[2], abreast);
  const int rows = launch.rows_for(counts, 8, 8);
  counts[2] = divide_up(counts[2], rows);
  const Division division = launch.divide(counts, {3, 2, 1, 0}, rows);
  return launch.finish("unfold", {"kernels/volume/unfold.h"},
                       dialect::WindowWork{division, how.y, how.x, how.channels,
                                           static_cast<int>(request.shape[3]), 0, 0});
}

}  // namespace foveal::gpu
