// Reading from files and from memory alike. A FileError here gives only the cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "foveal/tensor.hpp"

namespace foveal::io {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// Refuses all but regular files: a pipe would block, and a device may never end.
File open_file(const std::filesystem::path& path);
File open_bytes(std::span<const std::byte> bytes);

void seek_to(std::FILE* file, std::int64_t position);
/// It leaves the position as it was.
std::int64_t length_of(std::FILE* file);
/// False if the file ends first.
bool read_exactly(std::FILE* file, void* target, std::int64_t count);
/// All of its bytes, in the pool's memory, whose pages need not fault in again for the next file.
Tensor read_whole(std::FILE* file);

inline std::string_view text_of(const Tensor& bytes) {
  return {static_cast<const char*>(bytes.data()), static_cast<std::size_t>(bytes.shape()[0])};
}

}  // namespace foveal::io
