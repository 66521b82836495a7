// Morphology of uint8, uint16, int16 or float32 images.
//
// An `element` is rows of numbers on the host, up to 255 a side, of which those that are not zero
// count. One number is a square of that side, and none is a square of 3.
#pragma once

#include <cstdint>

#include "foveal/border.hpp"
#include "foveal/tensor.hpp"
#include "foveal/values.hpp"

namespace foveal {

enum class ElementShape : std::uint8_t { rect, cross, ellipse, diamond };

/// OpenCV's elements. `size` is one number or (width, height); a cross meets at `anchor`.
Values structuring_element(ElementShape shape, const Values& size, const Values& anchor = {});

struct MorphologyOptions {
  /// (x, y) in the element; by default its middle.
  Values anchor{};
  Number iterations = 1;
  Border border = Border::constant;
  /// Of the constant border. With none, what lies outside the image is ignored.
  Values value{};
};

/// The least value under the element.
Tensor erode(const Tensor& x, const Values& element = {}, const MorphologyOptions& options = {},
             const Tensor& out = {});
/// The greatest value under the element.
Tensor dilate(const Tensor& x, const Values& element = {}, const MorphologyOptions& options = {},
              const Tensor& out = {});

enum class Morphology : std::uint8_t { open, close, gradient, tophat, blackhat, erode, dilate };
Tensor morphology(const Tensor& x, Morphology op, const Values& element = {},
                  const MorphologyOptions& options = {}, const Tensor& out = {});

}  // namespace foveal
