#pragma once

#include <string_view>

namespace foveal::gpu {

/// The text of a kernel file, by its path under src/gpu. The build generates the definition.
std::string_view embedded_file(std::string_view path);

}  // namespace foveal::gpu
