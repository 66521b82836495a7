// Turns NV12 frames into a model's input, on the caller's buffers and stream, inside a CUDA graph.
#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstring>
#include <foveal/foveal.hpp>
#include <iostream>
#include <random>
#include <vector>

namespace fv = foveal;

namespace {

constexpr std::int64_t kBatch = 4;
constexpr std::int64_t kWidth = 1920;
constexpr std::int64_t kRows = 1080 * 3 / 2;
constexpr std::int64_t kPitch = 2048;
constexpr std::size_t kFrameBytes = kBatch * kRows * kPitch;
constexpr std::size_t kInputBytes = kBatch * 3 * 640 * 640 * 2;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorName(status));
}

fv::Tensor wrap_frames(void* memory, fv::Device device) {
  return fv::Tensor::wrap(memory, {kBatch, kRows, kWidth, 1}, {kRows * kPitch, kPitch, 1, 1},
                          fv::DType::uint8, device);
}

const auto& prepare() {
  static const auto fused = fv::fuse([](const fv::Tensor& frames) {
    const auto rgb =
        fv::convert_color(frames, fv::Color::nv12, fv::Color::rgb, {.matrix = fv::Matrix::bt709});
    const auto small = fv::resize(rgb, {.width = 640, .height = 640});
    return fv::to_planar(fv::normalize(
        small, {.mean = {124, 116, 104}, .std = {58, 57, 57}, .dtype = fv::DType::float16}));
  });
  return fused;
}

cudaGraphExec_t capture(cudaStream_t cuda_stream, void* frames, void* model_input) {
  const auto stream = fv::Stream::wrap(cuda_stream);
  const auto out =
      fv::Tensor::wrap(model_input, {kBatch, 3, 640, 640}, {}, fv::DType::float16, stream.device());
  const fv::Bound bound = prepare().bind({wrap_frames(frames, stream.device())}, {out});

  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(cuda_stream, cudaStreamCaptureModeGlobal));
  bound.run(stream);  // the model's own kernels would follow here
  check(cudaStreamEndCapture(cuda_stream, &graph));

  cudaGraphExec_t replay = nullptr;
  check(cudaGraphInstantiate(&replay, graph, 0));
  check(cudaGraphDestroy(graph));
  return replay;  // it keeps alive what it needs of `bound`
}

}  // namespace

int main() try {
  if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess || count == 0) {
    std::cout << "skipped: there is no CUDA device\n";
    return 77;
  }
  cudaStream_t stream = nullptr;
  void* frames = nullptr;
  void* model_input = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cudaMalloc(&frames, kFrameBytes));
  check(cudaMalloc(&model_input, kInputBytes));
  cudaGraphExec_t replay = capture(stream, frames, model_input);

  std::minstd_rand random(std::random_device{}());
  std::vector<std::uint8_t> camera(kFrameBytes);
  std::vector<std::uint8_t> result(kInputBytes);
  bool equal = true;
  for (int batch = 0; batch < 3; ++batch) {
    for (std::uint8_t& byte : camera) byte = static_cast<std::uint8_t>(random());
    check(cudaMemcpyAsync(frames, camera.data(), kFrameBytes, cudaMemcpyHostToDevice, stream));
    check(cudaGraphLaunch(replay, stream));
    check(cudaMemcpyAsync(result.data(), model_input, kInputBytes, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));

    const fv::Tensor expected = prepare()(wrap_frames(camera.data(), "cpu"));
    equal = equal && std::memcmp(result.data(), expected.data(), kInputBytes) == 0;
  }
  std::cout << (equal ? "the graph gave the CPU's bits\n" : "the graph and the CPU differ\n");

  check(cudaGraphExecDestroy(replay));
  check(cudaFree(model_input));
  check(cudaFree(frames));
  check(cudaStreamDestroy(stream));
  return equal ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
