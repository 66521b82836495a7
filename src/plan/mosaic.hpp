// When a kernel that samples an image demosaics just the pixels that it reads.
#pragma once

#include <array>
#include <optional>

#include "plan/planner.hpp"

namespace foveal {

/// Pattern::mosaic_cell() of `node`, a FusingOp, if the kernel of `anchor` should read its samples.
std::optional<std::array<int, 2>> cell_to_read(const Planner& planner, const Node& node,
                                               const Node* anchor);

}  // namespace foveal
