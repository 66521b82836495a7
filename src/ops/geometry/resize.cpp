#include <array>

#include "foveal/geometry.hpp"
#include "ops/arguments.hpp"
#include "ops/formula.hpp"

namespace foveal {
namespace ops::resize {
namespace {

constexpr std::array<std::string_view, 3> kInterpolations{"nearest", "linear", "cubic"};

// Pillow weighs an RGBA image's colours by their alpha, and afterwards divides it out.
struct Premultiply {
  static constexpr std::string_view kName = "premultiply";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kBytesOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int color, Int alpha) {
    const Int product = color * alpha + 128;
    return ((product >> 8) + product) >> 8;
  }
};

struct Unpremultiply {
  static constexpr std::string_view kName = "unpremultiply";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kBytesOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int color, Int alpha) {
    // A correctly rounded quotient of such small numbers truncates to the integer one.
    return truncate(to_float(color * 255) / to_float(select(alpha == 0, 255, alpha)));
  }
};

NodeRef with_alpha(const Formula& weigh, const NodeRef& rgba) {
  const NodeRef alpha = channel(rgba, 3);
  const auto color = [&](int c) {
    return apply(weigh, {channel(rgba, c), alpha}, DType::uint8)[0];
  };
  return merge({color(0), color(1), color(2), alpha}, DType::uint8);
}

/// Which rule each image falls under.
template <class Rule>
std::vector<int> rules(const Node& x, Rule rule) {
  std::vector<int> which;
  which.reserve(x.shapes.size());
  for (const Dims& shape : x.shapes) which.push_back(static_cast<int>(rule(shape[2], shape[1])));
  return which;
}

NodeRef opencv_linear(const NodeRef& x, const Dims& size) {
  // OpenCV halves by area. That equals its fixed point, except that two channels round to even.
  const auto in_floats = [&](std::int64_t width, std::int64_t height) {
    return x->dtype != DType::uint8 ||
           (size[3] == 2 && width == 2 * size[2] && height == 2 * size[1]);
  };
  return choose(rules(*x, in_floats), [&](int floats) {
    return resample(x, {floats != 0 ? Sampling::linear_float : Sampling::linear_fixed}, {size},
                    false);
  });
}

/// Pillow's passes one at a time. It skips an axis that keeps its length.
NodeRef two_passes(const NodeRef& x, const Dims& size, WindowShape shape, bool down_first) {
  const int first_axis = down_first ? 1 : 2;
  const auto pass = [&](int axis) {
    return ResampleOp{axis == 1 ? Sampling::window_down : Sampling::window_across, shape};
  };
  const auto keeps = [&](int axis) {
    return std::all_of(x->shapes.begin(), x->shapes.end(),
                       [&](const Dims& each) { return each[axis] == size[axis]; });
  };
  if (keeps(3 - first_axis)) return resample(x, pass(first_axis), {size}, false);
  std::vector<Dims> between = x->shapes;
  for (Dims& each : between) each[first_axis] = size[first_axis];
  const NodeRef half = keeps(first_axis) ? x : resample(x, pass(first_axis), between, x->list);
  return resample(half, pass(3 - first_axis), {size}, false);
}

NodeRef pillow(const NodeRef& x, const Dims& size, WindowShape shape) {
  enum Rule : std::uint8_t { unchanged, on_chip, across_first, down_first };
  const bool bytes = x->dtype == DType::uint8;
  const bool rgba = bytes && size[3] == 4;
  const auto rule = [&](std::int64_t width, std::int64_t height) {
    // The window leaves bytes as they are, so a list of them needs no rule for that.
    if (width == size[2] && height == size[1] && (rgba || !bytes)) return unchanged;
    if (height > 100 * width && size[1] < height) return down_first;
    const bool gentle = width <= kMaxWindowShrink * size[2] && height <= kMaxWindowShrink * size[1];
    return bytes && gentle ? on_chip : across_first;
  };
  return choose(rules(*x, rule), [&](int chosen) {
    if (chosen == unchanged) return resample(x, {Sampling::nearest}, {size}, false);
    const NodeRef source = rgba ? with_alpha(formula<Premultiply>(), x) : x;
    const NodeRef result = chosen == on_chip
                               ? resample(source, {Sampling::window, shape}, {size}, false)
                               : two_passes(source, size, shape, chosen == down_first);
    return rgba ? with_alpha(formula<Unpremultiply>(), result) : result;
  });
}

NodeRef build(const Call& call) {
  const Images images("x", call.tensor("x"));
  const NodeRef& x = images.node();
  require_type(
      "the type of x", x->dtype,
      std::array{DType::uint8, DType::uint16, DType::int16, DType::float16, DType::float32});
  for (const Dims& shape : x->shapes) {
    if (std::min(shape[1], shape[2]) < 1 || std::max(shape[1], shape[2]) > kMaxImageSide) {
      fail("each side of x must be 1 to {} pixels, got {}x{}", kMaxImageSide, shape[2], shape[1]);
    }
  }
  const Dims size{x->shape()[0], side(call, "height"), side(call, "width"), images.channels()};
  const auto interpolation = call.choice<Interpolation>("interpolation");
  if (call.flag("antialias")) {
    if (interpolation == Interpolation::nearest)
      fail("antialias needs linear or cubic, got nearest");
    const bool cubic = interpolation == Interpolation::cubic;
    return images.restore(pillow(x, size, cubic ? WindowShape::cubic : WindowShape::triangle));
  }
  if (interpolation == Interpolation::cubic)
    fail("cubic needs antialias, which gives Pillow's pixels");
  return images.restore(interpolation == Interpolation::linear
                            ? opencv_linear(x, size)
                            : resample(x, {Sampling::nearest}, {size}, false));
}

const Operator& definition() {
  static const ResizeOptions defaults;
  static const Operator op{
      "resize",
      "Resizes an image, a batch or a list; a list comes back as one batch.\n\n"
      "'nearest' and 'linear' give OpenCV's pixels. With `antialias`, 'linear' and 'cubic' give "
      "Pillow's, and four channels of uint8 are RGBA, weighed by their alpha.",
      {{"x", Kind::tensor},
       Parameter{"width", Kind::integer}.keyword(),
       Parameter{"height", Kind::integer}.keyword(),
       Parameter{"interpolation", Kind::choice, kInterpolations}.optional(defaults.interpolation),
       Parameter{"antialias", Kind::flag}.optional(defaults.antialias)},
      build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::resize

Tensor resize(const Tensor& x, const ResizeOptions& options, const Tensor& out) {
  return invoke(ops::resize::definition(),
                {x, options.width, options.height, options.interpolation, options.antialias}, out);
}

}  // namespace foveal
