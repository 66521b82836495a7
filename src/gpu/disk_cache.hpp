#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace foveal::gpu {

/// Kernel binaries in a folder that many processes may share. Nothing here fails: an entry that
/// cannot be read or written only costs a compile.
class DiskCache {
 public:
  static constexpr std::uintmax_t kDefaultLimit = std::uintmax_t{256} << 20;

  /// In FOVEAL_CACHE_DIR, or else the user's cache folder.
  DiskCache();
  DiskCache(std::filesystem::path folder, std::uintmax_t limit)
      : folder_(std::move(folder)), limit_(limit) {}

  std::optional<std::string> read(const std::string& key) const;
  /// Then drops the entries that have been unused the longest, down to the limit.
  void write(const std::string& key, const std::string& binary) const;

 private:
  std::filesystem::path path_of(const std::string& key) const;
  void shrink() const;

  /// Empty if there is nowhere to keep a cache.
  std::filesystem::path folder_;
  std::uintmax_t limit_ = kDefaultLimit;
};

}  // namespace foveal::gpu
