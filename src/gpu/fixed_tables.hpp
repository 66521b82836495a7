// The tables that ops/shortcuts.hpp asks for. A map on CUDA keeps them in local memory.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "gpu/kernel_library.hpp"

namespace foveal::gpu {

/// Makes a table of up to 16-bit `entries` known, and returns its name in kernel text.
std::string declare_fixed_table(std::string_view name, std::span<const int> entries);

/// Adds the tables that the formulas of a map use.
void add_fixed_tables(KernelSource& source);

}  // namespace foveal::gpu
