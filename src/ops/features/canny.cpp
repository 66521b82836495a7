#include <algorithm>
#include <cmath>

#include "ops/features/common.hpp"
#include "ops/formula.hpp"
#include "plan/regions.hpp"

namespace foveal {
namespace ops::features::canny {
namespace {

/// No magnitude reaches this.
constexpr double kHighest = 32767;

/// What a magnitude must exceed. Every peak exceeds 0, so no level is less.
int level_of(double threshold, bool squared) {
  const double bounded = std::clamp(threshold, 0.0, kHighest);
  return static_cast<int>(squared ? bounded * bounded : bounded);
}

/// The same for a threshold on the device. A square's rounding error is added back.
struct Level {
  static constexpr std::string_view kName = "canny_level";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kNumbersOnly = true;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Float threshold, Float scale, Int squared) {
    constexpr float kMost = kHighest;
    const Float scaled = threshold * scale;
    const Float t = select(0.0F < scaled, select(scaled < kMost, scaled, kMost), 0.0F);
    const Float factor = select(squared == 0, 1.0F, t);
    const Int rough = truncate(t * factor);
    const Float rest = fma(t, factor, 0.0F - to_float(rough));
    return rough + truncate(rest) - select(rest < to_float(truncate(rest)), 1, 0);
  }
};

/// The levels as (N, 1, 1, 2), the lower first.
NodeRef level_table(const Call& call, const Node& x, double scale, bool squared) {
  std::vector<NodeRef> levels;
  for (const std::string_view name : {"low", "high"}) {
    levels.push_back(apply(formula<Level>(),
                           {per_image(call, name, x.shape()[0]), constant(scale, DType::float32),
                            constant(squared, DType::int32)},
                           DType::int32)[0]);
  }
  const auto of_both = [&](std::string_view name) {
    return apply_operator(name, {{"a", levels[0]}, {"b", levels[1]}})[0];
  };
  return merge({of_both("minimum"), of_both("maximum")}, DType::int32);
}

std::vector<PatternResult> results_for(const Node& images) {
  const PatternResult plane = plane_result(images);
  PatternResult ports = image_result(images, DType::int32);
  PatternResult notes = ports;
  for (std::size_t i = 0; i < images.shapes.size(); ++i) {
    const Dims& shape = images.shapes[i];
    const auto width = static_cast<int>(shape[2]);
    const auto height = static_cast<int>(shape[1]);
    ports.shapes[i] = {shape[0], 16, dialect::count_ports(width, height) / 16, 1};
    notes.shapes[i] = {shape[0], dialect::count_edge_tiles(width, height), NOTE_WORDS, 1};
  }
  return {image_result(images, DType::uint8), plane, plane, ports, notes};
}

NodeRef build(const Call& call) {
  const Images x = checked_images(call, "x", std::array{DType::uint8});
  const Node& images = *x.node();
  const auto edges = std::make_shared<Edges>();
  edges->radius = odd_in(call, "aperture_size", 3, 7) / 2;
  edges->squared = call.flag("l2_gradient");
  const double scale = edges->radius == 3 ? 1.0 / 16 : 1;
  std::vector<NodeRef> tables;
  if (call["low"].node || call["high"].node) {
    tables.push_back(level_table(call, images, scale, edges->squared));
  } else {
    const auto level = [&](std::string_view name) {
      return level_of(number_in(call, name, -HUGE_VAL, HUGE_VAL) * scale, edges->squared);
    };
    edges->low = std::min(level("low"), level("high"));
    edges->high = std::max(level("low"), level("high"));
  }
  return x.restore(apply_pattern(edges, {x.node()}, tables, results_for(images))[0],
                   x.channels() > 1);
}

const Operator& definition() {
  static const CannyOptions defaults;
  static const Operator op{
      "canny",
      "255 on the edges of uint8 images, exactly as OpenCV's Canny finds them.\n\n"
      "A peak of the gradient is an edge if it is over `high`, or over `low` and joined to an "
      "edge.",
      {{"x", Kind::tensor},
       {"low", Kind::values},
       {"high", Kind::values},
       Parameter{"aperture_size", Kind::integer}.optional(defaults.aperture_size),
       Parameter{"l2_gradient", Kind::flag}.optional(defaults.l2_gradient)},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::features::canny

Tensor canny(const Tensor& x, const Values& low, const Values& high, const CannyOptions& options,
             const Tensor& out) {
  return invoke(ops::features::canny::definition(),
                {x, low, high, options.aperture_size, options.l2_gradient}, out);
}

}  // namespace foveal
