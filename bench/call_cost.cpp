// The host time of a warm C++ call on a small CUDA image, beside a bare launch. Prints JSON.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <utility>

#include "foveal/foveal.hpp"
#include "gpu/cuda/backend.hpp"

namespace fv = foveal;

namespace {

using Call = std::function<void()>;

/// Medians of many bursts, each short enough that the driver's queue never fills. The calls take
/// turns, so that the host's changes of speed touch them all alike.
void report(const fv::Stream& stream, const std::map<std::string, Call>& calls) {
  constexpr int kCalls = 200;
  constexpr int kRounds = 51;
  std::map<std::string, std::vector<double>> times;
  for (int round = 0; round < kRounds; ++round) {
    for (const auto& [name, call] : calls) {
      call();  // the burst of new numbers has pushed every other plan out of the cache
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < kCalls; ++i) call();
      const std::chrono::duration<double, std::micro> spent =
          std::chrono::steady_clock::now() - start;
      times[name].push_back(spent.count() / kCalls);
      stream.synchronize();
    }
  }
  const char* separator = "{";
  for (auto& [name, list] : times) {
    std::sort(list.begin(), list.end());
    fmt::print("{}\"{}\": {:.2f}", std::exchange(separator, ", "), name, list[kRounds / 2]);
  }
  fmt::print("}}\n");
}

Call bare_launch(const fv::Stream& stream) {
  auto& backend = static_cast<fv::cuda::CudaBackend&>(stream.device().backend());

  const std::string binary = backend.build("#define THREADS 256\nKERNEL void nothing() {}\n");
  fv::cuda::Handle module = nullptr;
  fv::cuda::Handle function = nullptr;
  FOVEAL_CUDA(cuModuleLoadData, &module, binary.c_str());
  FOVEAL_CUDA(cuModuleGetFunction, &function, module, "nothing");
  const fv::cuda::LaunchConfig config{{1, 1, 1}, {256, 1, 1}, 0, stream.handle(), nullptr, 0};
  return [=] { FOVEAL_CUDA(cuLaunchKernelEx, &config, function, nullptr, nullptr); };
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

  const fv::cuda::ContextScope context(stream.device().backend());
  report(stream,
         {{"launch", bare_launch(stream)},
          {"operator", [&] { fv::convert(image, fv::DType::float32, {.scale = 2.0}); }},
          {"fused", [&] { job(frame); }},
          {"bound", [&] { bound.run(stream); }},
          {"new_number", [&] { fv::convert(image, fv::DType::float32, {.scale = ++scale}); }}});
}

}  // namespace

int main() try {
  measure();
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
