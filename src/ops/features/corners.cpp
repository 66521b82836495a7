#include <cmath>

#include "core/arithmetic.hpp"
#include "gpu/kernels/peaks/points.h"
#include "ops/features/common.hpp"
#include "ops/formula.hpp"
#include "ops/routine/ordering.hpp"
#include "plan/peaks.hpp"

namespace foveal {
namespace ops::features::corners {
namespace {

/// That of the result of a pattern in plan/peaks.hpp.
Extent map_size(const Node& images) {
  const Extent size{round_up(images.longest(2), kPeakPitch), images.longest(1)};
  if (size.width * size.height > kMaxRows) {
    fail("an image has at most 2^30 pixels, got {}x{}", images.longest(2), size.height);
  }
  return size;
}

/// The most points in an image, `margin` from its sides, if no two share a square of `side`.
std::int64_t most_points(const Node& images, int margin, int side) {
  std::int64_t most = 0;
  for (const Dims& shape : images.shapes) {
    const auto along = [&](int axis) {
      return divide_up(std::max<std::int64_t>(shape[axis] - 2 * margin, 0), side);
    };
    most = std::max(most, along(1) * along(2));
  }
  return most;
}

template <class How>
Compacted listed(const std::shared_ptr<How>& how, const NodeRef& source,
                 const std::vector<NodeRef>& tables, DType dtype, Batch batch,
                 std::int64_t capacity) {
  const Dims shape{batch.size, how->size.height, how->size.width, 1};
  return compact(batch, as_rows(apply_pattern(how, {source}, tables, {{dtype, {shape}}})[0], batch),
                 capacity);
}

std::vector<NodeRef> build_fast(const Call& call) {
  const NodeRef x = gray_images(call, "x").node();
  const Batch batch = batch_of(*call.tensor("x"));
  const auto arcs = std::make_shared<Arcs>();
  arcs->size = map_size(*x);
  std::vector<NodeRef> tables;
  if (call["threshold"].node) {
    tables.push_back(cast(per_image(call, "threshold", batch.size), DType::uint8));
  } else {
    arcs->threshold = integer_in(call, "threshold", 0, 255);
  }
  arcs->suppress = call.flag("nonmax_suppression");
  const std::int64_t capacity = call["max_corners"]
                                    ? integer_in(call, "max_corners", 0, kMaxRows / 2)
                                    : most_points(*x, 3, arcs->suppress ? 2 : 1);
  const Compacted found = listed(arcs, x, tables, DType::uint8, batch, capacity);
  Routine routine("Listed", {"kernels/peaks/points.h"},
                  dialect::ListedNumbers{static_cast<int>(arcs->size.width)});
  routine.over_rows<dialect::list_point>("list_point", capacity);
  const std::vector<NodeRef> rows =
      routine.apply(batch, {{found.positions, 1}, {found.values, 1}, {found.count, 0}},
                    {{DType::float32, {capacity, 2}}, {DType::float32, {capacity}}});
  return {rows[0], rows[1], found.count, found.found};
}

/// Of the sums of dx², dx dy and dy², each times `scale`.
template <bool kHarris>
struct Response {
  static constexpr std::string_view kName = kHarris ? "harris_response" : "least_eigenvalue";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kNumbersOnly = true;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float xx, Float xy, Float yy, Float scale, Float k) {
    const Float trace = xx + yy;
    if constexpr (kHarris) {
      return (xx * yy - xy * xy - k * trace * trace) * (scale * scale);
    } else {
      const Float half = (xx - yy) * 0.5F;
      return (trace * 0.5F - sqrt(half * half + xy * xy)) * scale;
    }
  }
};

NodeRef corner_response(const Call& call, const NodeRef& x) {
  const int block = integer_in(call, "block_size", 1, 31);
  const int gradient = odd_in(call, "gradient_size", 3, 7);
  const auto slope = [&](int dx) {
    const DType dtype = gradient < 7 ? DType::int16 : DType::float32;
    return apply_operator(
        "sobel", {{"x", x}, {"dx", dx}, {"dy", 1 - dx}, {"size", gradient}, {"dtype", dtype}})[0];
  };
  const std::array slopes{slope(1), slope(0)};
  std::vector<NodeRef> products;
  products.reserve(3);
  for (int i = 0; i < 3; ++i) {
    products.push_back(apply_operator(
        "multiply",
        {{"a", slopes[i / 2]}, {"b", slopes[(i + 1) / 2]}, {"dtype", DType::float32}})[0]);
  }
  const NodeRef sums = apply_operator(
      "box_blur",
      {{"x", merge(products, DType::float32)}, {"size", block}, {"normalize", false}})[0];
  const double unit = 1 / ((1 << (gradient - 1)) * block * 255.0);
  return apply(
      call.flag("use_harris_detector") ? formula<Response<true>>() : formula<Response<false>>(),
      {channel(sums, 0), channel(sums, 1), channel(sums, 2), constant(unit * unit, DType::float32),
       constant(number_in(call, "k", 0, 1), DType::float32)},
      DType::float32)[0];
}

/// The call's mask at the shape of `x`, or null.
NodeRef mask_of(const Call& call, const Node& x) {
  if (!call["mask"]) return nullptr;
  const NodeRef mask =
      broadcast(checked_images(call, "mask", std::array{DType::boolean, DType::uint8}).node(), x);
  if (!mask) {
    fail(
        "mask must have the height and width of x, and its batch or one for all; x is {} and mask "
        "is {}",
        describe(*call.tensor("x")), describe(*call.tensor("mask")));
  }
  return mask;
}

/// The local maxima of the response that are over a share of the greatest.
Compacted find_candidates(const Call& call, const NodeRef& x, Batch batch) {
  if (!call["quality_level"].node) number_in(call, "quality_level", 0, 1);
  const NodeRef response = corner_response(call, x);
  const NodeRef mask = mask_of(call, *x);
  const NodeRef greatest = apply_operator("min_max", {{"x", response}, {"mask", mask}})[1];
  const NodeRef least =
      apply_operator("multiply", {{"a", reshape(greatest, {batch.size, 1, 1, 1}, DType::float32)},
                                  {"b", per_image(call, "quality_level", batch.size)},
                                  {"dtype", DType::float32}})[0];
  const auto peaks = std::make_shared<Peaks>();
  peaks->size = map_size(*x);
  ViewOp everywhere = identity_view(0);
  const NodeRef all =
      make_node({everywhere, {fill(1, DType::uint8)}, DType::uint8, x->shapes, x->list});
  return listed(peaks, mask ? mask : all, {response, least}, DType::float32, batch,
                most_points(*x, 1, 1));
}

std::vector<NodeRef> build_good(const Call& call) {
  const NodeRef x = gray_images(call, "x").node();
  const Batch batch = batch_of(*call.tensor("x"));
  const Extent size = map_size(*x);
  const double distance = number_in(call, "min_distance", 0, 32767);
  dialect::SpacedNumbers numbers{
      static_cast<int>(size.width), 0, static_cast<int>(std::ceil(distance * distance)), 1, 0, 0};
  while (2 * numbers.cell * numbers.cell < numbers.squared_distance) ++numbers.cell;
  const int limit = call["max_corners"] ? integer_in(call, "max_corners", 0, kMaxRows / 2) : 0;
  numbers.capacity = limit != 0 ? limit : static_cast<int>(most_points(*x, 1, numbers.cell));
  const bool spaced = numbers.squared_distance > 1;
  if (spaced) {
    numbers.columns = static_cast<int>(size.width / numbers.cell + 5);
    numbers.rows = static_cast<int>(size.height / numbers.cell + 5);
  }
  const std::int64_t cells = std::int64_t{numbers.columns} * numbers.rows;

  const Compacted candidates = find_candidates(call, x, batch);
  // They are positive, so their bits sort as they do.
  const Sorted sorted = sort_by_key(batch, candidates.values, {candidates.count, 0});
  Routine routine("Spaced", {"kernels/peaks/points.h", "kernels/peaks/take_spaced.h"}, numbers);
  if (spaced) {
    routine.over_rows<dialect::clear_spaced>("clear_spaced",
                                             std::max<std::int64_t>(numbers.capacity, cells));
    routine.on_host<dialect::take_spaced>();
    routine.over_groups("take_spaced", "SpacedRoom", 1);
  } else {
    routine.over_rows<dialect::take_strongest>("take_strongest", std::max(numbers.capacity, 1));
  }
  std::vector<NodeRef> results = routine.apply(
      batch,
      {{candidates.positions, 1}, {sorted.order, 1}, {sorted.keys, 1}, {candidates.count, 0}},
      {{DType::float32, {numbers.capacity, 2}},
       {DType::float32, {numbers.capacity}},
       {DType::int32, {}},
       {DType::int32, {}},
       {DType::int32, {cells}}});
  results.pop_back();
  return results;
}

const Operator& fast() {
  static const FastOptions defaults;
  static const Operator op{
      "fast_corners",
      "FAST's corners of gray uint8 images in raster order, exactly as OpenCV's 9 of 16.\n\n"
      "A score is the greatest threshold at which the pixel is still a corner.",
      {{"x", Kind::tensor},
       Parameter{"threshold", Kind::values}.optional(defaults.threshold).positional(),
       Parameter{"nonmax_suppression", Kind::flag}.optional(defaults.nonmax_suppression),
       Parameter{"max_corners", Kind::integer}.optional(defaults.max_corners)},
      build_fast,
      nullptr,
      record_type<Corners>()};
  return op;
}

const Operator& good() {
  static const GoodFeaturesOptions defaults;
  static const Operator op{
      "good_features",
      "The strongest corners of gray uint8 images in order, as OpenCV's goodFeaturesToTrack.\n\n"
      "The search stops at `max_corners`, so `found` is at most one more.",
      {{"x", Kind::tensor},
       Parameter{"max_corners", Kind::integer}.optional(defaults.max_corners).positional(),
       Parameter{"quality_level", Kind::values}.optional(defaults.quality_level).positional(),
       Parameter{"min_distance", Kind::values}.optional(Number(defaults.min_distance)).positional(),
       Parameter{"mask", Kind::tensor}.optional({}),
       Parameter{"block_size", Kind::integer}.optional(defaults.block_size),
       Parameter{"gradient_size", Kind::integer}.optional(defaults.gradient_size),
       Parameter{"use_harris_detector", Kind::flag}.optional(defaults.use_harris_detector),
       Parameter{"k", Kind::values}.optional(Number(defaults.k))},
      build_good,
      nullptr,
      record_type<Corners>()};
  return op;
}

const std::array kListings{Listing(fast), Listing(good)};

}  // namespace
}  // namespace ops::features::corners

Corners fast_corners(const Tensor& x, const FastOptions& options, const Corners& out) {
  return invoke_record(ops::features::corners::fast(),
                       {x, options.threshold, options.nonmax_suppression, options.max_corners},
                       out);
}

Corners good_features(const Tensor& x, const GoodFeaturesOptions& options, const Corners& out) {
  return invoke_record(
      ops::features::corners::good(),
      {x, options.max_corners, options.quality_level, Number(options.min_distance), options.mask,
       options.block_size, options.gradient_size, options.use_harris_detector, Number(options.k)},
      out);
}

}  // namespace foveal
