#include "gpu/disk_cache.hpp"

#include <sys/resource.h>

#include <csignal>

#include "support.hpp"

namespace foveal::test {
namespace {

class KernelCache : public testing::Test {
 protected:
  TemporaryFolder folder_;
  /// With room for three binaries.
  gpu::DiskCache cache_{folder_.path(), 3500};
  std::string binary_ = std::string(1000, '\0') + "\nend";
};

TEST_F(KernelCache, GivesBackWhatWasLastWritten) {
  EXPECT_EQ(cache_.read("a"), std::nullopt);
  cache_.write("a", "older");
  cache_.write("a", binary_);
  EXPECT_EQ(cache_.read("a"), binary_);
  EXPECT_EQ(cache_.read("b"), std::nullopt);
}

TEST_F(KernelCache, CreatesAPrivateFolder) {
  gpu::DiskCache(folder_ / "new/cache", 3500).write("a", binary_);
  EXPECT_EQ(fs::status(folder_ / "new/cache").permissions(), fs::perms::owner_all);
}

TEST_F(KernelCache, ADamagedOrTruncatedEntryIsAMiss) {
  cache_.write("a", "binary");
  const fs::path path = folder_.files().at(0);
  const std::string entry = read_file(path);
  for (std::size_t i = 0; i < entry.size(); ++i) {
    std::string damaged = entry;
    damaged[i] ^= 1;
    write_file(path, damaged);
    EXPECT_EQ(cache_.read("a"), std::nullopt) << "damaged at " << i;
    write_file(path, entry.substr(0, i));
    EXPECT_EQ(cache_.read("a"), std::nullopt) << "cut at " << i;
  }
  cache_.write("a", "binary");
  EXPECT_EQ(cache_.read("a"), "binary");
}

TEST_F(KernelCache, AnotherKeysEntryIsAMiss) {
  cache_.write("a", "first");
  const std::string entry = read_file(folder_.files().at(0));
  cache_.write("b", "second");
  for (const fs::path& path : folder_.files()) write_file(path, entry);
  EXPECT_EQ(cache_.read("b"), std::nullopt);
}

TEST_F(KernelCache, AnUnwritableFolderIsOnlyAMiss) {
  // Permissions do not stop root, but a file in the way does.
  write_file(folder_ / "file", "");
  const gpu::DiskCache blocked(folder_ / "file/cache", 3500);
  blocked.write("a", binary_);
  EXPECT_EQ(blocked.read("a"), std::nullopt);
}

TEST_F(KernelCache, AFullDiskKeepsOldEntriesAndLeavesNoLitter) {
  cache_.write("a", "small");
  EXPECT_TRUE(child_succeeded(start_child([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{100, 100};
    if (setrlimit(RLIMIT_FSIZE, &limit) != 0) return false;
    cache_.write("a", binary_);
    cache_.write("b", binary_);
    return true;
  })));
  EXPECT_EQ(cache_.read("a"), "small");
  EXPECT_EQ(folder_.files().size(), 1U);
}

TEST_F(KernelCache, DropsTheLongestUnusedAndNothingOfTheUsers) {
  write_file(folder_ / "notes.txt", std::string(5000, 'x'));
  for (const char* key : {"a", "b", "c"}) {
    cache_.write(key, binary_);
    for (const fs::path& path : folder_.files()) {
      fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
    }
  }
  EXPECT_EQ(cache_.read("a"), binary_);
  cache_.write("d", binary_);
  EXPECT_EQ(cache_.read("b"), std::nullopt);
  for (const char* key : {"a", "c", "d"}) EXPECT_EQ(cache_.read(key), binary_) << key;
  EXPECT_TRUE(fs::exists(folder_ / "notes.txt"));
}

TEST_F(KernelCache, ProcessesSeeWholeEntriesOrNone) {
  const auto work = [&] {
    int hits = 0;
    for (int i = 0; i < 300; ++i) {
      const std::string key = std::to_string(i % 5);
      cache_.write(key, binary_ + key);
      const auto found = cache_.read(key);
      if (found && *found != binary_ + key) return false;
      hits += found ? 1 : 0;
    }
    return hits > 0;
  };
  for (const int child : {start_child(work), start_child(work), start_child(work)}) {
    EXPECT_TRUE(child_succeeded(child));
  }
  cache_.write("last", binary_);
  EXPECT_LE(folder_.files().size(), 3U);
}

}  // namespace
}  // namespace foveal::test
