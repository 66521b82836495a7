// NumPy's .npy: a Python dictionary that describes an array, and then its elements.
#include <algorithm>
#include <array>
#include <charconv>

#include "io/codecs.hpp"

namespace foveal::io {
namespace {

constexpr std::int64_t kMaxNpyElements = 4 * kMaxImagePixels;
constexpr std::uint32_t kMaxNpyHeader = 0xffff;

/// Such as "u1". NumPy's letter for a kind of number is the first of its name.
std::string npy_code(DType dtype) {
  return fmt::format("{}{}", to_string(dtype).front(), size_of(dtype));
}

std::string read_npy_header(std::FILE* file) {
  std::array<char, 8> start{};
  std::uint32_t size = 0;
  if (!read_exactly(file, start.data(), start.size()) ||
      !read_exactly(file, &size, start[6] == 1 ? 2 : 4)) {
    fail_as_truncated(".npy");
  }
  if (size > kMaxNpyHeader) throw FileError("the .npy header is longer than 64 KiB");
  std::string header(size, ' ');
  if (!read_exactly(file, header.data(), size)) fail_as_truncated(".npy");
  std::erase(header, ' ');
  std::replace(header.begin(), header.end(), '"', '\'');
  return header;
}

/// What follows `key` in the header.
std::string_view npy_entry(std::string_view header, std::string_view key) {
  const std::string quoted = fmt::format("'{}':", key);
  const std::size_t at = header.find(quoted);
  if (at == header.npos) fail<FileError>("the .npy header has no {}", key);
  return header.substr(at + quoted.size());
}

/// From text such as "'<f4'".
DType npy_type(std::string_view text) {
  for (std::size_t i = 0; i < kDTypeNames.size() && text.size() > 2; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (dtype != DType::bfloat16 && text.substr(2).starts_with(npy_code(dtype) + "'")) return dtype;
  }
  fail<FileError>("foveal has no type for NumPy's {}", shown(text.substr(0, text.find(','))));
}

/// From text such as "(4,5)".
std::vector<std::int64_t> npy_shape(std::string_view text) {
  const auto require = [&](bool sound) {
    if (!sound) throw FileError("the .npy shape must be a tuple of up to 8 lengths");
  };
  require(text.starts_with('('));
  text.remove_prefix(1);
  std::vector<std::int64_t> shape;
  std::int64_t elements = 1;
  while (!text.starts_with(')')) {
    std::int64_t length = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), length);
    require(error == std::errc() && length >= 0 && shape.size() < kMaxRank);
    if (length > kMaxNpyElements / elements) {
      fail<FileError>("the array is over the limit of {} elements", kMaxNpyElements);
    }
    elements *= std::max<std::int64_t>(length, 1);
    shape.push_back(length);
    text = {end, text.end()};
    // Python 2 wrote an L after long integers.
    for (const char mark : {'L', ','}) text.remove_prefix(text.starts_with(mark) ? 1 : 0);
  }
  return shape;
}

}  // namespace

Decoded decode_npy(std::FILE* file) {
  const std::string header = read_npy_header(file);
  const std::string_view type = npy_entry(header, "descr");
  const DType dtype = npy_type(type);
  std::vector<std::int64_t> shape = npy_shape(npy_entry(header, "shape"));
  const bool reversed = npy_entry(header, "fortran_order").starts_with("True");
  if (reversed) std::reverse(shape.begin(), shape.end());
  const std::int64_t count = Dims(shape).product();
  if (length_of(file) - ftello(file) < count * size_of(dtype)) fail_as_truncated(".npy");
  const Tensor array = Tensor::empty(shape, dtype);
  if (!read_exactly(file, array.data(), count * size_of(dtype))) fail_as_truncated(".npy");
  if (type[1] == '>') reverse_bytes(array.data(), count, size_of(dtype));
  Dims axes;
  for (int i = 0; i < array.rank(); ++i) axes.push_back(reversed ? array.rank() - 1 - i : i);
  return {array.permute(axes)};
}

std::string npy_header(const Tensor& array) {
  const DType dtype = array.dtype();
  if (dtype == DType::bfloat16) fail("NumPy has no bfloat16; convert it to float32");
  if (array.shape().product() > kMaxNpyElements) {
    fail<FileError>("the array is over the limit of {} elements", kMaxNpyElements);
  }
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                                 size_of(dtype) == 1 ? '|' : '<', npy_code(dtype), array.shape());
  std::string start("\x93NUMPY\x01\x00", 8);
  // Padded so that the elements are aligned when the file is mapped.
  while ((start.size() + 2 + text.size() + 1) % 64 != 0) text += ' ';
  text += '\n';
  start += static_cast<char>(text.size() & 0xff);
  start += static_cast<char>(text.size() >> 8);
  return start + text;
}

}  // namespace foveal::io
