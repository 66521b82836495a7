#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <new>
#include <optional>
#include <vector>

#include "core/arithmetic.hpp"
#include "io/codecs.hpp"

namespace foveal::io {
namespace {

/// A TIFF file that libtiff reads from, or writes to, a stream.
class Tiff {
 public:
  /// `mode` is "r" or "w".
  Tiff(std::FILE* file, const char* mode) : file_(file), length_(length_of(file)) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
    const auto close = [](thandle_t /*self*/) { return 0; };
    const auto length = [](thandle_t self) -> toff_t { return of(self).length_; };
    handle_.reset(TIFFClientOpenExt("TIFF", mode, this, read, write, seek, close, length, nullptr,
                                    nullptr, options.get()));
    require(handle_ != nullptr);
    // What libtiff has complained of so far concerns tags that it does without.
    cause_.clear();
  }
  Tiff(const Tiff&) = delete;
  Tiff& operator=(const Tiff&) = delete;

  TIFF* get() const { return handle_.get(); }

  /// Also fails if a read fell short, since libtiff goes on without the tags that it lost.
  void require(bool done) const {
    if (truncated_) fail_as_truncated("TIFF");
    if (!done || damaged_) fail<FileError>("libtiff says: {}", cause_.empty() ? "error" : cause_);
  }

  template <class T = std::uint16_t>
  T tag(ttag_t name, T otherwise = 0) const {
    TIFFGetField(get(), name, &otherwise);
    return otherwise;
  }

  /// Ends a written file. A memory stream ends wherever its position is.
  void finish() {
    require(TIFFFlush(get()) != 0);
    handle_.reset();
    fseeko(file_, length_, SEEK_SET);
  }

 private:
  static Tiff& of(thandle_t self) { return *static_cast<Tiff*>(self); }

  static int on_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                      va_list arguments) {
    std::array<char, 200> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    if (of(self).cause_.empty()) of(self).cause_ = text.data();
    return 1;
  }

  /// Warnings concern tags, but for libjpeg's, after which it makes up pixels.
  static int on_warning(TIFF* tiff, void* self, const char* module, const char* format,
                        va_list arguments) {
    if (module == nullptr || std::string_view(module) != "JPEGLib") return 1;
    of(self).damaged_ = true;
    return on_error(tiff, self, module, format, arguments);
  }

  static tmsize_t read(thandle_t self, void* target, tmsize_t count) {
    const auto done = static_cast<tmsize_t>(std::fread(target, 1, count, of(self).file_));
    of(self).truncated_ |= done < count;
    return done;
  }

  static tmsize_t write(thandle_t self, void* source, tmsize_t count) {
    const auto done = static_cast<tmsize_t>(std::fwrite(source, 1, count, of(self).file_));
    of(self).length_ = std::max<std::int64_t>(of(self).length_, ftello(of(self).file_));
    return done;
  }

  static toff_t seek(thandle_t self, toff_t offset, int origin) {
    Tiff& tiff = of(self);
    if (origin == SEEK_END) offset += tiff.length_;
    if (origin == SEEK_CUR) offset += ftello(tiff.file_);
    if (fseeko(tiff.file_, static_cast<off_t>(offset), SEEK_SET) == 0) return offset;
    tiff.truncated_ = true;
    return -1;
  }

  std::FILE* file_;
  std::int64_t length_;
  bool truncated_ = false;
  bool damaged_ = false;
  std::string cause_;
  // Last, as closing it calls the functions above.
  std::unique_ptr<TIFF, void (*)(TIFF*)> handle_{nullptr, TIFFClose};
};

std::uint16_t sample_format(DType dtype) {
  if (is_float(dtype)) return SAMPLEFORMAT_IEEEFP;
  return to_string(dtype).front() == 'u' ? SAMPLEFORMAT_UINT : SAMPLEFORMAT_INT;
}

struct TiffLayout {
  explicit TiffLayout(const Tiff& tiff)
      : width(tiff.tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH)),
        height(tiff.tag<std::uint32_t>(TIFFTAG_IMAGELENGTH)),
        samples(tiff.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1)),
        bits(tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1)),
        format(tiff.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT)),
        colors(tiff.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)),
        tiled(TIFFIsTiled(tiff.get()) != 0),
        piece_width(tiled ? tiff.tag<std::uint32_t>(TIFFTAG_TILEWIDTH) : width),
        piece_height(tiled ? tiff.tag<std::uint32_t>(TIFFTAG_TILELENGTH)
                           : std::min(height, tiff.tag(TIFFTAG_ROWSPERSTRIP, height))) {
    check_pixel_limit(width, height);
    check_pixel_limit(piece_width, piece_height);
    // Tiles are decoded whole, however little of them the image covers.
    if (round_up(width, piece_width) * round_up(height, piece_height) > 2 * kMaxImagePixels) {
      fail<FileError>("the area of its tiles is over the limit of {}", 2 * kMaxImagePixels);
    }
    if (samples > 4) fail<FileError>("an image has 1 to 4 channels, but it has {}", samples);
    std::uint16_t count = 0;
    const std::uint16_t* kinds = nullptr;
    TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    if (count > 0) extra = kinds[0];
  }

  bool gray() const { return colors == PHOTOMETRIC_MINISBLACK || colors == PHOTOMETRIC_MINISWHITE; }

  /// The type of its samples, if they are gray or RGB and foveal has it.
  std::optional<DType> plain_type() const {
    for (std::size_t i = 0; i < kDTypeNames.size() && (gray() || colors == PHOTOMETRIC_RGB); ++i) {
      const auto dtype = static_cast<DType>(i);
      if (dtype == DType::bfloat16 || dtype == DType::boolean) continue;
      if (8 * size_of(dtype) == bits && sample_format(dtype) == format) return dtype;
    }
    return {};
  }

  std::uint32_t width;
  std::uint32_t height;
  int samples;
  int bits;
  int format;
  int colors;
  bool tiled;
  /// Of a tile or a strip.
  std::uint32_t piece_width;
  std::uint32_t piece_height;
  int extra = EXTRASAMPLE_UNSPECIFIED;
};

Tensor read_tiff_samples(const Tiff& tiff, const TiffLayout& layout, DType dtype) {
  Tensor image = new_image(layout.width, layout.height, layout.samples, dtype);
  const int planes = tiff.tag(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? layout.samples : 1;
  const std::int64_t pixel = layout.samples * size_of(dtype);
  const std::int64_t part = pixel / planes;
  const std::int64_t pitch = layout.piece_width * part;
  const Tensor piece = Tensor::empty({layout.piece_height, pitch}, DType::uint8);
  const auto read = layout.tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  std::uint32_t number = 0;
  for (int plane = 0; plane < planes; ++plane) {
    for (std::int64_t top = 0; top < layout.height; top += layout.piece_height) {
      const auto rows = std::min<std::int64_t>(layout.piece_height, layout.height - top);
      for (std::int64_t left = 0; left < layout.width; left += layout.piece_width) {
        tiff.require(read(tiff.get(), number++, piece.data(), layout.piece_height * pitch) >=
                     rows * pitch);
        const auto columns = std::min<std::int64_t>(layout.piece_width, layout.width - left);
        // A plane's samples lie apart in the image, and whole pixels side by side.
        const std::int64_t run = planes == 1 ? columns : 1;
        for (std::int64_t y = 0; y < rows; ++y) {
          std::uint8_t* to = row_of(image, top + y) + left * pixel + plane * part;
          const std::uint8_t* from = row_of(piece, y);
          for (std::int64_t x = 0; x < columns; x += run) {
            std::memcpy(to + x * pixel, from + x * part, run * part);
          }
        }
      }
    }
  }
  return image;
}

/// Undoes the two other ways to store colours: with zero as white, and multiplied by alpha.
template <class T>
void straighten(const Tensor& image, bool inverted, bool multiplied) {
  constexpr double kWhite = std::is_integral_v<T> ? std::numeric_limits<T>::max() : 1;
  const std::int64_t channels = image.rank() == 2 ? 1 : image.shape()[2];
  const bool alpha = channels % 2 == 0;
  T* pixel = static_cast<T*>(image.data());
  for (std::int64_t left = image.shape()[0] * image.shape()[1]; left > 0; --left) {
    for (std::int64_t c = 0; c < channels - (alpha ? 1 : 0); ++c) {
      double value = pixel[c];
      if (multiplied && alpha && pixel[channels - 1] > 0)
        value = value * kWhite / pixel[channels - 1];
      if (std::is_integral_v<T>) value = std::min(value, kWhite);
      pixel[c] = static_cast<T>(inverted ? kWhite - value : value);
    }
    pixel += channels;
  }
}

/// Palettes, fewer than 8 bits, CMYK, YCbCr and Lab, as libtiff draws them.
Tensor draw_tiff(const Tiff& tiff, const TiffLayout& layout) {
  std::array<char, 1024> why{};
  TIFFRGBAImage drawer{};
  if (TIFFRGBAImageBegin(&drawer, tiff.get(), 1, why.data()) == 0) {
    fail<FileError>("libtiff says: {}", why.data());
  }
  const std::unique_ptr<TIFFRGBAImage, void (*)(TIFFRGBAImage*)> owner(&drawer, TIFFRGBAImageEnd);
  // As stored: libtiff would mirror the image, but not turn it.
  drawer.req_orientation = drawer.orientation;
  const Tensor rgba = new_image(layout.width, layout.height, 4, DType::uint8);
  tiff.require(TIFFRGBAImageGet(&drawer, static_cast<std::uint32_t*>(rgba.data()), layout.width,
                                layout.height) != 0);
  return layout.gray() ? rgba.at(2, 0) : rgba.slice(2, {0, 3});
}

}  // namespace

Decoded decode_tiff(std::FILE* file) {
  const Tiff tiff(file, "r");
  const TiffLayout layout(tiff);
  // Its codec is under the GPL, so the wheel does without it.
  if (tiff.tag(TIFFTAG_COMPRESSION) == COMPRESSION_JBIG) {
    throw FileError("TIFF with JBIG compression is not supported");
  }
  const int orientation = tiff.tag<std::uint16_t>(TIFFTAG_ORIENTATION, 1);
  const std::optional<DType> dtype = layout.plain_type();
  if (!dtype && (layout.bits > 16 || layout.format == SAMPLEFORMAT_IEEEFP)) {
    fail<FileError>("TIFF of {}-bit samples, of format {} and colour model {}, is not supported",
                    layout.bits, layout.format, layout.colors);
  }
  if (!dtype) return {draw_tiff(tiff, layout), orientation};
  const Tensor image = read_tiff_samples(tiff, layout, *dtype);
  const bool inverted = layout.colors == PHOTOMETRIC_MINISWHITE;
  const bool multiplied = layout.extra == EXTRASAMPLE_ASSOCALPHA;
  if (inverted || multiplied) {
    if (dtype == DType::uint8) straighten<std::uint8_t>(image, inverted, multiplied);
    if (dtype == DType::uint16) straighten<std::uint16_t>(image, inverted, multiplied);
    // Other types hold measurements, which are wanted as they are.
    if (dtype == DType::float32) straighten<float>(image, false, multiplied);
  }
  return {image, orientation};
}

void encode_tiff(const Tensor& image, const WriteOptions& /*options*/, std::FILE* file) {
  if (image.dtype() == DType::bfloat16) fail("TIFF has no bfloat16; convert it to float32");
  const auto height = static_cast<std::uint32_t>(image.shape()[0]);
  const auto channels = static_cast<int>(image.shape()[2]);
  const int size = size_of(image.dtype());
  Tiff tiff(file, "w");
  const auto set = [&](ttag_t name, auto... values) {
    tiff.require(TIFFSetField(tiff.get(), name, values...) != 0);
  };
  set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(image.shape()[1]));
  set(TIFFTAG_IMAGELENGTH, height);
  set(TIFFTAG_SAMPLESPERPIXEL, channels);
  set(TIFFTAG_BITSPERSAMPLE, 8 * size);
  set(TIFFTAG_SAMPLEFORMAT, sample_format(image.dtype()));
  set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  set(TIFFTAG_PHOTOMETRIC, channels < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
  const std::uint16_t alpha = EXTRASAMPLE_UNASSALPHA;
  if (channels % 2 == 0) set(TIFFTAG_EXTRASAMPLES, 1, &alpha);
  set(TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
  if (size <= 2 && !is_float(image.dtype())) set(TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
  const std::int64_t pitch = image.shape()[1] * channels * size;
  constexpr std::int64_t kStripBytes = 1 << 17;
  const auto rows = static_cast<std::uint32_t>(std::max<std::int64_t>(kStripBytes / pitch, 1));
  set(TIFFTAG_ROWSPERSTRIP, rows);
  // libtiff may change what it is given.
  std::vector<std::uint8_t> strip;
  for (std::uint32_t top = 0; top < height; top += rows) {
    strip.assign(row_of(image, top), row_of(image, top) + std::min(rows, height - top) * pitch);
    tiff.require(TIFFWriteEncodedStrip(tiff.get(), top / rows, strip.data(), std::ssize(strip)) >=
                 0);
  }
  tiff.finish();
}

}  // namespace foveal::io
