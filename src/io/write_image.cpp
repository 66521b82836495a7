#include <cctype>
#include <cstdlib>
#include <new>

#include "core/atomic_file.hpp"
#include "io/codecs.hpp"
#include "io/file.hpp"

namespace foveal {
namespace {

/// The bytes behind open_memstream, which must outlive its stream.
struct Encoded {
  Encoded() = default;
  ~Encoded() { std::free(bytes); }
  Encoded(const Encoded&) = delete;
  Encoded& operator=(const Encoded&) = delete;

  char* bytes = nullptr;
  std::size_t size = 0;
};

auto encoder_for(const std::filesystem::path& path) {
  std::string extension = path.extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (extension == ".png") return &io::encode_png;
  if (extension == ".jpg" || extension == ".jpeg") return &io::encode_jpeg;
  fail("write_image: the name must end in .png, .jpg or .jpeg, got {}", path.string());
}

}  // namespace

void write_image(const std::filesystem::path& path, const Tensor& image) {
  const auto encode = encoder_for(path);
  if (image.is_list()) fail("write_image: a file holds one image, got a list; write its items");
  const Tensor pixels = image.rank() == 2 ? image.expand(2) : image;
  if (pixels.rank() != 3 || pixels.shape()[2] > 4 || pixels.shape().product() == 0) {
    fail("write_image: an image is (H, W) or (H, W, C), not empty, with 1 to 4 channels, got {}",
         image.shape());
  }
  Encoded encoded;
  const io::File stream(open_memstream(&encoded.bytes, &encoded.size));
  if (!stream) throw std::bad_alloc();
  try {
    io::check_pixel_limit(pixels.shape()[1], pixels.shape()[0]);
    encode(pixels.to(Device()).contiguous(), stream.get());
  } catch (const FileError& error) {
    fail<FileError>("cannot write {}: {}", path.string(), error.what());
  }
  if (std::fflush(stream.get()) != 0) throw std::bad_alloc();
  write_file_atomically(path, {{encoded.bytes, encoded.size}});
}

}  // namespace foveal
