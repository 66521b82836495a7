// The part of CUDA's driver API that foveal calls, declared here so that it builds with no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "gpu/shared_library.hpp"

namespace foveal::cuda {

using Status = int;
using Handle = void*;  // of a context, module, function, stream, event or graph
using Pointer = std::uintptr_t;

inline constexpr Status kOutOfMemory = 2;
inline constexpr Status kNotReady = 600;

enum Attribute : int {
  kSharedMemoryPerBlock = 8,
  kMultiprocessorCount = 16,
  kComputeCapabilityMajor = 75,
  kComputeCapabilityMinor = 76,
  kSharedMemoryOnRequest = 97,
};
/// An attribute of functions.
inline constexpr int kMostDynamicSharedMemory = 8;
/// CUDA's names for the default streams, beside the null one.
inline constexpr std::uintptr_t kLegacyStream = 1;
inline constexpr std::uintptr_t kPerThreadStream = 2;
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kEventWithoutTiming = 2;
inline constexpr int kRelaxedCapture = 2;
inline constexpr int kPointerDeviceOrdinal = 9;
inline constexpr int kOverlapPreviousKernel =
    6;  // CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION

struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

// Each function's name, the version suffix of its symbol, and its parameters.
#define FOVEAL_CUDA_FUNCTIONS(X)                                                               \
  X(cuInit, "", unsigned)                                                                      \
  X(cuGetErrorName, "", Status, const char**)                                                  \
  X(cuDeviceGetCount, "", int*)                                                                \
  X(cuDeviceGet, "", int*, int)                                                                \
  X(cuDeviceGetName, "", char*, int, int)                                                      \
  X(cuDeviceGetAttribute, "", int*, Attribute, int)                                            \
  X(cuDeviceTotalMem, "_v2", std::size_t*, int)                                                \
  X(cuDevicePrimaryCtxRetain, "", Handle*, int)                                                \
  X(cuCtxGetCurrent, "", Handle*)                                                              \
  X(cuCtxSetCurrent, "", Handle)                                                               \
  X(cuCtxGetDevice, "", int*)                                                                  \
  X(cuCtxSynchronize, "", void)                                                                \
  X(cuMemAlloc, "_v2", Handle*, std::size_t)                                                   \
  X(cuMemFree, "_v2", Handle)                                                                  \
  X(cuMemHostAlloc, "", void**, std::size_t, unsigned)                                         \
  X(cuMemcpyHtoDAsync, "_v2", Pointer, const void*, std::size_t, Handle)                       \
  X(cuMemcpyDtoHAsync, "_v2", void*, Pointer, std::size_t, Handle)                             \
  X(cuMemsetD8Async, "", Pointer, unsigned char, std::size_t, Handle)                          \
  X(cuPointerGetAttribute, "", void*, int, Pointer)                                            \
  X(cuModuleLoadData, "", Handle*, const void*)                                                \
  X(cuModuleGetFunction, "", Handle*, Handle, const char*)                                     \
  X(cuFuncSetAttribute, "", Handle, int, int)                                                  \
  X(cuLaunchKernelEx, "", const LaunchConfig*, Handle, void**, void**)                         \
  X(cuStreamCreate, "", Handle*, unsigned)                                                     \
  X(cuStreamDestroy, "_v2", Handle)                                                            \
  X(cuStreamGetCtx, "", Handle, Handle*)                                                       \
  X(cuStreamGetId, "", Handle, std::uint64_t*)                                                 \
  X(cuStreamSynchronize, "", Handle)                                                           \
  X(cuStreamWaitEvent, "", Handle, Handle, unsigned)                                           \
  X(cuStreamIsCapturing, "", Handle, int*)                                                     \
  X(cuStreamGetCaptureInfo, "_v2", Handle, int*, std::uint64_t*, Handle*, void*, std::size_t*) \
  X(cuThreadExchangeStreamCaptureMode, "", int*)                                               \
  X(cuUserObjectCreate, "", Handle*, void*, void (*)(void*), unsigned, unsigned)               \
  X(cuGraphRetainUserObject, "", Handle, Handle, unsigned, unsigned)                           \
  X(cuEventCreate, "", Handle*, unsigned)                                                      \
  X(cuEventDestroy, "_v2", Handle)                                                             \
  X(cuEventRecord, "", Handle, Handle)                                                         \
  X(cuEventQuery, "", Handle)                                                                  \
  X(cuEventSynchronize, "", Handle)

struct Driver {
  /// Throws DeviceUnavailable.
  Driver();

  gpu::SharedLibrary library;
  /// 12030 for CUDA 12.3.
  int version = 0;

#define FOVEAL_DECLARE(name, suffix, ...) Status (*name)(__VA_ARGS__) = nullptr;
  FOVEAL_CUDA_FUNCTIONS(FOVEAL_DECLARE)
#undef FOVEAL_DECLARE
  /// From CUDA 12.5 on.
  Status (*cuCtxRecordEvent)(Handle, Handle) = nullptr;

  const char* status_name(Status status) const;
};

/// Loads the driver on first use.
const Driver& driver();
/// For destructors, which run only once it has loaded.
const Driver& loaded_driver() noexcept;

[[noreturn]] void throw_status(Status status, const char* call);
inline void check(Status status, const char* call) {
  if (status != 0) throw_status(status, call);
}

#define FOVEAL_CUDA(name, ...) \
  ::foveal::cuda::check(::foveal::cuda::driver().name(__VA_ARGS__), #name)

}  // namespace foveal::cuda
