// From a kernel over any number of loops to launches over a batch, rows and columns.
#pragma once

#include <vector>

#include "plan/loops.hpp"

namespace foveal {

/// A kernel that has its programs, but not yet its extents or its operands' places.
struct Draft {
  Kernel kernel;
  Loops loops;
  /// The inputs of the two programs, and the outputs.
  Walks before;
  Walks after;
  Walks outputs;
  /// Loop 0 moves a lookup's table, so it must become the kernel's batch.
  bool table_per_image = false;
};

/// `made` has the results of the pattern that the steps fuse after, if there is one. If `wanted` is
/// not empty, only those images are written.
std::vector<Kernel> lay_out(Planner& planner, Draft draft, std::span<const Node* const> made,
                            const std::vector<bool>& wanted);

/// For a pattern over four axes, whose result is of `type`.
Kernel lay_out_volume(Draft draft, DType type);

/// For the sources of a PatternOp node.
Kernel lay_out_sources(Draft draft);

}  // namespace foveal
