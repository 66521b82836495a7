// Flat-field correction, written with ordinary operators and fused into one kernel.
#include <algorithm>
#include <cstdint>
#include <foveal/foveal.hpp>
#include <iostream>
#include <vector>

namespace fv = foveal;

int main() try {
  // `dark` is a frame taken with the lens covered, and `flat` one of an evenly lit surface.
  const auto correct = fv::fuse(
      [](const fv::Tensor& raw, const fv::Tensor& dark, const fv::Tensor& flat, fv::Number white) {
        const fv::Tensor response = flat - dark;
        const fv::Tensor corrected = (raw - dark) / response * white;
        return fv::select(response > 0, corrected, 0, {.dtype = fv::DType::uint16});
      });

  // A sensor that is less sensitive towards the right looks at a surface of half the brightness.
  constexpr int kWidth = 640;
  constexpr int kHeight = 480;
  std::vector<std::uint16_t> raw;
  std::vector<std::uint16_t> dark;
  std::vector<std::uint16_t> flat;
  for (int i = 0; i < kWidth * kHeight; ++i) {
    const int signal = 2000 - i % kWidth;
    dark.push_back(60 + i % 7);
    raw.push_back(dark.back() + signal);
    flat.push_back(dark.back() + 2 * signal);
  }
  const auto upload = [](std::vector<std::uint16_t>& pixels) {
    return fv::Tensor::wrap(pixels.data(), {kHeight, kWidth}, {}, fv::DType::uint16)
        .to(fv::fastest_device());
  };
  const std::vector<fv::Values> arguments{upload(raw), upload(dark), upload(flat), 4000};
  const fv::PlanSummary plan = correct.plan(arguments);
  std::cout << plan.text << '\n';

  const fv::Tensor result = correct.run(arguments).front().to(fv::Device());
  const auto* pixels = static_cast<const std::uint16_t*>(result.data());
  const auto [low, high] = std::minmax_element(pixels, pixels + raw.size());
  std::cout << "corrected pixels range from " << *low << " to " << *high << '\n';
  return plan.kernels == 1 && *low == 2000 && *high == 2000 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
