#pragma once

#include <vector>

#include "plan/nest.hpp"
#include "plan/planner.hpp"

namespace foveal {

/// The kernels that write `root` to `target`: one, unless its size passes a kernel's limits.
/// Whatever cannot be fused is stored first, through the planner. If `wanted` is not empty, only
/// those images are written.
std::vector<Kernel> lower(Planner& planner, const Node& root, const Location& target,
                          const std::vector<bool>& wanted);

/// The same for results that share a shape and a nest with no resampling. It gives no kernels if
/// one would need too many arguments.
std::vector<Kernel> lower_together(Planner& planner, std::span<const Result> results,
                                   const Nest& nest);

/// The kernel that computes the sources of a PatternOp node. It lacks the tables and results.
Kernel lower_sources(Planner& planner, const Node& call, bool ragged);

/// The kernels of a PatternOp node, whose tables and results have whole pixels at these locations.
std::vector<Kernel> lower_pattern(Planner& planner, const Node& call,
                                  std::span<const Location> tables,
                                  std::span<const Location> results);

}  // namespace foveal
