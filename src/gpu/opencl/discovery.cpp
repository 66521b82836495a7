#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"
#include "gpu/opencl/backend.hpp"

namespace foveal {
namespace opencl {
namespace {

/// Why foveal cannot use the device, or nothing.
std::string_view defect_of(cl_device_id device) {
  const auto version = device_info<std::string>(device, CL_DEVICE_OPENCL_C_VERSION);
  const auto floats = device_info<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  if (version.starts_with("OpenCL C 1.0") || version.starts_with("OpenCL C 1.1"))
    return "lacks OpenCL 1.2";
  if (!device_info<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE)) return "has no compiler";
  if (!device_info<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE)) return "is big-endian";
  if (device_info<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) < gpu::kThreads) {
    return "has work-groups of under 256 threads";
  }
  if (device_info<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE) < 32 << 10)
    return "has under 32 KiB of local memory";
  if ((floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) == 0) return "cannot round division correctly";
  // OpenCL leaves these to the device, and without them results would differ.
  constexpr cl_device_fp_config kIeee = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
  if ((floats & kIeee) != kIeee) return "lacks subnormal floats, NaN or rounding to the nearest";
  if (device_info<std::string>(device, CL_DEVICE_PROFILE) != "FULL_PROFILE" &&
      !has_extension(device, "cles_khr_int64")) {
    return "lacks 64-bit integers";
  }
  // They lose an address that each thread works out before a barrier, and store through one
  // thread's alone. PoCL 3.1 and 7.1 compile the same kernels rightly.
  const auto release = device_info<std::string>(device, CL_DRIVER_VERSION);
  if (device_info<std::string>(device, CL_DEVICE_VERSION).find("PoCL") != std::string::npos &&
      (release.starts_with("5.") || release.starts_with("6."))) {
    return "has PoCL 5 or 6, which compile some kernels wrongly";
  }
  return "";
}

std::vector<cl_device_id> all_devices() {
  cl_uint count = 0;
  const cl_int status = driver().clGetPlatformIDs(0, nullptr, &count);
  if (status != CL_SUCCESS || count == 0) {
    fail<DeviceUnavailable>("no OpenCL driver is installed (clGetPlatformIDs: {})",
                            status_name(status));
  }
  std::vector<cl_platform_id> platforms(count);
  FOVEAL_CL(clGetPlatformIDs, count, platforms.data(), nullptr);
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    if (driver().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS)
      continue;
    devices.resize(devices.size() + count);
    FOVEAL_CL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, &devices[devices.size() - count],
              nullptr);
  }
  std::stable_partition(devices.begin(), devices.end(), [](cl_device_id device) {
    return (device_info<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  });
  return devices;
}

Discovery discover() {
  try {
    Discovery found{{}, "no OpenCL driver has a usable device"};
    for (cl_device_id device : all_devices()) {
      const std::string_view defect = defect_of(device);
      if (defect.empty()) {
        found.backends.push_back(
            new OpenclBackend(static_cast<int>(found.backends.size()), device, nullptr));
      } else {
        found.problem +=
            fmt::format("; {} {}", device_info<std::string>(device, CL_DEVICE_NAME), defect);
      }
    }
    return found;
  } catch (const Error& error) {
    return {{}, error.what()};
  }
}

OpenclBackend& backend_for(cl_context context, cl_device_id device) {
  static std::mutex mutex;
  static auto& wrapped = *new std::map<std::pair<cl_context, cl_device_id>, OpenclBackend*>;
  const std::vector<Backend*>& own = discover_opencl().backends;
  const auto same = std::find_if(own.begin(), own.end(), [&](Backend* backend) {
    return static_cast<OpenclBackend*>(backend)->device() == device;
  });
  if (same != own.end() && static_cast<OpenclBackend*>(*same)->has_context(context)) {
    return *static_cast<OpenclBackend*>(*same);
  }
  if (const std::string_view defect = defect_of(device); !defect.empty()) {
    fail<DeviceUnavailable>("wrap_opencl: the queue's device {}", defect);
  }
  const std::lock_guard lock(mutex);
  OpenclBackend*& backend = wrapped[{context, device}];
  if (backend == nullptr) {
    FOVEAL_CL(clRetainContext, context);
    backend = new OpenclBackend(static_cast<int>(same - own.begin()), device, context);
  }
  return *backend;
}

}  // namespace
}  // namespace opencl

const Discovery& discover_opencl() {
  static const auto& found = *new Discovery(opencl::discover());
  return found;
}

std::shared_ptr<Queue> wrap_opencl_queue(void* queue) {
  if (queue == nullptr) fail("wrap_opencl: got a null queue");
  auto* handle = static_cast<cl_command_queue>(queue);
  const auto properties = FOVEAL_CL_QUERY(cl_command_queue_properties, clGetCommandQueueInfo,
                                          handle, CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    fail("wrap_opencl: the queue must run its commands in order");
  }
  return opencl::backend_for(
             FOVEAL_CL_QUERY(cl_context, clGetCommandQueueInfo, handle, CL_QUEUE_CONTEXT),
             FOVEAL_CL_QUERY(cl_device_id, clGetCommandQueueInfo, handle, CL_QUEUE_DEVICE))
      .wrap(handle);
}

}  // namespace foveal
