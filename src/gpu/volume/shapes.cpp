// Launch shapes of the lines, stretch and unfold patterns.
#include "gpu/volume/launch.hpp"

namespace foveal::gpu {
namespace {

using dialect::Division;
using volume::inner_axis;
using volumes::Launch;
using volumes::plane_run;

/// The most elements of a line that a thread keeps.
constexpr int kMaxKeptElements = 32;

}  // namespace

PatternWork shape_volume(const VolumeRequest& request, const volume::Lines& how) {
  Launch launch(request);
  const int team = how.lanes();
  launch.threads = std::max(team == 1 ? 64 : 256, team);
  const int each = static_cast<int>(round_up(divide_up(how.length, team), 4));
  const int keep = each <= kMaxKeptElements ? each : 0;
  Dims counts = volume::join_positions(request.kernel, request.shape);
  counts[3] = 1;

  // Eight threads of a team take a whole sector of memory between them.
  const std::vector<int> sources = launch.operands_of(0);
  const bool adjacent = !sources.empty() && inner_axis(launch.operand(sources.front())) == 3;
  const bool can_stage = 1 && team < 8 && how.length > 1 && counts[0] * counts[1] == 1;
  const bool stage_source = can_stage && adjacent;
  const bool stage_result =
      can_stage && !how.greatest && inner_axis(request.kernel.outputs.front()) == 3;
  for (int i = 0; (stage_source || stage_result) && i < launch.operand_count(); ++i) {
    const Place& place = launch.operand(i).places[0];
    const int size = size_of(launch.operand(i).type);
    if (place.step == size && place.row == 1L * size * how.length) launch.mark_packed(i);
  }
  launch.define("TEAM", team);
  launch.define("KEEP", keep);
  launch.define("ADJACENT", adjacent);
  launch.define("STAGE_SOURCE", stage_source);
  launch.define("STAGE_RESULT", stage_result);
  launch.define("SHARES", !how.greatest);
  launch.define("POSITION", how.greatest == volume::Greatest::position);
  const auto reciprocal = static_cast<std::uint32_t>(divide_up(1L << 32, how.length));
  const Division division = launch.divide(counts, {3, 2, 1, 0}, 1);
  return launch.finish(
      "lines", {"kernels/volume/scalars.h", "kernels/volume/decay.h", "kernels/volume/lines.h"},
      dialect::LineWork{division, how.length, reciprocal, how.rate}, launch.threads / team);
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
    rows = launch.rows_for(counts, 2, how.linear && axis == 3 ? 8 : 4);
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
