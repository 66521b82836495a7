// transform_points, project_points and merge_sweeps.
#include "gpu/kernels/lidar/move.h"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "cpu/prefetch.hpp"
#include "ops/lidar/cloud.hpp"

namespace foveal {
namespace dialect {
namespace {

using ops::clouds::kRun;

/// As move_quad() for adjacent points, two to a vector. It gives the row where it stopped.
int move_pairs(const MoveArrays* a, const Pose& pose, int row, int last) {
  using Lanes = float __attribute__((vector_size(32), aligned(4), may_alias));
  Lanes by[4] = {};
  for (int i = 0; i < 12; ++i) by[i % 4][i / 4] = by[i % 4][4 + i / 4] = pose.m[i / 4][i % 4];
  const Lanes* from = reinterpret_cast<const Lanes*>(element_at(a->points, row, 0, 0));
  Lanes* to = reinterpret_cast<Lanes*>(floats(a->moved) + 4 * i64{row});
  for (; row + 2 <= last; row += 2) {
    cpu::prefetch_ahead(from);
    cpu::prefetch_ahead(to);
    const Lanes in = *from++;
    const Lanes out = by[0] * __builtin_shufflevector(in, in, 0, 0, 0, 0, 4, 4, 4, 4) +
                      by[1] * __builtin_shufflevector(in, in, 1, 1, 1, 1, 5, 5, 5, 5) +
                      by[2] * __builtin_shufflevector(in, in, 2, 2, 2, 2, 6, 6, 6, 6) + by[3];
    *to++ = __builtin_shufflevector(out, in, 0, 1, 2, 11, 4, 5, 6, 15);
  }
  return row;
}

/// As move_by() for rows of adjacent floats, without asking again for each what they are.
int move_floats(const MoveArrays* a, int columns, const Pose pose, int row, int last) {
  const bool lags = is_given(a->lag);
  const float lag = lags ? float_at(a->lag, 0, 0) : 0;
  const Array points = a->points;
  const int width = columns + (lags ? 1 : 0);
  for (float* to = floats(a->moved) + i64{row} * width; row < last; ++row, to += width) {
    const auto* from = reinterpret_cast<const float*>(element_at(points, row, 0, 0));
    cpu::prefetch_ahead(from);
    cpu::prefetch_ahead(to);
    const Point q = moved(&pose, {from[0], from[1], from[2]});
    to[0] = q.x, to[1] = q.y, to[2] = q.z;
#pragma GCC unroll 4
    for (int k = 3; k < MAX_FIELDS && k < columns; ++k) to[k] = from[k];
    if (lags) to[columns] = lag;
  }
  return row;
}

void move_run(const MoveArrays* a, const MoveNumbers* n, int run) {
  const Pose pose = pose_of(a->matrix);
  const int end = min((run + 1) * kRun, max(n->rows, 1));
  int row = run * kRun;
  if (row == 0) move_by(a, n, &pose, row++);
  const int last = min(end, count_of(a->count, a->points.rows));
  if (moves_quads(a, n) && a->points.strides[0] == 16) row = move_pairs(a, pose, row, last);
  if (n->layout.packed == 0 && a->points.strides[1] == 4 && n->layout.columns <= MAX_FIELDS)
    row = move_floats(a, n->layout.columns, pose, row, last);
  for (; row < end; ++row) move_by(a, n, &pose, row);
}

/// Row `sweeps` is the zeros after them.
void copy_sweep(const JoinArrays* a, const JoinNumbers* n, int sweep) {
  int start = 0, found = 0;
  for (int i = 0; i < sweep; ++i) {
    found += int_at(a->counts, i, 0);
    if (found <= n->capacity) start = found;
  }
  float* to = floats(a->points) + i64{start} * n->columns;
  if (sweep == a->counts.rows) {
    std::fill_n(to, (n->capacity - start) * n->columns, 0);
    *ints(a->count) = start, *ints(a->found) = found;
  } else if (const int size = int_at(a->counts, sweep, 0); found + size <= n->capacity) {
    std::copy_n(reinterpret_cast<const float*>(element_at(a->sweeps, sweep, 0, 0)),
                size * n->columns, to);
  }
}

void project_run(const ProjectArrays* a, const ProjectNumbers* n, int run) {
  const Camera camera = camera_of(a);
  for (int row = run * kRun; row < min((run + 1) * kRun, n->rows); ++row)
    project_by(a, n, &camera, row);
}

}  // namespace
}  // namespace dialect

namespace ops::clouds {
namespace {

constexpr std::string_view kMoveFile = "kernels/lidar/move.h";

/// The matrix, or one made of the rotation and the translation; absent if all are.
RoutineInput pose_input(const Call& call, Batch batch) {
  const Given& rotation = call["rotation"];
  const Given& translation = call["translation"];
  if (!rotation && !translation) return array_input(call, "matrix", batch, {{3, 4}, {4, 4}});
  if (call["matrix"]) fail("give either matrix, or rotation and translation");
  const std::vector<RoutineInput> vectors{array_input(call, "rotation", batch, {{3}}),
                                          array_input(call, "translation", batch, {{3}})};
  if (rotation.node || translation.node || rotation.numbers.size() > 3 ||
      translation.numbers.size() > 3) {
    Routine routine = cloud_routine("Pose", kMoveFile, dialect::PoseNumbers{});
    routine.over_rows<dialect::make_pose>("make_pose", 1);
    return {routine.apply(batch, vectors, {{DType::float32, {3, 4}}})[0], 2};
  }
  // The same routine, without a launch.
  const auto vector = [](const Given& given) {
    const auto part = [&](int i) { return given ? static_cast<float>(given.numbers[i]) : 0; };
    return dialect::Point{part(0), part(1), part(2)};
  };
  std::array<float, 12> matrix{};
  dialect::store_pose(vector(rotation), vector(translation), matrix.data());
  return {{nullptr, {matrix.begin(), matrix.end()}}, {3, 4}, 2, DType::float32};
}

/// The moved points, and how many each item has.
std::vector<NodeRef> move(const Call& call, const CloudRows& cloud, RoutineInput pose,
                          RoutineInput lag) {
  const std::int64_t width = cloud.columns + (lag.node ? 1 : 0);
  Routine routine = cloud_routine("Move", kMoveFile,
                                  dialect::MoveNumbers{cloud.layout, static_cast<int>(cloud.rows)});
  const std::int64_t rows = std::max<std::int64_t>(cloud.rows, 1);
  routine.over_gpu_rows("move_point", rows);
  routine.on_host<dialect::move_run>(divide_up(rows, kRun), kRuns);
  return routine.apply(
      cloud.batch,
      {cloud.points(), std::move(pose), std::move(lag), count_input(call, cloud.batch)},
      {{DType::float32, {cloud.rows, width}}, {DType::int32, {}}});
}

NodeRef build_transform(const Call& call) {
  if (!call["matrix"] && !call["rotation"] && !call["translation"])
    fail("give a matrix, or a rotation and a translation");
  const CloudRows cloud(call, "points");
  return cloud.restore(move(call, cloud, pose_input(call, cloud.batch), {})[0]);
}

std::vector<NodeRef> build_project(const Call& call) {
  const CloudRows cloud(call, "points");
  const Batch batch = cloud.batch;
  if (!call["camera"]) fail("camera is required");
  Routine routine = cloud_routine(
      "Project", kMoveFile, dialect::ProjectNumbers{cloud.layout, static_cast<int>(cloud.rows)});
  routine.over_gpu_rows("project_point", cloud.rows);
  routine.on_host<dialect::project_run>(divide_up(cloud.rows, kRun), {.grain = 4});
  return routine.apply(
      batch,
      {cloud.points(), pose_input(call, batch), array_input(call, "camera", batch, {{3, 3}}),
       array_input(call, "distortion", batch, {{4}, {5}, {8}, {12}}), count_input(call, batch)},
      {{DType::float32, {cloud.rows, 2}},
       {DType::float32, {cloud.rows}},
       {DType::boolean, {cloud.rows}}});
}

std::vector<NodeRef> build_merge(const Call& call) {
  constexpr std::int64_t kMaxSweeps = 1024;
  const CloudRows cloud(call, "sweeps");
  const std::int64_t sweeps = cloud.batch.size;
  if (!cloud.batch.present || sweeps < 1 || sweeps > kMaxSweeps) {
    fail("sweeps must be a list or a batch of 1 to {} clouds, got {}", kMaxSweeps,
         describe(*cloud.node));
  }
  if (!call["poses"] || !call["timestamps"]) fail("poses and timestamps are required");
  Routine relate = cloud_routine("Sweeps", kMoveFile, dialect::SweepsNumbers{});
  relate.needs_float64 = true;
  relate.over_rows<dialect::relate_sweep>("relate_sweep", sweeps);
  const std::vector<NodeRef> related = relate.apply(
      {},
      {array_input(call, "poses", {}, {{sweeps, 3, 4}, {sweeps, 4, 4}}, DType::float64),
       array_input(call, "timestamps", {}, {{sweeps}}, DType::float64),
       array_input(call, "world_to_current", {}, {{3, 4}, {4, 4}}, DType::float64)},
      {{DType::float32, {sweeps, 3, 4}}, {DType::float32, {sweeps}}});
  const std::vector<NodeRef> moved = move(call, cloud, {related[0], 2}, {related[1], 0});

  std::int64_t all = 0;
  for (std::int64_t i = 0; i < sweeps; ++i) all += item(cloud.node->shapes, i)[1];
  const std::int64_t capacity = limit_of(call, "max_points", all);
  const std::int64_t width = cloud.columns + 1;
  if (std::max(all, capacity) * width > kMaxRows)
    fail("sweeps hold at most 2^30 numbers, got {} points of {}", std::max(all, capacity), width);
  Routine join = cloud_routine(
      "Join", kMoveFile, dialect::JoinNumbers{static_cast<int>(width), static_cast<int>(capacity)});
  join.over_gpu_rows("join_sweeps", capacity * width / 4 + 1);
  join.on_host<dialect::copy_sweep>(sweeps + 1, {.grain = 1});
  return join.apply({}, {{moved[0], 3}, {moved[1], 1}},
                    {{DType::float32, {capacity, width}}, {DType::int32, {}}, {DType::int32, {}}});
}

const Operator& transform_points() {
  static const Operator op{
      "lidar.transform_points",
      "Moves x, y and z of each point, and keeps its other columns.\n\n"
      "Give a (3, 4) or (4, 4) `matrix`, or a `rotation` vector and a `translation`.",
      {{"points", Kind::points},
       fields_parameter(),
       optional_array("matrix").positional(),
       optional_array("rotation"),
       optional_array("translation"),
       optional_array("count")},
      build_transform};
  return op;
}

const Operator& project_points() {
  static const Operator op{
      .name = "lidar.project_points",
      .summary =
          "Where a (3, 3) `camera` sees each point: a record of `pixels`, `depths` and "
          "`in_front`.\n\n"
          "`distortion` is OpenCV's. The pose, into the camera's frame, is as in "
          "`transform_points`. The pixels of a point that is not in front are NaN.",
      .parameters = {{"points", Kind::points},
                     fields_parameter(),
                     {"camera", Kind::array},
                     optional_array("distortion"),
                     optional_array("matrix"),
                     optional_array("rotation"),
                     optional_array("translation"),
                     optional_array("count")},
      .build = build_project,
      .record = record_type<lidar::Projection>()};
  return op;
}

const Operator& merge_sweeps() {
  static const Operator op{
      .name = "lidar.merge_sweeps",
      .summary =
          "Joins sweeps, newest first, in the current frame, with their time lags as a last "
          "column.\n\n"
          "`poses` go from each sweep to the world, and `timestamps` are in seconds. A sweep that "
          "does not fit in `max_points` is dropped, with all older ones.",
      .parameters = {{"sweeps", Kind::points},
                     fields_parameter(),
                     {"poses", Kind::array},
                     {"timestamps", Kind::array},
                     optional_array("world_to_current"),
                     Parameter{"max_points", Kind::integer}.optional({}),
                     optional_array("count")},
      .build = build_merge,
      .record = record_type<lidar::Cloud>()};
  return op;
}

const std::array kMoveListings{Listing(transform_points), Listing(project_points),
                               Listing(merge_sweeps)};

}  // namespace
}  // namespace ops::clouds

Tensor lidar::transform_points(const Points& points, const TransformOptions& options,
                               const Tensor& out) {
  return invoke(ops::clouds::transform_points(),
                {points.tensor(), points.layout(), options.matrix, options.rotation,
                 options.translation, options.count},
                out);
}

lidar::Projection lidar::project_points(const Points& points, const Values& camera,
                                        const ProjectOptions& options, const Projection& out) {
  return invoke_record(ops::clouds::project_points(),
                       {points.tensor(), points.layout(), camera, options.distortion,
                        options.matrix, options.rotation, options.translation, options.count},
                       out);
}

lidar::Cloud lidar::merge_sweeps(const Points& sweeps, const Values& poses,
                                 const Values& timestamps, const MergeOptions& options,
                                 const Cloud& out) {
  return invoke_record(ops::clouds::merge_sweeps(),
                       {sweeps.tensor(), sweeps.layout(), poses, timestamps,
                        options.world_to_current, options.max_points, options.count},
                       out);
}

}  // namespace foveal
