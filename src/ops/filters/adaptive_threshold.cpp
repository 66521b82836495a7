#include <algorithm>
#include <cmath>

#include "foveal/filters.hpp"
#include "ops/elementwise/operands.hpp"
#include "ops/filters/windows.hpp"

namespace foveal {
namespace ops::filters {
namespace {

constexpr std::array<std::string_view, 2> kAdaptiveMethods{"mean", "gaussian"};
constexpr std::array<std::string_view, 2> kAdaptiveModes{"binary", "binary_inv"};

template <bool kFloat>
struct AboveMean {
  static constexpr std::string_view kName = kFloat ? "above_mean_float" : "above_mean_int";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kNumbersOnly = true;
  static constexpr bool kWideOnly = kFloat;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA T apply(T x, T mean, T level, T above, T below) {
    return select(level < x - mean, above, below);
  }
};

NodeRef build_adaptive_threshold(const Call& call) {
  const Images x = images_of(call);
  const Node& images = *x.node();
  const DType type = images.dtype;
  const std::int64_t size = call.integer("block_size");
  if (size < 3 || size > stencil::kMaxWindow || size % 2 == 0) {
    fail("block_size must be odd, from 3 to {}, got {}", stencil::kMaxWindow, size);
  }
  const Window window = window_of(call, images, {static_cast<int>(size), static_cast<int>(size)});
  const bool is_box = call.choice<AdaptiveMethod>("method") == AdaptiveMethod::mean;
  // OpenCV takes a Gaussian mean in floats.
  Filter filter =
      is_box ? box(images, window, true, type) : gaussian(images, window, {0, 0}, DType::float32);
  filter.result = type;

  const bool inverse = call.choice<ThresholdMode>("mode") == ThresholdMode::binary_inv;
  const bool floats = is_float(type);
  const auto number = [&](double value) {
    return floats ? constant(value, DType::float32)
                  : integer(std::nearbyint(std::clamp(value, -0x1p20, 0x1p20)));
  };
  double c = real(call, "c");
  if (!floats) c = inverse ? std::floor(c) : std::ceil(c);
  const double top = real(call, "max_value");
  return x.restore(apply(either<AboveMean>(floats),
                         {x.node(), stencil::apply(filter, x.node()), number(-c),
                          number(inverse ? 0 : top), number(inverse ? top : 0)},
                         type)[0]);
}

const Operator& adaptive_threshold_definition() {
  static const AdaptiveThresholdOptions defaults;
  static const Operator op{
      "adaptive_threshold",
      "`max_value` where a pixel is above the mean of its block less `c`, and 0 elsewhere, as in "
      "OpenCV's `adaptiveThreshold`.\n\n`block_size` is odd, from 3 to 255.",
      with_border(
          {{"x", Kind::tensor},
           {"max_value", Kind::values},
           Parameter{"method", Kind::choice, kAdaptiveMethods}
               .optional(defaults.method)
               .positional(),
           Parameter{"mode", Kind::choice, kAdaptiveModes}.optional(defaults.mode).positional(),
           Parameter{"block_size", Kind::integer}.optional(defaults.block_size).positional(),
           Parameter{"c", Kind::values}.optional(defaults.c).positional()},
          defaults.border),
      build_adaptive_threshold};
  return op;
}

const Listing kAdaptiveThreshold(adaptive_threshold_definition);

}  // namespace
}  // namespace ops::filters

Tensor adaptive_threshold(const Tensor& x, Number max_value,
                          const AdaptiveThresholdOptions& options, const Tensor& out) {
  return invoke(ops::filters::adaptive_threshold_definition(),
                {x, max_value, options.method, options.mode, options.block_size, options.c,
                 options.border, options.value},
                out);
}

}  // namespace foveal
