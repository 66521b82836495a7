// Finding and reading the user's photos.
#pragma once

#include <filesystem>
#include <functional>
#include <vector>

#include "foveal/tensor.hpp"

namespace foveal::cli {

/// Reading stops once either is reached, which bounds the memory that a large folder takes.
inline constexpr int kMaxPhotos = 64;
inline constexpr int kMaxMegapixels = 256;

/// The file itself, or a folder's image files in order of name. Never empty.
std::vector<std::filesystem::path> find_photos(const std::filesystem::path& input);

/// Hands `use` each photo as RGB. Reports a file that it cannot read, and then returns false.
bool read_photos(const std::vector<std::filesystem::path>& paths,
                 const std::function<void(const std::filesystem::path&, const Tensor&)>& use);

}  // namespace foveal::cli
