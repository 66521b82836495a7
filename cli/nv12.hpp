#pragma once

#include "foveal/color.hpp"

namespace foveal::cli {

/// Encodes packed RGB on the CPU as a camera would: BT.709, limited range. Any size will do.
Planes encode_nv12(const Tensor& rgb);

}  // namespace foveal::cli
