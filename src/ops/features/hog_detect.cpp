// All levels of all images are one list, so the launches do not grow with their number.
#include <cmath>

#include "core/arithmetic.hpp"
#include "gpu/kernels/votes/groups.h"
#include "ops/features/hog.hpp"
#include "ops/geometry/resized.hpp"
#include "ops/routine/ordering.hpp"

namespace foveal {
namespace ops::features::hog_detect {
namespace {

std::int64_t rounded(double number) { return static_cast<std::int64_t>(std::nearbyint(number)); }

/// Each image at the same number of sizes.
class Levels {
 public:
  Levels(const Call& call, const Hog& hog, const Node& images) : hog_(hog), images_(images) {
    const double factor = number_in(call, "scale", 1, 1000);
    const int most = integer_in(call, "max_levels", 1, 256);
    const auto some_image_has = [&](double scale) {
      return std::ranges::any_of(images.shapes,
                                 [&](const Dims& shape) { return has(shape, scale); });
    };
    while (factor > 1 && count() < most && some_image_has(scales_.back() * factor)) {
      scales_.push_back(scales_.back() * factor);
    }
    most_ = hog.windows_in(images.longest(2), images.longest(1));
    if (count() * windows_each() > kMaxRows / 16) {
      fail(
          "the levels of an image have too many windows; use a longer win_stride or a greater "
          "scale");
    }
  }

  std::int64_t count() const { return std::ssize(scales_); }
  /// Room for those of any level.
  std::int64_t windows_each() const { return most_.width * most_.height; }
  int first_y() const { return LEVEL_FIRST_X + static_cast<int>(most_.width); }

  /// The most that an image has in all its levels.
  std::int64_t windows() const {
    std::int64_t total = 0;
    for (const double scale : scales_) {
      const Extent size = size_at({1, images_.longest(1), images_.longest(2), 1}, scale);
      const Extent each = hog_.windows_in(size.width, size.height);
      total += each.width * each.height;
    }
    return total;
  }

  /// A list of the levels of one image after another, from a batch that has each at its top left.
  NodeRef resize(const NodeRef& batch) const {
    const std::int64_t length = images_.shape()[0] * count();
    ViewOp map = identity_view(4);
    map.axes[0].follows = -1;
    map.starts.clear();
    std::vector<Dims> sources;
    std::vector<Dims> sizes;
    for (std::int64_t k = 0; k < length; ++k) {
      const Dims& shape = item(images_.shapes, k / count());
      const Extent size = size_at(shape, scales_[k % count()]);
      map.starts.push_back({k / count(), 0, 0, 0});
      sources.push_back({length, shape[1], shape[2], shape[3]});
      sizes.push_back({length, size.height, size.width, shape[3]});
    }
    const NodeRef repeated =
        make_node({std::move(map), {batch}, DType::uint8, std::move(sources), true});
    return resized(repeated, std::move(sizes), true, Interpolation::linear_exact, false);
  }

  /// See kernels/votes/groups.h.
  RoutineInput table() const {
    Given table;
    const auto add = [&](auto... numbers) {
      (table.numbers.push_back(static_cast<double>(numbers)), ...);
    };
    for (const Dims& shape : images_.shapes) {
      for (const double scale : scales_) {
        const Extent size = size_at(shape, scale);
        const double shown = has(shape, scale) ? scale : 0;
        add(hog_.windows_in(size.width, size.height).width, rounded(hog_.window.width * shown),
            rounded(hog_.window.height * shown), shape[2], shape[1]);
        for (int i = 0; i < most_.width; ++i)
          add(rounded((i * hog_.stride.width - hog_.padding.width) * shown));
        for (int i = 0; i < most_.height; ++i)
          add(rounded((i * hog_.stride.height - hog_.padding.height) * shown));
      }
    }
    const Batch own{std::ssize(images_.shapes), images_.shapes.size() > 1};
    return {table, own.with({count(), first_y() + most_.height}), 2, DType::int32};
  }

 private:
  bool has(const Dims& shape, double scale) const {
    return scale == 1 || (rounded(shape[2] / scale) >= hog_.window.width &&
                          rounded(shape[1] / scale) >= hog_.window.height);
  }

  /// A level that the image lacks is one window.
  Extent size_at(const Dims& shape, double scale) const {
    return has(shape, scale) ? Extent{rounded(shape[2] / scale), rounded(shape[1] / scale)}
                             : hog_.window;
  }

  const Hog& hog_;
  const Node& images_;
  std::vector<double> scales_{1};
  Extent most_{};
};

/// A list's images, each at the top left of an image of one batch.
NodeRef as_batch(const NodeRef& images) {
  if (!images->list) return images;
  const Dims size{images->shape()[0], images->longest(1), images->longest(2), images->shape()[3]};
  Margins margins;
  for (const Dims& shape : images->shapes) {
    margins.insets.push_back({0, 0, static_cast<int>(shape[2]), static_cast<int>(shape[1])});
  }
  return resized(images, {size}, false, Interpolation::nearest, false, margins);
}

/// As (`copies`, 1, count, 1).
NodeRef model_of(const Call& call, std::int64_t length, std::int64_t copies) {
  const Given& given = call["weights"];
  const Dims shape = given.shape();
  const std::int64_t count = shape.product();
  if ((count != length && count != length + 1) || (given.node && given.node->list)) {
    fail("weights must have {} numbers for these sizes, and then perhaps the bias, got shape {}",
         length, shape);
  }
  if (given.node)
    require_type("the type of weights", given.node->dtype, std::array{DType::float32});
  const NodeRef row = given.node ? reshape(given.node, {count}, DType::float32)
                                 : constant_array(given.numbers, {count}, DType::float32);
  ViewOp map = identity_view(1);
  map.axes[0].follows = 2;
  return view(row, std::move(map), {{copies, 1, count, 1}});
}

/// The hits, and the key of each that stays.
std::vector<NodeRef> group(const Compacted& hits, const RoutineInput& table, Batch batch,
                           const dialect::GroupNumbers& numbers) {
  const RowOptions counted{2};
  // The host has no atomics.
  const RowOptions in_one_thread{2, INT32_MAX};
  Routine routine("Group", {"kernels/regions/forest.h", "kernels/votes/groups.h"}, numbers);
  routine.over_rows<dialect::place_hit>("place_hit", numbers.capacity, counted);
  if (numbers.threshold > 0) {
    routine.on_host<dialect::link_hits>(numbers.capacity, in_one_thread);
    routine.over_groups("link_hits", "NoRoom", numbers.capacity);
    routine.over_rows<dialect::add_hit>("add_hit", numbers.capacity, in_one_thread);
    routine.over_rows<dialect::average_group>("average_group", numbers.capacity, counted);
  }
  routine.over_rows<dialect::keep_group>("keep_group", numbers.capacity, counted);
  const RoutineResult row{DType::int32, {numbers.capacity}};
  const std::vector<NodeRef> made =
      routine.apply(batch, {{hits.positions, 1}, {hits.values, 1}, {hits.count, 0}, table},
                    {{DType::int32, {numbers.capacity, sizeof(dialect::Hit) / 4}}, row, row});
  return {made[0], made[2]};
}

std::vector<NodeRef> build(const Call& call) {
  const Hog hog(call);
  const NodeRef x = hog.images(call).node();
  const Batch batch = batch_of(*call.tensor("x"));
  if (batch.size == 0) fail("x must have an image, got {}", describe(*x));
  const Levels levels(call, hog, *x);
  const std::int64_t length = batch.size * levels.count();
  const NodeRef model = model_of(call, hog.length(), length);
  const dialect::GroupNumbers numbers{static_cast<int>(levels.windows_each()), levels.first_y(),
                                      static_cast<int>(round_up(levels.windows(), 16)),
                                      integer_in(call, "group_threshold", 0, INT32_MAX)};
  const std::int64_t capacity = call["max_detections"]
                                    ? integer_in(call, "max_detections", 0, kMaxRows / 4)
                                    : levels.windows() / (numbers.threshold + 1L);
  const auto score = std::make_shared<BlockWindows>();
  score->how = hog.windows;
  score->how.biased = model->shape()[2] > hog.length() ? 1 : 0;
  score->how.threshold = dialect::float_bits(
      static_cast<float>(number_in(call, "hit_threshold", -HUGE_VAL, HUGE_VAL)));
  score->how.capacity = numbers.level_windows;

  const NodeRef blocks = hog.blocks(levels.count() == 1 ? x : levels.resize(as_batch(x)), true);
  const NodeRef keys = apply_pattern(score, {blocks}, {blocks, model},
                                     {{DType::int32, {{length, 1, numbers.level_windows, 1}}}})[0];
  const Compacted hits = compact(batch, as_rows(keys, batch), numbers.capacity);
  const RoutineInput table = levels.table();
  const std::vector<NodeRef> groups = group(hits, table, batch, numbers);
  const Compacted kept = compact(batch, groups[1], capacity, {hits.count, 0});
  Routine routine("Detected", {"kernels/regions/forest.h", "kernels/votes/groups.h"},
                  dialect::DetectedNumbers{});
  routine.over_rows<dialect::write_detection>("write_detection", capacity);
  const std::vector<NodeRef> rows = routine.apply(
      batch, {{kept.positions, 1}, {kept.values, 1}, {kept.count, 0}, table, {groups[0], 2}},
      {{DType::int32, {capacity, 4}}, {DType::float32, {capacity}}});
  return {rows[0], rows[1], kept.count, kept.found};
}

const Operator& definition() {
  static const Operator op = [] {
    const HogDetectOptions defaults;
    std::vector<Parameter> parameters = hog_parameters();
    parameters.insert(
        parameters.begin(),
        {{"x", Kind::tensor},
         {"weights", Kind::array},
         Parameter{"hit_threshold", Kind::values}.optional(Number(defaults.hit_threshold)),
         Parameter{"scale", Kind::values}.optional(Number(defaults.scale)),
         Parameter{"max_levels", Kind::integer}.optional(defaults.max_levels),
         Parameter{"group_threshold", Kind::integer}.optional(defaults.group_threshold),
         Parameter{"max_detections", Kind::integer}.optional(defaults.max_detections)});
    return Operator{
        "hog_detect",
        "Where a linear model of HOG descriptors fires, as OpenCV's detectMultiScale.\n\n"
        "`weights` has one for each number of a descriptor, and then perhaps the bias. "
        "Boxes are (x, y, width, height).",
        parameters,
        build,
        nullptr,
        record_type<HogDetections>()};
  }();
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::features::hog_detect

HogDetections hog_detect(const Tensor& x, const Values& weights, const HogDetectOptions& options,
                         const HogDetections& out) {
  std::vector<Argument> arguments = ops::features::hog_arguments(options.hog);
  arguments.insert(arguments.begin(),
                   {x, weights, Number(options.hit_threshold), Number(options.scale),
                    options.max_levels, options.group_threshold, options.max_detections});
  return record_of<HogDetections>(
      invoke_tuple(ops::features::hog_detect::definition(), arguments, tensors_of(out)));
}

}  // namespace foveal
