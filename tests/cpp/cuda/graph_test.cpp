// The caller's own CUDA streams, memory and graphs, through the CUDA runtime.
#include <cuda_runtime_api.h>

#include <chrono>
#include <thread>

#include "support.hpp"

namespace foveal::test {
namespace {

void check_cuda(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorName(status));
}

using Replay = std::shared_ptr<CUgraphExec_st>;

/// The parameter is the stream's flags.
class OwnCuda : public testing::TestWithParam<unsigned> {
 protected:
  void SetUp() override {
    if (!has_device(DeviceKind::cuda)) GTEST_SKIP() << "there is no CUDA device";
    check_cuda(cudaStreamCreateWithFlags(&handle_, GetParam()));
    owner_ = std::shared_ptr<CUstream_st>(handle_, cudaStreamDestroy);
    scope_ = std::make_unique<StreamScope>(stream());
  }

  Stream stream() const { return Stream::wrap(handle_, owner_); }

  Replay capture(const std::function<void()>& work) const {
    cudaGraph_t graph = nullptr;
    check_cuda(cudaStreamBeginCapture(handle_, cudaStreamCaptureModeGlobal));
    // Not fatal, since a capture left open would fail every later test.
    EXPECT_NO_THROW(work());
    check_cuda(cudaStreamEndCapture(handle_, &graph));
    cudaGraphExec_t replay = nullptr;
    check_cuda(cudaGraphInstantiate(&replay, graph, 0));
    check_cuda(cudaGraphDestroy(graph));
    return {replay, cudaGraphExecDestroy};
  }

  /// Launches with all the pool's free memory overwritten, and checks that none of it is written.
  void launch_amid_churn(const Replay& replay) const {
    synchronize();
    std::vector<Tensor> squatters;
    for (std::int64_t bytes = 512; bytes <= 1 << 18; bytes += bytes / 8) {
      for (int i = 0; i < 4; ++i) squatters.push_back(filled({bytes}, 0xab).to("cuda"));
    }
    check_cuda(cudaGraphLaunch(replay.get(), handle_));
    check_cuda(cudaStreamSynchronize(handle_));
    for (const Tensor& x : squatters) ASSERT_TRUE(same_bits(x, filled(x.shape(), 0xab)));
  }

  /// Captures `job` on `input`, and replays it twice with new pixels.
  void expect_replays(const Tensor& input, const std::function<Tensor(const Tensor&)>& job) const {
    Tensor result;
    const Replay replay = capture([&] { result = job(input); });
    for (const unsigned seed : {2, 3}) {
      for (const Tensor& image : input.is_list() ? input.items() : std::vector{input}) {
        image.copy_from(noise(image.shape(), seed));
      }
      launch_amid_churn(replay);
      EXPECT_TRUE(same_bits(result, job(input.to("cpu"))));
    }
  }

  cudaStream_t handle_ = nullptr;

 private:
  std::shared_ptr<void> owner_;
  std::unique_ptr<StreamScope> scope_;
};

INSTANTIATE_TEST_SUITE_P(Streams, OwnCuda,
                         testing::Values(cudaStreamDefault, cudaStreamNonBlocking),
                         [](const auto& each) {
                           return each.param == cudaStreamDefault ? "blocking" : "nonblocking";
                         });

TEST_P(OwnCuda, WorkFollowsTheCallersOnItsStream) {
  constexpr int kBytes = 1 << 20;
  EXPECT_EQ(stream().handle(), handle_);
  EXPECT_EQ(stream().device(), Device("cuda:0"));
  void* memory = nullptr;
  check_cuda(cudaMalloc(&memory, kBytes));
  const Tensor x = Tensor::wrap(memory, {kBytes}, {}, DType::uint8, stream().device(),
                                {.owner = std::shared_ptr<void>(memory, cudaFree)});
  invert(x, x);  // compiles, which would outlast the delay
  const auto delay = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(50)); };
  check_cuda(cudaLaunchHostFunc(handle_, delay, nullptr));
  check_cuda(cudaMemsetAsync(memory, 7, kBytes, handle_));
  invert(x, x);
  Bytes seen(kBytes);
  check_cuda(cudaMemcpyAsync(seen.data(), memory, kBytes, cudaMemcpyDeviceToHost, handle_));
  check_cuda(cudaStreamSynchronize(handle_));
  EXPECT_TRUE(seen == Bytes(kBytes, 248));
}

TEST_P(OwnCuda, AHostPointerIsRefused) {
  Bytes host(64);
  EXPECT_TRUE(
      throws("host memory", [&] { Tensor::wrap(host.data(), {64}, {}, DType::uint8, "cuda"); }));
}

TEST_P(OwnCuda, AGraphOutlivesItsBoundAndSeesNewParameters) {
  const Tensor frames = Tensor::empty({2, 72, 64, 1}, DType::uint8, "cuda");
  const Tensor means = Tensor::empty({3}, DType::float32, "cuda");
  const Tensor out = Tensor::empty({2, 3, 24, 32}, DType::float16, "cuda");
  Replay replay;
  {
    const Bound bound = fuse(prepare_with_means).bind({frames, means}, {out});
    replay = capture([&] { bound.run(stream()); });
  }
  for (const float mean : {10.F, 200.F}) {
    const Tensor host = noise(frames.shape(), static_cast<unsigned>(mean));
    frames.copy_from(host);
    means.copy_from(tensor_of<float>({3}, {mean, 2, 3}, DType::float32));
    launch_amid_churn(replay);
    EXPECT_TRUE(same_bits(out, prepare_with_means(host, {mean, 2, 3})));
  }
}

TEST_P(OwnCuda, AGraphKeepsTheScratchOfABoundThatIsGone) {
  expect_replays(noise({48, 64, 3}).to("cuda"), [](const Tensor& image) {
    const Bound bound = fuse(resize_twice).bind({image});
    bound.run();
    return bound.outputs().front();
  });
}

TEST_P(OwnCuda, FusedCallsAreCaptured) {
  expect_replays(noise({2, 72, 64, 1}).to("cuda"), fuse(prepare_frames));
  expect_replays(noise({48, 64, 3}).to("cuda"), fuse(resize_twice));
}

TEST_P(OwnCuda, EagerCallsAreCaptured) {
  expect_replays(noise({2, 72, 64, 1}).to("cuda"), prepare_frames);
}

TEST_P(OwnCuda, ListsOfMixedSizesAreCaptured) {
  const Tensor frames = Tensor::list({noise({72, 64}), noise({15, 22}), noise({99, 130})});
  expect_replays(frames.to("cuda"), fuse(prepare_frames));
  expect_replays(frames.to("cuda"), prepare_frames);
}

TEST_P(OwnCuda, InputFromAnotherStreamIsCaptured) {
  Tensor image;
  {
    const StreamScope other{Stream(Device("cuda"))};
    image = invert(noise({48, 64, 3}).to("cuda"));
  }
  expect_replays(image, fuse(resize_twice));
}

TEST_P(OwnCuda, ACopyToTheHostIsRefusedAndTheCaptureGoesOn) {
  const Tensor x = filled({64}, 5).to("cuda");
  const Replay replay = capture([&] {
    EXPECT_TRUE(throws("cannot be captured", [&] { x.to("cpu"); }));
    invert(x, x);
  });
  EXPECT_EQ(elements(x), Bytes(64, 5)) << "a capture must run nothing";
  launch_amid_churn(replay);
  EXPECT_EQ(elements(x), Bytes(64, 250));
}

TEST_P(OwnCuda, MemoryReturnsWhenTheGraphIsDestroyed) {
  constexpr std::int64_t kBytes = 64 << 20;
  const Tensor x = Tensor::empty({kBytes}, DType::uint8, "cuda");
  const auto in_use = [] { return memory_stats("cuda").in_use; };
  const std::int64_t before = in_use();
  Replay replay = capture([&] { invert(x); });
  launch_amid_churn(replay);
  // Earlier tests' small graphs may be giving theirs back meanwhile.
  EXPECT_GT(in_use(), before + kBytes / 2);
  replay.reset();
  // The driver lets go of a graph's resources on a thread of its own.
  for (int tries = 0; tries < 3000 && in_use() > before; ++tries) {
    synchronize();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_LE(in_use(), before);
}

TEST_P(OwnCuda, ADestroyedGraphsMemoryDoesNotEndTheNextCapture) {
  const Tensor x = noise({48, 64, 3}).to("cuda");
  const Tensor out = resize_twice(x);
  const auto job = fuse(resize_twice);
  const std::int64_t limit = memory_stats("cuda").cache_limit;
  set_memory_cache_limit("cuda", 0);
  for (int i = 0; i < 5; ++i) {
    capture([&] { job.run({x}, {out}); });
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  set_memory_cache_limit("cuda", limit);
}

/// Random floats from `least` up to `most`, on the CPU.
Tensor uniform(const Dims& shape, unsigned seed, double least, double most) {
  return convert(noise(shape, seed, DType::uint16), DType::float32,
                 {.scale = (most - least) / 65536, .shift = least});
}

class LidarGraph : public OwnCuda {
 protected:
  static constexpr lidar::Grid kGrid{{-8, -8, -2}, {8, 8, 2}, {0.25, 0.25, 4}};
  using Job = std::function<std::vector<Tensor>(std::span<const Values>)>;

  /// Captures `job` on the caller's own buffers, and replays it on what `frame` gives for each
  /// seed.
  void expect_frames(const Job& job,
                     const std::function<std::vector<Tensor>(unsigned)>& frame) const {
    const FusedBase fused(job);
    const auto on_host = [&](const std::vector<Tensor>& given) {
      return fused.run({given.begin(), given.end()});
    };
    const auto own_buffers = [](std::vector<Tensor> like) {
      for (Tensor& tensor : like) {
        void* memory = nullptr;
        check_cuda(cudaMalloc(&memory, tensor.shape().product() * size_of(tensor.dtype()) + 1));
        tensor = Tensor::wrap(memory, tensor.shape(), {}, tensor.dtype(), "cuda",
                              {.owner = {memory, cudaFree}});
      }
      return like;
    };
    const std::vector<Tensor> inputs = own_buffers(frame(0));
    const std::vector<Tensor> outputs = own_buffers(on_host(frame(0)));
    const Bound bound = fused.bind({inputs.begin(), inputs.end()}, outputs);
    // A wait or an allocation from the driver would break the capture.
    const Replay replay = capture([&] { bound.run(stream()); });
    for (unsigned seed = 0; seed < 4; ++seed) {
      const std::vector<Tensor> given = frame(seed);
      for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].copy_from(given[i]);
      launch_amid_churn(replay);
      const std::vector<Tensor> expected = on_host(given);
      for (std::size_t i = 0; i < outputs.size(); ++i)
        EXPECT_TRUE(same_bits(outputs[i], expected[i]));
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Streams, LidarGraph, testing::Values(cudaStreamNonBlocking));

TEST_P(LidarGraph, TheFrontHalfTakesNewSizesAndPoses) {
  expect_frames(
      [](std::span<const Values> in) {
        const lidar::Cloud cloud =
            lidar::merge_sweeps(in[0].tensor(), in[1], in[2], {.count = in[3]});
        const lidar::Voxels voxels = lidar::voxelize(
            cloud.points, kGrid, {.max_points = 4, .max_voxels = 2000, .count = cloud.count});
        const Tensor features = lidar::pillar_features(voxels, kGrid, {.features = 9});
        return std::vector{features, voxels.found,
                           lidar::scatter_to_bev(features.at(1, 0), voxels.coords, kGrid)};
      },
      [](unsigned seed) {
        const int size = std::array{5000, 300, 0, 4097}[seed];
        const double shift = 0.7 * seed;
        const std::vector<double> poses{1, 0,  0, 0,     0, 1, 0, 0, 0, 0, 1, 0,
                                        0, -1, 0, shift, 1, 0, 0, 1, 0, 0, 1, 0};
        return std::vector{uniform({2, 5000, 3}, seed, -3, 9),
                           tensor_of({2, 3, 4}, poses, DType::float64),
                           tensor_of<double>({2}, {1.7e9, 1.7e9 - shift}, DType::float64),
                           tensor_of<int>({2}, {size, size / 2}, DType::int32)};
      });
}

TEST_P(LidarGraph, TheBackHalfTakesNewHeadsAndThresholds) {
  expect_frames(
      [](std::span<const Values> in) {
        const auto head = [&](int first, int end) { return in[0].tensor().slice(0, {first, end}); };
        const lidar::Detections found = lidar::decode_centerpoint(
            head(0, 3), head(3, 5), head(5, 6), head(6, 9), head(9, 11), head(11, 13),
            {.grid = kGrid, .convention = lidar::Convention::autoware, .score_threshold = in[1]});
        const Selection kept =
            lidar::rotated_nms(found.boxes, found.scores, 0.1,
                               {.count = found.count, .rule = lidar::NmsRule::autoware});
        return std::vector{found.boxes, found.labels, found.velocity, kept.indices, kept.count};
      },
      [](unsigned seed) {
        const float threshold = std::array{0.0F, 0.72F, 0.99F, 0.6F}[seed];
        return std::vector{uniform({13, 64, 64}, seed, -1, 1),
                           tensor_of<float>({}, {threshold}, DType::float32)};
      });
}

}  // namespace
}  // namespace foveal::test
