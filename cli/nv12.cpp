#include "nv12.hpp"

#include <algorithm>
#include <array>

namespace foveal::cli {
namespace {

constexpr double kRedShare = 0.2126;
constexpr double kBlueShare = 0.0722;

/// One of Y, U and V as a function of a pixel, in fixed point.
class Component {
 public:
  constexpr Component(double red, double green, double blue, double gain, int offset)
      : weights_{fixed(red * gain), fixed(green * gain), fixed(blue * gain)},
        offset_(fixed(offset + 0.5)) {}

  int fixed_value(const std::uint8_t* pixel) const {
    return weights_[0] * pixel[0] + weights_[1] * pixel[1] + weights_[2] * pixel[2] + offset_;
  }
  static constexpr int kBits = 20;

 private:
  static constexpr int fixed(double value) { return static_cast<int>(value * (1 << kBits)); }
  std::array<int, 3> weights_;
  int offset_;
};

constexpr double kGreenShare = 1 - kRedShare - kBlueShare;
constexpr Component kLuma(kRedShare, kGreenShare, kBlueShare, 219.0 / 255, 16);
constexpr std::array kChroma{
    Component(-kRedShare, -kGreenShare, 1 - kBlueShare, 112.0 / 255 / (1 - kBlueShare), 128),
    Component(1 - kRedShare, -kGreenShare, -kBlueShare, 112.0 / 255 / (1 - kRedShare), 128)};

}  // namespace

Planes encode_nv12(const Tensor& rgb) {
  const std::int64_t height = rgb.shape()[0];
  const std::int64_t width = rgb.shape()[1];
  Planes planes{Tensor::empty({height, width, 1}, DType::uint8),
                Tensor::empty({(height + 1) / 2, (width + 1) / 2, 2}, DType::uint8)};
  const auto* pixels = static_cast<const std::uint8_t*>(rgb.data());
  auto* luma = static_cast<std::uint8_t*>(planes.y.data());
  auto* chroma = static_cast<std::uint8_t*>(planes.uv.data());
  for (std::int64_t i = 0; i < height * width; ++i) {
    luma[i] = kLuma.fixed_value(pixels + 3 * i) >> Component::kBits;
  }
  // Chroma is the mean of 2x2 pixels. An odd size repeats its last row or column.
  const auto at = [&](std::int64_t y, std::int64_t x) {
    return pixels + 3 * (std::min(y, height - 1) * width + std::min(x, width - 1));
  };
  for (std::int64_t y = 0; y < height; y += 2) {
    for (std::int64_t x = 0; x < width; x += 2) {
      for (const Component& c : kChroma) {
        const int sum = c.fixed_value(at(y, x)) + c.fixed_value(at(y, x + 1)) +
                        c.fixed_value(at(y + 1, x)) + c.fixed_value(at(y + 1, x + 1));
        *chroma++ = sum >> (Component::kBits + 2);
      }
    }
  }
  return planes;
}

}  // namespace foveal::cli
