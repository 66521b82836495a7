#include <array>
#include <random>

#include "../fuzz/check_pcd.hpp"
#include "support.hpp"

namespace foveal::test {
namespace {

// A quick and seeded form of tests/fuzz/run.sh.
TEST(Pcd, MutatedFilesAreReadOrRefused) {
  constexpr std::array kWords{"0", "1", "8", "-1", "1073741824", "nan", " ", "\n", "\r", "#", "_"};
  for (const char* name : {"ascii", "binary", "binary_compressed"}) {
    const std::string sound = read_file(fs::path("tests/fuzz/pcd") / name);
    ASSERT_TRUE(check_pcd(sound)) << name;
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): to repeat
    std::array<int, 2> outcomes{};
    for (int round = 0; round < 10'000; ++round) {
      std::string bytes = sound;
      for (auto edits = 1 + random() % 3; edits > 0; --edits) {
        const std::size_t at = random() % bytes.size();
        const std::size_t length = random() % 3;
        const auto kind = random() % 3;
        if (kind == 0) bytes[at] = static_cast<char>(random());
        if (kind == 1) bytes.replace(at, length, kWords[random() % kWords.size()]);
        if (kind == 2) bytes.replace(at, length, sound.substr(random() % sound.size(), 4));
      }
      ++outcomes[check_pcd(bytes) ? 1 : 0];
    }
    EXPECT_GT(std::min(outcomes[0], outcomes[1]), 100) << name;
  }
}

}  // namespace
}  // namespace foveal::test
