#include <png.h>

#include <array>
#include <new>

#include "io/codecs.hpp"

namespace foveal::io {
namespace {

void on_png_error(png_structp state, const char* message) {
  static_cast<ErrorTrap*>(png_get_error_ptr(state))->spring(message);
}

/// Warnings concern metadata, not pixels.
void on_png_warning(png_structp /*state*/, const char* /*message*/) {}

void read_png_bytes(png_structp state, png_bytep target, std::size_t count) {
  if (std::fread(target, 1, count, static_cast<std::FILE*>(png_get_io_ptr(state))) != count) {
    png_error(state, "the PNG data is truncated");
  }
}

struct Png {
  enum class Direction : std::uint8_t { read, write };

  explicit Png(Direction direction) : reading(direction == Direction::read) {
    const auto create = reading ? png_create_read_struct : png_create_write_struct;
    state = create(PNG_LIBPNG_VER_STRING, &trap, on_png_error, on_png_warning);
    info = png_create_info_struct(state);
    // The limit on pixels stands in for libpng's on each side.
    png_set_user_limits(state, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  ~Png() {
    if (reading) {
      png_destroy_read_struct(&state, &info, nullptr);
    } else {
      png_destroy_write_struct(&state, &info);
    }
  }
  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;

  template <class Work>
  void run(const Work& work) {
    if (info == nullptr) throw std::bad_alloc();
    trap.run(work);
  }

  bool reading;
  ErrorTrap trap;
  png_structp state = nullptr;
  png_infop info = nullptr;
};

int orientation_of(const Png& png) {
  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  png_get_eXIf_1(png.state, png.info, &size, &exif);
  return exif_orientation({reinterpret_cast<const char*>(exif), size});
}

}  // namespace

Decoded decode_png(std::FILE* file) {
  Png png(Png::Direction::read);
  png.run([&] {
    png_set_read_fn(png.state, file, read_png_bytes);
    // Text and profiles go unused, and may inflate to far more than the image.
    png_set_keep_unknown_chunks(png.state, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png.state, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_read_info(png.state, png.info);
  });
  const std::int64_t width = png_get_image_width(png.state, png.info);
  const std::int64_t height = png_get_image_height(png.state, png.info);
  check_pixel_limit(width, height);
  int passes = 0;
  png.run([&] {
    png_set_expand(png.state);
    png_set_swap(png.state);
    passes = png_set_interlace_handling(png.state);
    png_read_update_info(png.state, png.info);
  });
  const DType dtype = png_get_bit_depth(png.state, png.info) == 16 ? DType::uint16 : DType::uint8;
  const Tensor pixels = new_image(width, height, png_get_channels(png.state, png.info), dtype);
  png.run([&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (std::int64_t y = 0; y < height; ++y) png_read_row(png.state, row_of(pixels, y), nullptr);
    }
    png_read_end(png.state, png.info);
  });
  return {pixels, orientation_of(png)};
}

void encode_png(const Tensor& image, const WriteOptions& /*options*/, std::FILE* file) {
  constexpr std::array kColorTypes{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                   PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
  const Dims& shape = image.shape();
  Png png(Png::Direction::write);
  png.run([&] {
    png_init_io(png.state, file);
    png_set_IHDR(png.state, png.info, static_cast<png_uint_32>(shape[1]),
                 static_cast<png_uint_32>(shape[0]), 8 * size_of(image.dtype()),
                 kColorTypes[shape[2] - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png.state, png.info);
    png_set_swap(png.state);
    for (std::int64_t y = 0; y < shape[0]; ++y) png_write_row(png.state, row_of(image, y));
    png_write_end(png.state, nullptr);
  });
}

}  // namespace foveal::io
