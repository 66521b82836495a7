// Gray, and the spaces that are a matrix away from RGB.
#include <cmath>

#include "ops/color/arithmetic.hpp"
#include "ops/color/spaces.hpp"

namespace foveal::ops {
namespace color {
namespace {

constexpr std::array kLuma{0.299, 0.587, 0.114};

/// Bytes have formulas of their own, for their shorter products.
template <bool kBytes>
struct OfInts {
  static constexpr bool kWideOnly = true;
  static constexpr bool kOftenShort = true;
};
template <>
struct OfInts<true> {
  static constexpr bool kBytesOnly = true;
};

template <bool kBytes>
struct GrayFromInts : OfInts<kBytes> {
  static constexpr std::string_view kName = kBytes ? "gray_from_bytes" : "gray_from_ints";
  static constexpr int kPixelInputs = 3;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int red, Int green, Int blue) {
    return round_shift(
        times<kBytes>(red, 9798) + times<kBytes>(green, 19235) + times<kBytes>(blue, 3735), 15);
  }
};

struct GrayFromFloats {
  static constexpr std::string_view kName = "gray_from_floats";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float red, Float green, Float blue) {
    return float_dot(kLuma, red, green, blue);
  }
};

template <bool kBytes>
struct YccFromInts : OfInts<kBytes> {
  static constexpr std::string_view kName = kBytes ? "ycc_from_bytes" : "ycc_from_ints";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Int, 3> apply(Int red, Int green, Int blue, Int middle, Int red_gain,
                                          Int blue_gain) {
    const Int y = round_shift(
        times<kBytes>(red, 4899) + times<kBytes>(green, 9617) + times<kBytes>(blue, 1868), 14);
    const Int offset = (middle << 14) + (1 << 13);
    return {y, (times<kBytes>(red - y, red_gain) + offset) >> 14,
            (times<kBytes>(blue - y, blue_gain) + offset) >> 14};
  }
};

struct YccFromFloats {
  static constexpr std::string_view kName = "ycc_from_floats";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kWideOnly = true;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 3> apply(Float red, Float green, Float blue, Float middle,
                                            Float red_gain, Float blue_gain) {
    const Float y = float_dot(kLuma, red, green, blue);
    return {y, fma(red - y, red_gain, middle), fma(blue - y, blue_gain, middle)};
  }
};

template <bool kBytes>
struct IntsFromYcc : OfInts<kBytes> {
  static constexpr std::string_view kName = kBytes ? "bytes_from_ycc" : "ints_from_ycc";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Int, 3> apply(Int y, Int cr, Int cb, Int middle, Int cr_red,
                                          Int cr_green, Int cb_green, Int cb_blue) {
    const Int red = cr - middle;
    const Int blue = cb - middle;
    // The gain of blue can be over 2, which does not fit int16.
    return {y + round_shift(times<kBytes>(red, cr_red), 14),
            y + round_shift(times<kBytes>(red, cr_green) + times<kBytes>(blue, cb_green), 14),
            y + round_shift(blue * cb_blue, 14)};
  }
};

struct FloatsFromYcc {
  static constexpr std::string_view kName = "floats_from_ycc";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kWideOnly = true;
  static constexpr bool kNumbersOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 3> apply(Float y, Float cr, Float cb, Float middle, Float cr_red,
                                            Float cr_green, Float cb_green, Float cb_blue) {
    const Float red = cr - middle;
    const Float blue = cb - middle;
    return {fma(red, cr_red, y), fma(red, cr_green, fma(blue, cb_green, y)), fma(blue, cb_blue, y)};
  }
};

template <bool kForward, bool kBytes>
struct XyzOfInts : OfInts<kBytes> {
  static constexpr std::string_view kName = kBytes
                                                ? (kForward ? "xyz_from_bytes" : "bytes_from_xyz")
                                                : (kForward ? "xyz_from_ints" : "ints_from_xyz");
  static constexpr int kPixelInputs = 3;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Int, 3> apply(Int a, Int b, Int c) {
    constexpr Matrix3 kRows = kForward ? kRgbToXyz : kXyzToRgb;
    return {round_shift(fixed_dot<kBytes>(kRows[0], a, b, c), 12),
            round_shift(fixed_dot<kBytes>(kRows[1], a, b, c), 12),
            round_shift(fixed_dot<kBytes>(kRows[2], a, b, c), 12)};
  }
};

template <bool kForward>
struct XyzOfFloats {
  static constexpr std::string_view kName = kForward ? "xyz_from_floats" : "floats_from_xyz";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 3> apply(Float a, Float b, Float c) {
    constexpr Matrix3 kRows = kForward ? kRgbToXyz : kXyzToRgb;
    return {float_dot(kRows[0], a, b, c), float_dot(kRows[1], a, b, c),
            float_dot(kRows[2], a, b, c)};
  }
};

template <class OfBytes, class OfWords, class OfFloats>
Channels convert_linear(const Channels& channels, std::span<const double> numbers = {}) {
  return channels[0]->dtype == DType::uint8 ? convert_with<OfBytes>(channels, numbers)
                                            : convert_by_type<OfWords, OfFloats>(channels, numbers);
}

template <bool kForward>
Channels convert_xyz(const Channels& channels) {
  return convert_linear<XyzOfInts<kForward, true>, XyzOfInts<kForward, false>,
                        XyzOfFloats<kForward>>(channels);
}

/// The chroma of gray, and then `gains`, which for integers have 14 bits after the point.
std::vector<double> ycc_numbers(DType dtype, std::vector<double> gains) {
  for (double& gain : gains) gain = is_float(dtype) ? gain : std::round(gain * (1 << 14));
  gains.insert(gains.begin(), is_float(dtype) ? 0.5 : 1 << (8 * size_of(dtype) - 1));
  return gains;
}

}  // namespace
}  // namespace color

NodeRef rgb_to_gray(const Channels& rgb) {
  using namespace color;
  return convert_linear<GrayFromInts<true>, GrayFromInts<false>, GrayFromFloats>(rgb)[0];
}

Channels rgb_to_linear(const Channels& rgb, Color space) {
  using namespace color;
  if (space == Color::xyz) return convert_xyz<true>(rgb);
  const bool yuv = space == Color::yuv;
  const auto gains = yuv ? std::vector{0.877, 0.492} : std::vector{0.713, 0.564};
  Channels ycc = convert_linear<YccFromInts<true>, YccFromInts<false>, YccFromFloats>(
      rgb, ycc_numbers(rgb[0]->dtype, gains));
  if (yuv) std::swap(ycc[1], ycc[2]);
  return ycc;
}

Channels linear_to_rgb(const Channels& channels, Color space) {
  using namespace color;
  if (space == Color::xyz) return convert_xyz<false>(channels);
  const bool yuv = space == Color::yuv;
  Channels ycc = channels;
  if (yuv) std::swap(ycc[1], ycc[2]);
  const auto gains =
      yuv ? std::vector{1.140, -0.581, -0.395, 2.032} : std::vector{1.403, -0.714, -0.344, 1.773};
  return convert_linear<IntsFromYcc<true>, IntsFromYcc<false>, FloatsFromYcc>(
      ycc, ycc_numbers(ycc[0]->dtype, gains));
}

}  // namespace foveal::ops
