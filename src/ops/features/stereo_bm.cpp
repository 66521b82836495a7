#include "foveal/border.hpp"
#include "ops/features/common.hpp"
#include "ops/formula.hpp"
#include "plan/search.hpp"

namespace foveal {
namespace ops::features::stereo_bm {
namespace {

constexpr std::array<std::string_view, 2> kPreFilters{"normalized_response", "xsobel"};
/// Sixteen times any disparity fits int16.
constexpr int kMaxOffset = 1024;
constexpr int kWeightBits = 10;

/// A difference of two weighted sums, limited to `cap` either way and then made positive.
struct Capped {
  static constexpr std::string_view kName = "capped_response";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kNumbersOnly = true;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int a, Int b, Int a_weight, Int b_weight, Int cap) {
    return min(max(((a * a_weight - b * b_weight) >> kWeightBits) + cap, 0), cap + cap);
  }
};

NodeRef capped(const NodeRef& a, const NodeRef& b, int a_weight, int b_weight, int cap) {
  const auto number = [](int value) { return constant(value, DType::int32); };
  return apply(formula<Capped>(), {a, b, number(a_weight), number(b_weight), number(cap)},
               DType::uint8)[0];
}

NodeRef pre_filtered(const NodeRef& x, PreFilter filter, int size, int cap) {
  if (filter == PreFilter::xsobel) {
    const NodeRef slope = apply_operator("sobel", {{"x", x}, {"dx", 1}, {"dy", 0}})[0];
    return capped(slope, slope, 1 << kWeightBits, 0, cap);
  }
  // Eight times a pixel's smoothed value, against the sum of its box.
  const Given cross{nullptr, {0, 1, 0, 1, 4, 1, 0, 1, 0}, true, Dims{3, 3}};
  const NodeRef near = apply_operator(
      "filter2d",
      {{"x", x}, {"kernel", cross}, {"border", Border::replicate}, {"dtype", DType::int16}})[0];
  const NodeRef box = apply_operator("box_blur", {{"x", x},
                                                  {"size", size},
                                                  {"normalize", false},
                                                  {"border", Border::replicate},
                                                  {"dtype", DType::float32}})[0];
  const int eighth = size * size / 8;
  const int box_weight = ((1 << kWeightBits) + eighth) / (2 * eighth);
  return capped(near, cast(box, DType::int32), eighth * box_weight, box_weight, cap);
}

NodeRef build(const Call& call) {
  const Images left = gray_images(call, "left");
  const Images right = gray_images(call, "right");
  require_same_shape(call, "left", "right");
  const auto filter = call.choice<PreFilter>("pre_filter");
  const int filter_size = odd_in(call, "pre_filter_size", 5, 255);
  const auto search = std::make_shared<RowSearch>();
  const dialect::RowSearchParameters how =
      search->how = {integer_in(call, "disparities", 16, RowSearch::kMaxCandidates),
                     integer_in(call, "min_disparity", -kMaxOffset, kMaxOffset),
                     odd_in(call, "block_size", 5, 255),
                     integer_in(call, "pre_filter_cap", 1, 63),
                     integer_in(call, "texture_threshold", 0, INT32_MAX),
                     integer_in(call, "uniqueness_ratio", 0, 250),
                     filter == PreFilter::xsobel};
  if (how.candidates % 16 != 0)
    fail("disparities must be a multiple of 16, got {}", how.candidates);
  const int widest = RowSearch::kMaxColumnSums / how.candidates - (RowSearch::kSegment - 1);
  if (how.block > widest) {
    fail("block_size is at most {} for {} disparities, got {}", (widest - 1) | 1, how.candidates,
         how.block);
  }
  for (const Dims& shape : left.node()->shapes) {
    if (how.block >= std::min(shape[1], shape[2])) {
      fail("block_size must be less than each side of the images, got {} and {}x{}", how.block,
           shape[2], shape[1]);
    }
  }
  return left.restore(apply_pattern(search, {},
                                    {pre_filtered(left.node(), filter, filter_size, how.level),
                                     pre_filtered(right.node(), filter, filter_size, how.level)},
                                    {image_result(*left.node(), DType::int16)})[0]);
}

const Operator& definition() {
  static const StereoOptions defaults;
  const auto integer = [](std::string_view name, int fallback) {
    return Parameter{name, Kind::integer}.optional(fallback);
  };
  static const Operator op{
      "stereo_bm",
      "Disparities of a rectified gray pair, exactly as OpenCV's StereoBM finds them.\n\n"
      "They are int16, in sixteenths of a pixel. A pixel with none has (min_disparity - 1) * 16.",
      {{"left", Kind::tensor},
       {"right", Kind::tensor},
       integer("disparities", defaults.disparities),
       integer("block_size", defaults.block_size),
       integer("min_disparity", defaults.min_disparity),
       Parameter{"pre_filter", Kind::choice, kPreFilters}.optional(defaults.pre_filter),
       integer("pre_filter_size", defaults.pre_filter_size),
       integer("pre_filter_cap", defaults.pre_filter_cap),
       integer("texture_threshold", defaults.texture_threshold),
       integer("uniqueness_ratio", defaults.uniqueness_ratio)},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::features::stereo_bm

Tensor stereo_bm(const Tensor& left, const Tensor& right, const StereoOptions& options,
                 const Tensor& out) {
  return invoke(ops::features::stereo_bm::definition(),
                {left, right, options.disparities, options.block_size, options.min_disparity,
                 options.pre_filter, options.pre_filter_size, options.pre_filter_cap,
                 options.texture_threshold, options.uniqueness_ratio},
                out);
}

}  // namespace foveal
