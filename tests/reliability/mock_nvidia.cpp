// Stands in for NVIDIA's driver and for NVRTC: one GPU of 1,000 MB that does nothing.
#include <cstdlib>
#include <map>
#include <string_view>

#include "gpu/cuda/driver.hpp"

namespace {

constexpr std::size_t kMemory = 1'000'000'000;

int setting(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  return value ? std::atoi(value) : otherwise;
}

template <class T>
int give(std::uintptr_t place, T value) {
  *reinterpret_cast<T*>(place) = value;
  return 0;
}

int answer(std::string_view call, std::uintptr_t first, std::uintptr_t second) {
  using namespace foveal::cuda;
  static std::map<std::uintptr_t, std::size_t> blocks;
  static std::uintptr_t next = 1 << 20;
  static std::size_t used = 0;
  if (call == "cuDriverGetVersion") return give(first, setting("MOCK_DRIVER", 12080));
  if (call == "cuInit") return setting("MOCK_INIT", 0);
  if (call == "cuGetErrorName") return give(second, "CUDA_ERROR_OF_THE_MOCK");
  if (call == "cuDeviceGetCount") return give(first, 1);
  if (call == "cuDeviceTotalMem") return give(first, kMemory);
  if (call == "cuDeviceGetAttribute") {
    const auto which = static_cast<int>(second);
    if (which == kComputeCapabilityMajor) return give(first, setting("MOCK_CAPABILITY", 8));
    return give(first, which == kComputeCapabilityMinor ? 0 : 48 << 10);
  }
  if (call == "cuMemAlloc") {
    if (used + second > kMemory) return kOutOfMemory;
    used += blocks[next += std::uintptr_t{1} << 32] = second;
    return give(first, next);
  }
  if (call == "cuMemHostAlloc") return give(first, std::malloc(second));
  if (call == "cuMemFree") used -= blocks.at(first);
  if (call == "nvrtcVersion") return give(first, setting("MOCK_NVRTC", 12)) + give(second, 0);
  if (call == "nvrtcGetNumSupportedArchs") return give(first, 1);
  if (call == "nvrtcGetSupportedArchs") return give(first, 80);
  if (call == "nvrtcGetCUBINSize") return give(second, std::size_t{1000});
  return 0;
}

}  // namespace

#define MOCK(name, suffix, ...)                                                   \
  int mock_##name(std::uintptr_t first, std::uintptr_t second) asm(#name suffix); \
  int mock_##name(std::uintptr_t first, std::uintptr_t second) {                  \
    return answer(#name, first, second);                                          \
  }
FOVEAL_CUDA_FUNCTIONS(MOCK)
MOCK(cuDriverGetVersion, "")
MOCK(nvrtcVersion, "")
MOCK(nvrtcGetErrorString, "")
MOCK(nvrtcGetNumSupportedArchs, "")
MOCK(nvrtcGetSupportedArchs, "")
MOCK(nvrtcCreateProgram, "")
MOCK(nvrtcCompileProgram, "")
MOCK(nvrtcDestroyProgram, "")
MOCK(nvrtcGetCUBINSize, "")
MOCK(nvrtcGetCUBIN, "")
