// What read_image and write_image ask of each format. A codec's FileError gives only the cause.
#pragma once

#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

#include "core/fail.hpp"
#include "foveal/io.hpp"

namespace foveal::io {

struct Decoded {
  /// (H, W, C) on the CPU, as stored.
  Tensor pixels;
  /// EXIF's, from 1 to 8.
  int orientation = 1;
};

/// With `as_rgb`, the pixels have three channels of uint8.
Decoded decode_jpeg(std::FILE* file, bool as_rgb);
Decoded decode_png(std::FILE* file, bool as_rgb);

/// `image` is a packed (H, W, C) on the CPU.
void encode_jpeg(const Tensor& image, std::FILE* file);
void encode_png(const Tensor& image, std::FILE* file);

/// The orientation in an EXIF block that starts at its TIFF header; 1 if it has no valid one.
int exif_orientation(std::string_view tiff);

inline void check_pixel_limit(std::int64_t width, std::int64_t height) {
  if (width * height > kMaxImagePixels) {
    fail<FileError>("{}x{} pixels is over the limit of {}", width, height, kMaxImagePixels);
  }
}

inline std::uint8_t* row_of(const Tensor& image, std::int64_t y) {
  return static_cast<std::uint8_t*>(image.data()) + y * image.strides()[0];
}

/// Turns a C library's error callback, which must not return, into a FileError.
class ErrorTrap {
 public:
  /// spring() jumps out of `work`, so `work` must hold no object with a destructor.
  template <class Work>
  void run(const Work& work) {
    if (setjmp(target_) != 0) throw FileError(cause_);
    work();
  }

  [[noreturn]] void spring(const char* cause) {
    cause_ = cause;
    std::longjmp(target_, 1);
  }

 private:
  std::jmp_buf target_{};
  std::string cause_;
};

}  // namespace foveal::io
