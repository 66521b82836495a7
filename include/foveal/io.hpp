// Image and point files. Link foveal::io, which brings the codecs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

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

/// read_points refuses files with more.
inline constexpr std::int64_t kMaxPointNumbers = std::int64_t{1} << 30;

struct ReadPointsOptions {
  /// Of a file of bare float32 rows. By default, 5 for nuScenes' .pcd.bin and 4 for KITTI's .bin.
  std::optional<int> columns{};
  Device device{};
};

/// Reads a .bin or PCD file as float32 rows: x, y, z, and then the file's other fields.
Tensor read_points(const std::filesystem::path& path, const ReadPointsOptions& options = {});

/// Writes a tensor in NumPy's .npy format. The file appears whole or not at all.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace foveal
