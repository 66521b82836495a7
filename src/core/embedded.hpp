// Text files that are built in. cmake/embed.cmake writes the definitions.
#pragma once

#include <span>
#include <string_view>

namespace foveal {

struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

/// By their paths under src/gpu.
std::span<const EmbeddedFile> kernel_files();
/// Those of docs/operators, which only the Python extension has.
std::span<const EmbeddedFile> manual_pages();

}  // namespace foveal
