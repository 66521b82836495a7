#include <cmath>

#include "ops/border.hpp"
#include "ops/geometry/resized.hpp"

namespace foveal {
namespace ops::letterbox {
namespace {

/// Where an image of `shape` goes in one of `size`, by Ultralytics' steps.
Inset place(const Dims& shape, const Dims& size, bool center, bool enlarge) {
  const auto ratio = [&](int axis) {
    return static_cast<double>(size[axis]) / static_cast<double>(shape[axis]);
  };
  const double scale = std::min({ratio(1), ratio(2), enlarge ? HUGE_VAL : 1.0});
  const auto length = [&](int axis) {
    return std::max(static_cast<int>(std::rint(static_cast<double>(shape[axis]) * scale)), 1);
  };
  const auto margin = [&](int axis) {
    return center ? static_cast<int>(size[axis] - length(axis)) / 2 : 0;
  };
  return {margin(2), margin(1), length(2), length(1)};
}

/// The maps that take the corners of each inset to those of its image.
NodeRef transforms(const Node& x, const std::vector<Inset>& insets, bool is_batch) {
  std::vector<double> numbers;
  for (std::size_t i = 0; i < insets.size(); ++i) {
    const Inset& inset = insets[i];
    const double across = static_cast<double>(x.shapes[i][2]) / inset.width;
    const double down = static_cast<double>(x.shapes[i][1]) / inset.height;
    numbers.insert(numbers.end(), {across, 0, -inset.left * across, 0, down, -inset.top * down});
  }
  NodeRef known = constant_array(numbers, {std::ssize(insets), 2, 3}, DType::float32);
  ViewOp map = identity_view(3);
  if (insets.size() == 1) map.axes[0].follows = -1;
  if (is_batch) return view(known, std::move(map), {{x.shape()[0], 2, 3}});
  for (const int axis : {1, 2}) map.axes[axis].follows = axis - 1;
  return view(known, std::move(map), {{2, 3}});
}

std::vector<NodeRef> build(const Call& call) {
  const Images images = resizable(call);
  const NodeRef& x = images.node();
  const Dims size{x->shape()[0], side(call, "height"), side(call, "width"), images.channels()};
  Margins margins{{}, border_value(call, *x)};
  const bool center = call.flag("center");
  const bool enlarge = call.flag("enlarge");
  for (const Dims& shape : x->shapes) margins.insets.push_back(place(shape, size, center, enlarge));
  NodeRef back = transforms(*x, margins.insets, call.tensor("x")->rank() == 4);
  return {images.restore(resized(x, {size}, false, call.choice<Interpolation>("interpolation"),
                                 call.flag("antialias"), std::move(margins))),
          std::move(back)};
}

const Operator& definition() {
  static const LetterboxOptions defaults;
  static const Operator op{
      "letterbox",
      "Fits each image into one size, keeping its proportions, and fills the margins with "
      "`value`.\n\n"
      "The defaults give the pixels of Ultralytics' LetterBox. The result has `image`, and "
      "`transform`: for each image, the float32 2x3 matrix that maps boxes back to it, as "
      "transform_boxes takes it. Without `enlarge`, a small image keeps its size.",
      {{"x", Kind::tensor},
       Parameter{"width", Kind::integer}.keyword(),
       Parameter{"height", Kind::integer}.keyword(),
       Parameter{"interpolation", Kind::choice, kInterpolations}.optional(defaults.interpolation),
       Parameter{"antialias", Kind::flag}.optional(defaults.antialias),
       Parameter{"value", Kind::values}.optional(defaults.value),
       Parameter{"center", Kind::flag}.optional(defaults.center),
       Parameter{"enlarge", Kind::flag}.optional(defaults.enlarge)},
      build,
      nullptr,
      record_type<Letterboxed>()};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::letterbox

Letterboxed letterbox(const Tensor& x, const LetterboxOptions& options, const Letterboxed& out) {
  return invoke_record(ops::letterbox::definition(),
                       {x, options.width, options.height, options.interpolation, options.antialias,
                        options.value, options.center, options.enlarge},
                       out);
}

}  // namespace foveal
