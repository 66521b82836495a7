#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "foveal/dtype.hpp"

namespace foveal {

/// Which source pixels make an output pixel, and with what weights.
enum class Weighting : std::uint8_t {
  // One tap.
  nearest,
  centred,
  // Two taps an axis.
  linear,
  linear_exact,  ///< weights of 8 bits for uint8, and of 16 for the other integers
  cover,         ///< by the share of an enlarged pixel that each tap covers
  // OpenCV's windows.
  cubic,
  lanczos4,
  area,
  whole_area,  ///< at whole ratios: a plain sum, scaled once
  halving,     ///< the same for 2x2 integers, rounded half up
  // Pillow's windows, which widen as the image shrinks.
  box,
  triangle,
  keys,
  lanczos3,
};

/// The arithmetic that goes with a weighting.
enum class Sampling : std::uint8_t {
  nearest,
  linear_fixed,  ///< uint8 with weights of 11 bits, dropping bits as OpenCV does
  linear_exact,  ///< uint8, rounded once
  linear_float,
  sums,    ///< float32, across and then down
  window,  ///< rounded to the type after each pass: fixed point for uint8, and otherwise float64
};

constexpr Sampling sampling_of(Weighting weighting, DType type) {
  if (weighting < Weighting::linear) return Sampling::nearest;
  if (weighting >= Weighting::box) return Sampling::window;
  if (weighting >= Weighting::cubic) return Sampling::sums;
  if (type != DType::uint8) return Sampling::linear_float;
  return weighting == Weighting::linear_exact ? Sampling::linear_exact : Sampling::linear_fixed;
}

inline constexpr std::int64_t kMaxImageSide = std::int64_t{1} << 24;

/// The bits of each channel of a pixel.
using PixelBits = std::array<std::uint32_t, 4>;

/// Where a resized image lies in a larger one.
struct Inset {
  int left, top, width, height;
};

/// One axis of one image: `count` outputs from `first` on, of a resize from `source` to `target`.
/// Those before 0, or from `target` on, are margin.
struct ResampledAxis {
  int source;
  int target;
  int first;
  int count;
};

/// Output image i is box `i % per_image` of source image `i / per_image`, so the inputs of the
/// program `before` have fewer images than the kernel. These are some of those inputs.
struct BoxInputs {
  int per_image;
  /// Left, top, right and bottom, in float32, with a row for each box.
  std::array<int, 4> sides;
  /// How many of an image's boxes are in use, in int32; or -1.
  int count;
};

struct Resampling {
  Weighting weighting;
  DType type;
  /// One entry, or one per image of a list.
  std::vector<ResampledAxis> x{};
  std::vector<ResampledAxis> y{};
  /// The samples in margins, and for boxes that hold no pixel.
  std::optional<PixelBits> fill{};
  std::optional<BoxInputs> boxes{};

  Sampling sampling() const { return sampling_of(weighting, type); }
};

}  // namespace foveal
