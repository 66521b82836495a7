#include "foveal/io.hpp"

#include <sys/stat.h>
#include <zlib.h>

#include <array>
#include <cstdlib>

#include "support.hpp"

namespace foveal::test {
namespace {

using namespace std::string_literals;

std::string big_endian(std::size_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

std::string png_chunk(const std::string& type, const std::string& data) {
  const std::string body = type + data;
  const auto* bytes = reinterpret_cast<const Bytef*>(body.data());
  return big_endian(data.size(), 4) + body + big_endian(crc32_z(0, bytes, body.size()), 4);
}

struct PngHeader {
  std::size_t width;
  std::size_t height;
  char depth;
  char color_type;
  char interlace = 0;
};

/// Each of `rows` starts with its filter's byte.
std::string png_file(const PngHeader& header, const std::string& chunks, const Bytes& rows) {
  uLongf size = compressBound(rows.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, rows.data(), rows.size());
  return "\x89PNG\r\n\x1a\n" +
         png_chunk("IHDR",
                   big_endian(header.width, 4) + big_endian(header.height, 4) +
                       std::string{header.depth, header.color_type, 0, 0, header.interlace}) +
         chunks + png_chunk("IDAT", packed.substr(0, size)) + png_chunk("IEND", "");
}

std::string exif_block(char orientation) {
  return "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + orientation + "\0\0\0\0\0\0"s;
}

double mean_difference(const Tensor& a, const Tensor& b) {
  const Bytes left = elements(a);
  const Bytes right = elements(b);
  double sum = 0;
  for (std::size_t i = 0; i < left.size(); ++i) sum += std::abs(left[i] - right.at(i));
  return sum / static_cast<double>(left.size());
}

class Files : public testing::Test {
 protected:
  Tensor decode(const std::string& bytes, ReadMode mode = ReadMode::unchanged) const {
    write_file(folder_ / "image", bytes);
    return read_image(folder_ / "image", {.mode = mode});
  }
  std::string encode(const Tensor& image, const char* name) const {
    write_image(folder_ / name, image);
    return read_file(folder_ / name);
  }
  testing::AssertionResult refuses(const std::string& bytes, const std::string& cause) const {
    return throws<FileError>((folder_ / "image").string() + ": " + cause, [&] { decode(bytes); });
  }

  TemporaryFolder folder_;
};

TEST_F(Files, PngKeepsEveryChannelCountAndDepth) {
  for (const DType dtype : {DType::uint8, DType::uint16}) {
    for (const Dims& shape : {Dims{5, 7}, Dims{5, 7, 2}, Dims{5, 7, 3}, Dims{1, 1, 4}}) {
      const Tensor image = noise(shape, 1, dtype);
      EXPECT_TRUE(same_bits(decode(encode(image, "a.png")), image));
    }
  }
}

TEST_F(Files, JpegComesBackClose) {
  for (const Dims& shape : {Dims{2, 2}, Dims{2, 2, 3}}) {
    const Tensor image = resize(noise(shape), {.width = 101, .height = 67});
    const Tensor decoded = decode(encode(image, "a.JPG"));
    ASSERT_EQ(decoded.shape(), image.shape());
    EXPECT_LT(mean_difference(decoded, image), 2);
  }
}

TEST_F(Files, PalettesAndTransparencyAreExpanded) {
  const std::string file = png_file(
      {2, 1, 1, 3}, png_chunk("PLTE", "\1\2\3\4\5\6") + png_chunk("tRNS", "\7"), {0, 0b01000000});
  EXPECT_EQ(elements(decode(file)), (Bytes{1, 2, 3, 7, 4, 5, 6, 255}));
  EXPECT_EQ(elements(decode(file, ReadMode::rgb)), (Bytes{1, 2, 3, 4, 5, 6}));
}

TEST_F(Files, InterlacedRowsAreWoven) {
  const std::string file = png_file({2, 2, 8, 0, 1}, "", {0, 1, 0, 2, 0, 3, 4});
  EXPECT_EQ(elements(decode(file)), (Bytes{1, 2, 3, 4}));
}

TEST_F(Files, ModesGiveEightBits) {
  const std::string deep = png_file({2, 1, 16, 0}, "", {0, 0x01, 0xff, 0xff, 0xff});
  EXPECT_EQ(elements<std::uint16_t>(decode(deep)), (std::vector<std::uint16_t>{0x1ff, 0xffff}));
  EXPECT_EQ(elements(decode(deep, ReadMode::rgb)), (Bytes{2, 2, 2, 255, 255, 255}));
  EXPECT_TRUE(same_bits(decode(deep, ReadMode::gray), tensor_of({1, 2}, Bytes{2, 255})));
  EXPECT_EQ(elements(decode(png_file({1, 1, 8, 2}, "", {0, 255, 0, 0}), ReadMode::gray)),
            Bytes{76});
}

TEST_F(Files, EveryOrientationComesOutUpright) {
  const std::array<Bytes, 10> shown{{{1, 2, 3, 4, 5, 6},
                                     {1, 2, 3, 4, 5, 6},
                                     {3, 2, 1, 6, 5, 4},
                                     {6, 5, 4, 3, 2, 1},
                                     {4, 5, 6, 1, 2, 3},
                                     {1, 4, 2, 5, 3, 6},
                                     {4, 1, 5, 2, 6, 3},
                                     {6, 3, 5, 2, 4, 1},
                                     {3, 6, 2, 5, 1, 4},
                                     {1, 2, 3, 4, 5, 6}}};
  for (std::size_t code = 0; code < shown.size(); ++code) {
    const std::string exif = png_chunk("eXIf", exif_block(static_cast<char>(code)));
    const Tensor image = decode(png_file({3, 2, 8, 0}, exif, {0, 1, 2, 3, 0, 4, 5, 6}));
    const Dims shape = code >= 5 && code <= 8 ? Dims{3, 2} : Dims{2, 3};
    EXPECT_TRUE(same_bits(image, tensor_of(shape, shown[code]))) << code;
  }
}

TEST_F(Files, AJpegTurnsUnlessItsExifIsCutShort) {
  const std::string plain = encode(noise({8, 16, 3}), "a.jpg");
  const std::string exif = "Exif\0\0"s + exif_block(6);
  const auto with_exif = [&](std::size_t size) {
    return decode(plain.substr(0, 2) + "\xff\xe1" + big_endian(size + 2, 2) + exif.substr(0, size) +
                  plain.substr(2));
  };
  const Tensor stored = decode(plain);
  EXPECT_TRUE(same_bits(with_exif(exif.size()), stored.permute({1, 0, 2}).slice(1, {.step = -1})));
  for (std::size_t size = 0; size < 26; ++size) EXPECT_TRUE(same_bits(with_exif(size), stored));
}

TEST_F(Files, EveryTruncationIsRefused) {
  for (const auto& [name, format] : {std::pair{"a.png", "PNG"s}, {"a.jpg", "JPEG"s}}) {
    const std::string whole = encode(noise({16, 16, 3}), name);
    for (std::size_t size = 4; size < whole.size(); ++size) {
      ASSERT_TRUE(refuses(whole.substr(0, size), "the " + format + " data is truncated")) << size;
    }
  }
}

TEST_F(Files, CorruptPixelsAreRefused) {
  std::string png = encode(noise({32, 32, 3}), "a.png");
  png[png.size() / 2] ^= 1;
  EXPECT_TRUE(refuses(png, "IDAT"));
  std::string jpeg = encode(noise({32, 32, 3}), "a.jpg");
  jpeg.erase(jpeg.size() - 300, 298);
  EXPECT_TRUE(refuses(jpeg, "Corrupt JPEG data"));
}

TEST_F(Files, ImagesPastThePixelLimitAreRefused) {
  EXPECT_TRUE(refuses(png_file({60000, 50000, 8, 0}, "", {0}), "60000x50000 pixels is over"));
  std::string jpeg = encode(noise({8, 8}), "a.jpg");
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, big_endian(50000, 2) + big_endian(60000, 2));
  EXPECT_TRUE(refuses(jpeg, "60000x50000 pixels is over"));
}

TEST_F(Files, WhatIsNoImageIsRefused) {
  EXPECT_TRUE(refuses("", "it is empty"));
  EXPECT_TRUE(refuses("GIF89a", "it is not JPEG, PNG"));
  EXPECT_TRUE(throws<FileError>("absent: No such file", [&] { read_image(folder_ / "absent"); }));
  EXPECT_TRUE(throws<FileError>("not a regular file", [&] { read_image(folder_.path()); }));
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), 0600), 0);
  EXPECT_TRUE(throws<FileError>("not a regular file", [&] { read_image(folder_ / "pipe"); }));
}

TEST_F(Files, ARefusedWriteLeavesNothing) {
  const Tensor rgb = noise({5, 7, 3});
  EXPECT_TRUE(throws("must end in", [&] { encode(rgb, "a.gif"); }));
  EXPECT_TRUE(throws("write .png", [&] { encode(noise({5, 7, 4}), "a.jpg"); }));
  EXPECT_TRUE(throws("float32", [&] { encode(convert(rgb, DType::float32), "a.png"); }));
  EXPECT_TRUE(throws("(3, 5, 7)", [&] { encode(to_planar(rgb), "a.png"); }));
  EXPECT_TRUE(throws("(0, 7, 3)", [&] { encode(rgb.slice(0, {0, 0}), "a.png"); }));
  EXPECT_TRUE(throws("a list", [&] { encode(Tensor::list({rgb}), "a.png"); }));
  EXPECT_TRUE(throws<FileError>("a.jpg: Maximum", [&] { encode(noise({1, 70000}), "a.jpg"); }));
  EXPECT_TRUE(throws<FileError>("absent/a.png", [&] { encode(rgb, "absent/a.png"); }));
  EXPECT_TRUE(throws("bfloat16", [&] { encode(convert(rgb, DType::bfloat16), "a.npy"); }));
  EXPECT_TRUE(folder_.files().empty());
}

TEST_F(Files, NpyDescribesEveryTypeOfNumpys) {
  using enum DType;
  const std::vector<std::pair<DType, std::string>> codes{
      {uint8, "|u1"},   {int8, "|i1"},    {uint16, "<u2"}, {int16, "<i2"},
      {int32, "<i4"},   {int64, "<i8"},   {uint64, "<u8"}, {boolean, "|b1"},
      {float16, "<f2"}, {float32, "<f4"}, {float64, "<f8"}};
  for (const auto& [dtype, code] : codes) {
    const Tensor column = noise({3, 2}, 1, dtype).at(1, 1);
    write_image(folder_ / "a.npy", column);
    std::string expected =
        "\x93NUMPY\1\0v\0{'descr': '"s + code + "', 'fortran_order': False, 'shape': (3,), }";
    expected.resize(127, ' ');
    expected += '\n';
    for (const char byte : elements<char>(column)) expected += byte;
    EXPECT_EQ(read_file(folder_ / "a.npy"), expected);
  }
}

TEST_P(OnDevice, ImagesAreWrittenFromAndReadTo) {
  const TemporaryFolder folder;
  const Tensor view = noise({5, 7}).to(device()).permute({1, 0});
  write_image(folder / "a.png", view);
  const Tensor image = read_image(folder / "a.png", {.device = device()});
  EXPECT_EQ(image.device(), device());
  EXPECT_TRUE(same_bits(image, view));
}

/// Files from other encoders, which are not part of the repository.
class SampleFiles : public testing::Test {
 protected:
  void SetUp() override {
    const char* data = std::getenv("FOVEAL_TEST_DATA");
    folder_ = fs::path(data != nullptr ? data : "../shared/data") / "formats";
    if (!fs::exists(folder_)) GTEST_SKIP() << folder_ << " is absent; set FOVEAL_TEST_DATA";
  }

  fs::path folder_;
};

TEST_F(SampleFiles, TurnedJpegsShowOnePicture) {
  const Tensor first = read_image(folder_ / "hopper_orientation_2.jpg");
  for (int code = 3; code <= 8; ++code) {
    const std::string name = "hopper_orientation_" + std::to_string(code) + ".jpg";
    EXPECT_LT(mean_difference(read_image(folder_ / name), first), 8) << name;
  }
}

TEST_F(SampleFiles, InterlacedPngsEqualTheirPlainTwins) {
  for (const std::string kind : {"0g01.png", "0g16.png", "2c08.png", "3p04.png", "6a08.png"}) {
    EXPECT_TRUE(same_bits(read_image(folder_ / ("pngsuite/basi" + kind)),
                          read_image(folder_ / ("pngsuite/basn" + kind))));
  }
}

TEST_F(SampleFiles, JpegVariantsHavePillowsPixels) {
  const auto checksum = [&](const char* name) {
    const Bytes pixels = elements(read_image(folder_ / name));
    return crc32_z(0, pixels.data(), pixels.size());
  };
  EXPECT_EQ(checksum("cat_progressive.jpg"), 0xa46a115bU);
  EXPECT_EQ(checksum("hopper_gray.jpg"), 0x9a5cda41U);
  EXPECT_EQ(checksum("pil_sample_cmyk.jpg"), 0xb166528dU);
  EXPECT_EQ(checksum("sideways_bench.jpg"), 0xadbb2c73U);
}

}  // namespace
}  // namespace foveal::test
