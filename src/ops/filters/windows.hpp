// Checks and parameters that the filters and morphology share.
#pragma once

#include <array>
#include <vector>

#include "ops/arguments.hpp"
#include "ops/border.hpp"
#include "plan/stencil/stencil.hpp"

namespace foveal::ops::filters {

using stencil::Filter;
using stencil::Window;

/// The parameter `x`, if filters take it.
Images images_of(const Call& call);

/// One number, which stands for both, or two.
std::array<double, 2> pair_of(const Given& given, std::string_view name);
/// (width, height), each from `least` to the limit.
std::array<int, 2> size_of_window(const Given& given, std::string_view name, int least = 1);
/// A window of this size around `anchor`, or its middle. It has no border yet.
Window anchored(std::array<int, 2> size, const Given& anchor = {});
/// The same with the call's `border` and `value`, for the images `x`.
Window window_of(const Call& call, const Node& x, std::array<int, 2> size,
                 const Given& anchor = {});

/// One finite number.
double real(const Call& call, std::string_view name);
/// The call's `dtype`, or else `fallback`.
DType result_type(const Call& call, DType fallback);

/// `parameters`, and then `border` and `value`.
std::vector<Parameter> with_border(std::vector<Parameter> parameters, Border border,
                                   const Values& value = 0);

/// A weighted filter of `x` whose result is `scale` times the sum plus `delta`. It is exact where
/// bytes meet whole weights.
Filter weighted(const Node& x, const Window& window, std::vector<float> weights, bool separable,
                DType result, double scale = 1, double delta = 0);
/// One line of a Sobel window.
std::vector<float> sobel_taps(int size, int order);
/// The mean over the window, or its sum.
Filter box(const Node& x, const Window& window, bool normalize, DType result);
/// With `result` float32, it is in floats whatever the input.
Filter gaussian(const Node& x, const Window& window, std::array<double, 2> sigma, DType result);

/// Floats as integers in the same order, with NaN the greatest; and back. Other types stay.
NodeRef to_ordered(const NodeRef& x);
NodeRef from_ordered(const NodeRef& x);
/// The same for a filter that compares pixels of `type`.
Filter to_ordered(Filter filter, DType type);

}  // namespace foveal::ops::filters
