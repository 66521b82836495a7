#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "foveal/filters.hpp"
#include "ops/filters/windows.hpp"

namespace foveal {
namespace ops::filters {
namespace {

/// They add up to 1.
std::vector<double> gaussian_taps(int size, double sigma) {
  static const std::array<std::vector<double>, 5> kTables{{{1},
                                                           {1, 2, 1},
                                                           {1, 4, 6, 4, 1},
                                                           {2, 7, 14, 18, 14, 7, 2},
                                                           {4, 13, 30, 51, 60, 51, 30, 13, 4}}};
  std::vector<double> taps;
  if (sigma == 0 && size <= 9) {
    taps = kTables[size / 2];
  } else {
    if (sigma == 0) sigma = 0.15 * size + 0.35;
    for (int x = -size / 2; x <= size / 2; ++x)
      taps.push_back(x == 0 ? 1 : std::exp(-x * x / (2 * sigma * sigma)));
  }
  const double total = std::accumulate(taps.begin(), taps.end(), 0.0);
  for (double& tap : taps) tap /= total;
  return taps;
}

/// Whole taps that add up to 2^bits. Rounding the running total carries each one's error inwards.
std::vector<std::uint32_t> whole_taps(const std::vector<double>& taps, int bits) {
  std::vector<std::uint32_t> whole(taps.size());
  double total = 0;
  std::uint32_t given = 0;
  for (std::size_t i = 0; i < taps.size() / 2; ++i) {
    total += std::ldexp(taps[i], bits);
    whole[i] = whole[taps.size() - 1 - i] =
        static_cast<std::uint32_t>(std::nearbyint(total)) - given;
    given += whole[i];
  }
  whole[taps.size() / 2] = (1U << bits) - 2 * given;
  return whole;
}

}  // namespace

Filter gaussian(const Node& x, const Window& window, std::array<double, 2> sigma, DType result) {
  const std::array taps{gaussian_taps(window.width, sigma[0]),
                        gaussian_taps(window.height, sigma[1])};
  Filter filter{Filter::Kind::weighted, x.dtype, result, window};
  filter.separable = true;
  if (result != DType::uint8 && result != DType::uint16) {
    for (const auto& line : taps)
      filter.weights.insert(filter.weights.end(), line.begin(), line.end());
    return filter;
  }
  const int bits = 8 * size_of(result);
  const std::array whole{whole_taps(taps[0], bits), whole_taps(taps[1], bits)};
  const auto spare_bits = [](const std::vector<std::uint32_t>& line) {
    return std::countr_zero(std::accumulate(line.begin(), line.end(), 0U, std::bit_or()));
  };
  // Where the taps need only half their bits, the sums need only half the width.
  const bool halved = spare_bits(whole[0]) + spare_bits(whole[1]) >= bits;
  const int dropped = halved ? spare_bits(whole[0]) : 0;
  for (const std::uint32_t tap : whole[0])
    filter.weights.push_back(static_cast<float>(tap >> dropped));
  for (const std::uint32_t tap : whole[1])
    filter.weights.push_back(static_cast<float>(tap >> (halved ? bits - dropped : 0)));
  const int shift = halved ? bits : 2 * bits;
  filter.exact = {0, std::ldexp(1, bits) - 1};
  filter.finish = {
      .kind = stencil::Finish::Kind::fixed, .addend = 1U << (shift - 1), .shift = shift};
  return filter;
}

namespace {

NodeRef build_gaussian_blur(const Call& call) {
  const Images x = images_of(call);
  const Node& images = *x.node();
  std::array sigma = pair_of(call["sigma"], "sigma");
  if (real(call, "sigma_y") != 0) sigma[1] = real(call, "sigma_y");
  if (sigma[1] == 0) sigma[1] = sigma[0];
  std::array size = size_of_window(call["size"], "size", 0);
  for (int axis = 0; axis < 2; ++axis) {
    if (!(sigma[axis] >= 0) || std::isinf(sigma[axis]))
      fail("sigma must be finite and not negative, got {}", sigma[axis]);
    if (size[axis] == 0 && sigma[axis] > 0) {
      const double side = std::nearbyint(sigma[axis] * (images.dtype == DType::uint8 ? 6 : 8) + 1);
      if (side > stencil::kMaxWindow) {
        fail(
            "sigma {} needs a window of {}, past the limit of {}; give a size, or shrink the image "
            "first",
            sigma[axis], side, stencil::kMaxWindow);
      }
      size[axis] = static_cast<int>(side) | 1;
    }
    if (size[axis] % 2 == 0) fail("size must be odd, or 0 with a sigma, got {}", size[axis]);
  }
  return x.restore(stencil::apply(
      gaussian(images, window_of(call, images, size), sigma, images.dtype), x.node()));
}

const Operator& gaussian_blur_definition() {
  static const GaussianBlurOptions defaults;
  static const Operator op{
      "gaussian_blur",
      "A Gaussian blur, with the pixels of OpenCV's `GaussianBlur`.\n\n`size` is one odd number or "
      "(width, height), up to 255, and `sigma` one number or (x, y). Either may be 0, and then "
      "follows from the other.",
      with_border({{"x", Kind::tensor},
                   Parameter{"size", Kind::array}.optional(0).positional(),
                   Parameter{"sigma", Kind::array}.optional(defaults.sigma).positional(),
                   Parameter{"sigma_y", Kind::values}.optional(defaults.sigma_y)},
                  defaults.border),
      build_gaussian_blur};
  return op;
}

const Listing kGaussianBlur(gaussian_blur_definition);

}  // namespace
}  // namespace ops::filters

Tensor gaussian_blur(const Tensor& x, const Values& size, const GaussianBlurOptions& options,
                     const Tensor& out) {
  return invoke(ops::filters::gaussian_blur_definition(),
                {x, size, options.sigma, options.sigma_y, options.border, options.value}, out);
}

}  // namespace foveal
