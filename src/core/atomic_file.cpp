#include "core/atomic_file.hpp"

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <random>
#include <system_error>

#include "core/fail.hpp"

namespace foveal {

void write_file_atomically(const std::filesystem::path& path,
                           std::initializer_list<std::string_view> pieces) {
  // A name has 255 bytes at most, so a long one loses its first characters to the suffix.
  std::string name = path.filename();
  while (name.size() > 200 || (name[0] & 0xc0) == 0x80) name.erase(0, 1);
  std::random_device random;
  const std::string temporary =
      path.parent_path() / fmt::format("{}.{:08x}{:08x}.part", name, random(), random());
  std::ofstream file(temporary, std::ios::binary);
  for (const std::string_view piece : pieces) file << piece;
  file.close();
  if (file && std::rename(temporary.c_str(), path.c_str()) == 0) return;
  const std::string reason = std::generic_category().message(errno);
  std::remove(temporary.c_str());
  fail<FileError>("cannot write {}: {}", path.string(), reason);
}

}  // namespace foveal
