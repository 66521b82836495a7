#include "support.hpp"

namespace foveal::test {
namespace {

constexpr std::int64_t kMiB = 1 << 20;

/// Empties a device's cache and caps it, for as long as it lives.
class CacheLimit {
 public:
  CacheLimit(Device device, std::int64_t bytes)
      : device_(device), previous_(memory_stats(device).cache_limit) {
    synchronize();
    set_memory_cache_limit(device, 0);
    set_memory_cache_limit(device, bytes);
  }
  ~CacheLimit() { set_memory_cache_limit(device_, previous_); }
  CacheLimit(const CacheLimit&) = delete;
  CacheLimit& operator=(const CacheLimit&) = delete;

 private:
  Device device_;
  std::int64_t previous_;
};

TEST_P(OnDevice, FreedMemoryIsCountedAndReused) {
  const CacheLimit limit(device(), 8 * kMiB);
  const MemoryStats before = memory_stats(device());
  Tensor x = Tensor::empty({kMiB}, DType::uint8, device());
  void* address = x.data();
  EXPECT_EQ(memory_stats(device()).in_use, before.in_use + kMiB);
  x = {};
  EXPECT_EQ(memory_stats(device()).in_use, before.in_use);
  EXPECT_EQ(memory_stats(device()).cached, kMiB);
  EXPECT_EQ(Tensor::empty({kMiB - 100}, DType::uint8, device()).data(), address);
  EXPECT_EQ(memory_stats(device()).allocations, before.allocations + 1);
}

TEST_P(OnDevice, TheMemoryOfAStreamThatIsGoneIsReused) {
  const CacheLimit limit(device(), 8 * kMiB);
  const std::int64_t before = memory_stats(device()).allocations;
  for (int i = 0; i < 5; ++i) {
    const StreamScope scope{Stream(device())};
    Tensor::empty({kMiB}, DType::uint8, device());
  }
  EXPECT_EQ(memory_stats(device()).allocations, before + 1);
}

TEST_P(OnDevice, TheCacheStaysUnderItsCap) {
  const CacheLimit limit(device(), 4 * kMiB);
  for (std::int64_t bytes = 1000; bytes < 16 * kMiB; bytes += bytes / 3) {
    Tensor::empty({bytes}, DType::uint8, device());
    ASSERT_LE(memory_stats(device()).cached, 4 * kMiB);
  }
  EXPECT_GT(memory_stats(device()).cached, 0);
  set_memory_cache_limit(device(), 0);
  EXPECT_EQ(memory_stats(device()).cached, 0);
}

TEST_P(OnDevice, AWarmLoopAsksTheDriverForNoMemory) {
  const Tensor image = noise({48, 64, 3}).to(device());
  const Tensor frames = Tensor::list({noise({72, 64}), noise({15, 22})}).to(device());
  const auto with_scratch = fuse(resize_twice);
  const auto on_a_list = fuse(prepare_frames);
  const auto loop = [&](int count) {
    for (int i = 0; i < count; ++i) {
      with_scratch(invert(image));
      on_a_list(frames);
    }
    synchronize();
    return memory_stats(device());
  };
  const MemoryStats warm = loop(3);
  const MemoryStats later = loop(100);
  EXPECT_EQ(later.allocations, warm.allocations);
  EXPECT_EQ(later.in_use, warm.in_use);
}

TEST_P(OnDevice, ACallWorksAfterOutOfMemory) {
  const Tensor x = filled({6, 8}, 5).to(device());
  const std::int64_t in_use = memory_stats(device()).in_use;
  EXPECT_TRUE(throws<OutOfMemory>(
      device().name(), [] { Tensor::empty({std::int64_t{1} << 55}, DType::uint8, device()); }));
  EXPECT_LE(memory_stats(device()).in_use, in_use);
  EXPECT_TRUE(same_bits(invert(x), filled({6, 8}, 250)));
}

}  // namespace
}  // namespace foveal::test
