// Checks and conversions that the neural layers share.
#pragma once

#include <array>
#include <string_view>

#include "foveal/nn.hpp"
#include "ops/arguments.hpp"
#include "ops/formula.hpp"
#include "ops/math.hpp"
#include "plan/volume.hpp"

namespace foveal::ops::layers {

inline constexpr std::array kFloatTypes{DType::float16, DType::bfloat16, DType::float32};
/// Those whose every value is a float32.
inline constexpr std::array kExactTypes{DType::uint8,  DType::int8,    DType::uint16,
                                        DType::int16,  DType::float16, DType::bfloat16,
                                        DType::float32};
/// Of a window, its padding, its stride and its dilation.
inline constexpr int kMaxWindowSide = 1024;

/// One tensor of one of `types`.
const NodeRef& one_tensor(const Call& call, std::string_view name, std::span<const DType> types);
/// The same, of shape (N, C, H, W).
const NodeRef& planes(const Call& call, std::string_view name, std::span<const DType> types);

/// The parameter `axis`, from 0 on.
int axis_of(const Call& call, const Node& x);

/// One number that is finite in float32.
double number(const Call& call, std::string_view name);

/// One value, or one for each position of `x` along `axis`, at a shape that broadcasts to its own.
/// Numbers become `wide`, which is float32 or int32. An absent one is `fallback`.
NodeRef along(const Call& call, std::string_view name, const Node& x, int axis, double fallback,
              DType wide = DType::float32);

/// The same for a scale, which is required, and positive if it comes from the host.
NodeRef scale_along(const Call& call, std::string_view name, const Node& x, int axis);
/// The same for the zero point of a tensor of `type`.
NodeRef zero_point_along(const Call& call, std::string_view name, const Node& x, int axis,
                         DType type);

/// Refuses host numbers that `type`, an integer type, does not have.
void require_levels(const Call& call, std::string_view name, DType type);

/// `result`, to be stored channel-last if `x` is.
NodeRef ordered_like(const NodeRef& result, const Node& x);

/// `x` under other axes: its axis k becomes `axes[k]`, or with -1 is dropped.
NodeRef with_axes(const NodeRef& x, const Dims& axes, const Dims& shape);

struct Pair {
  int x, y;
};
Pair pair(const Call& call, std::string_view name, int least, int most);

struct Padding {
  int top, bottom, left, right;
};
Padding padding(const Call& call);

struct Window {
  dialect::Taps y, x;
};
/// A window of `size` over the planes of `x`, under the call's stride, padding and dilation.
Window window(const Call& call, const Node& x, Pair size, int max_stride);

struct BatchNorm {
  static constexpr std::string_view kName = "batch_norm";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float gain, Float shift) {
    return fma(x, gain, shift);
  }
};

/// The nearest integer, half to even, if `x` is below 2^22 in size; a larger one stays large.
template <class Float>
FOVEAL_FORMULA Float nearest(Float x) {
  return (x + math::kRounder) - math::kRounder;
}

}  // namespace foveal::ops::layers
