#include <barrier>
#include <future>

#include "core/backend.hpp"
#include "support.hpp"

namespace foveal::test {
namespace {

/// Runs `work(i)` on `count` threads at once, and rethrows what they throw.
void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.push_back(std::async(std::launch::async, work, i));
  for (std::future<void>& thread : threads) thread.get();
}

/// Inverts `x` in place, with enough work that a stream that fails to wait would overtake it.
void invert_slowly(const Tensor& x) {
  // The CPU's work is done when its call returns.
  const int times = x.device().kind() == DeviceKind::cpu ? 1 : 41;
  for (int i = 0; i < times; ++i) invert(x, x);
}

Tensor large_image(std::uint8_t value) { return filled({2048, 2048}, value); }

TEST_P(OnDevice, ScopesNest) {
  const Stream original = Stream::current(device());
  const Stream outer(device());
  const Stream inner(device());
  EXPECT_EQ(outer.device(), device());
  {
    const StreamScope outer_scope(outer);
    {
      const StreamScope inner_scope(inner);
      EXPECT_EQ(Stream::current(device()), inner);
    }
    EXPECT_EQ(Stream::current(device()), outer);
  }
  EXPECT_EQ(Stream::current(device()), original);
}

TEST_P(OnDevice, EachThreadHasItsOwnCurrentStream) {
  const std::vector streams{Stream(device()), Stream(device())};
  std::barrier both(2);
  on_threads(2, [&](int i) {
    const StreamScope scope(streams[i]);
    both.arrive_and_wait();
    EXPECT_EQ(Stream::current(device()), streams[i]);
    both.arrive_and_wait();
  });
}

TEST_P(OnDevice, ThreadsWithOwnStreamsShareAFusedFunction) {
  const auto fused = fuse(prepare_with_means);
  const Tensor host = noise({2, 72, 64, 1});
  const Tensor shared_frames = host.to(device());
  on_threads(8, [&](int i) {
    const StreamScope scope{Stream(device())};
    for (int round = 0; round < 10; ++round) {
      const Values means{10.0 * i, 5.0 * round, 3};
      const Tensor own = noise(host.shape(), i + round);
      const Tensor from_own = fused(own.to(device()), means);
      EXPECT_TRUE(same_bits(fused(shared_frames, means), prepare_with_means(host, means)));
      EXPECT_TRUE(same_bits(from_own, prepare_with_means(own, means)));
    }
  });
}

TEST_P(OnDevice, AReaderOnAnotherStreamWaitsForTheWriter) {
  const Tensor x = large_image(5).to(device());
  const StreamScope writer{Stream(device())};
  invert_slowly(x);
  const StreamScope reader{Stream(device())};
  EXPECT_TRUE(same_bits(invert(x), large_image(5)));
}

TEST_P(OnDevice, AWriterOnAnotherStreamWaitsForTheReader) {
  const Tensor x = large_image(5).to(device());
  const Tensor newer = large_image(9).to(device());
  const Tensor busy = large_image(0).to(device());
  const StreamScope reader{Stream(device())};
  invert_slowly(busy);
  const Tensor seen = invert(x);
  const StreamScope writer{Stream(device())};
  invert(newer, x);
  EXPECT_TRUE(same_bits(seen, large_image(250)));
}

TEST_P(OnDevice, MemoryIsNotReusedWhileAnotherStreamReadsIt) {
  Tensor x = large_image(5).to(device());
  const Tensor newer = large_image(9).to(device());
  const Tensor busy = large_image(0).to(device());
  Tensor seen;
  {
    const StreamScope reader{Stream(device())};
    invert_slowly(busy);
    seen = invert(x);
  }
  x = {};
  const Tensor successor = invert(newer);
  EXPECT_TRUE(same_bits(seen, large_image(250)));
}

TEST_P(OnDevice, ATensorLetsGoOfOldReadersYetWaitsForThem) {
  if (device().kind() == DeviceKind::cpu) GTEST_SKIP() << "the CPU has one stream";
  const Tensor x = large_image(5).to(device());
  const Tensor busy = large_image(0).to(device());
  const Tensor seen = large_image(0).to(device());
  std::weak_ptr<Queue> first;
  {
    const Stream stream(device());
    const StreamScope scope(stream);
    first = stream.queue().weak_from_this();
    invert_slowly(busy);
    invert(x, seen);
  }
  for (int i = 0; i < 40; ++i) {
    const StreamScope scope((Stream(device())));
    invert(x.slice(0, {0, 1}));
  }
  invert(x, x);
  EXPECT_TRUE(same_bits(seen, large_image(250)));
  for (const Tensor& written : {busy, seen}) invert(written, written);
  EXPECT_TRUE(first.expired());
}

TEST_P(OnDevice, WaitForOrdersWorkOnMemoryThatIsWrappedTwice) {
  const Tensor x = large_image(5).to(device());
  const Tensor alias = Tensor::wrap(x.data(), x.shape(), {}, x.dtype(), device());
  const Stream first(device());
  const Stream second(device());
  const StreamScope writer(first);
  invert_slowly(x);
  second.wait_for(first);
  const StreamScope reader(second);
  EXPECT_TRUE(same_bits(alias, large_image(250)));
}

}  // namespace
}  // namespace foveal::test
