// Image and point files. Link foveal::io, which brings the codecs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "foveal/tensor.hpp"

namespace foveal {

/// read_image refuses larger images, and .npy files of over four times as many elements.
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

/// A file, or the bytes of one.
using ImageSource = std::variant<std::filesystem::path, std::span<const std::byte>>;

/// Reads JPEG, PNG, TIFF, WebP, BMP or PNM: upright, in RGB order, as (H, W) or (H, W, C).
/// A .npy file gives its array, of any shape. The content decides the format, not the name.
Tensor read_image(const ImageSource& source, const ReadOptions& options = {});

/// The same for each source, on num_threads() threads. It throws the error of the first bad one.
std::vector<Tensor> read_images(const std::vector<ImageSource>& sources,
                                const ReadOptions& options = {});

struct WriteOptions {
  /// From 1 to 100, for JPEG and WebP. By default JPEG's is 95, and WebP is lossless.
  std::optional<int> quality{};
};

/// Writes the format that the extension names. The file appears whole or not at all.
/// A .npy file takes any shape, and any type that NumPy has.
void write_image(const std::filesystem::path& path, const Tensor& image,
                 const WriteOptions& options = {});

/// Those that write_image takes, such as ".png".
std::vector<std::string> image_extensions();
/// Whether the name ends in one of them, in capitals or not.
bool has_image_extension(const std::filesystem::path& path);

/// read_points refuses files with more.
inline constexpr std::int64_t kMaxPointNumbers = std::int64_t{1} << 30;

struct ReadPointsOptions {
  /// Of a file of bare float32 rows. By default, 5 for nuScenes' .pcd.bin and 4 for KITTI's .bin.
  std::optional<int> columns{};
  Device device{};
};

/// Reads a .bin or PCD file as float32 rows: x, y, z, and then the file's other fields.
Tensor read_points(const std::filesystem::path& path, const ReadPointsOptions& options = {});

}  // namespace foveal
