#include "gpu/disk_cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <vector>

#include "core/atomic_file.hpp"
#include "foveal/error.hpp"

namespace foveal::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "foveal-kernel-";

/// An entry is this checksum of the rest, then the whole key, so that no collision of names can
/// give a wrong kernel, and then the binary.
std::string checksum(std::string_view body) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(body));
}
constexpr std::size_t kChecksumSize = 16;

std::string body_head(const std::string& key) { return fmt::format("\n{}\n{}", key.size(), key); }

fs::path setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

DiskCache::DiskCache() : folder_(setting("FOVEAL_CACHE_DIR")) {
  if (!folder_.empty()) return;
  if (const fs::path caches = setting("XDG_CACHE_HOME"); !caches.empty()) {
    folder_ = caches / "foveal";
  } else if (const fs::path home = setting("HOME"); !home.empty()) {
    folder_ = home / ".cache" / "foveal";
  }
}

fs::path DiskCache::path_of(const std::string& key) const {
  return folder_ / (std::string(kPrefix) + checksum(key));
}

std::optional<std::string> DiskCache::read(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path path = path_of(key);
  std::ostringstream stream;
  stream << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string entry = std::move(stream).str();
  const std::string head = body_head(key);
  const std::string_view body =
      std::string_view(entry).substr(std::min(kChecksumSize, entry.size()));
  if (!body.starts_with(head) || !entry.starts_with(checksum(body))) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return std::string(body.substr(head.size()));
}

void DiskCache::write(const std::string& key, const std::string& binary) const {
  if (folder_.empty()) return;
  try {
    if (fs::create_directories(folder_)) fs::permissions(folder_, fs::perms::owner_all);
    const std::string body = body_head(key) + binary;
    write_file_atomically(path_of(key), {checksum(body), body});
    shrink();
  } catch (const fs::filesystem_error&) {
    // The folder is read-only, or another process is sweeping it too.
  } catch (const FileError&) {
    // The disk is full.
  }
}

void DiskCache::shrink() const {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> entries;
  std::uintmax_t total = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    // This takes in the temporary files of killed processes, and nothing of the user's.
    if (!entry.path().filename().string().starts_with(kPrefix)) continue;
    total +=
        std::get<1>(entries.emplace_back(entry.last_write_time(), entry.file_size(), entry.path()));
  }
  std::sort(entries.begin(), entries.end());
  for (const auto& [time, size, path] : entries) {
    if (total <= limit_) break;
    fs::remove(path);
    total -= size;
  }
}

}  // namespace foveal::gpu
