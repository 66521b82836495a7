// Programs with the same results, which are quicker to run.
#pragma once

#include <optional>
#include <span>

#include "plan/plan.hpp"

namespace foveal::cpu {

/// Without the steps and loads that its results do not need.
Program pruned(Program program);

/// If the program's results are the channels of a pixel, and each comes by the same steps from that
/// channel of dense inputs: those steps, over inputs of one channel. Such pixels need not be split
/// into planes and joined again.
std::optional<Program> by_element(const Program& program, std::span<const Uniform> uniforms);

}  // namespace foveal::cpu
