#include "support.hpp"

namespace foveal::test {
namespace {

TEST_P(OnDevice, ARefusedCallLeavesOutUntouched) {
  const Tensor image = noise({48, 64, 3}).to(device());
  const Tensor out = filled({24, 32, 3}, 7).to(device());
  EXPECT_TRUE(throws("out must be", [&] { resize(image, {.width = 33, .height = 24}, out); }));
  EXPECT_TRUE(throws("width", [&] { resize(image, {.width = -1, .height = 24}, out); }));
  EXPECT_TRUE(throws("crop", [&] { crop(image, {.x = 40, .width = 32, .height = 24}, out); }));
  EXPECT_TRUE(throws("out must be", [&] { convert(out, DType::float32, {}, out); }));
  EXPECT_TRUE(throws("std", [&] { normalize(out, {.std = 0, .dtype = DType::uint8}, out); }));
  EXPECT_TRUE(throws("copy_from", [&] { out.copy_from(image); }));
  const Tensor frame = noise({36, 32}).to(device());
  EXPECT_TRUE(throws("matrix", [&] { convert_color(frame, Color::nv12, Color::rgb, {}, out); }));
  EXPECT_TRUE(same_bits(out, filled(out.shape(), 7)));
}

TEST_P(OnDevice, OneBadOutLeavesTheOthersUntouched) {
  const auto fused = fuse([](const Tensor& x) { return std::vector{invert(x), to_planar(x)}; });
  const Tensor image = noise({6, 8, 3}).to(device());
  const Tensor good = filled({6, 8, 3}, 7).to(device());
  const Tensor bad = Tensor::empty({6, 8, 3}, DType::uint8, device());
  EXPECT_TRUE(throws("(3, 6, 8)", [&] { fused.run({image}, {good, bad}); }));
  EXPECT_TRUE(throws("each of 2 results", [&] { fused.run({image}, {good}); }));
  EXPECT_TRUE(same_bits(good, filled(good.shape(), 7)));
}

TEST_P(OnDevice, DevicesCannotBeMixed) {
  const Tensor x = noise({6, 8}).to(device());
  if (devices().size() == 1) GTEST_SKIP() << "there is only one device";
  const Device other = device() == Device() ? devices().back() : Device();
  const Tensor out = filled({6, 8}, 7).to(other);
  EXPECT_TRUE(throws("one device", [&] { invert(x, out); }));
  EXPECT_TRUE(throws("a device", [&] { Tensor::list({x, out}); }));
  EXPECT_TRUE(throws("one device", [&] { Stream(device()).wait_for(Stream(other)); }));
  const Bound bound = fuse([](const Tensor& image) { return invert(image); }).bind({x});
  EXPECT_TRUE(throws("bound to " + device().name(), [&] { bound.run(Stream(other)); }));
  EXPECT_TRUE(same_bits(out, filled({6, 8}, 7)));
}

TEST(Errors, ABroadcastOutIsRefused) {
  Bytes row(8);
  const Tensor out = Tensor::wrap(row.data(), {6, 8}, {0, 1}, DType::uint8);
  EXPECT_TRUE(throws("overlap each other", [&] { invert(noise({6, 8}), out); }));
}

TEST(Errors, SettingsAreChecked) {
  EXPECT_TRUE(throws("got -1", [] { set_num_threads(-1); }));
  EXPECT_TRUE(throws("got -1", [] { set_memory_cache_limit(Device(), -1); }));
}

}  // namespace
}  // namespace foveal::test
