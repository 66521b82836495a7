#include "ops/color/video.hpp"

#include <array>
#include <cmath>

#include "ops/formula.hpp"

namespace foveal::ops {
namespace video {
namespace {

constexpr int kBits = 20;

struct YuvToRgb {
  static constexpr std::string_view kName = "yuv_to_rgb";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kBytesOnly = true;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Int, 3> apply(Int y, Int u, Int v, Int black, Int y_gain, Int v_red,
                                          Int u_green, Int v_green, Int u_blue) {
    const Int luma = max(y - black, 0) * y_gain + (1 << (kBits - 1));
    const Int blue = u - 128;
    const Int red = v - 128;
    return {(luma + red * v_red) >> kBits, (luma + blue * u_green + red * v_green) >> kBits,
            (luma + blue * u_blue) >> kBits};
  }
};

struct DeepYuvToRgb {
  static constexpr std::string_view kName = "deep_yuv_to_rgb";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 3> apply(Int y, Int u, Int v, Int black, Float y_gain,
                                            Float v_red, Float u_green, Float v_green,
                                            Float u_blue) {
    const Float luma = to_float(max(y - black, 0)) * y_gain;
    const Float blue = to_float(u - 32768);
    const Float red = to_float(v - 32768);
    return {fma(red, v_red, luma), fma(blue, u_green, fma(red, v_green, luma)),
            fma(blue, u_blue, luma)};
  }
};

/// A standard's numbers, for samples of one type.
struct Levels {
  Levels(const Coding& coding, DType dtype) {
    constexpr std::array<std::array<double, 2>, 3> kLuma{
        {{0.299, 0.114}, {0.2126, 0.0722}, {0.2627, 0.0593}}};
    red = kLuma[static_cast<int>(coding.matrix)][0];
    blue = kLuma[static_cast<int>(coding.matrix)][1];
    green = 1 - red - blue;
    const bool bytes = dtype == DType::uint8;
    const bool limited = coding.range == Range::limited;
    const double step = bytes ? 1 : 256;
    const double white = bytes ? 255 : 65535;
    const double full = bytes ? 255 : 1023 << 6;
    black = limited ? 16 * step : 0;
    luma_gain = white / (limited ? 219 * step : full);
    chroma_gain = white / (limited ? 224 * step : full);
  }

  /// The primaries' shares of luma.
  double red, green, blue;
  double black;
  /// From samples to RGB.
  double luma_gain, chroma_gain;
};

/// OpenCV's coefficients come from constants of three decimals.
bool is_opencvs(const Coding& coding) {
  return coding.matrix == Matrix::bt601 && coding.range == Range::limited;
}

double fixed(double value) { return std::round(std::ldexp(value, kBits)); }

}  // namespace
}  // namespace video

Channels yuv_to_rgb(Channels planes, const Coding& coding) {
  const DType dtype = planes[0]->dtype;
  const video::Levels levels(coding, dtype);
  const double v_red = 2 * (1 - levels.red) * levels.chroma_gain;
  const double u_blue = 2 * (1 - levels.blue) * levels.chroma_gain;
  std::array gains{levels.luma_gain, v_red, -u_blue * levels.blue / levels.green,
                   -v_red * levels.red / levels.green, u_blue};
  planes.push_back(constant(levels.black, DType::int32));
  if (dtype != DType::uint8) return convert_with<video::DeepYuvToRgb>(planes, gains);
  for (double& gain : gains) gain = video::fixed(gain);
  if (video::is_opencvs(coding)) gains = {1220542, 1673527, -409993, -852492, 2116026};
  return convert_with<video::YuvToRgb>(planes, gains);
}

}  // namespace foveal::ops
