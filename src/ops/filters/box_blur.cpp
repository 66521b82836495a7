#include "foveal/filters.hpp"
#include "ops/elementwise/operands.hpp"
#include "ops/filters/windows.hpp"

namespace foveal {
namespace ops::filters {

Filter box(const Node& x, const Window& window, bool normalize, DType result) {
  using stencil::Finish;
  Filter filter{Filter::Kind::sum, x.dtype, result, window};
  if (!is_float(x.dtype)) filter.exact = range_of(x.dtype);
  const std::uint32_t area = window.width * window.height;
  if (normalize && x.dtype == DType::uint8 && result == DType::uint8 && area >= 3 && area <= 256) {
    // OpenCV's reciprocal of 23 bits.
    const bool up = 2 * ((1U << 23) % area) >= area;
    filter.finish = {.kind = Finish::Kind::fixed,
                     .addend = area / 2 + (up ? 0 : 1),
                     .multiplier = (1U << 23) / area + (up ? 1 : 0),
                     .shift = 23};
  } else if (normalize || (filter.exact && sum_range(filter).high >= 0x1p31)) {
    filter.finish = {.kind = Finish::Kind::scaled,
                     .scale = normalize ? static_cast<float>(1.0 / area) : 1};
  }
  return filter;
}

namespace {

NodeRef build_box_blur(const Call& call) {
  const Images x = images_of(call);
  const Node& images = *x.node();
  const Window window =
      window_of(call, images, size_of_window(call["size"], "size"), call["anchor"]);
  const Filter filter =
      box(images, window, call.flag("normalize"), result_type(call, images.dtype));
  return x.restore(stencil::apply(filter, x.node()));
}

const Operator& box_blur_definition() {
  static const BoxBlurOptions defaults;
  static const Operator op{
      "box_blur",
      "The mean of each window, as OpenCV's `blur` gives it; without `normalize`, its sum.\n\n"
      "`size` is one number or (width, height), up to 255. `anchor` is (x, y) in the window.",
      with_border({{"x", Kind::tensor},
                   {"size", Kind::array},
                   Parameter{"anchor", Kind::array}.optional({}),
                   Parameter{"normalize", Kind::flag}.optional(defaults.normalize),
                   dtype_parameter()},
                  defaults.border),
      build_box_blur};
  return op;
}

const Listing kBoxBlur(box_blur_definition);

}  // namespace
}  // namespace ops::filters

Tensor box_blur(const Tensor& x, const Values& size, const BoxBlurOptions& options,
                const Tensor& out) {
  return invoke(
      ops::filters::box_blur_definition(),
      {x, size, options.anchor, options.normalize, options.dtype, options.border, options.value},
      out);
}

}  // namespace foveal
