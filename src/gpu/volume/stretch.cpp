// Launch shapes of the stretch pattern.
#include "gpu/volume/launch.hpp"

namespace foveal::gpu {
namespace {

using dialect::Division;
using volumes::Launch;
using volumes::plane_run;

// Measured on an H100.
constexpr int kStretchLeadBytes = 3 << 20;

}  // namespace

PatternWork shape_volume(const VolumeRequest& request, const volume::Stretch& how) {
  Launch launch(request);
  launch.threads = how.greatest ? 64 : 128;
  Dims counts = request.shape;
  int rows = 0;
  int part_columns = 0;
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
    // Short runs leave a thread too little to do in a row.
    const int parts = launch.span <= 2 ? 4 / launch.span : 1;
    launch.define("PARTS", parts);
    counts[3] = divide_up(counts[3], parts);
    part_columns = static_cast<int>(counts[3]) * (axis == 3 ? launch.span : 1);
    // Of a thread. Parts across channels write far apart, which only blending makes up for.
    const int results = parts == 1   ? (how.linear && axis == 3 ? 64 : 32)
                        : axis == 3  ? 32
                        : how.linear ? 64
                                     : 16;
    rows = launch.rows_for(counts, 2, std::min(results / (launch.span * parts), 32));
  }
  counts[2] = divide_up(counts[2], rows);
  launch.define("LINEAR", how.linear);
  launch.define("SPREAD", how.spread());
  Division division = launch.divide(counts, launch.memory_order(), rows);
  if (how.y.source <= how.y.result) {
    division.lead = launch.lead({request.shape[0], how.channels, how.y.source, how.x.source},
                                divide_up(division.threads, launch.threads), kStretchLeadBytes);
  }
  return launch.finish("stretch", {"kernels/volume/stretch.h"},
                       dialect::StretchWork{division, how.y, how.x, how.channels, part_columns});
}

}  // namespace foveal::gpu
