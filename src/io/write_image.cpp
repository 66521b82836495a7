#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>

#include "core/atomic_file.hpp"
#include "foveal/elementwise.hpp"
#include "io/codecs.hpp"

namespace foveal {
namespace {

struct Format {
  std::string_view name;
  std::vector<std::string> extensions;
  /// What it holds. No types means all.
  std::vector<std::int64_t> channels;
  std::vector<DType> types;
  /// None for .npy, which stores the tensor's memory as it is.
  void (*encode)(const Tensor&, const WriteOptions&, std::FILE*);
};

const std::vector<Format>& formats() {
  using enum DType;
  static const std::vector<Format> all{
      {"JPEG", {".jpg", ".jpeg"}, {1, 3}, {uint8}, io::encode_jpeg},
      {"PNG", {".png"}, {1, 2, 3, 4}, {uint8, uint16}, io::encode_png},
      {"TIFF", {".tif", ".tiff"}, {1, 2, 3, 4}, {}, io::encode_tiff},
      {"WebP", {".webp"}, {1, 2, 3, 4}, {uint8}, io::encode_webp},
      {"BMP", {".bmp"}, {1, 3, 4}, {uint8}, io::encode_bmp},
      {"PNM", {".pnm", ".ppm"}, {1, 3}, {uint8, uint16}, io::encode_pnm},
      {"PGM", {".pgm"}, {1}, {uint8, uint16}, io::encode_pnm},
      {"PBM", {".pbm"}, {1}, {uint8}, io::encode_pbm},
      {"NumPy", {".npy"}, {}, {}, nullptr}};
  return all;
}

bool is_among(const auto& value, const auto& values) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

const Format* format_of(const std::filesystem::path& path) {
  const std::string extension = io::lowered(path.extension().native());
  for (const Format& format : formats()) {
    if (is_among(extension, format.extensions)) return &format;
  }
  return nullptr;
}

/// As a packed (H, W, C) on the CPU.
Tensor pixels_for(const Format& format, const Tensor& image) {
  if (!io::is_image(image)) {
    fail(
        "an image is (H, W) or (H, W, C), not empty, with 1 to 4 channels, got {}; write .npy, "
        "which holds any shape",
        image.shape());
  }
  io::check_pixel_limit(image.shape()[1], image.shape()[0]);
  Tensor pixels = (image.rank() == 2 ? image.expand(2) : image).to(Device());
  if (pixels.dtype() == DType::boolean) pixels = convert(pixels, DType::uint8, {.scale = 255});
  if (!format.types.empty() && !is_among(pixels.dtype(), format.types)) {
    fail("{} holds {}, got {}; convert it, or write .tiff or .npy", format.name,
         fmt::join(format.types, " or "), pixels.dtype());
  }
  if (!is_among(pixels.shape()[2], format.channels)) {
    fail("the channels of {} are {}, got {}; convert it, or write .png", format.name,
         fmt::join(format.channels, " or "), pixels.shape()[2]);
  }
  return pixels.contiguous();
}

/// The bytes behind open_memstream, which must outlive its stream.
struct Encoded {
  Encoded() = default;
  ~Encoded() { std::free(bytes); }
  Encoded(const Encoded&) = delete;
  Encoded& operator=(const Encoded&) = delete;

  char* bytes = nullptr;
  std::size_t size = 0;
};

void encode(const Format& format, const Tensor& pixels, const WriteOptions& options,
            Encoded& encoded) {
  const io::File stream(open_memstream(&encoded.bytes, &encoded.size));
  if (!stream) throw std::bad_alloc();
  format.encode(pixels, options, stream.get());
  if (std::fflush(stream.get()) != 0 || std::ferror(stream.get()) != 0) throw std::bad_alloc();
}

}  // namespace

std::vector<std::string> image_extensions() {
  std::vector<std::string> all;
  for (const Format& format : formats()) {
    all.insert(all.end(), format.extensions.begin(), format.extensions.end());
  }
  return all;
}

bool has_image_extension(const std::filesystem::path& path) { return format_of(path) != nullptr; }

void write_image(const std::filesystem::path& path, const Tensor& image,
                 const WriteOptions& options) {
  Encoded encoded;
  Tensor array;
  std::string header;
  try {
    const Format* format = format_of(path);
    if (!format) fail("the name must end in one of {}", fmt::join(image_extensions(), " "));
    if (image.is_list()) fail("a file holds one image, got a list; write its items");
    if (const int quality = options.quality.value_or(1); quality < 1 || quality > 100) {
      fail("quality must be from 1 to 100, got {}", quality);
    }
    if (format->encode) {
      encode(*format, pixels_for(*format, image), options, encoded);
    } else {
      header = io::npy_header(image);
      array = image.to(Device()).contiguous();
    }
  } catch (const InvalidArgument& error) {
    fail("cannot write {}: {}", path.string(), error.what());
  } catch (const FileError& error) {
    fail<FileError>("cannot write {}: {}", path.string(), error.what());
  }
  if (array) {
    const auto bytes = static_cast<std::size_t>(array.shape().product() * size_of(array.dtype()));
    write_file_atomically(path, {header, {static_cast<const char*>(array.data()), bytes}});
  } else {
    write_file_atomically(path, {{encoded.bytes, encoded.size}});
  }
}

}  // namespace foveal
