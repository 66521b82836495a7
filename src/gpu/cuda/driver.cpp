#include "gpu/cuda/driver.hpp"

#include "core/fail.hpp"

namespace foveal::cuda {

Driver::Driver() : library("NVIDIA's CUDA driver", "FOVEAL_CUDA_LIBRARY", {"libcuda.so.1"}) {
  Status (*get_version)(int*) = nullptr;
  library.find(get_version, "cuDriverGetVersion");
  if (get_version(&version) == 0 && version < 12000) {
    fail<DeviceUnavailable>("NVIDIA's driver supports CUDA {}.{}, and foveal needs 12.0 or newer",
                            version / 1000, version % 1000 / 10);
  }
#define FOVEAL_FIND(name, suffix, ...) library.find(name, #name suffix);
  FOVEAL_CUDA_FUNCTIONS(FOVEAL_FIND)
#undef FOVEAL_FIND
  library.find_optional(cuCtxRecordEvent, "cuCtxRecordEvent");
  if (const Status status = cuInit(0))
    fail<DeviceUnavailable>("cuInit failed: {}", status_name(status));
}

const char* Driver::status_name(Status status) const {
  const char* name = nullptr;
  return cuGetErrorName(status, &name) == 0 ? name : "an unknown CUDA status";
}

namespace {
const Driver* loaded = nullptr;
}  // namespace

const Driver& driver() {
  static const Driver& once = *(loaded = new Driver);
  return once;
}

const Driver& loaded_driver() noexcept { return *loaded; }

void throw_status(Status status, const char* call) {
  const char* name = driver().status_name(status);
  if (status == kOutOfMemory) fail<OutOfMemory>("{} failed: {}", call, name);
  fail<DeviceError>("{} failed: {}", call, name);
}

}  // namespace foveal::cuda
