// What read_image and write_image ask of each format. A codec's FileError gives only the cause.
#pragma once

#include <algorithm>
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

#include "core/fail.hpp"
#include "foveal/io.hpp"
#include "io/file.hpp"
#include "io/text.hpp"

namespace foveal::io {

struct Decoded {
  /// On the CPU, as stored: (H, W) or (H, W, C), but for an array of NumPy's.
  Tensor pixels;
  /// EXIF's, from 1 to 8.
  int orientation = 1;
};

Decoded decode_bmp(std::FILE* file);
Decoded decode_jpeg(std::FILE* file);
Decoded decode_npy(std::FILE* file);
Decoded decode_png(std::FILE* file);
Decoded decode_pnm(std::FILE* file);
Decoded decode_tiff(std::FILE* file);
Decoded decode_webp(std::FILE* file);

// `image` is a packed (H, W, C) on the CPU, of a type and channels that the format holds.
void encode_bmp(const Tensor& image, const WriteOptions& options, std::FILE* file);
void encode_jpeg(const Tensor& image, const WriteOptions& options, std::FILE* file);
void encode_pbm(const Tensor& image, const WriteOptions& options, std::FILE* file);
void encode_png(const Tensor& image, const WriteOptions& options, std::FILE* file);
void encode_pnm(const Tensor& image, const WriteOptions& options, std::FILE* file);
void encode_tiff(const Tensor& image, const WriteOptions& options, std::FILE* file);
void encode_webp(const Tensor& image, const WriteOptions& options, std::FILE* file);
/// What comes before the array's packed elements in a .npy file.
std::string npy_header(const Tensor& array);

inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);
/// The orientation in an EXIF block that starts at its TIFF header; 1 if it has no valid one.
int exif_orientation(std::string_view tiff);

[[noreturn]] inline void fail_as_truncated(std::string_view format) {
  fail<FileError>("the {} data is truncated", format);
}

inline void check_pixel_limit(std::int64_t width, std::int64_t height) {
  if (width < 1 || height < 1) fail<FileError>("its size is {}x{} pixels", width, height);
  if (width > kMaxImagePixels / height) {
    fail<FileError>("{}x{} pixels is over the limit of {}", width, height, kMaxImagePixels);
  }
}

inline bool is_image(const Tensor& x) {
  return (x.rank() == 2 || (x.rank() == 3 && x.shape()[2] <= 4)) && x.shape().product() > 0;
}

/// Within the limit, and (H, W) if it has one channel.
inline Tensor new_image(std::int64_t width, std::int64_t height, int channels, DType dtype) {
  check_pixel_limit(width, height);
  return Tensor::empty(channels == 1 ? Dims{height, width} : Dims{height, width, channels}, dtype);
}

/// Of values of 1, 2, 4 or 8 bits, with the first in a byte's highest.
inline std::uint8_t packed_value(const std::uint8_t* bytes, std::int64_t index, int bits) {
  return bytes[index * bits / 8] >> (8 - bits - index * bits % 8) & ((1 << bits) - 1);
}

/// Changes the byte order of `count` elements of `size` bytes.
inline void reverse_bytes(void* elements, std::int64_t count, int size) {
  auto* element = static_cast<std::uint8_t*>(elements);
  for (; count > 0 && size > 1; --count, element += size) std::reverse(element, element + size);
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
