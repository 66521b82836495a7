// Image files. Link foveal::io, which brings the codecs.
#pragma once

#include <cstdint>
#include <filesystem>

#include "foveal/tensor.hpp"

namespace foveal {

/// read_image refuses larger images.
inline constexpr std::int64_t kMaxImagePixels = std::int64_t{1} << 28;

enum class ReadMode : std::uint8_t {
  unchanged,  ///< the file's channels and bit depth
  rgb,        ///< three channels of uint8
  gray,       ///< one channel of uint8
};

struct ReadOptions {
  ReadMode mode = ReadMode::unchanged;
  Device device{};
};

/// Reads a JPEG or PNG file: upright, in RGB order, as (H, W) or (H, W, C).
Tensor read_image(const std::filesystem::path& path, const ReadOptions& options = {});

/// Writes a JPEG or PNG file, as the extension says. The file appears whole or not at all.
void write_image(const std::filesystem::path& path, const Tensor& image);

/// Writes a tensor in NumPy's .npy format. The file appears whole or not at all.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace foveal
