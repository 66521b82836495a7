// Resizing as a graph, for the operators that do it.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "foveal/geometry.hpp"
#include "ops/arguments.hpp"

namespace foveal::ops {

inline constexpr std::array<std::string_view, 7> kInterpolations{
    "nearest", "linear", "cubic", "nearest_exact", "linear_exact", "area", "lanczos"};

/// The parameter `x`, if its type and sizes can be resized.
Images resizable(const Call& call);

/// How one of OpenCV's interpolations other than area weighs pixels of `type`.
Weighting opencv_weighting(Interpolation interpolation, DType type);

/// As the members of ResampleOp.
struct Margins {
  std::vector<Inset> insets;
  PixelBits fill{};
};

/// `x`, which is (N, H, W, C), in the shape `sizes`: one for all, or with `list` each image's.
NodeRef resized(const NodeRef& x, std::vector<Dims> sizes, bool list, Interpolation interpolation,
                bool antialias, Margins margins = {});

}  // namespace foveal::ops
