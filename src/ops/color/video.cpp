#include "ops/color/video.hpp"

#include <array>
#include <cmath>

#include "gpu/kernels/packing.h"
#include "ops/color/arithmetic.hpp"

namespace foveal::ops {
namespace video {
namespace {

constexpr int kBits = PACK_FRACTION_BITS;

struct YuvToRgb {
  static constexpr std::string_view kName = "yuv_to_rgb";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kBytesOnly = true;
  static constexpr bool kNumbersOnly = true;
  static constexpr bool kOftenPaired = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Int, 3> apply(Int y, Int u, Int v, Int black, Int y_gain, Int v_red,
                                          Int u_green, Int v_green, Int u_blue) {
    const Int luma = max(y - black, 0) * y_gain + (1 << (kBits - 1));
    const Int blue = u - 128;
    const Int red = v - 128;
    return {(luma + red * v_red) >> kBits, (luma + (blue * u_green + red * v_green)) >> kBits,
            (luma + blue * u_blue) >> kBits};
  }
};

struct DeepYuvToRgb {
  static constexpr std::string_view kName = "deep_yuv_to_rgb";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kWideOnly = true;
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

/// One of y, u and v, in fixed point.
struct FixedSample {
  static constexpr std::string_view kName = "fixed_video_sample";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int red, Int green, Int blue, Int per_red, Int per_green, Int per_blue,
                           Int offset) {
    return red * per_red + green * per_green + blue * per_blue + offset;
  }
};

struct ByteSample {
  static constexpr std::string_view kName = "byte_video_sample";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kBytesOnly = true;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int red, Int green, Int blue, Int per_red, Int per_green, Int per_blue,
                           Int offset) {
    return FixedSample::apply<Int, Float>(red, green, blue, per_red, per_green, per_blue, offset) >>
           kBits;
  }
};

/// Ten bits at the top of sixteen.
struct DeepSample {
  static constexpr std::string_view kName = "deep_video_sample";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kWideOnly = true;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Float red, Float green, Float blue, Float per_red, Float per_green,
                           Float per_blue, Float offset) {
    const Float sample = fma(red, per_red, fma(green, per_green, fma(blue, per_blue, offset)));
    return min(color::round_product(sample, Float(1.0F / 64)), 1023) << 6;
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

/// For each of y, u and v, the weights of red, green and blue, and an offset.
using Weights = std::array<std::array<double, 4>, 3>;

Weights weights_of(const Levels& levels, double middle) {
  const auto [red, green, blue, black, luma_gain, chroma_gain] = levels;
  const double u = 0.5 / (1 - blue) / chroma_gain;
  const double v = 0.5 / (1 - red) / chroma_gain;
  return {{{red / luma_gain, green / luma_gain, blue / luma_gain, black},
           {-red * u, -green * u, (1 - blue) * u, middle},
           {(1 - red) * v, -green * v, -blue * v, middle}}};
}

/// With `paired`, chroma has half its value, as two pixels' are added.
Weights fixed_weights(const Coding& coding, bool paired) {
  constexpr Weights kOpenCv{
      {{269484, 528482, 102760}, {-155188, -305135, 460324}, {460324, -385875, -74448}}};
  constexpr Weights kOpenCvPaired{{{4211, 8258, 1606}, {-1212, -2384, 3596}, {3596, -3015, -582}}};
  Weights rows = weights_of({coding, DType::uint8}, 128);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double share = paired && i > 0 ? 0.5 : 1;
    rows[i][3] = fixed((rows[i][3] + 0.5) * share);
    for (std::size_t c = 0; c < 3; ++c) {
      rows[i][c] = !is_opencvs(coding) ? fixed(rows[i][c] * share)
                   : paired            ? fixed(std::ldexp(kOpenCvPaired[i][c], -14))
                                       : kOpenCv[i][c];
    }
  }
  return rows;
}

}  // namespace
}  // namespace video

Channels rgb_to_yuv(const Channels& rgb, Color format, const Coding& coding) {
  using namespace video;
  Channels planes;
  const bool deep = format == Color::p010;
  const bool paired = is_packed_video(format);
  for (const auto& row :
       deep ? weights_of({coding, DType::uint16}, 32768) : fixed_weights(coding, paired)) {
    planes.push_back((deep ? convert_with<DeepSample>(rgb, row)
                      : paired && !planes.empty()
                          ? convert_with<FixedSample>(rgb, row, DType::int32)
                          : convert_with<ByteSample>(rgb, row))[0]);
  }
  return planes;
}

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
