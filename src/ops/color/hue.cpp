// HSV and HLS. Bytes have a hue of 0 to 180; floats have degrees, and 0 to 1 in the other channels.
#include <limits>

#include "ops/color/arithmetic.hpp"
#include "ops/color/spaces.hpp"
#include "ops/math.hpp"

namespace foveal::ops {
namespace color {
namespace {

constexpr float kEpsilon = std::numeric_limits<float>::epsilon();

struct HsvFromBytes {
  static constexpr std::string_view kName = "hsv_from_bytes";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kBytesOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Int, 3> apply(Int red, Int green, Int blue) {
    const Int top = max(max(red, green), blue);
    const Int chroma = top - min(min(red, green), blue);
    // OpenCV looks up both reciprocals, rounded to 12 bits. One division gives the same integers,
    // since its error is less than the distance from any of the quotients to a tie.
    const Float value = to_float(max(top, 1));
    const Float spread = to_float(max(chroma, 1));
    const Float inverse = 1.0F / (value * spread);
    const Int per_value = round_product(inverse, spread * (255 * 4096.0F));
    const Int per_chroma = round_product(inverse, value * (30 * 4096.0F));
    const Int turn =
        select(top == red, green - blue,
               select(top == green, blue - red + chroma * 2, red - green + chroma * 4));
    const Int hue = round_shift(turn * per_chroma, 12);
    return {hue + (hue >> 31 & 180), round_shift(chroma * per_value, 12), top};
  }
};

/// `sixth` is a sixth of a turn, and `white` the greatest value of a channel.
template <bool kHls>
struct HueFromRgb {
  static constexpr std::string_view kName = kHls ? "hls_from_rgb" : "hsv_from_rgb";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 3> apply(Float red, Float green, Float blue, Float sixth,
                                            Float white) {
    const Float top = greater(greater(red, green), blue);
    const Float bottom = lesser(lesser(red, green), blue);
    const Float chroma = top - bottom;
    // In sixths of a turn, the hue is start + lean / chroma.
    const Float lean =
        select(top == red, green - blue, select(top == green, blue - red, red - green));
    const Float start = select(top == red, select(lean < 0.0F, Float(6.0F), Float(0.0F)),
                               select(top == green, Float(2.0F), Float(4.0F)));
    if constexpr (kHls) {
      const Float sum = top + bottom;
      const auto is_gray = chroma <= kEpsilon;
      const Float room = select(is_gray, 1.0F, lesser(sum, white + white - sum));
      const Float spread = select(is_gray, 1.0F, chroma);
      const Float inverse = select(is_gray, 0.0F, 1.0F / (room * spread));
      return {select(is_gray, 0.0F, fma(lean * room, inverse, start) * sixth), sum * 0.5F,
              chroma * white * spread * inverse};
    } else {
      return {(lean / (chroma + kEpsilon) + start) * sixth,
              chroma * white / (math::absolute(top) + kEpsilon), top};
    }
  }
};

/// The parameters are the reciprocals of HueFromRgb's.
template <bool kHls>
struct RgbFromHue {
  static constexpr std::string_view kName = kHls ? "rgb_from_hls" : "rgb_from_hsv";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 3> apply(Float hue, Float second, Float third, Float per_sixth,
                                            Float per_white) {
    // HLS lies half its chroma either side of its lightness.
    const Float half = third * (0.5F - math::absolute(fma(second, per_white, -0.5F)));
    const Float top = kHls ? second + half : third;
    const Float fall = kHls ? half * -2.0F : third * (second * per_white) * -1.0F;
    // From -3 to 3, with cyan at 0. Each primary falls away with the distance from its own hue.
    const Float sixths = fma(hue, per_sixth, -3.0F);
    const Float at = fma(fma(sixths, 1.0F / 6, math::kRounder) - math::kRounder, -6.0F, sixths);
    return {fma(clamp_to_unit(2.0F - math::absolute(at)), fall, top),
            fma(clamp_to_unit(math::absolute(at + 1.0F) - 1.0F), fall, top),
            fma(clamp_to_unit(math::absolute(at - 1.0F) - 1.0F), fall, top)};
  }
};

std::array<double, 2> hue_units(DType dtype) {
  return is_float(dtype) ? std::array{60.0, 1.0} : std::array{30.0, 255.0};
}

}  // namespace
}  // namespace color

Channels rgb_to_hue(const Channels& rgb, Color space) {
  using namespace color;
  const DType dtype = rgb[0]->dtype;
  if (space == Color::hls) return convert_with<HueFromRgb<true>>(rgb, hue_units(dtype));
  return is_float(dtype) ? convert_with<HueFromRgb<false>>(rgb, hue_units(dtype))
                         : convert_with<HsvFromBytes>(rgb);
}

Channels hue_to_rgb(const Channels& channels, Color space) {
  using namespace color;
  std::array<double, 2> units = hue_units(channels[0]->dtype);
  for (double& unit : units) unit = 1 / unit;
  return space == Color::hls ? convert_with<RgbFromHue<true>>(channels, units)
                             : convert_with<RgbFromHue<false>>(channels, units);
}

}  // namespace foveal::ops
