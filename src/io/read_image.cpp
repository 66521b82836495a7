#include <algorithm>
#include <array>
#include <atomic>
#include <exception>

#include "cpu/threads.hpp"
#include "foveal/color.hpp"
#include "foveal/elementwise.hpp"
#include "io/codecs.hpp"

namespace foveal {
namespace {

using namespace std::string_view_literals;

io::Decoded decode(std::FILE* file) {
  std::array<char, 12> bytes{};
  const std::int64_t count = std::min<std::int64_t>(bytes.size(), io::length_of(file));
  if (count == 0 || !io::read_exactly(file, bytes.data(), count)) throw FileError("it is empty");
  io::seek_to(file, 0);
  const std::string_view start(bytes.data(), count);
  if (start.starts_with("\xff\xd8\xff")) return io::decode_jpeg(file);
  if (start.starts_with("\x89PNG")) return io::decode_png(file);
  for (const std::string_view mark : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (start.starts_with(mark)) return io::decode_tiff(file);
  }
  if (start.starts_with("RIFF") && start.ends_with("WEBP") && count == 12)
    return io::decode_webp(file);
  if (start.starts_with("BM")) return io::decode_bmp(file);
  if (bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6') return io::decode_pnm(file);
  if (start.starts_with("\x93NUMPY")) return io::decode_npy(file);
  throw FileError("it is not JPEG, PNG, TIFF, WebP, BMP, PNM or .npy");
}

Tensor upright(const io::Decoded& decoded) {
  const int code = decoded.orientation;
  Tensor view = decoded.pixels;
  if (code >= 5 && code <= 8) view = view.permute(view.rank() == 2 ? Dims{1, 0} : Dims{1, 0, 2});
  if (code == 2 || code == 3 || code == 6 || code == 7) view = view.slice(1, {.step = -1});
  if (code == 3 || code == 4 || code == 7 || code == 8) view = view.slice(0, {.step = -1});
  return view;
}

Tensor in_mode(Tensor image, ReadMode mode) {
  if (mode == ReadMode::unchanged) return image;
  const DType dtype = image.dtype();
  // No other type says which value is white.
  if (!io::is_image(image) || (dtype != DType::uint8 && dtype != DType::uint16)) {
    fail<FileError>(
        "the modes rgb and gray take images of uint8 or uint16, but it holds {} {}; read it "
        "unchanged, and convert it",
        dtype, image.shape());
  }
  if (image.rank() == 3) image = image.shape()[2] < 3 ? image.at(2, 0) : image.slice(2, {0, 3});
  if (dtype == DType::uint16) image = convert(image, DType::uint8, {.scale = 1.0 / 257});
  const Color has = image.rank() == 2 ? Color::gray : Color::rgb;
  const Color wanted = mode == ReadMode::gray ? Color::gray : Color::rgb;
  return has == wanted ? image : convert_color(image, has, wanted);
}

/// `bytes_name` stands for a source that has no path.
Tensor read_to_host(const ImageSource& source, ReadMode mode, std::string_view bytes_name) {
  const auto* path = std::get_if<std::filesystem::path>(&source);
  try {
    const io::File file = path ? io::open_file(*path) : io::open_bytes(std::get<1>(source));
    return in_mode(upright(decode(file.get())), mode).contiguous();
  } catch (const FileError& error) {
    fail<FileError>("cannot read {}: {}", path ? path->native() : bytes_name, error.what());
  }
}

/// No tensor if they are not alike.
Tensor as_list(const std::vector<Tensor>& images) {
  try {
    return Tensor::list(images);
  } catch (const InvalidArgument&) {
    return {};
  }
}

}  // namespace

Tensor read_image(const ImageSource& source, const ReadOptions& options) {
  return read_to_host(source, options.mode, "the bytes").to(options.device);
}

std::vector<Tensor> read_images(const std::vector<ImageSource>& sources,
                                const ReadOptions& options) {
  std::vector<Tensor> images(sources.size());
  std::vector<std::exception_ptr> errors(sources.size());
  std::atomic<bool> failed = false;
  // In order, unlike the pool's tasks: when one fails, all earlier ones are then under way.
  std::atomic<std::size_t> next = 0;
  cpu::run_tasks(std::ssize(sources), [&](cpu::Tasks& /*tasks*/) {
    while (!failed) {
      const std::size_t i = next++;
      if (i >= sources.size()) return;
      try {
        images[i] = read_to_host(sources[i], options.mode, fmt::format("item {}", i));
      } catch (...) {
        errors[i] = std::current_exception();
        failed = true;
      }
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  // As a list they land in one buffer, which OpenCL takes in one launch.
  if (options.device.kind() == DeviceKind::opencl) {
    if (const Tensor list = as_list(images)) return list.to(options.device).items();
  }
  for (Tensor& image : images) image = image.to(options.device);
  return images;
}

}  // namespace foveal
