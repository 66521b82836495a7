// CIE Lab of sRGB, under D65.
//
// For bytes, OpenCV goes through three tables: sRGB's curve, its inverse, and Lab's cube root. Here
// each entry is a formula. The curves below round to the very same entries; a few of those are near
// ties, so run the test of all colours after any change to an operation.
#include "ops/color/arithmetic.hpp"
#include "ops/color/spaces.hpp"
#include "ops/math.hpp"
#include "ops/shortcuts.hpp"

namespace foveal::ops {
namespace color {
namespace {

constexpr std::array kWhite{0.950456, 1.0, 1.088754};

/// Between RGB and XYZ over the white point.
constexpr Matrix3 white_balanced(bool forward) {
  Matrix3 rows = forward ? kRgbToXyz : kXyzToRgb;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) rows[i][j] *= forward ? 1 / kWhite[i] : kWhite[j];
  }
  return rows;
}
constexpr Matrix3 kToBalanced = white_balanced(true);
constexpr Matrix3 kFromBalanced = white_balanced(false);

/// Within a few percent of x^(-1/kDegree), from the bits of x.
template <int kDegree, int kBase, class Float>
FOVEAL_FORMULA Float guess_inverse_root(Float x) {
  return bits_float(kBase - (float_bits(x) >> 16) * (65536 / kDegree));
}

/// sRGB to linear light on [0, 1], within 8e-7: a least-squares fit at Chebyshev's nodes.
template <class Float>
FOVEAL_FORMULA Float light_of(Float x) {
  const Float curve =
      math::polynomial(x, 0.00085521897F, 0.03528142F, 0.48547652F, 0.8628651F, -0.8699634F,
                       0.95905805F, -0.7489343F, 0.34472603F, -0.06936493F);
  return select(x <= 0.04045F, x * static_cast<float>(1 / 12.92), curve);
}

/// Linear light to sRGB on [0, 1].
template <class Float>
FOVEAL_FORMULA Float srgb_of(Float x) {
  Float root = guess_inverse_root<12, 0x44c44000>(x);
  const Float slope = x * (-1.0F / 12);
#pragma GCC unroll 3
  for (int newton_step = 0; newton_step < 3; ++newton_step) {
    const Float third = root * root * root;
    const Float sixth = third * third;
    root = fma(root, fma(slope, sixth * sixth, Float(1.0F / 12)), root);
  }
  const Float cube = root * root * root;
  const Float power = x * root * (cube * cube);  // x^(1/2.4)
  return select(x <= 0.0031308F, x * 12.92F, fma(power, Float(1.055F), Float(-0.055F)));
}

/// Lab's cube root, with its straight piece near black.
template <class Float>
FOVEAL_FORMULA Float compress(Float x) {
  // A minimax correction brings the guess within 3e-5, and one of Newton's steps to the last bit.
  const Float guess = guess_inverse_root<3, 0x548e8000>(x);
  const Float root =
      guess * math::polynomial(x * guess * (guess * guess), 1.7256652F, -1.1764824F, 0.45745432F);
  const Float rough = x * root * root;
  const Float refined = fma(fma(rough * root, Float(-2.0F / 3), Float(2.0F / 3)), rough, rough);
  return select(x <= 216.0F / 24389, fma(x, Float(841.0F / 108), Float(4.0F / 29)), refined);
}

template <class Float>
FOVEAL_FORMULA Float expand(Float x) {
  return select(x <= 6.0F / 29, (x - 4.0F / 29) * (108.0F / 841), x * x * x);
}

struct LabFromFloats {
  static constexpr std::string_view kName = "lab_from_floats";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 3> apply(Float red, Float green, Float blue) {
    const Float r = light_of(clamp_to_unit(red));
    const Float g = light_of(clamp_to_unit(green));
    const Float b = light_of(clamp_to_unit(blue));
    const Float x = compress(float_dot(kToBalanced[0], r, g, b));
    const Float y = compress(float_dot(kToBalanced[1], r, g, b));
    const Float z = compress(float_dot(kToBalanced[2], r, g, b));
    return {y * 116.0F - 16.0F, (x - y) * 500.0F, (y - z) * 200.0F};
  }
};

struct FloatsFromLab {
  static constexpr std::string_view kName = "floats_from_lab";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Float, 3> apply(Float lightness, Float a, Float b) {
    const Float middle = (lightness + 16.0F) * (1.0F / 116);
    const Float x = expand(fma(a, 1.0F / 500, middle));
    const Float y = expand(middle);
    const Float z = expand(fma(b, -1.0F / 200, middle));
    return {srgb_of(clamp_to_unit(float_dot(kFromBalanced[0], x, y, z))),
            srgb_of(clamp_to_unit(float_dot(kFromBalanced[1], x, y, z))),
            srgb_of(clamp_to_unit(float_dot(kFromBalanced[2], x, y, z)))};
  }
};

/// Light runs to 2040. The fit is to the table's integers, which takes fewer terms than the curve.
struct LightOfByte {
  static constexpr std::string_view kName = "light_of_byte";
  static constexpr int kPixelInputs = 1;
  static constexpr int kEntries = 256;
  static constexpr bool kWideOnly = true;
  /// The light plus math::kRounderBits.
  template <class Int, class Float>
  FOVEAL_FORMULA Int biased(Int byte) {
    const Float x = to_float(byte);
    const Float curve = math::polynomial(x, 2.3851857F, 0.22160748F, 0.017276851F, 7.231478e-05F,
                                         -1.0655548e-07F, 1.0138459e-10F);
    return float_bits(select(x < 11.0F, x * (8 / 12.92F), curve) + math::kRounder);
  }
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int byte) {
    return biased<Int, Float>(byte) - math::kRounderBits;
  }
};

/// With 15 bits after the point. The factor is the float just under 1 / 2040.
struct CompressedLight {
  static constexpr std::string_view kName = "compressed_light";
  static constexpr int kPixelInputs = 1;
  static constexpr int kEntries = 2048;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int light) {
    return round_product(compress(to_float(light) * 0x1.0101p-11F), Float(0x1p15F));
  }
};

struct ByteOfLight {
  static constexpr std::string_view kName = "byte_of_light";
  static constexpr int kPixelInputs = 1;
  static constexpr int kEntries = 4096;
  static constexpr bool kLong = true;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int light) {
    return round_product(srgb_of(to_float(light) * 0x1p-12F), Float(255.0F));
  }
};

struct LabFromBytes {
  static constexpr std::string_view kName = "lab_from_bytes";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kBytesOnly = true;

  /// `r` and `g` are biased. Taking that off the sum costs nothing.
  template <class Int, class Float>
  FOVEAL_FORMULA Int compressed(const std::array<double, 3>& row, Int r, Int g, Int b) {
    const Int rest =
        (1 << 11) - fixed_dot<false, Int>(row, math::kRounderBits, math::kRounderBits, 0);
    return tabulated<CompressedLight, Float>((fixed_dot(row, r, g, b) + rest) >> 12);
  }

  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Int, 3> apply(Int red, Int green, Int blue) {
    // Four lookups in all keep a GPU's tables and its arithmetic equally busy.
    const Int r = LightOfByte::biased<Int, Float>(red);
    const Int g = LightOfByte::biased<Int, Float>(green);
    const Int b = tabulated<LightOfByte, Float>(blue);
    const Int x = compressed<Int, Float>(kToBalanced[0], r, g, b);
    const Int y = compressed<Int, Float>(kToBalanced[1], r, g, b);
    const Int z = compressed<Int, Float>(kToBalanced[2], r, g, b);
    // Each fits the top byte of its sum, and saying so spares the saturation.
    constexpr int kHalf = 1 << 23;
    constexpr int kMiddle = 128 << 24 | kHalf;
    return {(y * (296 << 9) - (1336934 << 9) + kHalf) >> 24 & 255,
            ((x - y) * (500 << 9) + kMiddle) >> 24 & 255,
            ((y - z) * (200 << 9) + kMiddle) >> 24 & 255};
  }
};

/// Its integers have 14 bits after the point, and OpenCV's roundings.
struct BytesFromLab {
  static constexpr std::string_view kName = "bytes_from_lab";
  static constexpr int kPixelInputs = 3;
  static constexpr bool kBytesOnly = true;

  template <class Int>
  FOVEAL_FORMULA Int expanded(Int x) {
    // A little over 108 / 841, so that exact quotients survive the truncation.
    const Int straight = truncate(to_float(x) * 0.12841858F) - 290;
    return select(x < 3391, straight, ((x * x) >> 14) * x >> 14);
  }
  template <class Int, class Float>
  FOVEAL_FORMULA Int byte(Int sum) {
    return tabulated<ByteOfLight, Float>(min(max(round_shift(sum, 14), 0), 4095));
  }

  template <class Int, class Float>
  FOVEAL_FORMULA std::array<Int, 3> apply(Int lightness, Int a, Int b) {
    const Float level = fma(to_float(lightness), 5.0F / 1479, 4.0F / 29);
    const Int middle = round_product(level, Float(0x1p14F));
    const Int x = expanded(middle + ((a * 268435 + 128) >> 13) - 4194);
    const Int y = round_product(expand(level), Float(0x1p14F));
    const Int z = expanded(middle - ((b * 41943 + 16) >> 9) + 10484);
    return {byte<Int, Float>(fixed_dot(kFromBalanced[0], x, y, z)),
            byte<Int, Float>(fixed_dot(kFromBalanced[1], x, y, z)),
            byte<Int, Float>(fixed_dot(kFromBalanced[2], x, y, z))};
  }
};

}  // namespace
}  // namespace color

Channels rgb_to_lab(const Channels& rgb) {
  return convert_by_type<color::LabFromBytes, color::LabFromFloats>(rgb);
}

Channels lab_to_rgb(const Channels& lab) {
  return convert_by_type<color::BytesFromLab, color::FloatsFromLab>(lab);
}

}  // namespace foveal::ops
