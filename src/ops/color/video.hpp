#pragma once

#include <vector>

#include "foveal/color.hpp"
#include "ops/arguments.hpp"

namespace foveal::ops {

/// The y, u and v planes, all at full size, of NV12 `frames` alone or with `chroma` as Planes.
std::vector<NodeRef> nv12_planes(const Images& frames, const NodeRef& chroma);

/// The red, green and blue planes.
std::vector<NodeRef> yuv_to_rgb(std::vector<NodeRef> planes, Matrix matrix, Range range);

}  // namespace foveal::ops
