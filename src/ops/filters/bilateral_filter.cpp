#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "foveal/filters.hpp"
#include "ops/filters/windows.hpp"

namespace foveal {
namespace ops::filters {
namespace {

/// The factor of a square in the power of a half that gives a Gaussian.
double power_factor(const Call& call, std::string_view name) {
  const double sigma = real(call, name);
  if (sigma <= 0) fail("{} must be positive, got {}", name, sigma);
  return std::min(0.5 * std::numbers::log2e / (sigma * sigma), 1e30);
}

NodeRef build_bilateral_filter(const Call& call) {
  const Images x = images_of(call);
  const DType type = x.node()->dtype;
  Filter filter{Filter::Kind::bilateral, DType::float32, DType::float32, {}};
  filter.color = static_cast<float>(std::sqrt(power_factor(call, "sigma_color")));
  filter.space = static_cast<float>(power_factor(call, "sigma_space"));
  filter.of_bytes = type == DType::uint8;
  if (filter.of_bytes)
    filter.color = std::bit_cast<float>(std::bit_cast<std::uint32_t>(filter.color) & ~255U);
  const std::int64_t d = call.integer("d");
  const double radius = d > 0 ? std::floor(0.5 * static_cast<double>(d))
                              : std::nearbyint(1.5 * real(call, "sigma_space"));
  if (2 * radius + 1 > stencil::kMaxWindow)
    fail("the disc may be up to {} pixels wide, got {}", stencil::kMaxWindow, 2 * radius + 1);
  const int side = 2 * std::max(static_cast<int>(radius), 1) + 1;
  filter.window = window_of(call, *x.node(), {side, side});
  for (std::uint32_t& bits : filter.window.value) {
    const int whole =
        type == DType::int16 ? static_cast<std::int16_t>(bits) : static_cast<int>(bits);
    if (!is_float(type)) bits = std::bit_cast<std::uint32_t>(static_cast<float>(whole));
  }
  return x.restore(cast(stencil::apply(filter, cast(x.node(), DType::float32)), type));
}

const Operator& bilateral_filter_definition() {
  static const Operator op{
      "bilateral_filter",
      "Smooths, but not across edges, as OpenCV's `bilateralFilter` does.\n\nThe window is a disc "
      "of "
      "diameter `d`, up to 255; with 0 that follows from `sigma_space`. A pixel counts for less as "
      "its channels' differences add up past `sigma_color`.",
      with_border({{"x", Kind::tensor},
                   {"d", Kind::integer},
                   {"sigma_color", Kind::values},
                   {"sigma_space", Kind::values}},
                  BilateralOptions().border),
      build_bilateral_filter};
  return op;
}

const Listing kBilateralFilter(bilateral_filter_definition);

}  // namespace
}  // namespace ops::filters

Tensor bilateral_filter(const Tensor& x, Number d, Number sigma_color, Number sigma_space,
                        const BilateralOptions& options, const Tensor& out) {
  return invoke(ops::filters::bilateral_filter_definition(),
                {x, d, sigma_color, sigma_space, options.border, options.value}, out);
}

}  // namespace foveal
