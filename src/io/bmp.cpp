// BMP. stb, the one small library for it that distributions ship, reads no run-length files and
// makes up the pixels of truncated ones.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "core/arithmetic.hpp"
#include "io/codecs.hpp"

namespace foveal::io {
namespace {

constexpr std::uint32_t kBmpFileHeader = 14;
// The sizes of the second header, which tell its version.
constexpr std::uint32_t kOs2Header = 12;
constexpr std::uint32_t kWindowsHeader = 40;
constexpr std::uint32_t kHeaderWithAlpha = 56;
constexpr std::uint32_t kVersion4Header = 108;
constexpr std::uint32_t kVersion5Header = 124;

enum BmpCompression : std::uint32_t { kPlain, kRuns8, kRuns4, kMasks, kMasksWithAlpha = 6 };

/// Of red, green, blue and alpha.
using Masks = std::array<std::uint32_t, 4>;
constexpr Masks kByteMasks{0xff0000, 0xff00, 0xff, 0xff000000};

std::uint32_t little_endian(std::FILE* file, int bytes) {
  std::uint32_t number = 0;
  if (!read_exactly(file, &number, bytes)) fail_as_truncated("BMP");
  return number;
}

void seek_in_bmp(std::FILE* file, std::int64_t position) {
  if (fseeko(file, position, SEEK_SET) != 0) fail_as_truncated("BMP");
}

struct BmpHeader {
  std::uint32_t pixels_at = 0;
  std::int64_t width = 0;
  std::int64_t height = 0;
  bool top_down = false;
  int bits = 0;
  std::uint32_t compression = kPlain;
  Masks masks{};
  /// Blue, green and red. Viewers show an index past the file's colours as black.
  std::array<std::array<std::uint8_t, 4>, 256> palette{};

  std::int64_t pitch() const { return round_up(width * bits, std::int64_t{32}) / 8; }
  /// The image's row for the file's row `y`.
  std::uint8_t* row(const Tensor& image, std::int64_t y) const {
    return row_of(image, top_down ? y : height - 1 - y);
  }
};

BmpHeader read_bmp_header(std::FILE* file) {
  const auto next = [&](int bytes) { return little_endian(file, bytes); };
  BmpHeader header;
  seek_in_bmp(file, 10);
  header.pixels_at = next(4);
  const std::uint32_t size = next(4);
  const bool os2 = size == kOs2Header;
  if (!os2 && (size < kWindowsHeader || size > kVersion5Header)) {
    fail<FileError>("no version of BMP has a header of {} bytes", size);
  }
  header.width = static_cast<std::int32_t>(next(os2 ? 2 : 4));
  const std::int64_t height = static_cast<std::int32_t>(next(os2 ? 2 : 4));
  header.height = std::abs(height);
  header.top_down = height < 0;
  check_pixel_limit(header.width, header.height);
  next(2);  // planes
  const int bits = header.bits = static_cast<int>(next(2));
  const std::uint32_t compression = header.compression = os2 ? kPlain : next(4);
  const bool masked = compression == kMasks || compression == kMasksWithAlpha;
  if (!(compression == kPlain && (bits == 24 || (bits <= 32 && std::has_single_bit(+0U + bits)))) &&
      !(compression == kRuns8 && bits == 8) && !(compression == kRuns4 && bits == 4) &&
      !(masked && (bits == 16 || bits == 32))) {
    fail<FileError>("BMP of {} bits a pixel with compression {} is not supported", bits,
                    compression);
  }
  if (masked) {
    seek_in_bmp(file, kBmpFileHeader + kWindowsHeader);
    const int count = size >= kHeaderWithAlpha || compression == kMasksWithAlpha ? 4 : 3;
    for (int c = 0; c < count; ++c) header.masks[c] = next(4);
  } else if (bits > 8) {
    header.masks = bits == 16 ? Masks{0x7c00, 0x3e0, 0x1f} : Masks{0xff0000, 0xff00, 0xff};
  } else {
    if (!os2) seek_in_bmp(file, 46);
    const std::uint32_t listed = os2 ? 0 : next(4);
    seek_in_bmp(file, kBmpFileHeader + size);
    const std::uint32_t colors = listed == 0 ? 1U << bits : std::min(listed, 1U << bits);
    for (std::uint32_t i = 0; i < colors && ftello(file) < header.pixels_at; ++i) {
      header.palette[i] = std::bit_cast<std::array<std::uint8_t, 4>>(next(os2 ? 3 : 4));
    }
  }
  if (header.pixels_at < ftello(file)) throw FileError("the BMP pixels start within its header");
  seek_in_bmp(file, header.pixels_at);
  return header;
}

/// Hands `use` each row as it is stored, with the image's row for it.
void read_bmp_rows(std::FILE* file, const BmpHeader& header, const Tensor& image, const auto& use) {
  if (length_of(file) - header.pixels_at < header.pitch() * header.height) fail_as_truncated("BMP");
  std::vector<std::uint8_t> stored(header.pitch());
  for (std::int64_t y = 0; y < header.height; ++y) {
    if (!read_exactly(file, stored.data(), header.pitch())) fail_as_truncated("BMP");
    use(stored.data(), header.row(image, y));
  }
}

void read_bmp_runs(std::FILE* file, const BmpHeader& header, const Tensor& indices) {
  constexpr int kEndOfRow = 0, kEndOfImage = 1, kJump = 2;
  // Pixels that are jumped over have the first colour.
  std::memset(indices.data(), 0, header.width * header.height);
  std::int64_t x = 0;
  std::int64_t y = 0;
  const auto put = [&](const std::uint8_t* stored, std::int64_t index) {
    // Encoders pad rows with pixels past the edge.
    if (x < header.width && y < header.height) {
      header.row(indices, y)[x] = packed_value(stored, index, header.bits);
    }
    ++x;
  };
  const auto next = [&] { return static_cast<std::uint8_t>(little_endian(file, 1)); };
  while (y < header.height) {
    const int count = next();
    const std::uint8_t value = next();
    if (count > 0) {
      for (int i = 0; i < count; ++i) put(&value, i % (8 / header.bits));
    } else if (value == kEndOfRow) {
      x = 0;
      ++y;
    } else if (value == kEndOfImage) {
      return;
    } else if (value == kJump) {
      x += next();
      y += next();
    } else {
      std::array<std::uint8_t, 256> literal{};
      const int bytes = (value * header.bits + 15) / 16 * 2;
      if (!read_exactly(file, literal.data(), bytes)) fail_as_truncated("BMP");
      for (int i = 0; i < value; ++i) put(literal.data(), i);
    }
  }
}

Tensor read_bmp_with_palette(std::FILE* file, const BmpHeader& header) {
  const Tensor indices = new_image(header.width, header.height, 1, DType::uint8);
  if (header.compression == kPlain) {
    read_bmp_rows(file, header, indices, [&](const std::uint8_t* from, std::uint8_t* to) {
      for (std::int64_t x = 0; x < header.width; ++x) to[x] = packed_value(from, x, header.bits);
    });
  } else {
    read_bmp_runs(file, header, indices);
  }
  const bool gray = std::all_of(header.palette.begin(), header.palette.end(), [](auto color) {
    return color[0] == color[1] && color[1] == color[2];
  });
  const int channels = gray ? 1 : 3;
  Tensor image = new_image(header.width, header.height, channels, DType::uint8);
  std::uint8_t* to = row_of(image, 0);
  for (const std::uint8_t index : std::span(row_of(indices, 0), header.width * header.height)) {
    for (int c = 0; c < channels; ++c) *to++ = header.palette[index][2 - c];
  }
  return image;
}

/// Turns BGR into RGB and back, with or without alpha.
void swap_blue_and_red(const std::uint8_t* from, std::uint8_t* to, std::int64_t width,
                       std::int64_t channels) {
  std::memcpy(to, from, width * channels);
  for (std::int64_t x = 0; x < width && channels > 1; ++x, to += channels) std::swap(to[0], to[2]);
}

Tensor read_bmp_colors(std::FILE* file, const BmpHeader& header) {
  const std::int64_t width = header.width;
  const int channels = header.masks[3] == 0 ? 3 : 4;
  Tensor image = new_image(width, header.height, channels, DType::uint8);
  const auto unmask = [&](const std::uint8_t* from, std::uint8_t* to) {
    for (std::int64_t x = 0; x < width; ++x, from += header.bits / 8) {
      std::uint32_t pixel = from[0] | from[1] << 8;
      if (header.bits == 32) std::memcpy(&pixel, from, 4);
      for (const std::uint32_t mask : std::span(header.masks).first(channels)) {
        *to++ = mask == 0 ? 0 : std::uint64_t{pixel & mask} * 255 / mask;
      }
    }
  };
  read_bmp_rows(file, header, image, [&](const std::uint8_t* from, std::uint8_t* to) {
    if (header.bits == 24 || (header.bits == 32 && header.masks == kByteMasks)) {
      swap_blue_and_red(from, to, width, channels);
    } else {
      unmask(from, to);
    }
  });
  return image;
}

}  // namespace

Decoded decode_bmp(std::FILE* file) {
  const BmpHeader header = read_bmp_header(file);
  return {header.bits <= 8 ? read_bmp_with_palette(file, header) : read_bmp_colors(file, header)};
}

void encode_bmp(const Tensor& image, const WriteOptions& /*options*/, std::FILE* file) {
  const std::int64_t channels = image.shape()[2];
  const BmpHeader header{.width = image.shape()[1],
                         .height = image.shape()[0],
                         .bits = static_cast<int>(8 * channels)};
  const auto put = [&](int bytes, std::initializer_list<std::int64_t> numbers) {
    for (const std::int64_t number : numbers) std::fwrite(&number, bytes, 1, file);
  };
  // Only the longer header can say that the fourth byte is alpha.
  const bool alpha = channels == 4;
  const std::int64_t size = alpha ? kVersion4Header : kWindowsHeader;
  const std::int64_t grays = channels == 1 ? 256 : 0;
  const std::int64_t pixels_at = kBmpFileHeader + size + 4 * grays;
  const std::int64_t pixel_bytes = header.pitch() * header.height;
  constexpr std::int64_t kPixelsPerMetre = 3780;  // 96 an inch
  std::fputs("BM", file);
  put(4, {pixels_at + pixel_bytes, 0, pixels_at, size, header.width, header.height});
  put(2, {1, header.bits});
  put(4, {alpha ? kMasks : kPlain, pixel_bytes, kPixelsPerMetre, kPixelsPerMetre, grays, 0});
  if (alpha) {
    for (const std::uint32_t mask : kByteMasks) put(4, {mask});
    std::fputs("BGRs", file);  // sRGB, which needs none of the header's other numbers
    while (ftello(file) < pixels_at) put(4, {0});
  }
  for (std::int64_t gray = 0; gray < grays; ++gray) put(4, {gray * 0x010101});
  std::vector<std::uint8_t> stored(header.pitch());
  for (std::int64_t y = 0; y < header.height; ++y) {
    swap_blue_and_red(header.row(image, y), stored.data(), header.width, channels);
    std::fwrite(stored.data(), stored.size(), 1, file);
  }
}

}  // namespace foveal::io
