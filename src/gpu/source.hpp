// The generated part of a kernel: its options, and its programs as calls of formulas.
#pragma once

#include <vector>

#include "gpu/kernel_library.hpp"
#include "gpu/pattern_launch.hpp"

namespace foveal::gpu {

/// The plan's buffers that a kernel uses, in the order of its parameters.
std::vector<int> buffers_of(const Kernel& kernel);

/// The text depends on types, modes and classes of alignment, never on sizes or values.
KernelSource generate_source(const Kernel& kernel, const LaunchShape& shape);

KernelSource generate_source(const Kernel& kernel, const LaunchShape& shape,
                             const PatternLaunch& launch);

}  // namespace foveal::gpu
