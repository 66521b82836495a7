#include <array>
#include <cerrno>
#include <system_error>

#include "foveal/color.hpp"
#include "io/codecs.hpp"
#include "io/file.hpp"

namespace foveal {
namespace {

io::Decoded decode(const std::filesystem::path& path, bool as_rgb) {
  // Checked before opening, which would block on a pipe.
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    throw FileError(error ? error.message() : "it is not a regular file");
  }
  const io::File file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw FileError(std::generic_category().message(errno));
  std::array<char, 4> bytes{};
  const std::string_view start(bytes.data(), std::fread(bytes.data(), 1, bytes.size(), file.get()));
  if (std::ferror(file.get()) != 0 || std::fseek(file.get(), 0, SEEK_SET) != 0) {
    throw FileError(std::generic_category().message(errno));
  }
  if (start.starts_with("\xff\xd8\xff")) return io::decode_jpeg(file.get(), as_rgb);
  if (start == "\x89PNG") return io::decode_png(file.get(), as_rgb);
  throw FileError(start.empty() ? "it is empty" : "it is neither JPEG nor PNG");
}

Tensor upright(const io::Decoded& decoded) {
  const int code = decoded.orientation;
  Tensor view = code >= 5 ? decoded.pixels.permute({1, 0, 2}) : decoded.pixels;
  if (code == 2 || code == 3 || code == 6 || code == 7) view = view.slice(1, {.step = -1});
  if (code == 3 || code == 4 || code == 7 || code == 8) view = view.slice(0, {.step = -1});
  return view.contiguous();
}

}  // namespace

Tensor read_image(const std::filesystem::path& path, const ReadOptions& options) {
  Tensor image;
  try {
    image = upright(decode(path, options.mode != ReadMode::unchanged));
  } catch (const FileError& error) {
    fail<FileError>("cannot read {}: {}", path.string(), error.what());
  }
  if (options.mode == ReadMode::gray) image = convert_color(image, Color::rgb, Color::gray);
  if (image.rank() == 3 && image.shape()[2] == 1) image = image.at(2, 0);
  return image.to(options.device);
}

}  // namespace foveal
