// Which kernel resamples, and on what tiles.
#pragma once

#include "gpu/kernel_library.hpp"
#include "gpu/kernels/resample/entries.h"
#include "gpu/pattern_launch.hpp"

namespace foveal::gpu {

/// The tables of a resampling, which follow the descriptors.
struct ResampleTables {
  dialect::TableArguments arguments;
  /// Whether a kernel can fill them. Otherwise the host does.
  bool on_device;
};

struct ResampleWork {
  LaunchShape shape;
  std::vector<PatternLaunch> launches;
  /// A kernel that reads boxes has none.
  std::optional<ResampleTables> tables;
};

ResampleWork shape_resample(const Plan& plan, const Kernel& kernel, const Traits& traits);

/// Whether the kernel needs float64 itself, and not only for its tables.
bool needs_float64(const Resampling& resampling);

KernelSource table_source(const dialect::TableArguments& how);

}  // namespace foveal::gpu
