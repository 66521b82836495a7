// PBM, PGM and PPM, as text or bytes. libnetpbm reports errors through one jump for the whole
// process, so threads cannot share it.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "io/codecs.hpp"

namespace foveal::io {
namespace {

bool is_pnm_space(int c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// A comment counts as the line break that ends it.
int next_character(std::FILE* file) {
  int c = getc_unlocked(file);
  if (c == '#') {
    while (c != '\n' && c != '\r' && c != EOF) c = getc_unlocked(file);
  }
  return c;
}

int next_after_spaces(std::FILE* file) {
  int c = next_character(file);
  while (is_pnm_space(c)) c = next_character(file);
  if (c == EOF) fail_as_truncated("PNM");
  return c;
}

[[noreturn]] void fail_on_character(int c, std::string_view expected) {
  fail<FileError>("the PNM data has '{}' where {} belongs",
                  shown(std::string(1, static_cast<char>(c))), expected);
}

/// Takes the one space after the number too, since a header's last is followed by bytes.
std::int64_t next_number(std::FILE* file) {
  std::int64_t number = 0;
  for (int c = next_after_spaces(file); !is_pnm_space(c) && c != EOF; c = next_character(file)) {
    if (c < '0' || c > '9') fail_on_character(c, "a digit");
    number = number * 10 + (c - '0');
    if (number >> 32 != 0) throw FileError("the PNM data has a number of over 32 bits");
  }
  return number;
}

/// In a PBM file, 1 is black.
Tensor read_pbm(std::FILE* file, bool text, std::int64_t width, std::int64_t height) {
  Tensor image = new_image(width, height, 1, DType::uint8);
  std::vector<std::uint8_t> stored((width + 7) / 8);
  for (std::int64_t y = 0; y < height; ++y) {
    if (!text && !read_exactly(file, stored.data(), std::ssize(stored))) fail_as_truncated("PNM");
    std::uint8_t* row = row_of(image, y);
    for (std::int64_t x = 0; x < width; ++x) {
      const int digit = text ? next_after_spaces(file) : '0' + packed_value(stored.data(), x, 1);
      if (digit != '0' && digit != '1') fail_on_character(digit, "0 or 1");
      row[x] = digit == '0' ? 255 : 0;
    }
  }
  return image;
}

/// Stretches the values so that `white` is the type's largest, as viewers show them.
template <class T>
void read_pnm_samples(std::FILE* file, bool text, std::int64_t white, const Tensor& image) {
  constexpr std::int64_t kLargest = std::numeric_limits<T>::max();
  const std::span samples(static_cast<T*>(image.data()), image.shape().product());
  if (!text) {
    if (!read_exactly(file, samples.data(), samples.size_bytes())) fail_as_truncated("PNM");
    reverse_bytes(samples.data(), std::ssize(samples), sizeof(T));
    if (white == kLargest) return;
  }
  for (T& sample : samples) {
    const std::int64_t value = text ? next_number(file) : sample;
    if (value > white) fail<FileError>("the PNM data has {}, over its maximum {}", value, white);
    sample = static_cast<T>(std::nearbyint(static_cast<double>(value) / white * kLargest));
  }
}

}  // namespace

Decoded decode_pnm(std::FILE* file) {
  // P1, P2 and P3 are black and white, gray and colour as text; P4 to P6 are the same as bytes.
  std::fgetc(file);
  const int kind = std::fgetc(file) - '1';
  const bool text = kind < 3;
  const std::int64_t width = next_number(file);
  const std::int64_t height = next_number(file);
  if (kind % 3 == 0) return {read_pbm(file, text, width, height)};
  const std::int64_t white = next_number(file);
  if (white < 1 || white > 65535) {
    fail<FileError>("a PNM maximum must be from 1 to 65535, got {}", white);
  }
  const bool deep = white > 255;
  const Tensor image =
      new_image(width, height, kind % 3 == 1 ? 1 : 3, deep ? DType::uint16 : DType::uint8);
  (deep ? read_pnm_samples<std::uint16_t> : read_pnm_samples<std::uint8_t>)(file, text, white,
                                                                            image);
  return {image};
}

void encode_pnm(const Tensor& image, const WriteOptions& /*options*/, std::FILE* file) {
  const Dims& shape = image.shape();
  const int size = size_of(image.dtype());
  fmt::print(file, "P{}\n{} {}\n{}\n", shape[2] == 1 ? 5 : 6, shape[1], shape[0],
             size == 1 ? 255 : 65535);
  std::vector<std::uint8_t> stored(shape[1] * shape[2] * size);
  for (std::int64_t y = 0; y < shape[0]; ++y) {
    std::copy_n(row_of(image, y), stored.size(), stored.begin());
    reverse_bytes(stored.data(), shape[1] * shape[2], size);
    std::fwrite(stored.data(), stored.size(), 1, file);
  }
}

void encode_pbm(const Tensor& image, const WriteOptions& /*options*/, std::FILE* file) {
  const std::int64_t width = image.shape()[1];
  fmt::print(file, "P4\n{} {}\n", width, image.shape()[0]);
  for (std::int64_t y = 0; y < image.shape()[0]; ++y) {
    std::vector<std::uint8_t> stored((width + 7) / 8);
    const std::uint8_t* row = row_of(image, y);
    for (std::int64_t x = 0; x < width; ++x) {
      if (row[x] != 0 && row[x] != 255)
        fail("PBM holds only 0 and 255, got {}; write .pgm", row[x]);
      if (row[x] == 0) stored[x / 8] |= 0x80 >> (x % 8);
    }
    std::fwrite(stored.data(), stored.size(), 1, file);
  }
}

}  // namespace foveal::io
