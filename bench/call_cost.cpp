// The host time of a warm C++ call on a small CUDA image, beside a bare launch. Prints JSON.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "foveal/foveal.hpp"
#include "gpu/cuda/backend.hpp"

namespace fv = foveal;

namespace {

/// The median of many bursts, each short enough that the driver's queue never fills.
template <class Call>
double microseconds(const fv::Stream& stream, Call call) {
  constexpr int kCalls = 200;
  std::array<double, 51> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kCalls; ++i) call();
    time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
               .count() /
           kCalls;
    stream.synchronize();
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

double bare_launch(const fv::Stream& stream) {
  auto& backend = static_cast<fv::cuda::CudaBackend&>(stream.device().backend());
  const fv::cuda::ContextScope scope(backend);
  const std::string binary = backend.build("#define THREADS 256\nKERNEL void nothing() {}\n");
  fv::cuda::Handle module = nullptr;
  fv::cuda::Handle function = nullptr;
  FOVEAL_CUDA(cuModuleLoadData, &module, binary.c_str());
  FOVEAL_CUDA(cuModuleGetFunction, &function, module, "nothing");
  const fv::cuda::LaunchConfig config{{1, 1, 1}, {256, 1, 1}, 0, stream.handle(), nullptr, 0};
  return microseconds(stream,
                      [&] { FOVEAL_CUDA(cuLaunchKernelEx, &config, function, nullptr, nullptr); });
}

void measure() {
  const fv::Stream stream(fv::Device("cuda"));
  const fv::StreamScope scope(stream);
  const auto image = fv::Tensor::empty({64, 64, 3}, fv::DType::uint8, stream.device());
  const auto frame = fv::Tensor::empty({96, 64}, fv::DType::uint8, stream.device());
  const auto job = fv::fuse([](const fv::Tensor& nv12) {
    const auto rgb =
        fv::convert_color(nv12, fv::Color::nv12, fv::Color::rgb, {.matrix = fv::Matrix::bt709});
    const auto small = fv::resize(rgb, {.width = 32, .height = 32});
    return fv::to_planar(fv::normalize(small, {.mean = {124, 116, 104}, .std = {58, 57, 57}}));
  });
  const fv::Bound bound = job.bind({frame});
  double scale = 1;

  fmt::print("{{\"launch\": {:.2f}", bare_launch(stream));
  const auto report = [&](const char* name, auto call) {
    fmt::print(", \"{}\": {:.2f}", name, microseconds(stream, call));
  };
  report("operator", [&] { fv::convert(image, fv::DType::float32, {.scale = 2.0}); });
  report("fused", [&] { job(frame); });
  report("bound", [&] { bound.run(stream); });
  report("new_number", [&] { fv::convert(image, fv::DType::float32, {.scale = ++scale}); });
  fmt::print("}}\n");
}

}  // namespace

int main() try {
  measure();
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
