// Colour spaces of three channels, to and from red, green and blue.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "foveal/color.hpp"
#include "ops/arguments.hpp"
#include "ops/formula.hpp"

namespace foveal::ops {

/// Images of one size and type, with one channel each.
using Channels = std::vector<NodeRef>;

/// The results of formula `F`, with `numbers` as its last inputs; by default in the channels' type.
template <class F>
Channels convert_with(Channels inputs, std::span<const double> numbers = {},
                      std::optional<DType> dtype = {}) {
  const Formula& described = formula<F>();
  for (const double number : numbers) {
    inputs.push_back(constant(number, described.inputs[inputs.size()]));
  }
  return apply(described, inputs, dtype.value_or(inputs[0]->dtype));
}

template <class OfInts, class OfFloats>
Channels convert_by_type(const Channels& channels, std::span<const double> numbers = {}) {
  return is_float(channels[0]->dtype) ? convert_with<OfFloats>(channels, numbers)
                                      : convert_with<OfInts>(channels, numbers);
}

NodeRef rgb_to_gray(const Channels& rgb);

/// `space` is xyz, ycrcb or yuv.
Channels rgb_to_linear(const Channels& rgb, Color space);
Channels linear_to_rgb(const Channels& channels, Color space);

/// `space` is hsv or hls.
Channels rgb_to_hue(const Channels& rgb, Color space);
Channels hue_to_rgb(const Channels& channels, Color space);

Channels rgb_to_lab(const Channels& rgb);
Channels lab_to_rgb(const Channels& lab);

}  // namespace foveal::ops
