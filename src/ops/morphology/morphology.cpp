// Erosion, dilation, and what is made of them.
#include "foveal/morphology.hpp"

#include <algorithm>
#include <cfloat>

#include "ops/elementwise/arithmetic.hpp"
#include "ops/filters/windows.hpp"

namespace foveal {
namespace ops::filters {
namespace {

constexpr std::array<std::string_view, 7> kOperations{"open",     "close", "gradient", "tophat",
                                                      "blackhat", "erode", "dilate"};
constexpr int kMaxIterations = 255;

/// The call's element, border and iterations, over the images `x`.
class Element {
 public:
  Element(const Call& call, const Node& x)
      : x_(x), iterations_(call.integer("iterations")), has_value_(call["value"]) {
    if (iterations_ < 0 || iterations_ > kMaxIterations)
      fail("iterations must be 0 to {}, got {}", kMaxIterations, iterations_);
    window_ = window_of(call, x, read_mask(call["element"]), call["anchor"]);
  }

  /// Gives erosion and dilation one border, if that changes nothing, so that they can share a read.
  void share_border() {
    if (window_.border != Border::constant || has_value_) return;
    const auto is_set = [&](int x, int y) { return mask_.empty() || mask_[y * window_.width + x]; };
    const auto towards = [](int from, int to) { return from + (from < to) - (from > to); };
    for (int y = 0; y < window_.height; ++y) {
      for (int x = 0; x < window_.width; ++x) {
        // A repeated edge pixel must already be under the element.
        if (is_set(x, y) &&
            !(is_set(towards(x, window_.left), y) && is_set(x, towards(y, window_.top))))
          return;
      }
    }
    window_.border = Border::replicate;
  }

  /// `x` is ordered.
  NodeRef apply(Filter::Kind kind, NodeRef x) const {
    Filter filter{kind, x->dtype, x->dtype, window_, mask_};
    if (!has_value_ && window_.border == Border::constant) {
      filter.window.value.fill(
          element_bits(kind == Filter::Kind::minimum ? FLT_MAX : -FLT_MAX, x_.dtype));
    }
    filter = to_ordered(std::move(filter), x_.dtype);
    if (mask_.empty()) return apply_rectangle(filter, x);
    for (int i = 0; i < iterations_; ++i) x = stencil::apply(filter, x);
    return x;
  }

 private:
  /// Sets the mask, unless it is full, and gives its size.
  std::array<int, 2> read_mask(const Given& element) {
    if (element.node) {
      fail(
          "element must be on the host, got a tensor; a fused function takes one as nested tuples, "
          "or uses it without being passed it");
    }
    if (!element && !element.axes) return {3, 3};
    const Dims shape = element.shape();
    if (shape == Dims{1}) return size_of_window(element, "element");
    if (shape.size() != 2 || shape.product() == 0 ||
        std::max(shape[0], shape[1]) > stencil::kMaxWindow) {
      fail(
          "element must have 1 to {} rows and columns, as from structuring_element, got the shape "
          "{}",
          stencil::kMaxWindow, to_string(shape));
    }
    const auto zeros = std::ranges::count(element.numbers, 0);
    if (zeros == shape.product()) fail("element is empty: all its {} entries are zero", zeros);
    if (zeros != 0) mask_.assign(element.numbers.begin(), element.numbers.end());
    return {static_cast<int>(shape[1]), static_cast<int>(shape[0])};
  }

  /// Iterations make one larger rectangle, as in OpenCV, which may then take several passes.
  NodeRef apply_rectangle(Filter filter, NodeRef x) const {
    // Twice an image's side reaches all of it and of its border.
    const auto reach = [&](int pixels, int axis) {
      return static_cast<int>(std::min(pixels * iterations_, 2 * x_.longest(axis)));
    };
    std::array left{reach(window_.left, 2), reach(window_.top, 1)};
    std::array right{reach(window_.width - 1 - window_.left, 2),
                     reach(window_.height - 1 - window_.top, 1)};
    while (left[0] + left[1] + right[0] + right[1] > 0) {
      std::array<int, 2> before{};
      std::array<int, 2> after{};
      for (int axis = 0; axis < 2; ++axis) {
        const int most = stencil::kMaxWindow - 1;
        before[axis] = std::min(left[axis], std::max(most / 2, most - right[axis]));
        after[axis] = std::min(right[axis], most - before[axis]);
        left[axis] -= before[axis];
        right[axis] -= after[axis];
      }
      filter.window = {before[0] + 1 + after[0], before[1] + 1 + after[1], before[0], before[1],
                       filter.window.border,     filter.window.value};
      x = stencil::apply(filter, x);
    }
    return x;
  }

  const Node& x_;
  std::int64_t iterations_;
  bool has_value_;
  std::vector<bool> mask_;
  Window window_;
};

NodeRef morph(const Call& call, Morphology op) {
  const Images x = images_of(call);
  Element element(call, *x.node());
  if (op == Morphology::gradient) element.share_border();
  const auto eroded = [&](const NodeRef& from) {
    return element.apply(Filter::Kind::minimum, from);
  };
  const auto dilated = [&](const NodeRef& from) {
    return element.apply(Filter::Kind::maximum, from);
  };
  const NodeRef ordered = to_ordered(x.node());
  switch (op) {
    case Morphology::erode:
      return x.restore(from_ordered(eroded(ordered)));
    case Morphology::dilate:
      return x.restore(from_ordered(dilated(ordered)));
    case Morphology::open:
      return x.restore(from_ordered(dilated(eroded(ordered))));
    case Morphology::close:
      return x.restore(from_ordered(eroded(dilated(ordered))));
    case Morphology::gradient:
      return x.restore(difference(from_ordered(dilated(ordered)), from_ordered(eroded(ordered))));
    case Morphology::tophat:
      return x.restore(difference(x.node(), from_ordered(dilated(eroded(ordered)))));
    default:
      return x.restore(difference(from_ordered(eroded(dilated(ordered))), x.node()));
  }
}

std::vector<Parameter> with_element(std::vector<Parameter> parameters) {
  const MorphologyOptions defaults;
  parameters.insert(
      parameters.end(),
      {Parameter{"element", Kind::array}.optional({}).positional(),
       Parameter{"anchor", Kind::array}.optional({}).positional(),
       Parameter{"iterations", Kind::integer}.optional(defaults.iterations).positional()});
  return with_border(std::move(parameters), defaults.border, defaults.value);
}

#define FOVEAL_ELEMENT_HELP                                                                        \
  "\n\n`element` is rows of numbers on the host, as from `structuring_element`, or the side of a " \
  "square, by default 3. `anchor` is (x, y) in it. With the constant border and no `value`, what " \
  "lies "                                                                                          \
  "outside the image is ignored."

const Operator& erode_definition() {
  static const Operator op{
      "erode",
      "The least value under the element, as OpenCV's `erode` gives it." FOVEAL_ELEMENT_HELP,
      with_element({{"x", Kind::tensor}}),
      +[](const Call& call) { return morph(call, Morphology::erode); }};
  return op;
}

const Operator& dilate_definition() {
  static const Operator op{
      "dilate",
      "The greatest value under the element, as OpenCV's `dilate` gives it." FOVEAL_ELEMENT_HELP,
      with_element({{"x", Kind::tensor}}),
      +[](const Call& call) { return morph(call, Morphology::dilate); }};
  return op;
}

const Operator& morphology_definition() {
  static const Operator op{
      "morphology",
      "Erosions and dilations combined, as in OpenCV's `morphologyEx`." FOVEAL_ELEMENT_HELP,
      with_element({{"x", Kind::tensor}, {"op", Kind::choice, kOperations}}),
      +[](const Call& call) { return morph(call, call.choice<Morphology>("op")); }};
  return op;
}

const std::array kListings{Listing(erode_definition), Listing(dilate_definition),
                           Listing(morphology_definition)};

}  // namespace
}  // namespace ops::filters

Tensor erode(const Tensor& x, const Values& element, const MorphologyOptions& options,
             const Tensor& out) {
  return invoke(ops::filters::erode_definition(),
                {x, element, options.anchor, options.iterations, options.border, options.value},
                out);
}

Tensor dilate(const Tensor& x, const Values& element, const MorphologyOptions& options,
              const Tensor& out) {
  return invoke(ops::filters::dilate_definition(),
                {x, element, options.anchor, options.iterations, options.border, options.value},
                out);
}

Tensor morphology(const Tensor& x, Morphology op, const Values& element,
                  const MorphologyOptions& options, const Tensor& out) {
  return invoke(ops::filters::morphology_definition(),
                {x, op, element, options.anchor, options.iterations, options.border, options.value},
                out);
}

}  // namespace foveal
