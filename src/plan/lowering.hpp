#pragma once

#include <vector>

#include "plan/planner.hpp"

namespace foveal {

/// The kernels that write `root` to `target`: one, unless its size passes a kernel's limits.
/// Whatever cannot be fused is stored first, through the planner. If `wanted` is not empty, only
/// those images are written.
std::vector<Kernel> lower(Planner& planner, const Node& root, const Location& target,
                          const std::vector<bool>& wanted);

}  // namespace foveal
