// What goes into a pillar encoder, and what comes out of it: pillar_features and scatter_to_bev.
#include <algorithm>

#include "core/arithmetic.hpp"
#include "gpu/kernels/lidar/voxels.h"
#include "ops/lidar/cloud.hpp"

namespace foveal {
namespace dialect {
namespace {

void write_pillar(const PillarsArrays* a, const PillarsNumbers* n, int pillar) {
  for (int axis = 0; axis < 3; ++axis) find_origins(a, n, 3 * pillar + axis);
  float* to = floats(a->features) + i64{pillar} * n->max_points * n->features;
  const int count = points_in(a, n, pillar);
  for (int point = 0; point < count; ++point) {
    for (int k = 0; k < n->features; ++k) *to++ = feature_of(a, n, pillar, point, k);
  }
  std::fill_n(to, (n->max_points - count) * n->features, 0);
}

void claim_in_order(const CanvasArrays* a, const CanvasNumbers* n, int /*row*/) {
  std::fill_n(ints(a->pillars), round_up(n->width * n->height, CANVAS_CELLS), -1);
  for (int row = 0; row < count_of(a->count, a->features.rows); ++row) claim_cell(a, n, row);
}

template <class Element>
void paint_run_of(const CanvasArrays* a, const CanvasNumbers* n, int run) {
  using ops::clouds::kRun;
  const int cells = n->width * n->height, first = run * kRun, length = min(kRun, cells - first);
  std::array<int, kRun> used;
  int count = 0;
  for (int cell = first; cell < first + length; ++cell) {
    used[count] = cell;
    count += ints(a->pillars)[cell] >= 0 ? 1 : 0;
  }
  for (int channel = 0; channel < n->channels; ++channel) {
    Element* plane = reinterpret_cast<Element*>(a->canvas.start) + i64{channel} * cells;
    std::fill_n(plane + first, length, 0);
    for (const int cell : std::span(used).first(count))
      plane[cell] = feature_bits(a, ints(a->pillars)[cell], channel, sizeof(Element));
  }
}

void paint_run(const CanvasArrays* a, const CanvasNumbers* n, int run) {
  n->size == 4 ? paint_run_of<u32>(a, n, run) : paint_run_of<u16>(a, n, run);
}

}  // namespace
}  // namespace dialect

namespace ops::clouds {
namespace {

/// An int32 tensor with exactly the batch's axis and `shape`.
RoutineInput index_input(const Call& call, std::string_view name, Batch batch, const Dims& shape) {
  const NodeRef& x = call.tensor(name);
  if (x->dtype != DType::int32 || x->list || x->shape() != batch.with(shape)) {
    fail("{} must be int32 {}, as voxelize gives it, got {}", name, batch.with(shape),
         describe(*x));
  }
  return {x, shape.size()};
}

NodeRef build_features(const Call& call) {
  const NodeRef& points = call.tensor("voxels");
  if (!call["counts"] || points->list || points->dtype != DType::float32 ||
      (points->rank() != 3 && points->rank() != 4) || points->shape().back() < 3) {
    fail(
        "voxels must be a record as voxelize gives it, with float32 (pillars, points, columns), "
        "got {}",
        describe(*points));
  }
  const Batch batch = Batch::of(*points, 3);
  const std::int64_t* shape = points->shape().end() - 3;
  const std::int64_t features = call.integer("features");
  if (features != shape[2] + 5 && features != shape[2] + 6) {
    fail("points of {} columns give {} features, or {} with the offset in z, got {}", shape[2],
         shape[2] + 5, shape[2] + 6, features);
  }
  if (shape[1] * features > kMaxRows) fail("a pillar has at most 2^30 features in all");
  Routine routine = cloud_routine(
      "Pillars", "kernels/lidar/voxels.h",
      dialect::PillarsNumbers{grid_of(call), static_cast<int>(shape[1]), static_cast<int>(shape[2]),
                              static_cast<int>(features)});
  routine.over_gpu_rows("find_origins", 3 * shape[0]);
  routine.over_gpu_rows("write_features", shape[0] * divide_up(shape[1] * features, 4));
  routine.on_host<dialect::write_pillar>(shape[0], {.grain = 256});
  return routine.apply(
      batch,
      {{points, 3},
       index_input(call, "counts", batch, {shape[0]}),
       index_input(call, "coords", batch, {shape[0], 3})},
      {{DType::float32, {shape[0], shape[1], features}}, {DType::float32, {shape[0], 6}}})[0];
}

NodeRef build_scatter(const Call& call) {
  const Rows features(call, "features", 1, "a pillar's channels");
  if (features.node->list) fail("features must be one array, not a list");
  const dialect::Cells grid = grid_of(call);
  const std::int64_t cells = cell_count(grid);
  if (grid.sizes[2] != 1 || cells > kMaxRows) {
    fail("the grid must be of at most 2^30 pillars, one cell high, got {} cells",
         fmt::join(grid.sizes, " x "));
  }
  const Batch batch = features.batch;
  const DType type = features.node->dtype;
  const std::int64_t spans = divide_up(cells, CANVAS_CELLS);
  Routine routine =
      cloud_routine("Canvas", "kernels/lidar/voxels.h",
                    dialect::CanvasNumbers{grid.sizes[0], grid.sizes[1],
                                           static_cast<int>(features.columns), size_of(type)});
  routine.over_gpu_rows("clear_cells", spans);
  routine.over_gpu_rows("claim_cell", features.rows, 2);
  routine.over_gpu_rows("paint_cells", spans * divide_up(features.columns, CANVAS_CHANNELS), -1,
                        128);
  routine.on_host<dialect::claim_in_order>();
  routine.on_host<dialect::paint_run>(divide_up(cells, kRun), {.grain = 4});
  return routine.apply(batch,
                       {{features.node, 2},
                        index_input(call, "coords", batch, {features.rows, 3}),
                        count_input(call, batch)},
                       {{type, {features.columns, grid.sizes[1], grid.sizes[0]}},
                        {DType::int32, {spans, CANVAS_CELLS}}})[0];
}

const Operator& pillar_features() {
  static const Operator op{
      "lidar.pillar_features",
      "Each point's columns, its offset from its pillar's mean, and that from the centre.\n\n"
      "`voxels` is what `voxelize` gives. `features` is the points' columns plus 5, or plus 6 with "
      "the centre's z. Unused places are zero.",
      {{"voxels", Kind::planes},
       {"counts", Kind::chroma},
       {"coords", Kind::chroma},
       {"grid", Kind::array},
       Parameter{"features", Kind::integer}.keyword()},
      build_features};
  return op;
}

const Operator& scatter_to_bev() {
  static const Operator op{
      "lidar.scatter_to_bev",
      "Puts (pillars, channels) features on a (channels, y, x) canvas of zeros.\n\n"
      "`coords` are (z, y, x), as `voxelize` gives them. Those outside the grid are left out.",
      {{"features", Kind::tensor},
       {"coords", Kind::tensor},
       {"grid", Kind::array},
       optional_array("count")},
      build_scatter};
  return op;
}

const std::array kPillarListings{Listing(pillar_features), Listing(scatter_to_bev)};

}  // namespace
}  // namespace ops::clouds

Tensor lidar::pillar_features(const Voxels& voxels, const Grid& grid,
                              const PillarFeaturesOptions& options, const Tensor& out) {
  return invoke(ops::clouds::pillar_features(),
                {voxels.points, voxels.counts, voxels.coords, ops::clouds::grid_values(grid),
                 options.features},
                out);
}

Tensor lidar::scatter_to_bev(const Tensor& features, const Tensor& coords, const Grid& grid,
                             const ScatterOptions& options, const Tensor& out) {
  return invoke(ops::clouds::scatter_to_bev(),
                {features, coords, ops::clouds::grid_values(grid), options.count}, out);
}

}  // namespace foveal
