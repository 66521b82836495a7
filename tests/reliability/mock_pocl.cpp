// Links to the real OpenCL loader, and presents its devices as those of PoCL's release MOCK_POCL.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, std::size_t room, void* value,
                       std::size_t* size) {
  if (name != CL_DEVICE_VERSION && name != CL_DRIVER_VERSION) {
    void* real = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clGetDeviceInfo");
    return reinterpret_cast<decltype(&clGetDeviceInfo)>(real)(device, name, room, value, size);
  }
  const char* text = name == CL_DEVICE_VERSION ? "OpenCL 3.0 PoCL" : std::getenv("MOCK_POCL");
  if (size != nullptr) *size = std::strlen(text) + 1;
  if (value != nullptr) std::strncpy(static_cast<char*>(value), text, room);
  return CL_SUCCESS;
}
