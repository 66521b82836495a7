#include "io/file.hpp"

#include <cerrno>
#include <new>
#include <system_error>

namespace foveal::io {
namespace {

constexpr std::int64_t kMaxWholeFile = std::int64_t{4} << 30;

[[noreturn]] void fail_with_errno() { throw FileError(std::generic_category().message(errno)); }

}  // namespace

File open_file(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    throw FileError(error ? error.message() : "it is not a regular file");
  }
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail_with_errno();
  return file;
}

File open_bytes(std::span<const std::byte> bytes) {
  File file(fmemopen(const_cast<std::byte*>(bytes.data()), bytes.size(), "rb"));
  if (!file) throw std::bad_alloc();
  return file;
}

void seek_to(std::FILE* file, std::int64_t position) {
  if (fseeko(file, position, SEEK_SET) != 0) fail_with_errno();
}

std::int64_t length_of(std::FILE* file) {
  const off_t position = ftello(file);
  if (fseeko(file, 0, SEEK_END) != 0) fail_with_errno();
  const off_t length = ftello(file);
  seek_to(file, position);
  return length;
}

bool read_exactly(std::FILE* file, void* target, std::int64_t count) {
  if (count == 0 || std::fread(target, count, 1, file) == 1) return true;
  if (std::ferror(file) != 0) fail_with_errno();
  return false;
}

Tensor read_whole(std::FILE* file) {
  const std::int64_t length = length_of(file);
  if (length > kMaxWholeFile) throw FileError("it is larger than 4 GiB");
  Tensor bytes = Tensor::empty({length}, DType::uint8);
  seek_to(file, 0);
  if (!read_exactly(file, bytes.data(), length)) throw FileError("it shrank while it was read");
  return bytes;
}

}  // namespace foveal::io
