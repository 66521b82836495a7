#include "support.hpp"

namespace foveal::test {
namespace {

TEST_P(OnDevice, TheMainJobIsOneKernelWithTheUnfusedBits) {
  const Tensor host = noise({2, 72, 64, 1});
  const Tensor frames = host.to(device());
  const auto fused = fuse(prepare_frames);
  const PlanSummary plan = fused.plan({frames});
  EXPECT_EQ(plan.kernels, 1);
  EXPECT_EQ(plan.scratch_bytes, 0);
  EXPECT_TRUE(contains(plan.text, "resize"));
  const Tensor result = fused(frames);
  EXPECT_EQ(result.device(), device());
  EXPECT_EQ(result.shape(), (Dims{2, 3, 24, 32}));
  EXPECT_TRUE(same_bits(result, prepare_frames(frames)));
  EXPECT_TRUE(same_bits(result, prepare_frames(host)));
}

TEST_P(OnDevice, AListOfMixedSizesIsOneKernel) {
  const Tensor host = Tensor::list({noise({72, 64}), noise({15, 22}), noise({99, 130})});
  const auto fused = fuse(prepare_frames);
  EXPECT_EQ(fused.plan({host.to(device())}).kernels, 1);
  const Tensor batch = fused(host.to(device()));
  for (const int i : {0, 1, 2}) {
    EXPECT_TRUE(same_bits(batch.at(0, i), prepare_frames(host.items()[i]))) << i;
  }
}

TEST_P(OnDevice, TwoResizesPassThroughScratch) {
  const Tensor host = noise({48, 64, 3});
  const auto fused = fuse(resize_twice);
  const PlanSummary plan = fused.plan({host.to(device())});
  EXPECT_EQ(plan.kernels, 2);
  EXPECT_GE(plan.scratch_bytes, 50 * 40 * 3);
  EXPECT_TRUE(same_bits(fused(host.to(device())), resize_twice(host)));
}

TEST_P(OnDevice, NewNumbersCauseNoTraceAndNoCompile) {
  const auto job = [](const Tensor& frames, Number mean) {
    return prepare_with_means(frames, {mean, mean / 2, mean + 1});
  };
  int traces = 0;
  const auto fused = fuse([&](const Tensor& frames, Number mean) {
    ++traces;
    return job(frames, mean);
  });
  const Tensor host = noise({2, 72, 64, 1});
  const Tensor frames = host.to(device());
  fused(frames, 100);
  const CacheStats before = cache_stats();
  for (const double mean : {0.0, 1.0, -3.5, 200.0}) {
    EXPECT_TRUE(same_bits(fused(frames, mean), job(host, mean))) << mean;
  }
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(cache_stats().compiled, before.compiled);
  EXPECT_EQ(cache_stats().loaded, before.loaded);
}

TEST(Fuse, ANumberCanMoveACrop) {
  int traces = 0;
  const auto fused = fuse([&](const Tensor& image, Number x) {
    ++traces;
    return crop(image, {.x = x, .width = 2, .height = 1});
  });
  const Tensor row = tensor_of({1, 4}, Bytes{1, 2, 3, 4});
  EXPECT_EQ(elements(fused(row, 0)), (Bytes{1, 2}));
  EXPECT_EQ(elements(fused(row, 2)), (Bytes{3, 4}));
  EXPECT_TRUE(throws("crop", [&] { fused(row, 3); }));
  EXPECT_EQ(traces, 1);
}

TEST(Fuse, AFunctionThatReadsShapesIsTracedForEach) {
  const auto fused = fuse([](const Tensor& image) {
    return crop(image, {.width = static_cast<double>(image.shape()[1] - 1), .height = 1});
  });
  EXPECT_EQ(fused(noise({2, 5})).shape(), (Dims{1, 4}));
  EXPECT_EQ(fused(noise({2, 9})).shape(), (Dims{1, 8}));
}

TEST(Fuse, FusedFunctionsNestIntoOneKernel) {
  const auto inner = fuse([](const Tensor& x) { return invert(x); });
  const auto outer = fuse([&](const Tensor& x) { return inner(inner(x)); });
  const Tensor x = noise({5, 7});
  EXPECT_EQ(outer.plan({x}).kernels, 1);
  EXPECT_TRUE(same_bits(outer(x), x));
}

TEST(Fuse, BranchingOnATracedValueIsAnError) {
  const Tensor x = noise({5, 7});
  const auto on_number =
      fuse([](const Tensor& image, Number n) { return n.value() > 0 ? invert(image) : image; });
  EXPECT_TRUE(throws("cannot branch", [&] { on_number(x, 1); }));
  const auto on_pixel = fuse([](const Tensor& image) {
    return *static_cast<const std::uint8_t*>(image.data()) > 0 ? invert(image) : image;
  });
  EXPECT_TRUE(throws("no memory yet", [&] { on_pixel(x); }));
  EXPECT_EQ(elements(invert(filled({1}, 5))), Bytes{250}) << "the failed traces must be over";
}

TEST(Fuse, ATracedTensorCannotEscape) {
  Tensor escaped;
  fuse([&](const Tensor& x) { return escaped = invert(x); })(noise({5, 7}));
  EXPECT_TRUE(throws("outside", [&] { invert(escaped); }));
}

TEST(Fuse, ArgumentsMustFitTheParameters) {
  const auto fused =
      fuse([](const Tensor& x, Number n) { return convert(x, DType::uint8, {.shift = n}); });
  const Tensor x = noise({5, 7});
  EXPECT_TRUE(throws("takes 2 arguments, got 1", [&] { fused.run({x}); }));
  EXPECT_TRUE(throws("argument 0", [&] { fused.run({1.0, x}); }));
  EXPECT_TRUE(throws("argument 1", [&] { fused.run({x, x}); }));
}

TEST_P(OnDevice, SeveralResultsComeBackInOrder) {
  const auto fused = fuse([](const Tensor& x) {
    const Tensor inverted = invert(x);
    return std::vector{convert(inverted, DType::int16, {.shift = -300}), inverted};
  });
  const std::vector<Tensor> results = fused(tensor_of({3}, Bytes{0, 5, 255}).to(device()));
  ASSERT_EQ(results.size(), 2U);
  EXPECT_EQ(elements<std::int16_t>(results[0]), (std::vector<std::int16_t>{-45, -50, -300}));
  EXPECT_EQ(elements(results[1]), (Bytes{255, 250, 0}));
}

TEST_P(OnDevice, ACapturedTensorIsReadAtEachCall) {
  const Tensor means = Tensor::empty({3}, DType::float32, device());
  const auto fused = fuse([=](const Tensor& frames) { return prepare_with_means(frames, means); });
  const Tensor host = noise({2, 72, 64, 1});
  for (const float mean : {10.F, 200.F}) {
    means.copy_from(tensor_of<float>({3}, {mean, 2, 3}, DType::float32));
    EXPECT_TRUE(same_bits(fused(host.to(device())), prepare_with_means(host, {mean, 2, 3})));
  }
}

TEST_P(OnDevice, ABoundCallNeedsNoMoreCompilesOrMemory) {
  const Tensor image = Tensor::empty({48, 64, 3}, DType::uint8, device());
  const Tensor out = Tensor::empty({24, 32, 3}, DType::uint8, device());
  const Bound bound = fuse(resize_twice).bind({image}, {out});
  EXPECT_EQ(bound.outputs().front().data(), out.data());
  const Stream stream(device());
  for (const unsigned seed : {1, 2}) {
    const Tensor host = noise(image.shape(), seed);
    image.copy_from(host);
    const CacheStats kernels = cache_stats();
    const std::int64_t allocations = memory_stats(device()).allocations;
    bound.run(stream);
    EXPECT_EQ(cache_stats().compiled + cache_stats().loaded, kernels.compiled + kernels.loaded);
    EXPECT_EQ(memory_stats(device()).allocations, allocations);
    EXPECT_TRUE(same_bits(out, resize_twice(host)));
  }
}

TEST_P(OnDevice, ABoundCallKeepsItsTensorsAlive) {
  const Bound bound = fuse(prepare_frames).bind({noise({2, 72, 64, 1}).to(device())});
  const Tensor newcomer = filled({2, 72, 64, 1}, 0).to(device());
  bound.run();
  EXPECT_TRUE(same_bits(bound.outputs().front(), prepare_frames(noise({2, 72, 64, 1}))));
}

TEST_P(OnDevice, OutMayOverlapTheInput) {
  const Tensor host = noise({48, 64, 3});
  const Tensor image = Tensor::empty(host.shape(), DType::uint8, device());

  image.copy_from(host);
  const Tensor lower = image.slice(0, {.start = 1});
  invert(image.slice(0, {.stop = -1}), lower);
  EXPECT_TRUE(same_bits(lower, invert(host.slice(0, {.stop = -1}))));

  image.copy_from(host);
  const auto shrink = fuse([](const Tensor& x) { return resize(x, {.width = 32, .height = 24}); });
  const Tensor corner = image.slice(0, {.start = 24}).slice(1, {.start = 32});
  shrink.bind({image}, {corner}).run();
  EXPECT_TRUE(same_bits(corner, shrink(host)));
}

}  // namespace
}  // namespace foveal::test
