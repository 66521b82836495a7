#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace foveal {

/// Writes `pieces` beside `path` and renames the result, so that readers see the old file or the
/// whole new one. Throws FileError, and then leaves nothing behind.
void write_file_atomically(const std::filesystem::path& path,
                           std::initializer_list<std::string_view> pieces);

}  // namespace foveal
