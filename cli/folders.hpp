#pragma once

#include <filesystem>

#include "core/fail.hpp"

namespace foveal::cli {

inline void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail<FileError>("cannot create {}: {}", folder.string(), error.message());
}

}  // namespace foveal::cli
