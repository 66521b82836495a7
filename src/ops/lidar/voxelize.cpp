// voxelize, and the dynamic kind: voxel_index and voxel_mean.
#include "gpu/kernels/lidar/voxelize.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.hpp"
#include "gpu/kernels/lidar/voxels.h"
#include "ops/lidar/cloud.hpp"
#include "ops/routine/ordering.hpp"

namespace foveal {
namespace dialect {
namespace {

/// What the CPU keeps of each point among the seats, and of each voxel among the parts.
struct Seat {
  int cell;
  int voxel;
  int rank;
};
Seat* seats_of(const VoxelizeArrays* a) { return reinterpret_cast<Seat*>(a->seats.start); }

void find_cell(const VoxelizeArrays* a, const VoxelizeNumbers* n, int row) {
  if (row < a->source.rows)
    seats_of(a)[row].cell = cell_of(&n->grid, point_at(a->source, &n->layout, row));
}

void number_in_order(const VoxelizeArrays* a, const VoxelizeNumbers* n, int /*row*/) {
  const int count = count_of(a->limit, a->source.rows);
  const u32 slots = slots_for(n, count);
  int* const voxels = ints(a->table);
  int* const cells = voxels + slots;
  int* const totals = ints(a->parts);
  std::fill_n(voxels, slots, -1);
  int found = 0;
  for (Seat& seat : std::span(seats_of(a), count)) {
    seat.voxel = n->max_voxels;
    if (seat.cell < 0) continue;
    u32 slot = seat.cell;
    if (n->direct_slots == 0) {
      slot = scrambled(seat.cell) & (slots - 1);
      while (voxels[slot] >= 0 && cells[slot] != seat.cell) slot = (slot + 1) & (slots - 1);
      cells[slot] = seat.cell;
    }
    if (voxels[slot] < 0) totals[voxels[slot] = found++] = 0;
    seat.voxel = voxels[slot];
    seat.rank = totals[seat.voxel]++;
  }
  *ints(a->count) = min(found, n->max_voxels);
  *ints(a->found) = found;
}

void clear_run(const VoxelizeArrays* a, const VoxelizeNumbers* n, int run) {
  const i64 first = i64{run} * ops::clouds::kRun;
  const i64 voxels = std::min<i64>(ops::clouds::kRun, n->max_voxels - first);
  const i64 size = i64{n->max_points} * n->layout.columns;
  std::fill_n(words(a->points) + first * size, voxels * size, 0);
  std::fill_n(ints(a->counts) + first, voxels, 0);
  std::fill_n(ints(a->coords) + 3 * first, 3 * voxels, -1);
}

void place_point(const VoxelizeArrays* a, const VoxelizeNumbers* n, int row) {
  if (row >= a->source.rows) return;
  const Seat& seat = seats_of(a)[row];
  if (seat.voxel >= n->max_voxels) return;
  if (seat.rank == 0) store_coords(&n->grid, seat.cell, ints(a->coords) + 3 * i64{seat.voxel});
  store_point(a, n, row, seat.voxel, seat.rank, ints(a->parts)[seat.voxel]);
}

}  // namespace
}  // namespace dialect

namespace ops::clouds {
namespace {

constexpr std::string_view kVoxelsFile = "kernels/lidar/voxels.h";
constexpr std::array<std::string_view, 2> kEdgeNames{"clamp", "drop"};
constexpr std::array<std::string_view, 2> kSampleNames{"first", "spread"};
constexpr std::array<std::string_view, 3> kReductionNames{"mean", "sum", "max"};

dialect::Cells grid_with_edges(const Call& call) {
  dialect::Cells grid = grid_of(call);
  grid.drops_edges = call.choice<lidar::Edges>("edges") == lidar::Edges::drop ? 1 : 0;
  return grid;
}

std::int64_t voxel_capacity(const Call& call, const CloudRows& cloud, const dialect::Cells& grid) {
  return limit_of(call, "max_voxels", std::min(cloud.rows, cell_count(grid)));
}

/// The fields of Voxels.
std::vector<RoutineResult> voxel_results(const Dims& points) {
  return {{DType::float32, points},
          {DType::int32, {points[0]}},
          {DType::int32, {points[0], 3}},
          {DType::int32, {}},
          {DType::int32, {}}};
}

std::vector<NodeRef> build_voxelize(const Call& call) {
  const CloudRows cloud(call, "points");
  const dialect::Cells grid = grid_with_edges(call);
  const std::int64_t voxels = voxel_capacity(call, cloud, grid);
  const std::int64_t points = limit_of(call, "max_points", 1);
  if (cloud.rows > kMaxRows / 2) fail("a cloud has at most 2^29 points, got {}", cloud.rows);
  const std::int64_t hashed_slots = std::bit_ceil<std::uint64_t>(2 * cloud.rows + 2);
  const bool direct = cell_count(grid) <= hashed_slots;
  const std::int64_t slots = direct ? cell_count(grid) : hashed_slots;
  const std::int64_t tiles = cloud.rows / POINT_TILE + 1;

  Routine routine =
      cloud_routine("Voxelize", "kernels/lidar/voxelize.h",
                    dialect::VoxelizeNumbers{cloud.layout, grid, static_cast<int>(points),
                                             static_cast<int>(voxels), call.choice<int>("sample"),
                                             direct ? static_cast<int>(slots) : 0});
  routine.on_host<dialect::find_cell>(cloud.rows, {.counted = 1});
  routine.on_host<dialect::number_in_order>();
  routine.on_host<dialect::clear_run>(divide_up(voxels, kRun), {.grain = 1});
  routine.on_host<dialect::place_point>(cloud.rows, {.counted = 1});
  routine.over_groups("clear_voxels", "ScanRoom",
                      std::max(voxels * points, slots) / POINT_TILE + 1);
  routine.over_groups("find_parts", "PartsRoom", tiles);
  routine.over_groups("count_voxels", "ScanRoom", tiles);
  routine.over_groups("number_voxels", "ScanRoom", tiles);
  routine.over_groups("place_points", "PlacesRoom", tiles);
  std::vector<RoutineResult> results = voxel_results({voxels, points, cloud.columns});
  results.insert(results.end(), {{DType::int32, {slots, 4}},
                                 {DType::int32, {tiles * POINT_TILE, 4}},
                                 {DType::int32, {cloud.rows}},
                                 {DType::int32, {tiles + 1}}});
  std::vector<NodeRef> made =
      routine.apply(cloud.batch, {cloud.points(), count_input(call, cloud.batch)}, results);
  made.resize(lidar::Voxels::kFields.size());
  return made;
}

NodeRef index_points(const Call& call, const CloudRows& cloud, bool as_coords) {
  Routine routine = cloud_routine(
      "Index", kVoxelsFile, dialect::IndexNumbers{cloud.layout, grid_with_edges(call), as_coords});
  routine.over_rows<dialect::index_point>("index_point", cloud.rows);
  return routine.apply(cloud.batch, {cloud.points(), count_input(call, cloud.batch)},
                       {{DType::int32, as_coords ? Dims{cloud.rows, 3} : Dims{cloud.rows}}})[0];
}

NodeRef build_voxel_index(const Call& call) {
  const CloudRows cloud(call, "points");
  return cloud.restore(index_points(call, cloud, true));
}

std::vector<NodeRef> build_voxel_mean(const Call& call) {
  const CloudRows cloud(call, "points");
  const Batch batch = cloud.batch;
  const dialect::Cells grid = grid_with_edges(call);
  const std::int64_t voxels = voxel_capacity(call, cloud, grid);
  const RoutineInput count = count_input(call, batch);
  // One more value than there are cells, since -1 must come last.
  const int key_bits = static_cast<int>(std::bit_width<std::uint64_t>(cell_count(grid)));
  const Sorted sorted =
      sort_by_key(batch, index_points(call, cloud, false), count, {.key_bits = key_bits});

  Routine marking = cloud_routine("Runs", kVoxelsFile, dialect::RunsNumbers{});
  marking.over_rows<dialect::mark_run>("mark_run", cloud.rows, {.counted = 1, .grain = 1 << 16});
  const std::vector<NodeRef> marks = marking.apply(
      batch, {{sorted.keys, 1}, count}, {{DType::uint8, {cloud.rows}}, {DType::int32, {}}});
  const Compacted runs = compact(batch, marks[0], voxels + 1, count);

  Routine routine =
      cloud_routine("Means", kVoxelsFile,
                    dialect::MeansNumbers{cloud.layout, grid, call.choice<int>("reduce"),
                                          static_cast<int>(voxels)});
  routine.over_rows<dialect::reduce_run>("reduce_run", voxels * cloud.columns + 1);
  return routine.apply(batch,
                       {cloud.points(),
                        {sorted.order, 1},
                        {sorted.keys, 1},
                        {runs.positions, 1},
                        {runs.found, 0},
                        {marks[1], 0}},
                       voxel_results({voxels, cloud.columns}));
}

/// Those of all three operators, around their own.
std::vector<Parameter> grid_parameters(std::initializer_list<Parameter> own) {
  std::vector<Parameter> parameters{
      {"points", Kind::points}, fields_parameter(), {"grid", Kind::array}};
  parameters.insert(parameters.end(), own);
  parameters.push_back(
      Parameter{"edges", Kind::choice, kEdgeNames}.optional(lidar::VoxelIndexOptions().edges));
  parameters.push_back(optional_array("count"));
  return parameters;
}

const Operator& voxelize() {
  static const Operator op{
      .name = "lidar.voxelize",
      .summary =
          "Groups points by their cells: a record of `points`, `counts` and (z, y, x) `coords`.\n\n"
          "Voxels come in the order of their first points, and keep their points in the order of "
          "the input: the first `max_points`, or with `sample=\"spread\"` evenly spaced ones.",
      .parameters = grid_parameters({Parameter{"max_points", Kind::integer}.keyword(),
                                     Parameter{"max_voxels", Kind::integer}.optional({}),
                                     Parameter{"sample", Kind::choice, kSampleNames}.optional(
                                         lidar::VoxelizeOptions{}.sample)}),
      .build = build_voxelize,
      .record = record_type<lidar::Voxels>()};
  return op;
}

const Operator& voxel_index() {
  static const Operator op{
      "lidar.voxel_index",
      "Each point's cell as int32 (z, y, x), or -1 three times if it has none.",
      grid_parameters({}), build_voxel_index};
  return op;
}

const Operator& voxel_mean() {
  static const Operator op{
      .name = "lidar.voxel_mean",
      .summary =
          "The mean, sum or maximum of all the points in each voxel, sorted by (z, y, x).\n\n"
          "The record is that of `voxelize`, with one row of `points` for each voxel.",
      .parameters = grid_parameters({Parameter{"reduce", Kind::choice, kReductionNames}.optional(
                                         lidar::VoxelMeanOptions().reduce),
                                     Parameter{"max_voxels", Kind::integer}.optional({})}),
      .build = build_voxel_mean,
      .record = record_type<lidar::Voxels>()};
  return op;
}

const std::array kVoxelListings{Listing(voxelize), Listing(voxel_index), Listing(voxel_mean)};

}  // namespace
}  // namespace ops::clouds

lidar::Voxels lidar::voxelize(const Points& points, const Grid& grid,
                              const VoxelizeOptions& options, const Voxels& out) {
  return invoke_record(
      ops::clouds::voxelize(),
      {points.tensor(), points.layout(), ops::clouds::grid_values(grid), options.max_points,
       options.max_voxels, options.sample, options.edges, options.count},
      out);
}

Tensor lidar::voxel_index(const Points& points, const Grid& grid, const VoxelIndexOptions& options,
                          const Tensor& out) {
  return invoke(ops::clouds::voxel_index(),
                {points.tensor(), points.layout(), ops::clouds::grid_values(grid), options.edges,
                 options.count},
                out);
}

lidar::Voxels lidar::voxel_mean(const Points& points, const Grid& grid,
                                const VoxelMeanOptions& options, const Voxels& out) {
  return invoke_record(ops::clouds::voxel_mean(),
                       {points.tensor(), points.layout(), ops::clouds::grid_values(grid),
                        options.reduce, options.max_voxels, options.edges, options.count},
                       out);
}

}  // namespace foveal
