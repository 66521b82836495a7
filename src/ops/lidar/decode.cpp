#include "gpu/kernels/lidar/decode.h"

#include <algorithm>
#include <limits>

#include "ops/boxes/suppress.hpp"
#include "ops/lidar/cloud.hpp"

namespace foveal {
namespace dialect {
namespace {

/// Plane by plane, which vectorises, and then in full for the few cells that have a chance.
void gate_row(const GateArrays* a, const GateNumbers* n, int y) {
  const Heads& heads = n->heads;
  const int width = heads.width;
  u32* keys = words(a->keys) + i64{y} * width;
  for (int k = 0; k < key_planes(&heads); ++k)
    std::fill_n(keys + i64{k} * heads.height * width, width, 0);
  const float least = least_logit(a, n);
  const auto mark = [&](const u8* row, i64 step, int type) {
    for (int x = 0; x < width; ++x) keys[x] |= head_number(row + x * step, type) >= least ? 1 : 0;
  };
  for (int k = 0; k < heads.classes; ++k) {
    const u8* row = element_at(a->heatmap, k, y, 0);
    const i64 step = a->heatmap.strides[2];
    if (heads.type == FLOAT_HEADS && step == 4) {
      mark(row, 4, FLOAT_HEADS);
    } else if (heads.type == HALF_HEADS && step == 2) {
      mark(row, 2, HALF_HEADS);
    } else {
      mark(row, step, heads.type);
    }
  }
  for (int x = 0; x < width; ++x) {
    if (keys[x] != 0) gate_fully(a, n, least, y, x);
  }
}

}  // namespace
}  // namespace dialect

namespace ops::clouds {
namespace {

using lidar::Convention;
constexpr std::array<std::string_view, 3> kConventionNames{"autoware", "mmdet3d", "openpcdet"};
constexpr double kUnlimited = std::numeric_limits<double>::infinity();

/// What a convention does when it is not told.
struct Defaults {
  double score_threshold;
  std::int64_t max_candidates;
};
constexpr Defaults kAutoware{0.35, kMaxRows};
constexpr Defaults kOthers{0.1, 500};
constexpr double kAutowareRadius = 0.5;
constexpr float kAutowareLeastRadius = 1.5F;
constexpr double kOthersIou = 0.2;

class Decoder {
 public:
  explicit Decoder(const Call& call)
      : call_(call),
        heatmap_(call.tensor("heatmap")),
        batch_(Batch::of(*heatmap_, 3)),
        autoware_(call.choice<Convention>("convention") == Convention::autoware),
        defaults_(autoware_ ? kAutoware : kOthers),
        grid_(grid_of(call)) {
    check_heatmap();
    const NodeRef& offset = call.tensor("offset");
    variances_ = offset->rank() >= 3 && offset->shape()[offset->rank() - 3] == 4;
  }

  std::vector<NodeRef> results() const {
    const std::vector<NodeRef> candidates = gate();
    const std::vector<NodeRef> kept = suppress(suppression(candidates));
    const std::int64_t rows = kept[0]->shape().back();
    const int velocities = call_["vel"] ? 2 : 0;
    const int variances = variances_ ? 7 + velocities : 0;
    Routine routine = head_routine(
        "Detections",
        dialect::DetectionsNumbers{
            heads_, {pitch(0), pitch(1)}, static_cast<int>(rows), velocities, variances});
    routine.over_rows<dialect::write_detection>("write_detection", rows);
    std::vector<NodeRef> results = routine.apply(batch_,
                                                 {head("offset", 2),
                                                  head("z", 1),
                                                  head("dim", 3),
                                                  head("rot", 2),
                                                  call_["vel"] ? head("vel", 2) : RoutineInput{},
                                                  {candidates[1], 2},
                                                  {candidates[2], 1},
                                                  {kept[0], 1},
                                                  {kept[1], 0}},
                                                 {{DType::float32, {rows, 7}},
                                                  {DType::float32, {rows}},
                                                  {DType::int32, {rows}},
                                                  {DType::float32, {rows, velocities}},
                                                  {DType::float32, {rows, variances}}});
    results.insert(results.end(), {kept[1], kept[2]});
    return results;
  }

 private:
  Routine head_routine(std::string_view name, const auto& numbers) const {
    Routine routine = cloud_routine(name, "kernels/lidar/decode.h", numbers);
    routine.options = fmt::format("#define HEAD_TYPE {}\n", heads_.type);
    return routine;
  }

  void check_heatmap() {
    const std::int64_t downsample = limit_of(call_, "downsample", 1);
    const Dims size{grid_.sizes[1] / downsample, grid_.sizes[0] / downsample};
    const int rank = heatmap_->rank();
    const Dims& shape = heatmap_->shape();
    if (heatmap_->list || (rank != 3 && rank != 4) || Dims(std::span(shape.end() - 2, 2)) != size ||
        shape[rank - 3] == 0 || size.product() == 0) {
      fail(
          "heatmap must be (classes, {0}, {1}) or (N, classes, {0}, {1}) for a grid of {2} x {3} "
          "cells and downsample={4}, got {5}",
          size[0], size[1], grid_.sizes[0], grid_.sizes[1], downsample, describe(*heatmap_));
    }
    if (shape[rank - 3] * size.product() > kMaxRows / 4)
      fail("a heatmap has at most 2^28 elements, got {}", describe(*heatmap_));
    require_type("the type of heatmap", heatmap_->dtype, kFloatTypes);
    heads_ = {static_cast<int>(heatmap_->dtype), call_.choice<int>("convention"),
              static_cast<int>(shape[rank - 3]), static_cast<int>(size[0]),
              static_cast<int>(size[1])};
  }

  RoutineInput head(std::string_view name, int channels) const {
    const NodeRef& x = call_.tensor(name);
    const Dims shape =
        batch_.with({variances_ ? 2 * channels : channels, heads_.height, heads_.width});
    if (x->list || x->dtype != heatmap_->dtype || x->shape() != shape) {
      fail("{} must be {} {}, to go with heatmap{}, got {}", name, heatmap_->dtype, shape,
           variances_ ? " and the variances in offset" : "", describe(*x));
    }
    return {x, 3};
  }

  float pitch(int axis) const {
    return grid_.voxel[axis] * static_cast<float>(call_.integer("downsample"));
  }

  /// One number, or one of `shapes`. It is a row at least.
  RoutineInput thresholds(std::string_view name, double fallback,
                          std::initializer_list<Dims> shapes) const {
    const Given given = call_[name] ? call_[name] : Given{nullptr, {fallback}};
    const Dims shape = given.shape().empty() ? Dims{1} : given.shape();
    if (std::count(shapes.begin(), shapes.end(), shape) == 0 && shape != Dims{1}) {
      fail("{} must be one number, or have shape {} for {} classes, got {}", name,
           fmt::join(shapes, " or "), heads_.classes, shape);
    }
    if (given.node)
      require_type(fmt::format("the type of {}", name), given.node->dtype, kFloatTypes);
    if (std::any_of(given.numbers.begin(), given.numbers.end(), [](double t) { return t != t; }))
      fail("{} must not be NaN", name);
    return {given, shape, shape.size(), DType::float32};
  }

  RoutineInput distance_bins() const {
    const Given& bins = call_["distance_bins"];
    if (!std::is_sorted(bins.numbers.begin(), bins.numbers.end()))
      fail("distance_bins must ascend, got {}", bins.numbers);
    return array_input(call_, "distance_bins", {}, {{bins.shape().product()}});
  }

  /// The keys, boxes and labels of all possible candidates.
  std::vector<NodeRef> gate() const {
    const Dims by_class{heads_.classes};
    const Given& bins = call_["distance_bins"];
    const RoutineInput scores =
        bins ? thresholds("score_threshold", defaults_.score_threshold,
                          {by_class, {bins.shape().product(), heads_.classes}})
             : thresholds("score_threshold", defaults_.score_threshold, {by_class});
    const int class_axis = scores.node->shape() == Dims{1} ? -1 : scores.rank - 1;
    Routine routine =
        head_routine("Gate", dialect::GateNumbers{heads_,
                                                  {pitch(0), pitch(1)},
                                                  {grid_.lo[0], grid_.lo[1]},
                                                  scores.rank == 2 ? heads_.classes : 1,
                                                  class_axis});
    const std::int64_t cells = std::int64_t{heads_.height} * heads_.width;
    routine.over_groups("gate_cells", "GateRoom", cells / (GATE_CELLS * 256) + 1,
                        fmt::format("#define ONE_RUN {:d}\n", heads_.classes <= CLASS_RUN));
    routine.on_host<dialect::gate_row>(heads_.height, {.grain = 32});
    const std::int64_t rows = cells * dialect::key_planes(&heads_);
    return routine.apply(
        batch_,
        {{heatmap_, 3},
         head("offset", 2),
         head("z", 1),
         head("dim", 3),
         head("rot", 2),
         scores,
         distance_bins(),
         thresholds("yaw_norm_threshold", 0, {by_class}),
         array_input(call_, "center_range", {}, {{2, 3}})},
        {{DType::int32, {rows}}, {DType::float32, {rows, 8}}, {DType::int32, {rows}}});
  }

  Suppression suppression(const std::vector<NodeRef>& candidates) const {
    if (call_["iou_threshold"] && autoware_) {
      fail(
          "Autoware's convention suppresses by nms_radius; for its IoU rule, pass the result to "
          "rotated_nms");
    }
    if (call_["iou_threshold"] && call_["nms_radius"])
      fail("give either nms_radius or iou_threshold");
    if (call_["nms_radius"] && heads_.convention == OPENPCDET)
      fail("OpenPCDet's convention suppresses by iou_threshold, and takes no nms_radius");
    dialect::SuppressNumbers how{};
    how.measure = autoware_ ? DISTANCE : call_["nms_radius"] ? SQUARED_DISTANCE : FOOTPRINT_IOU;
    how.greedy = 1;
    how.needs_label = call_["center_range"] ? 1 : 0;
    how.least_radius = kAutowareLeastRadius;
    how.ranks =
        static_cast<int>(std::min(limit_of(call_, "max_candidates", defaults_.max_candidates),
                                  candidates[0]->shape().back()));
    how.capacity = static_cast<int>(limit_of(call_, "max_detections", how.ranks));
    RoutineInput threshold =
        how.measure == FOOTPRINT_IOU
            ? number_input(call_, "iou_threshold", batch_, 0, 1, kOthersIou)
            : number_input(call_, "nms_radius", batch_, autoware_ ? -kUnlimited : 0, kUnlimited,
                           kAutowareRadius);
    return {batch_, candidates[0],     {candidates[1], 2}, std::move(threshold),
            how,    {candidates[2], 1}};
  }

  const Call& call_;
  NodeRef heatmap_;
  Batch batch_;
  bool autoware_;
  Defaults defaults_;
  dialect::Cells grid_;
  dialect::Heads heads_{};
  bool variances_ = false;
};

std::vector<NodeRef> build_decode(const Call& call) { return Decoder(call).results(); }

const Operator& decode_centerpoint() {
  static const Operator op{
      .name = "lidar.decode_centerpoint",
      .summary =
          "CenterPoint's heads as a record of `boxes`, `scores`, `labels`, `velocity` and "
          "`variance`.\n\n"
          "Each head is (channels, H, W), or a batch. `convention` says how to read them, choose "
          "candidates and suppress them; what is not given is that convention's own. Boxes come "
          "best first, as (x, y, z, length, width, height, yaw).",
      .parameters = {{"heatmap", Kind::tensor},
                     {"offset", Kind::tensor},
                     {"z", Kind::tensor},
                     {"dim", Kind::tensor},
                     {"rot", Kind::tensor},
                     Parameter{"vel", Kind::tensor}.optional({}).positional(),
                     Parameter{"grid", Kind::array}.keyword(),
                     Parameter{"convention", Kind::choice, kConventionNames}.keyword(),
                     Parameter{"downsample", Kind::integer}.optional(
                         lidar::DecodeOptions{}.downsample),
                     optional_array("score_threshold"),
                     optional_array("distance_bins"),
                     optional_array("yaw_norm_threshold"),
                     optional_array("nms_radius"),
                     optional_array("iou_threshold"),
                     optional_array("center_range"),
                     Parameter{"max_candidates", Kind::integer}.optional({}),
                     Parameter{"max_detections", Kind::integer}.optional({})},
      .build = build_decode,
      .record = record_type<lidar::Detections>()};
  return op;
}

const Listing kDecodeListing(decode_centerpoint);

}  // namespace
}  // namespace ops::clouds

lidar::Detections lidar::decode_centerpoint(const Tensor& heatmap, const Tensor& offset,
                                            const Tensor& z, const Tensor& dim, const Tensor& rot,
                                            const Tensor& vel, const DecodeOptions& options,
                                            const Detections& out) {
  return invoke_record(
      ops::clouds::decode_centerpoint(),
      {heatmap, offset, z, dim, rot, vel, ops::clouds::grid_values(options.grid),
       options.convention, options.downsample, options.score_threshold, options.distance_bins,
       options.yaw_norm_threshold, options.nms_radius, options.iou_threshold, options.center_range,
       options.max_candidates, options.max_detections},
      out);
}

}  // namespace foveal
