// Launch shapes of the lines pattern.
#include "gpu/volume/launch.hpp"

namespace foveal::gpu {
namespace volumes {
namespace {

// Measured on an H100.
constexpr int kLinesLeadBytes = 6 << 20;
/// For elements that lie apart, so that the lines of a work-group fill two sectors of memory.
constexpr int kWideThreads = 512;
constexpr int kMostThreads = 1024;

/// As in kernels/volume/lines.h.
enum class Pass : std::uint8_t { whole, tally, finish };

bool has_adjacent_elements(const Launch& launch) {
  const std::vector<int> sources = launch.operands_of(0);
  return !sources.empty() && inner_axis(launch.operand(sources.front())) == 3;
}

/// `teams` is how many a line has.
PatternWork shape_pass(const VolumeRequest& request, const volume::Lines& how, Pass pass,
                       int teams) {
  Launch launch(request);
  const int team = how.lanes();
  const std::int64_t each = divide_up(how.part_length(), team);
  const auto keep = static_cast<int>(each < 4 ? each : round_up(each, 4));
  Dims counts = volume::join_positions(request.kernel, request.shape);
  const Dims whole{request.shape[0], request.shape[1], request.shape[2], how.length};
  counts[3] = teams;

  const bool adjacent = has_adjacent_elements(launch);
  // A large team takes whole sectors of memory by itself.
  const auto can_stage = [&](const Operand& one) {
    return team * size_of(one.type) <= 32 && how.length > 1 && how.parts() == 1 &&
           launch.is_packed(one, whole);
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
  const bool wide = !adjacent && team == kLanes && request.traits.large_groups &&
                    counts.product() * team >= 2L * kWideThreads * request.traits.compute_units;
  launch.threads = std::max(small  ? 64
                            : wide ? kWideThreads
                                   : kThreads,
                            pass == Pass::whole ? teams * team : 1);

  launch.define("PASS", static_cast<int>(pass));
  launch.define("PARTED", how.parts() > 1);
  launch.define("TEAM", team);
  launch.define("KEEP", keep);
  launch.define("ADJACENT", adjacent);
  launch.define("STAGE_SOURCE", stage_source);
  launch.define("STAGE_RESULT", stage_result);
  launch.define("SHARES", !how.greatest);
  launch.define("POSITION", how.greatest == volume::Greatest::position);
  launch.define_pieces();
  const int members = launch.threads / team;
  Division division = launch.divide(counts, adjacent ? Order{3, 2, 1, 0} : Order{2, 3, 1, 0}, 1);
  const std::int64_t groups = divide_up(division.threads, members);
  const bool in_order =
      adjacent || (!launch.operands_of(0).empty() &&
                   how.part_length() * strides_of(launch.operand(0))[3] < kLinesLeadBytes / 2);
  if (in_order && !stage_source && pass != Pass::finish) {
    division.lead = launch.lead(whole, groups, kLinesLeadBytes);
    // Large work-groups load and compute in turns, so each asks for what follows it on its unit.
    if (launch.threads > kThreads && !how.greatest)
      division.lead.later = request.traits.compute_units * kMostThreads / launch.threads;
  }
  return launch.finish(
      "lines",
      {"kernels/volume/pieces.h", "kernels/volume/scalars.h", "kernels/volume/decay.h",
       "kernels/volume/teams.h", "kernels/volume/lines.h"},
      dialect::LineWork{division, how.length, how.part_length(), how.parts(), how.rate,
                        padding(launch.operand(0)), padding(output)},
      members);
}

}  // namespace
}  // namespace volumes

PatternWork shape_volume(const VolumeRequest& request, const volume::Lines& how) {
  using volumes::Pass;
  const std::int64_t lines = request.shape[0] * request.shape[1] * request.shape[2];
  const auto teams = static_cast<int>(std::bit_ceil<unsigned>(how.parts()));
  // A large work-group saves reading a line again for its shares, but few of those leave the GPU
  // idle.
  const bool large =
      !how.greatest && request.traits.large_groups && 2 * lines >= request.traits.compute_units;
  if (teams == 1 || (volumes::has_adjacent_elements(volumes::Launch(request)) &&
                     teams * how.lanes() <= (large ? volumes::kMostThreads : kThreads))) {
    return volumes::shape_pass(request, how, Pass::whole, teams);
  }
  PatternWork work = volumes::shape_pass(request, how, Pass::tally, how.parts());
  work.launches.push_back(
      volumes::shape_pass(request, how, Pass::finish, how.greatest ? 1 : how.parts()).launches[0]);
  // A quad holds two tallies.
  work.shape.table_quads = divide_up(lines * how.parts(), 2);
  return work;
}

}  // namespace foveal::gpu
