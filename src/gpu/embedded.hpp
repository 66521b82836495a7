#pragma once

#include <stdexcept>
#include <string_view>

#include "core/embedded.hpp"

namespace foveal::gpu {

/// The text of a kernel file, by its path under src/gpu.
inline std::string_view embedded_file(std::string_view path) {
  for (const EmbeddedFile& file : kernel_files()) {
    if (file.path == path) return file.text;
  }
  throw std::logic_error("no such kernel file is embedded");
}

}  // namespace foveal::gpu
