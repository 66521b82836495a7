// The operators over boxes, in images and from above.
#include "foveal/boxes.hpp"

#include <limits>

#include "foveal/lidar.hpp"
#include "gpu/kernels/boxes/rows.h"
#include "ops/boxes/suppress.hpp"
#include "ops/routine/rows.hpp"

namespace foveal {
namespace ops::boxes {
namespace {

constexpr double kAny = std::numeric_limits<double>::infinity();
constexpr std::array<std::string_view, 3> kFormatNames{"xyxy", "xywh", "cxcywh"};
constexpr std::array<std::string_view, 2> kRuleNames{"greedy", "autoware"};
constexpr std::array<std::string_view, 2> kCircleNames{"autoware", "mmdet3d"};
constexpr std::array<std::string_view, 2> kIouNames{"bev", "3d"};
constexpr std::string_view kBox3d = "(x, y, z, length, width, height, yaw)";

Routine over_boxes(std::string_view name, const auto& numbers) {
  return box_routine(name, {"kernels/boxes/rows.h"}, numbers);
}

/// Greedy, by `measure`, with the parameters of suppression_parameters().
Suppression suppression(const Call& call, const Rows& boxes, int measure, RoutineInput threshold) {
  const Batch batch = boxes.batch;
  call.tensor("scores");
  Routine scores = over_boxes("Scores", dialect::ScoresNumbers{});
  scores.over_rows<dialect::key_score>("key_score", boxes.rows, {.grain = 1 << 16});
  const NodeRef keys = scores.apply(
      batch,
      {boxes.column(call, "scores", DType::float32),
       number_input(call, "score_threshold", batch, -kAny, kAny), count_input(call, batch)},
      {{DType::int32, {boxes.rows}}})[0];
  dialect::SuppressNumbers how{};
  how.measure = measure;
  how.greedy = 1;
  how.by_label = call["labels"] ? 1 : 0;
  how.ranks = static_cast<int>(boxes.rows);
  how.capacity = static_cast<int>(limit_of(call, "max_detections", boxes.rows));
  return {batch,         keys,
          boxes.input(), std::move(threshold),
          how,           boxes.column(call, "labels", DType::int32)};
}

std::vector<Parameter> suppression_parameters(std::string_view threshold,
                                              std::initializer_list<Parameter> own) {
  std::vector<Parameter> parameters{{"boxes", Kind::tensor},
                                    {"scores", Kind::tensor},
                                    {threshold, Kind::array},
                                    Parameter{"labels", Kind::tensor}.optional({}),
                                    Parameter{"score_threshold", Kind::array}.optional({}),
                                    Parameter{"max_detections", Kind::integer}.optional({}),
                                    Parameter{"count", Kind::array}.optional({})};
  parameters.insert(parameters.end(), own);
  return parameters;
}

RoutineInput required_number(const Call& call, std::string_view name, Batch batch, double most) {
  if (!call[name]) fail("{} is required", name);
  return number_input(call, name, batch, 0, most);
}

Rows upright_boxes(const Call& call) {
  const Rows boxes(call, "boxes", 4, "4 numbers");
  if (boxes.columns != 4) {
    fail("boxes must have 4 columns, got {}; pass a view of those that hold the box",
         describe(*boxes.node));
  }
  return boxes;
}

std::vector<NodeRef> build_nms(const Call& call) {
  const Rows boxes = upright_boxes(call);
  Suppression work =
      suppression(call, boxes, UPRIGHT_IOU, required_number(call, "iou_threshold", boxes.batch, 1));
  work.how.format = call.choice<int>("box_format");
  return suppress(std::move(work));
}

std::vector<NodeRef> build_circle_nms(const Call& call) {
  const Rows boxes(call, "boxes", 2, "(x, y, ...)");
  const bool squared = call.choice<lidar::CircleRule>("rule") == lidar::CircleRule::mmdet3d;
  return suppress(suppression(call, boxes, squared ? SQUARED_DISTANCE : DISTANCE,
                              required_number(call, "radius", boxes.batch, kAny)));
}

std::vector<NodeRef> build_rotated_nms(const Call& call) {
  const Rows boxes(call, "boxes", 7, kBox3d);
  Suppression work = suppression(call, boxes, FOOTPRINT_IOU,
                                 required_number(call, "iou_threshold", boxes.batch, 1));
  work.how.greedy = call.choice<lidar::NmsRule>("rule") == lidar::NmsRule::greedy ? 1 : 0;
  work.search_distance = number_input(call, "search_distance", boxes.batch, 0, kAny);
  return suppress(std::move(work));
}

NodeRef build_rotated_iou(const Call& call) {
  const Rows a(call, "a", 7, kBox3d);
  const Rows b(call, "b", 7, kBox3d);
  if (a.batch.present && b.batch.present && a.batch.size != b.batch.size) {
    fail("a and b must be batches of one size, got {} and {}", a.batch.size, b.batch.size);
  }
  const Batch batch = a.batch.present ? a.batch : b.batch;
  Routine routine = over_boxes(
      "Pairs", dialect::PairsNumbers{static_cast<int>(b.rows), call.choice<int>("mode")});
  routine.over_rows<dialect::compare_pair>("compare_pair", a.rows * b.rows);
  return routine.apply(batch,
                       {a.input(), b.input(), count_input(call, batch, "a_count"),
                        count_input(call, batch, "b_count")},
                       {{DType::float32, {a.rows, b.rows}}})[0];
}

NodeRef build_transform_boxes(const Call& call) {
  const Rows boxes = upright_boxes(call);
  const Batch batch = boxes.batch;
  if (!call["transform"]) fail("transform is required");
  const NodeRef& indices = call["indices"].node;
  const std::int64_t rows = indices && indices->rank() != 0 ? indices->shape().back() : boxes.rows;
  if (indices)
    require_type("the type of indices", indices->dtype, std::array{DType::int32, DType::int64});
  const int format = call.choice<int>("box_format");
  Routine routine = over_boxes(
      "MoveBoxes", dialect::MoveBoxesNumbers{
                       format, call["target_format"] ? call.choice<int>("target_format") : format});
  routine.over_rows<dialect::move_box>("move_box", rows);
  const NodeRef moved =
      routine.apply(batch,
                    {boxes.input(), array_input(call, "transform", batch, {{2, 3}}),
                     array_input(call, "indices", batch, {{rows}}, DType::int32),
                     count_input(call, batch), array_input(call, "clip", batch, {{2}})},
                    {{DType::float32, {rows, 4}}})[0];
  return indices ? moved : boxes.restore(moved);
}

Parameter format_parameter() {
  return Parameter{"box_format", Kind::choice, kFormatNames}.optional(NmsOptions().box_format);
}

const Operator& nms() {
  static const Operator op{
      .name = "nms",
      .summary =
          "Non-maximum suppression of (rows, 4) boxes: a record of the `indices` that stay.\n\n"
          "It goes by descending score, and then by row. A box stays unless its IoU with one that "
          "stayed is above the threshold. With `labels`, only boxes of one label compete.",
      .parameters = suppression_parameters("iou_threshold", {format_parameter()}),
      .build = build_nms,
      .record = record_type<Selection>()};
  return op;
}

const Operator& circle_nms() {
  static const Operator op{
      .name = "lidar.circle_nms",
      .summary =
          "As `nms`, but a box goes if its centre is closer than `radius` to one that stayed.\n\n"
          "With `rule=\"mmdet3d\"`, it goes if the squared distance is at most `radius`.",
      .parameters = suppression_parameters(
          "radius",
          {Parameter{"rule", Kind::choice, kCircleNames}.optional(lidar::CircleNmsOptions().rule)}),
      .build = build_circle_nms,
      .record = record_type<Selection>()};
  return op;
}

const Operator& rotated_nms() {
  static const Operator op{
      .name = "lidar.rotated_nms",
      .summary =
          "As `nms`, by the IoU of 3-D boxes seen from above.\n\n"
          "With `rule=\"autoware\"`, a box that goes still rules out later ones. Boxes whose "
          "centres are further apart than `search_distance` do not compete.",
      .parameters = suppression_parameters(
          "iou_threshold",
          {Parameter{"rule", Kind::choice, kRuleNames}.optional(lidar::RotatedNmsOptions().rule),
           Parameter{"search_distance", Kind::array}.optional({})}),
      .build = build_rotated_nms,
      .record = record_type<Selection>()};
  return op;
}

const Operator& rotated_iou() {
  static const Operator op{
      "lidar.rotated_iou",
      "The IoU of each 3-D box of `a` with each of `b`: from above, or of their volumes.",
      {{"a", Kind::tensor},
       {"b", Kind::tensor},
       Parameter{"mode", Kind::choice, kIouNames}.optional(lidar::RotatedIouOptions().mode),
       Parameter{"a_count", Kind::array}.optional({}),
       Parameter{"b_count", Kind::array}.optional({})},
      build_rotated_iou};
  return op;
}

const Operator& transform_boxes() {
  static const Operator op{
      "transform_boxes",
      "Moves (rows, 4) boxes by an affine `transform` (2, 3), such as `letterbox` gives.\n\n"
      "`indices`, as from `nms`, picks rows first. `clip` is an image's (width, height).",
      {{"boxes", Kind::tensor},
       {"transform", Kind::array},
       Parameter{"indices", Kind::tensor}.optional({}),
       Parameter{"count", Kind::array}.optional({}),
       Parameter{"clip", Kind::array}.optional({}),
       format_parameter(),
       Parameter{"target_format", Kind::choice, kFormatNames}.optional({})},
      build_transform_boxes};
  return op;
}

const std::array kListings{Listing(nms), Listing(circle_nms), Listing(rotated_nms),
                           Listing(rotated_iou), Listing(transform_boxes)};

}  // namespace
}  // namespace ops::boxes

Selection nms(const Tensor& boxes, const Tensor& scores, const Values& iou_threshold,
              const NmsOptions& options, const Selection& out) {
  return invoke_record(ops::boxes::nms(),
                       {boxes, scores, iou_threshold, options.labels, options.score_threshold,
                        options.max_detections, options.count, options.box_format},
                       out);
}

Tensor transform_boxes(const Tensor& boxes, const Values& transform,
                       const TransformBoxesOptions& options, const Tensor& out) {
  return invoke(ops::boxes::transform_boxes(),
                {boxes, transform, options.indices, options.count, options.clip, options.box_format,
                 options.target_format},
                out);
}

Selection lidar::circle_nms(const Tensor& boxes, const Tensor& scores, const Values& radius,
                            const CircleNmsOptions& options, const Selection& out) {
  return invoke_record(ops::boxes::circle_nms(),
                       {boxes, scores, radius, options.labels, options.score_threshold,
                        options.max_detections, options.count, options.rule},
                       out);
}

Selection lidar::rotated_nms(const Tensor& boxes, const Tensor& scores, const Values& iou_threshold,
                             const RotatedNmsOptions& options, const Selection& out) {
  return invoke_record(
      ops::boxes::rotated_nms(),
      {boxes, scores, iou_threshold, options.labels, options.score_threshold,
       options.max_detections, options.count, options.rule, options.search_distance},
      out);
}

Tensor lidar::rotated_iou(const Tensor& a, const Tensor& b, const RotatedIouOptions& options,
                          const Tensor& out) {
  return invoke(ops::boxes::rotated_iou(), {a, b, options.mode, options.a_count, options.b_count},
                out);
}

}  // namespace foveal
