#pragma once

#include <string_view>

#include "foveal/tensor.hpp"

namespace foveal::io {

/// The points of a PCD file, on the CPU. A FileError gives only the cause.
Tensor parse_pcd(std::string_view bytes);

}  // namespace foveal::io
