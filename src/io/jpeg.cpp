#include <array>
#include <vector>

#include "io/codecs.hpp"

// These need <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

namespace foveal::io {
namespace {

constexpr int kJpegQuality = 95;
/// Encoders write about ten. Each costs a pass over the image, however few bytes it has.
constexpr int kMaxScans = 100;
constexpr int kExifMarker = JPEG_APP0 + 1;

ErrorTrap& trap_of(j_common_ptr state) { return *static_cast<ErrorTrap*>(state->client_data); }

void on_jpeg_error(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  state->err->format_message(state, message.data());
  const bool truncated = state->err->msg_code == JWRN_JPEG_EOF;
  trap_of(state).spring(truncated ? "the JPEG data is truncated" : message.data());
}

/// After most warnings libjpeg would make up pixels. These are cameras' harmless quirks.
void on_jpeg_message(j_common_ptr state, int level) {
  const int code = state->err->msg_code;
  const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                        code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
  if (level < 0 && !harmless) on_jpeg_error(state);
}

void limit_scans(j_common_ptr state) {
  if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > kMaxScans) {
    trap_of(state).spring("the JPEG data has too many progressive scans");
  }
}

template <class State>
struct Jpeg {
  Jpeg() {
    state.err = jpeg_std_error(&errors);
    state.client_data = &trap;
    errors.error_exit = on_jpeg_error;
    errors.emit_message = on_jpeg_message;
  }
  ~Jpeg() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&state)); }
  Jpeg(const Jpeg&) = delete;
  Jpeg& operator=(const Jpeg&) = delete;

  State state{};
  jpeg_error_mgr errors{};
  ErrorTrap trap;
};

int orientation_of(const jpeg_decompress_struct& state) {
  for (const auto* marker = state.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view block(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (block.starts_with(kExifPrefix)) return exif_orientation(block.substr(kExifPrefix.size()));
  }
  return 1;
}

std::vector<JSAMPROW> rows_of(const Tensor& image) {
  std::vector<JSAMPROW> rows(image.shape()[0]);
  for (std::int64_t y = 0; y < std::ssize(rows); ++y) rows[y] = row_of(image, y);
  return rows;
}

/// JPEG files hold inks inverted, as Adobe's programs write them.
Tensor cmyk_to_rgb(const Tensor& cmyk) {
  Tensor rgb = Tensor::empty({cmyk.shape()[0], cmyk.shape()[1], 3}, DType::uint8);
  const std::uint8_t* from = row_of(cmyk, 0);
  std::uint8_t* to = row_of(rgb, 0);
  for (std::int64_t left = cmyk.shape()[0] * cmyk.shape()[1]; left > 0; --left, from += 4) {
    for (int c = 0; c < 3; ++c) *to++ = (from[c] * from[3] + 127) / 255;
  }
  return rgb;
}

}  // namespace

Decoded decode_jpeg(std::FILE* file) {
  // libjpeg-turbo takes its fast path only while some kilobytes of input lie ahead in memory.
  const Tensor whole = read_whole(file);
  Jpeg<jpeg_decompress_struct> jpeg;
  jpeg_decompress_struct& state = jpeg.state;
  jpeg_progress_mgr progress{};
  progress.progress_monitor = limit_scans;
  jpeg.trap.run([&] {
    jpeg_create_decompress(&state);
    state.progress = &progress;
    jpeg_mem_src(&state, row_of(whole, 0), text_of(whole).size());
    jpeg_save_markers(&state, kExifMarker, 0xffff);
    jpeg_read_header(&state, TRUE);
  });
  check_pixel_limit(state.image_width, state.image_height);
  const int orientation = orientation_of(state);
  const bool cmyk = state.out_color_space == JCS_CMYK;
  if (!cmyk && state.out_color_space != JCS_GRAYSCALE) state.out_color_space = JCS_RGB;
  jpeg.trap.run([&] { jpeg_start_decompress(&state); });
  const Tensor pixels =
      new_image(state.output_width, state.output_height, state.output_components, DType::uint8);
  std::vector<JSAMPROW> rows = rows_of(pixels);
  jpeg.trap.run([&] {
    for (const JDIMENSION& y = state.output_scanline; y < state.output_height;) {
      jpeg_read_scanlines(&state, &rows[y], state.output_height - y);
    }
    jpeg_finish_decompress(&state);
  });
  return {cmyk ? cmyk_to_rgb(pixels) : pixels, orientation};
}

void encode_jpeg(const Tensor& image, const WriteOptions& options, std::FILE* file) {
  const Dims& shape = image.shape();
  std::vector<JSAMPROW> rows = rows_of(image);
  Jpeg<jpeg_compress_struct> jpeg;
  jpeg_compress_struct& state = jpeg.state;
  jpeg.trap.run([&] {
    jpeg_create_compress(&state);
    jpeg_stdio_dest(&state, file);
    state.image_height = static_cast<JDIMENSION>(shape[0]);
    state.image_width = static_cast<JDIMENSION>(shape[1]);
    state.input_components = static_cast<int>(shape[2]);
    state.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&state);
    jpeg_set_quality(&state, options.quality.value_or(kJpegQuality), TRUE);
    jpeg_start_compress(&state, TRUE);
    jpeg_write_scanlines(&state, rows.data(), state.image_height);
    jpeg_finish_compress(&state);
  });
}

}  // namespace foveal::io
