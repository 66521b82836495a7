#include "foveal/filters.hpp"
#include "ops/filters/windows.hpp"

namespace foveal {
namespace ops::filters {
namespace {

NodeRef build_median_blur(const Call& call) {
  const Images x = images_of(call);
  const DType type = x.node()->dtype;
  const std::int64_t size = call.integer("size");
  const int most = type == DType::uint8 ? stencil::kMaxWindow : 5;
  if (size < 1 || size > most || size % 2 == 0)
    fail("size must be odd, from 1 to {} for {}, got {}", most, type, size);
  const auto side = static_cast<int>(size);
  const Window window = window_of(call, *x.node(), {side, side});
  if (size == 1) return x.restore(x.node());
  const NodeRef ordered = to_ordered(x.node());
  const Filter median{Filter::Kind::median, ordered->dtype, ordered->dtype, window};
  return x.restore(from_ordered(stencil::apply(to_ordered(median, type), ordered)));
}

const Operator& median_blur_definition() {
  static const Operator op{
      "median_blur",
      "The median of each square window, as OpenCV's `medianBlur` gives it.\n\n`size` is odd: up "
      "to 255 "
      "for uint8, and up to 5 for other types.",
      with_border({{"x", Kind::tensor}, {"size", Kind::integer}}, MedianBlurOptions().border),
      build_median_blur};
  return op;
}

const Listing kMedianBlur(median_blur_definition);

}  // namespace
}  // namespace ops::filters

Tensor median_blur(const Tensor& x, Number size, const MedianBlurOptions& options,
                   const Tensor& out) {
  return invoke(ops::filters::median_blur_definition(), {x, size, options.border, options.value},
                out);
}

}  // namespace foveal
