// Reads a photo and writes a copy that is 256 pixels wide.
#include <algorithm>
#include <foveal/foveal.hpp>
#include <foveal/io.hpp>
#include <iostream>

namespace fv = foveal;

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: thumbnail INPUT OUTPUT\n";
    return 1;
  }
  const fv::Tensor photo = fv::read_image(argv[1], {.mode = fv::ReadMode::rgb});
  const auto height = std::max<std::int64_t>(1, 256 * photo.shape()[0] / photo.shape()[1]);
  fv::write_image(
      argv[2],
      fv::resize(photo, {.width = 256, .height = static_cast<double>(height), .antialias = true}));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
