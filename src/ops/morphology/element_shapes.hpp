#pragma once

#include <array>
#include <string_view>

#include "foveal/morphology.hpp"

namespace foveal {

/// In the order of ElementShape.
inline constexpr std::array<std::string_view, 4> kElementShapes{"rect", "cross", "ellipse",
                                                                "diamond"};

}  // namespace foveal
