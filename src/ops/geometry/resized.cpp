#include "ops/geometry/resized.hpp"

#include <cmath>

#include "ops/formula.hpp"

namespace foveal::ops {
namespace resizing {
namespace {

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

/// Past this, one kernel would read most source rows several times, for few outputs.
constexpr int kMaxShrinkInOnePass = 32;

/// One image's lengths along an axis.
struct Lengths {
  std::int64_t source, target;

  /// OpenCV's test, which some whole ratios fail.
  bool has_whole_ratio() const {
    const double step = 1 / (static_cast<double>(target) / static_cast<double>(source));
    return std::abs(step - std::rint(step)) < 0x1p-52;
  }
};

class Resize {
 public:
  Resize(NodeRef x, std::vector<Dims> sizes, bool list, Margins margins)
      : x_(std::move(x)), sizes_(std::move(sizes)), list_(list), margins_(std::move(margins)) {}

  NodeRef as_opencv(Interpolation interpolation) const {
    const bool bytes = x_->dtype == DType::uint8;
    const auto rule = [&](Lengths x, Lengths y) {
      const bool halves = x.source == 2 * x.target && y.source == 2 * y.target;
      // OpenCV halves by area, whose ties round up, but in two channels to even. For bytes, the
      // first is what its linear arithmetic gives too.
      if (halves && bytes && interpolation == Interpolation::linear && channels() == 2)
        return Weighting::whole_area;
      if (interpolation != Interpolation::area) return opencv_weighting(interpolation, x_->dtype);
      if (x.source < x.target || y.source < y.target) return Weighting::cover;
      if (halves && channels() != 2 && !is_float(x_->dtype))
        return bytes ? Weighting::linear : Weighting::halving;
      return x.has_whole_ratio() && y.has_whole_ratio() ? Weighting::whole_area : Weighting::area;
    };
    return choose(rules(rule),
                  [&](int chosen) { return last_step(x_, static_cast<Weighting>(chosen)); });
  }

  NodeRef as_pillow(Weighting weighting) const {
    enum Rule : std::uint8_t { unchanged, together, across_first, down_first };
    const bool rgba = x_->dtype == DType::uint8 && channels() == 4;
    const auto rule = [&](Lengths x, Lengths y) {
      if (rgba && x.source == x.target && y.source == y.target) return unchanged;
      if (x.source == x.target) return together;
      if (y.source > 100 * x.source && y.target < y.source) return down_first;
      return y.source > kMaxShrinkInOnePass * y.target ? across_first : together;
    };
    return choose(rules(rule), [&](int chosen) {
      if (chosen == unchanged) return last_step(x_, Weighting::nearest);
      NodeRef pixels = rgba ? with_alpha(formula<Premultiply>(), x_) : x_;
      if (chosen != together) pixels = inner_step(pixels, weighting, chosen == down_first ? 2 : 1);
      if (!rgba) return last_step(pixels, weighting);
      // Margins are not weighed by alpha.
      const bool framed = !margins_.insets.empty();
      pixels = framed ? inner_step(pixels, weighting) : last_step(pixels, weighting);
      pixels = with_alpha(formula<Unpremultiply>(), pixels);
      return framed ? last_step(pixels, Weighting::nearest) : pixels;
    });
  }

 private:
  std::int64_t channels() const { return x_->shape()[3]; }

  /// How many entries describe all images.
  std::size_t entries() const {
    return std::max({x_->shapes.size(), sizes_.size(), margins_.insets.size()});
  }

  /// Image i's new shape, without margins.
  Dims target(std::size_t i) const {
    Dims shape = item(sizes_, i);
    if (margins_.insets.empty()) return shape;
    const Inset& inset = item(margins_.insets, i);
    return {shape[0], inset.height, inset.width, shape[3]};
  }

  /// Which rule each image falls under.
  template <class Rule>
  std::vector<int> rules(Rule rule) const {
    std::vector<int> which(entries());
    for (std::size_t i = 0; i < which.size(); ++i) {
      const Dims& from = item(x_->shapes, i);
      const Dims to = target(i);
      which[i] = static_cast<int>(rule(Lengths{from[2], to[2]}, Lengths{from[1], to[1]}));
    }
    return which;
  }

  /// Resizes all but the axis `kept`, and adds no margins.
  NodeRef inner_step(const NodeRef& from, Weighting weighting, int kept = 0) const {
    std::vector<Dims> shapes(entries());
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      shapes[i] = target(i);
      shapes[i][kept] = item(from->shapes, i)[kept];
    }
    return resample(from, {weighting}, std::move(shapes), x_->list || entries() > 1);
  }

  NodeRef last_step(const NodeRef& from, Weighting weighting) const {
    return resample(from, {weighting, margins_.insets, margins_.fill}, sizes_, list_);
  }

  NodeRef x_;
  std::vector<Dims> sizes_;
  bool list_;
  Margins margins_;
};

Weighting pillow_weighting(Interpolation interpolation) {
  if (interpolation == Interpolation::area) return Weighting::box;
  if (interpolation == Interpolation::linear) return Weighting::triangle;
  if (interpolation == Interpolation::cubic) return Weighting::keys;
  if (interpolation == Interpolation::lanczos) return Weighting::lanczos3;
  fail(
      "antialias needs area (Pillow's BOX), linear, cubic or lanczos, got {}; Pillow's NEAREST is "
      "nearest_exact without antialias",
      kInterpolations[static_cast<int>(interpolation)]);
}

}  // namespace
}  // namespace resizing

Images resizable(const Call& call) {
  Images images("x", call.tensor("x"));
  const Node& x = *images.node();
  require_type(
      "the type of x", x.dtype,
      std::array{DType::uint8, DType::uint16, DType::int16, DType::float16, DType::float32});
  for (const Dims& shape : x.shapes) {
    if (std::min(shape[1], shape[2]) < 1 || std::max(shape[1], shape[2]) > kMaxImageSide) {
      fail("each side of x must be 1 to {} pixels, got {}x{}", kMaxImageSide, shape[2], shape[1]);
    }
  }
  return images;
}

Weighting opencv_weighting(Interpolation interpolation, DType type) {
  switch (interpolation) {
    case Interpolation::nearest:
      return Weighting::nearest;
    case Interpolation::nearest_exact:
      return Weighting::centred;
    case Interpolation::linear_exact:
      return is_float(type) ? Weighting::linear : Weighting::linear_exact;
    case Interpolation::cubic:
      return Weighting::cubic;
    case Interpolation::lanczos:
      return Weighting::lanczos4;
    default:
      return Weighting::linear;
  }
}

NodeRef resized(const NodeRef& x, std::vector<Dims> sizes, bool list, Interpolation interpolation,
                bool antialias, Margins margins) {
  const resizing::Resize resize(x, std::move(sizes), list, std::move(margins));
  return antialias ? resize.as_pillow(resizing::pillow_weighting(interpolation))
                   : resize.as_opencv(interpolation);
}

}  // namespace foveal::ops
