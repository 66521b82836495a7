// pyr_down, pyr_up and pyramids.
#include "foveal/pyramid.hpp"

#include <algorithm>

#include "foveal/warp.hpp"
#include "ops/arguments.hpp"
#include "ops/border.hpp"
#include "ops/geometry/octave.hpp"
#include "ops/geometry/sources.hpp"

namespace foveal {
namespace ops::pyramid {
namespace {

constexpr std::array<std::string_view, 2> kHalvings{"gaussian", "mean"};
/// More would only repeat one pixel.
constexpr int kMaxLevels = 32;

NodeRef octave(const NodeRef& x, bool doubles, Border border, std::vector<Dims> shapes) {
  return apply_fusing(std::make_shared<Octave>(doubles, border), {x}, {},
                      {x->dtype, std::move(shapes), x->list});
}

NodeRef blurred_half(const NodeRef& x, Border border) {
  std::vector<Dims> shapes = x->shapes;
  for (Dims& shape : shapes) {
    for (const int axis : {1, 2}) shape[axis] = (shape[axis] + 1) / 2;
  }
  return octave(x, false, border, std::move(shapes));
}

/// An odd last row or column is left out, unless it is the only one.
NodeRef mean_half(const NodeRef& x) {
  std::vector<Dims> even = x->shapes;
  std::vector<Dims> halves = x->shapes;
  for (std::size_t i = 0; i < even.size(); ++i) {
    for (const int axis : {1, 2}) {
      halves[i][axis] = std::max<std::int64_t>(even[i][axis] / 2, 1);
      even[i][axis] = std::min(even[i][axis], 2 * halves[i][axis]);
    }
  }
  return resample(view(x, identity_view(4), std::move(even)), {Weighting::linear},
                  std::move(halves), x->list);
}

NodeRef build_down(const Call& call) {
  const Images x = sampled_source(call, kMaxImageSide);
  const auto border = call.choice<Border>("border");
  if (border == Border::constant) fail("border must not be constant; pad x first");
  return x.restore(blurred_half(x.node(), border));
}

NodeRef build_up(const Call& call) {
  const Images x = sampled_source(call, kMaxImageSide / 2);
  const Node& source = *x.node();
  std::vector<Dims> shapes = source.shapes;
  for (const auto& [name, axis] : {std::pair{"height", 1}, {"width", 2}}) {
    const std::vector<std::int64_t> lengths = lengths_of(call, name, source);
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      const std::int64_t twice = 2 * source.shapes[i][axis];
      shapes[i][axis] = lengths.empty() ? twice : item(lengths, i);
      if (shapes[i][axis] != twice && shapes[i][axis] != twice - 1)
        fail("{} must be {} or {}, got {}", name, twice, twice - 1, shapes[i][axis]);
    }
  }
  return x.restore(octave(x.node(), true, Border::reflect101, std::move(shapes)));
}

std::vector<NodeRef> build_levels(const Call& call) {
  sampled_source(call, kMaxImageSide);
  const bool copy = call.flag("copy");
  const std::int64_t count = call.integer("levels");
  if (count < (copy ? 1 : 2) || count > kMaxLevels)
    fail("levels must be {} to {}, got {}", copy ? 1 : 2, kMaxLevels, count);
  const bool gaussian = call.choice<Halving>("halving") == Halving::gaussian;
  std::vector<NodeRef> levels{call.tensor("x")};
  while (std::ssize(levels) < count) {
    const Images last("x", levels.back());
    levels.push_back(last.restore(gaussian ? blurred_half(last.node(), Border::reflect101)
                                           : mean_half(last.node())));
  }
  if (!copy) levels.erase(levels.begin());
  return levels;
}

const Operator& down() {
  static const PyrDownOptions defaults;
  static const Operator op{
      "pyr_down",
      "Blurs and halves each side, rounding up, as OpenCV's pyrDown does.",
      {{"x", Kind::tensor}, Parameter{"border", Kind::choice, kBorders}.optional(defaults.border)},
      build_down};
  return op;
}

const Operator& up() {
  static const Operator op{"pyr_up",
                           "Doubles each side and blurs, as OpenCV's pyrUp does.\n\n"
                           "`width` and `height` may be one less than twice the source's, to undo "
                           "pyr_down of an odd size.",
                           {{"x", Kind::tensor},
                            Parameter{"width", Kind::array}.optional({}),
                            Parameter{"height", Kind::array}.optional({})},
                           build_up};
  return op;
}

const Operator& levels() {
  static const PyramidOptions defaults;
  static const Operator op{
      "pyramid_levels",
      "The levels of a Pyramid as a tuple, from the largest, in one call.\n\n"
      "`levels` counts level 0, which is a copy of `x`, or without `copy` is left out.",
      {{"x", Kind::tensor},
       {"levels", Kind::integer},
       Parameter{"halving", Kind::choice, kHalvings}.optional(defaults.halving),
       Parameter{"copy", Kind::flag}.optional(defaults.copy)},
      build_levels};
  return op;
}

const Listing kDown(down);
const Listing kUp(up);
const Listing kLevels(levels);

}  // namespace
}  // namespace ops::pyramid

Tensor pyr_down(const Tensor& x, const PyrDownOptions& options, const Tensor& out) {
  return invoke(ops::pyramid::down(), {x, options.border}, out);
}

Tensor pyr_up(const Tensor& x, const PyrUpOptions& options, const Tensor& out) {
  return invoke(ops::pyramid::up(), {x, options.width, options.height}, out);
}

std::vector<Tensor> pyramid_levels(const Tensor& x, int levels, const PyramidOptions& options,
                                   const std::vector<Tensor>& out) {
  return invoke_tuple(ops::pyramid::levels(), {x, levels, options.halving, options.copy}, out);
}

Pyramid::Pyramid(const Tensor& x, int levels, const PyramidOptions& options) {
  if (options.copy || levels != 1) levels_ = pyramid_levels(x, levels, options);
  if (!options.copy) levels_.insert(levels_.begin(), x);
}

Tensor Pyramid::layer(const LayerOptions& size, const Tensor& out) const {
  const bool list = levels_.front().is_list();
  std::vector<Tensor> chosen;
  std::vector<double> matrices;
  for (std::size_t i = 0; i < (list ? levels_.front().items().size() : 1); ++i) {
    const auto image = [&](std::size_t k) { return list ? levels_[k].items()[i] : levels_[k]; };
    const int rows = image(0).rank() == 4 ? 1 : 0;
    const auto suffices = [&](const Tensor& one) {
      return one.shape()[rows] >= size.height && one.shape()[rows + 1] >= size.width;
    };
    std::size_t level = 0;
    while (level + 1 < levels_.size() && suffices(image(level + 1))) ++level;
    const Dims& shape = chosen.emplace_back(image(level)).shape();
    // Where either side is one pixel, any step reads the same.
    const auto step = [](std::int64_t from, std::int64_t to) {
      return from > 1 && to > 1 ? static_cast<double>(from - 1) / static_cast<double>(to - 1) : 1;
    };
    matrices.insert(matrices.end(), {step(shape[rows + 1], size.width), 0, 0, 0,
                                     step(shape[rows], size.height), 0});
  }
  const Values matrix(matrices, {std::ssize(chosen), 2, 3});
  return warp_affine(
      list ? Tensor::list(chosen) : chosen.front(), matrix,
      {.width = size.width, .height = size.height, .border = Border::replicate, .inverse = true},
      out);
}

}  // namespace foveal
