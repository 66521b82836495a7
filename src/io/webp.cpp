#include <webp/decode.h>
#include <webp/demux.h>
#include <webp/encode.h>

#include <cstring>
#include <memory>
#include <new>

#include "io/codecs.hpp"

namespace foveal::io {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

int orientation_of(const WebPDemuxer* chunks) {
  WebPChunkIterator exif{};
  if (WebPDemuxGetChunk(chunks, "EXIF", 1, &exif) == 0) return 1;
  std::string_view block(reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size);
  WebPDemuxReleaseChunkIterator(&exif);
  // Some programs keep the prefix that the block has in a JPEG file.
  if (block.starts_with(kExifPrefix)) block.remove_prefix(kExifPrefix.size());
  return exif_orientation(block);
}

int append_webp(const std::uint8_t* bytes, std::size_t count, const WebPPicture* picture) {
  return std::fwrite(bytes, 1, count, static_cast<std::FILE*>(picture->custom_ptr)) == count;
}

}  // namespace

Decoded decode_webp(std::FILE* file) {
  const Tensor whole = read_whole(file);
  const WebPData data{row_of(whole, 0), text_of(whole).size()};
  const auto require = [](bool sound) {
    if (!sound) throw FileError("the WebP data is damaged");
  };
  // The length of what follows the first eight bytes.
  std::uint32_t stated = 0;
  std::memcpy(&stated, data.bytes + 4, sizeof(stated));
  if (data.size - 8 < stated) fail_as_truncated("WebP");
  WebPBitstreamFeatures features{};
  require(WebPGetFeatures(data.bytes, data.size, &features) == VP8_STATUS_OK);
  const int channels = features.has_alpha != 0 ? 4 : 3;
  const Tensor image = new_image(features.width, features.height, channels, DType::uint8);
  const Owned<WebPDemuxer> chunks(WebPDemux(&data), WebPDemuxDelete);
  require(chunks != nullptr);
  if (features.has_animation != 0) {
    const Owned<WebPAnimDecoder> frames(WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
    std::uint8_t* rgba = nullptr;
    int milliseconds = 0;
    require(frames && WebPAnimDecoderGetNext(frames.get(), &rgba, &milliseconds) != 0);
    const Tensor first = Tensor::wrap(rgba, {features.height, features.width, 4}, {}, DType::uint8);
    image.copy_from(first.slice(2, {0, channels}));
  } else {
    const auto decode = channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    require(decode(data.bytes, data.size, row_of(image, 0), image.shape().product(),
                   features.width * channels) != nullptr);
  }
  return {image, orientation_of(chunks.get())};
}

void encode_webp(const Tensor& image, const WriteOptions& options, std::FILE* file) {
  const Dims& shape = image.shape();
  if (std::max(shape[0], shape[1]) > WEBP_MAX_DIMENSION) {
    fail("WebP holds up to {} pixels a side, got {}x{}", WEBP_MAX_DIMENSION, shape[1], shape[0]);
  }
  WebPConfig config{};
  WebPPicture picture{};
  if (WebPConfigInit(&config) == 0 || WebPPictureInit(&picture) == 0) {
    throw FileError("libwebp is not the version that foveal was built with");
  }
  const Owned<WebPPicture> owner(&picture, WebPPictureFree);
  if (options.quality) {
    config.quality = static_cast<float>(*options.quality);
  } else {
    // Exact keeps the colours of transparent pixels too.
    config.lossless = config.exact = 1;
  }
  picture.use_argb = 1;
  picture.height = static_cast<int>(shape[0]);
  picture.width = static_cast<int>(shape[1]);
  picture.writer = append_webp;
  picture.custom_ptr = file;
  if (WebPPictureAlloc(&picture) == 0) throw std::bad_alloc();
  // WebP has no gray, so that goes to all three colours.
  const std::int64_t channels = shape[2];
  const int step = channels < 3 ? 0 : 1;
  for (std::int64_t y = 0; y < shape[0]; ++y) {
    const std::uint8_t* from = row_of(image, y);
    for (std::int64_t x = 0; x < shape[1]; ++x, from += channels) {
      const std::uint32_t alpha = channels % 2 == 0 ? from[channels - 1] : 255;
      picture.argb[y * picture.argb_stride + x] =
          alpha << 24 | from[0] << 16 | from[step] << 8 | from[2 * step];
    }
  }
  if (WebPEncode(&config, &picture) == 0) {
    fail<FileError>("libwebp failed with error {}", static_cast<int>(picture.error_code));
  }
}

}  // namespace foveal::io
