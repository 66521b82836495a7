#include <algorithm>

#include "foveal/layout.hpp"
#include "ops/arguments.hpp"
#include "ops/border.hpp"
#include "ops/moves.hpp"

namespace foveal {
namespace ops::pad {
namespace {

int margin(const Call& call, std::string_view name) {
  const std::int64_t pixels = call.integer(name);
  if (pixels < 0 || pixels > kMaxImageSide)
    fail("{} must be 0 to {}, got {}", name, kMaxImageSide, pixels);
  return static_cast<int>(pixels);
}

NodeRef build(const Call& call) {
  const Images x("x", call.tensor("x"));
  moves::Extend how{margin(call, "top"),           margin(call, "bottom"),
                    margin(call, "left"),          margin(call, "right"),
                    call.choice<Border>("border"), border_value(call, *x.node())};

  std::vector<Dims> shapes = x.node()->shapes;
  for (Dims& shape : shapes) {
    if (std::min(shape[1], shape[2]) < 1 || std::max(shape[1], shape[2]) > kMaxImageSide) {
      fail("each side of x must be 1 to {}, got {}x{}", kMaxImageSide, shape[2], shape[1]);
    }
    shape[1] += how.top + how.bottom;
    shape[2] += how.left + how.right;
  }
  return x.restore(moves::apply(how, {x.node()}, std::move(shapes)));
}

const Operator& definition() {
  static const PadOptions defaults;
  static const Operator op{"pad",
                           "Puts a border around each image, as OpenCV's copyMakeBorder does.\n\n"
                           "A border may be wider than the image. `value`, one number or one per "
                           "channel, fills the constant border.",
                           {{"x", Kind::tensor},
                            {"top", Kind::integer},
                            {"bottom", Kind::integer},
                            {"left", Kind::integer},
                            {"right", Kind::integer},
                            Parameter{"border", Kind::choice, kBorders}.optional(defaults.border),
                            Parameter{"value", Kind::values}.optional(defaults.value)},
                           build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::pad

Tensor pad(const Tensor& x, Number top, Number bottom, Number left, Number right,
           const PadOptions& options, const Tensor& out) {
  return invoke(ops::pad::definition(),
                {x, top, bottom, left, right, options.border, options.value}, out);
}

}  // namespace foveal
