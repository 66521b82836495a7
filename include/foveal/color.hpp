#pragma once

#include <cstdint>
#include <optional>

#include "foveal/tensor.hpp"

namespace foveal {

enum class Color : std::uint8_t {
  gray,
  rgb,
  bgr,
  rgba,
  bgra,
  hsv,
  hls,
  lab,
  xyz,
  ycrcb,
  yuv,
  nv12,
  nv21,
  p010,
  i420,
  yuv444,
  yuyv,
  uyvy,
  bayer_rggb,
  bayer_grbg,
  bayer_gbrg,
  bayer_bggr
};
enum class Matrix : std::uint8_t { bt601, bt709, bt2020 };
enum class Range : std::uint8_t { limited, full };

/// A video frame whose planes lie apart: {y, uv} for nv12, nv21 and p010, and {y, u, v} for i420
/// and yuv444.
struct Planes {
  Tensor y;
  /// Interleaved chroma; u alone if there is a `v`.
  Tensor uv;
  Tensor v{};
};

struct ColorOptions {
  /// Video formats need it. bt601 is OpenCV's.
  std::optional<Matrix> matrix{};
  Range range = Range::limited;
};

/// Converts between colour formats, with OpenCV's pixels.
Tensor convert_color(const Tensor& x, Color source, Color target, const ColorOptions& options = {},
                     const Tensor& out = {});
Tensor convert_color(const Planes& x, Color source, Color target, const ColorOptions& options = {},
                     const Tensor& out = {});

}  // namespace foveal
