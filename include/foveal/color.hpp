#pragma once

#include <cstdint>
#include <optional>

#include "foveal/tensor.hpp"

namespace foveal {

enum class Color : std::uint8_t { gray, rgb, bgr, rgba, bgra, nv12 };
enum class Matrix : std::uint8_t { bt601, bt709, bt2020 };
enum class Range : std::uint8_t { limited, full };

/// A video frame whose planes lie apart: luma, and half-size interleaved chroma.
struct Planes {
  Tensor y;
  Tensor uv;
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
