// OpenCL 1.2, loaded at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <type_traits>

#include "gpu/shared_library.hpp"

namespace foveal::opencl {

#define FOVEAL_OPENCL_FUNCTIONS(X) \
  X(clGetPlatformIDs)              \
  X(clGetDeviceIDs)                \
  X(clGetDeviceInfo)               \
  X(clCreateContext)               \
  X(clRetainContext)               \
  X(clCreateCommandQueue)          \
  X(clRetainCommandQueue)          \
  X(clReleaseCommandQueue)         \
  X(clGetCommandQueueInfo)         \
  X(clCreateBuffer)                \
  X(clReleaseMemObject)            \
  X(clGetMemObjectInfo)            \
  X(clCreateProgramWithSource)     \
  X(clCreateProgramWithBinary)     \
  X(clBuildProgram)                \
  X(clGetProgramInfo)              \
  X(clGetProgramBuildInfo)         \
  X(clReleaseProgram)              \
  X(clCreateKernel)                \
  X(clSetKernelArg)                \
  X(clEnqueueNDRangeKernel)        \
  X(clEnqueueReadBuffer)           \
  X(clEnqueueWriteBuffer)          \
  X(clEnqueueMapBuffer)            \
  X(clEnqueueMarkerWithWaitList)   \
  X(clEnqueueBarrierWithWaitList)  \
  X(clGetEventInfo)                \
  X(clWaitForEvents)               \
  X(clReleaseEvent)                \
  X(clFlush)                       \
  X(clFinish)

struct Driver {
  /// Throws DeviceUnavailable.
  Driver();

  gpu::SharedLibrary library;
#define FOVEAL_DECLARE(name) \
  decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  FOVEAL_OPENCL_FUNCTIONS(FOVEAL_DECLARE)
#undef FOVEAL_DECLARE
};

/// Loads the driver on first use. Throws in a process forked after that.
const Driver& driver();
/// Null in such a process, for destructors.
const Driver* driver_if_usable() noexcept;

std::string status_name(cl_int status);
void check(cl_int status, const char* call);

/// For functions that return a status.
#define FOVEAL_CL(name, ...) \
  ::foveal::opencl::check(::foveal::opencl::driver().name(__VA_ARGS__), #name)

/// For functions that return an object, and take a place for the status last.
#define FOVEAL_CL_MAKE(name, ...)                                       \
  [&] {                                                                 \
    cl_int status = CL_SUCCESS;                                         \
    auto* made = ::foveal::opencl::driver().name(__VA_ARGS__, &status); \
    ::foveal::opencl::check(status, #name);                             \
    return made;                                                        \
  }()

/// A property from one of the clGet...Info functions.
template <class T, class Get, class... Objects>
T query(Get get, const char* call, Objects... objects) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    std::size_t size = 0;
    check(get(objects..., 0, nullptr, &size), call);
    value.resize(size);
    check(get(objects..., size, value.data(), nullptr), call);
    return value.substr(0, value.find('\0'));
  } else {
    check(get(objects..., sizeof(T), &value, nullptr), call);  // NOLINT(bugprone-sizeof-expression)
    return value;
  }
}

#define FOVEAL_CL_QUERY(type, name, ...) \
  ::foveal::opencl::query<type>(::foveal::opencl::driver().name, #name, __VA_ARGS__)

}  // namespace foveal::opencl
