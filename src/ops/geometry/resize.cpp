#include <cmath>

#include "ops/geometry/resized.hpp"
#include "plan/plan.hpp"

namespace foveal {
namespace ops::resize {
namespace {

/// `width` or `height`: one length, or one for each of `images`.
std::vector<std::int64_t> lengths(const Call& call, std::string_view name, std::int64_t images) {
  const Given& given = call[name];
  if (!given) fail("{} is required, unless short_side is given", name);
  if (given.node) fail("{} must be on the host, as it decides the result's shape", name);
  if (given.shape().size() > 1 ||
      (given.numbers.size() != 1 && std::ssize(given.numbers) != images)) {
    fail("{} must be one whole number, or one for each of {} images, got shape {}", name, images,
         given.shape());
  }
  std::vector<std::int64_t> result;
  result.reserve(given.numbers.size());
  for (const double number : given.numbers) {
    if (number != std::floor(number)) fail("{} must be a whole number, got {}", name, number);
    if (number < 1 || number > kMaxImageSide)
      fail("{} must be 1 to {}, got {}", name, kMaxImageSide, number);
    result.push_back(static_cast<std::int64_t>(number));
  }
  return result;
}

std::vector<Dims> given_sizes(const Call& call, const Node& x) {
  const std::int64_t images = x.shape()[0];
  const std::vector<std::int64_t> widths = lengths(call, "width", images);
  const std::vector<std::int64_t> heights = lengths(call, "height", images);
  std::vector<Dims> sizes(std::max(widths.size(), heights.size()));
  if (sizes.size() > kMaxKernelBatch)
    fail("a size per image gives a list, which holds up to {} images", kMaxKernelBatch);
  for (std::size_t i = 0; i < sizes.size(); ++i)
    sizes[i] = {images, item(heights, i), item(widths, i), x.shape()[3]};
  return sizes;
}

/// As in torchvision, the longer side is rounded down.
std::vector<Dims> proportional_sizes(const Call& call, const Node& x) {
  if (call["width"] || call["height"]) fail("give width and height, or short_side, not both");
  const std::int64_t wanted = side(call, "short_side");
  std::vector<Dims> sizes = x.shapes;
  for (Dims& size : sizes) {
    const auto [shorter, longer] = std::minmax({size[1], size[2]});
    if (wanted * longer / shorter > kMaxImageSide) {
      fail("a short_side of {} would make {}x{} longer than {}", wanted, size[2], size[1],
           kMaxImageSide);
    }
    for (const int axis : {1, 2}) size[axis] = wanted * size[axis] / shorter;
  }
  return sizes;
}

NodeRef build(const Call& call) {
  const Images images = resizable(call);
  const NodeRef& x = images.node();
  const bool proportional = static_cast<bool>(call["short_side"]);
  std::vector<Dims> sizes = proportional ? proportional_sizes(call, *x) : given_sizes(call, *x);
  const bool list = proportional ? x->list : sizes.size() > 1;
  return images.restore(resized(x, std::move(sizes), list,
                                call.choice<Interpolation>("interpolation"),
                                call.flag("antialias")));
}

const Operator& definition() {
  static const ResizeOptions defaults;
  static const Operator op{
      "resize",
      "Resizes an image, a batch or a list, with OpenCV's pixels.\n\n"
      "One `width` and `height` give a batch, and one for each image a list. `short_side` keeps "
      "each image's proportions instead. With `antialias`, 'area', 'linear', 'cubic' and 'lanczos' "
      "give Pillow's BOX, BILINEAR, BICUBIC and LANCZOS, and four channels of uint8 are RGBA, "
      "weighed by their alpha.",
      {{"x", Kind::tensor},
       Parameter{"width", Kind::array}.optional(defaults.width),
       Parameter{"height", Kind::array}.optional(defaults.height),
       Parameter{"short_side", Kind::integer}.optional(defaults.short_side),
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
                {x, options.width, options.height, options.short_side, options.interpolation,
                 options.antialias},
                out);
}

}  // namespace foveal
