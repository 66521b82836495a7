#include "foveal/pyramid.hpp"
#include "ops/features/common.hpp"
#include "plan/search.hpp"

namespace foveal {
namespace ops::features::track_points {
namespace {

/// The parameters that take the levels of each pyramid.
using LevelNames = std::array<std::string_view, Follow::kMaxLevels>;
constexpr LevelNames kBefore{"before",   "before 1", "before 2", "before 3", "before 4",
                             "before 5", "before 6", "before 7", "before 8", "before 9"};
constexpr LevelNames kAfter{"after",   "after 1", "after 2", "after 3", "after 4",
                            "after 5", "after 6", "after 7", "after 8", "after 9"};

/// The level after `finer`: the caller's, or else a new one.
NodeRef next_level(const Call& call, std::string_view name, const NodeRef& finer) {
  if (!call[name]) return apply_operator("pyr_down", {{"x", finer}})[0];
  const NodeRef level = gray_images(call, name).node();
  std::vector<Dims> halves = finer->shapes;
  for (Dims& shape : halves) shape = {shape[0], (shape[1] + 1) / 2, (shape[2] + 1) / 2, 1};
  if (level->shapes != halves) {
    fail(
        "each level must be half the one before, rounded up, but {} is {}; make a Gaussian Pyramid",
        name, describe(*call.tensor(name)));
  }
  return level;
}

/// As (N, 1, P, 2).
NodeRef point_rows(const Call& call, std::string_view name, Batch batch) {
  const NodeRef& points = call.tensor(name);
  const Dims& shape = points->shape();
  const int rank = points->rank();
  const bool fits = !points->list && points->dtype == DType::float32 &&
                    (rank == 2 || (rank == 3 && batch.present && shape[0] == batch.size));
  if (!fits || shape.back() != 2 || shape[rank - 2] > kMaxRows) {
    fail("{} must be float32 rows of (x, y){}, got {}", name,
         batch.present ? fmt::format(", for all {} images or for each", batch.size) : "",
         describe(*points));
  }
  ViewOp map = identity_view(rank);
  map.axes[rank - 2].follows = 2;
  map.axes[rank - 1].follows = 3;
  return view(points, std::move(map), {{batch.size, 1, shape[rank - 2], 2}});
}

/// As (N, 1, 1, 1).
NodeRef counts_of(const Call& call, Batch batch) {
  count_input(call, batch);
  const Given& given = call["count"];
  NodeRef counts =
      given.node ? given.node : constant_array(given.numbers, given.shape(), DType::int32);
  // Only the low word of a 64-bit count is read.
  const std::int64_t size = counts->shape().product();
  counts = reshape(counts, {size, size_of(counts->dtype) / 4}, DType::int32);
  ViewOp map = identity_view(2);
  map.axes[0].follows = size == 1 ? -1 : 0;
  map.axes[1].follows = -1;
  return view(counts, std::move(map), {{batch.size, 1, 1, 1}});
}

std::vector<NodeRef> build(const Call& call) {
  NodeRef before = gray_images(call, "before").node();
  NodeRef after = gray_images(call, "after").node();
  require_same_shape(call, "before", "after");
  const Node& given = *call.tensor("before");
  const Batch batch = batch_of(given);
  const NodeRef points = point_rows(call, "points", batch);
  if (call["initial"]) require_same_shape(call, "points", "initial");
  const Extent window = size_in(call, "win_size", 3, MAX_FOLLOWED_SIDE);
  const double epsilon = number_in(call, "epsilon", 0, 10);
  const auto bits = [](double number) { return dialect::float_bits(static_cast<float>(number)); };
  const auto follow = std::make_shared<Follow>();
  follow->counted = static_cast<bool>(call["count"]);
  follow->how = {static_cast<int>(window.width),
                 static_cast<int>(window.height),
                 integer_in(call, "iterations", 0, 100),
                 static_cast<int>(points->shape()[2]),
                 bits(epsilon * epsilon),
                 bits(number_in(call, "min_eig_threshold", 0, 1e30))};
  const int most = integer_in(call, "max_level", 0, Follow::kMaxLevels - 1) + 1;
  int levels = 1;
  for (const Dims& shape : before->shapes) {
    if (shape[2] <= window.width || shape[1] <= window.height) {
      fail("the images must be larger than win_size, got {}x{} and {}x{}", shape[2], shape[1],
           window.width, window.height);
    }
    levels = std::max(levels, usable_levels(static_cast<int>(shape[2]), static_cast<int>(shape[1]),
                                            follow->how, most));
  }

  const NodeRef source = before;
  std::vector<NodeRef> tables{points, call["initial"] ? point_rows(call, "initial", batch) : points,
                              follow->counted ? counts_of(call, batch) : points, before, after};
  for (int level = 1; level < levels; ++level) {
    tables.push_back(before = next_level(call, kBefore[level], before));
    tables.push_back(after = next_level(call, kAfter[level], after));
  }
  const auto rows = [&](DType dtype, int channels) {
    return rows_result(*source, dtype, follow->how.points, channels);
  };
  std::vector<NodeRef> results =
      apply_pattern(follow, {source}, tables,
                    {rows(DType::float32, 2), rows(DType::boolean, 1), rows(DType::float32, 1)});
  for (NodeRef& result : results) result = restore_rows(result, given);
  return results;
}

std::vector<Parameter> parameters() {
  static const TrackOptions defaults;
  std::vector<Parameter> all;
  for (const LevelNames& names : {kBefore, kAfter}) {
    all.push_back({names[0], Kind::planes});
    for (const std::string_view name : std::span(names).subspan(1)) {
      all.push_back(Parameter{name, Kind::chroma}.optional({}));
    }
  }
  all.insert(
      all.end(),
      {{"points", Kind::tensor},
       Parameter{"win_size", Kind::values}.optional(defaults.win_size),
       Parameter{"max_level", Kind::integer}.optional(defaults.max_level),
       Parameter{"iterations", Kind::integer}.optional(defaults.iterations),
       Parameter{"epsilon", Kind::values}.optional(Number(defaults.epsilon)),
       Parameter{"min_eig_threshold", Kind::values}.optional(Number(defaults.min_eig_threshold)),
       Parameter{"initial", Kind::tensor}.optional({}),
       Parameter{"count", Kind::array}.optional({})});
  return all;
}

const Operator& definition() {
  static const Operator op{
      "track_points",
      "Follows points from one gray uint8 image to the next, as OpenCV's calcOpticalFlowPyrLK.\n\n"
      "Either image may be a Pyramid, so that a video makes each once.",
      parameters(),
      build,
      nullptr,
      record_type<Tracks>()};
  return op;
}

const Listing kListing(definition);

Tracks invoke_on_levels(std::span<const Tensor> before, std::span<const Tensor> after,
                        const Tensor& points, const TrackOptions& options, const Tracks& out) {
  std::vector<Argument> arguments;
  for (const std::span<const Tensor> levels : {before, after}) {
    for (std::size_t k = 0; k < Follow::kMaxLevels; ++k) {
      arguments.push_back(k < levels.size() ? Argument(levels[k]) : Argument());
    }
  }
  arguments.insert(
      arguments.end(),
      {points, options.win_size, options.max_level, options.iterations, Number(options.epsilon),
       Number(options.min_eig_threshold), options.initial, options.count});
  return record_of<Tracks>(invoke_tuple(definition(), arguments, tensors_of(out)));
}

}  // namespace
}  // namespace ops::features::track_points

Tracks track_points(const Tensor& before, const Tensor& after, const Tensor& points,
                    const TrackOptions& options, const Tracks& out) {
  return ops::features::track_points::invoke_on_levels({&before, 1}, {&after, 1}, points, options,
                                                       out);
}

Tracks track_points(const Pyramid& before, const Pyramid& after, const Tensor& points,
                    const TrackOptions& options, const Tracks& out) {
  return ops::features::track_points::invoke_on_levels(before.levels(), after.levels(), points,
                                                       options, out);
}

}  // namespace foveal
