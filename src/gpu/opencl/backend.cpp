#include "gpu/opencl/backend.hpp"

#include <CL/cl_ext.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/fail.hpp"
#include "gpu/embedded.hpp"

namespace foveal::opencl {
namespace {

struct ReleaseProgram {
  void operator()(cl_program program) const { driver().clReleaseProgram(program); }
};
using Program = std::unique_ptr<std::remove_pointer_t<cl_program>, ReleaseProgram>;

/// The compute capability of an NVIDIA device, or 0.
int architecture_of(cl_device_id device) {
  if (!has_extension(device, "cl_nv_device_attribute_query")) return 0;
  return static_cast<int>(10 * device_info<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                          device_info<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
}

gpu::Traits traits_of(cl_device_id device) {
  // The settings let tests take the routes of other devices.
  const bool matrices = architecture_of(device) >= 80 || std::getenv("FOVEAL_MATRICES") != nullptr;
  const bool float64 =
      has_extension(device, "cl_khr_fp64") && std::getenv("FOVEAL_NO_FLOAT64") == nullptr;
  // NVIDIA's compiler fits a kernel's registers to the size that it requires.
  const bool large_groups = architecture_of(device) != 0 &&
                            device_info<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) >= 1024;
  const auto local_bytes =
      std::min<cl_ulong>(device_info<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE), 1 << 20);
  return {static_cast<int>(device_info<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)),
          static_cast<int>(local_bytes),
          float64,
          false,
          false,
          matrices,
          0,
          large_groups};
}

void build_program(const Program& program, cl_device_id device, const std::string& options) {
  const cl_int status =
      driver().clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr, nullptr);
  if (status == CL_SUCCESS) return;
  fail<DeviceError>("clBuildProgram failed: {}\n{}", status_name(status),
                    FOVEAL_CL_QUERY(std::string, clGetProgramBuildInfo, program.get(), device,
                                    CL_PROGRAM_BUILD_LOG));
}

class OpenclFunction final : public gpu::Function {
 public:
  explicit OpenclFunction(cl_kernel kernel) : kernel_(kernel) {}

  void launch(Queue& queue, gpu::Grid grid, std::span<const std::byte> arguments,
              std::span<void* const> buffers) const override {
    const std::array<std::size_t, 2> local{static_cast<std::size_t>(grid.threads), 1};
    const std::array<std::size_t, 2> global{static_cast<std::size_t>(grid.x * grid.threads),
                                            static_cast<std::size_t>(grid.y)};
    const Driver& cl = driver();
    // A kernel object holds its arguments until it is enqueued.
    const std::lock_guard lock(mutex_);
    check(cl.clSetKernelArg(kernel_, 0, arguments.size(), arguments.data()), "clSetKernelArg");
    for (cl_uint i = 0; i < buffers.size(); ++i) {
      check(cl.clSetKernelArg(kernel_, i + 1, sizeof(void*), &buffers[i]), "clSetKernelArg");
    }
    FOVEAL_CL(clEnqueueNDRangeKernel, handle_of(queue), kernel_, 2, nullptr, global.data(),
              local.data(), 0, nullptr, nullptr);
  }

 private:
  cl_kernel kernel_;
  mutable std::mutex mutex_;
};

}  // namespace

bool has_extension(cl_device_id device, std::string_view name) {
  return device_info<std::string>(device, CL_DEVICE_EXTENSIONS).find(name) != std::string::npos;
}

OpenclBackend::OpenclBackend(int index, cl_device_id device, cl_context context)
    : GpuBackend(
          DeviceKind::opencl, index,
          static_cast<std::int64_t>(device_info<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE)),
          traits_of(device)),
      device_(device),
      context_(context) {}

cl_context OpenclBackend::context() {
  check_usable();
  std::call_once(context_made_, [&] {
    if (context_ == nullptr)
      context_ = FOVEAL_CL_MAKE(clCreateContext, nullptr, 1, &device_, nullptr, nullptr);
    note_in_use(*this);
  });
  return context_;
}

std::string OpenclBackend::description() const {
  return device_info<std::string>(device_, CL_DEVICE_NAME);
}

bool OpenclBackend::is_gpu() const {
  return (device_info<cl_device_type>(device_, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
}

void* OpenclBackend::allocate(std::int64_t bytes) {
  // Some drivers promise any size, and fail only at first use.
  if (static_cast<cl_ulong>(bytes) > device_info<cl_ulong>(device_, CL_DEVICE_GLOBAL_MEM_SIZE))
    return nullptr;
  cl_int status = CL_SUCCESS;
  cl_mem memory = driver().clCreateBuffer(context(), CL_MEM_READ_WRITE, bytes, nullptr, &status);
  if (status == CL_INVALID_BUFFER_SIZE || status == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
      status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY) {
    return nullptr;
  }
  check(status, "clCreateBuffer");
  return memory;
}

void OpenclBackend::free(void* handle) noexcept {
  if (const Driver* cl = driver_if_usable()) cl->clReleaseMemObject(static_cast<cl_mem>(handle));
}

void OpenclBackend::check_wrapped(void* handle, std::int64_t first, std::int64_t last) {
  auto* memory = static_cast<cl_mem>(handle);
  if (FOVEAL_CL_QUERY(cl_context, clGetMemObjectInfo, memory, CL_MEM_CONTEXT) != context()) {
    fail("wrap: the buffer is of another context; use the device of Stream::wrap_opencl(queue)");
  }
  const auto size = static_cast<std::int64_t>(
      FOVEAL_CL_QUERY(std::size_t, clGetMemObjectInfo, memory, CL_MEM_SIZE));
  if (first < 0 || last > size) {
    fail("wrap: the view reaches from byte {} to byte {} of a buffer of {} bytes", first, last,
         size);
  }
}

Queue& OpenclBackend::default_queue() {
  check_usable();
  std::call_once(default_queue_made_, [&] { default_queue_ = make_queue(); });
  return *default_queue_;
}

Queue& OpenclBackend::gathering_queue() {
  check_usable();
  std::call_once(gathering_queue_made_, [&] { gathering_queue_ = make_queue(); });
  return *gathering_queue_;
}

std::shared_ptr<Queue> OpenclBackend::make_queue() {
  cl_command_queue handle = FOVEAL_CL_MAKE(clCreateCommandQueue, context(), device_, 0);
  std::shared_ptr<Queue> queue = wrap(handle);
  FOVEAL_CL(clReleaseCommandQueue, handle);
  return queue;
}

std::shared_ptr<Queue> OpenclBackend::wrap(cl_command_queue handle) {
  context();
  const std::lock_guard lock(mutex_);
  if (const auto found = queues_.find(handle); found != queues_.end()) {
    if (auto known = found->second.lock()) return known;
  }
  std::shared_ptr<Queue> queue = make_opencl_queue(*this, handle);
  queues_[handle] = queue;
  return queue;
}

std::vector<std::shared_ptr<Queue>> OpenclBackend::live_queues() {
  std::vector<std::shared_ptr<Queue>> live;
  const std::lock_guard lock(mutex_);
  for (const auto& [handle, known] : queues_) {
    if (auto queue = known.lock()) {
      live.push_back(std::move(queue));
    } else {
      FOVEAL_CL(clFinish, handle);  // another thread is destroying it
    }
  }
  return live;
}

void OpenclBackend::forget(cl_command_queue handle) {
  const std::lock_guard lock(mutex_);
  const auto found = queues_.find(handle);
  if (found != queues_.end() && found->second.expired()) queues_.erase(found);
}

void OpenclBackend::synchronize() {
  for (const auto& queue : live_queues()) queue->synchronize();
}

std::string OpenclBackend::options() const {
  return fmt::format(
      "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt -D HAS_FLOAT64={:d} -D PTX_ARCH={}",
      traits().float64, architecture_of(device_));
}

std::string OpenclBackend::compiler_identity() const {
  return fmt::format("{}\n{}\n{}\n{}\n{}", description(),
                     device_info<std::string>(device_, CL_DEVICE_VERSION),
                     device_info<std::string>(device_, CL_DRIVER_VERSION), options(),
                     gpu::embedded_file("opencl/prelude.h"));
}

std::string OpenclBackend::build(const std::string& text) {
  const std::string source = std::string(gpu::embedded_file("opencl/prelude.h")) + text;
  const char* pointer = source.c_str();
  const Program program(FOVEAL_CL_MAKE(clCreateProgramWithSource, context(), 1, &pointer, nullptr));
  build_program(program, device_, options());

  // A caller's context may have more devices, and there is a slot for each.
  const auto count =
      FOVEAL_CL_QUERY(cl_uint, clGetProgramInfo, program.get(), CL_PROGRAM_NUM_DEVICES);
  const auto list = [&]<class T>(std::vector<T> values, cl_program_info name) {
    FOVEAL_CL(clGetProgramInfo, program.get(), name, std::span(values).size_bytes(), values.data(),
              nullptr);
    return values;
  };
  const auto devices = list(std::vector<cl_device_id>(count), CL_PROGRAM_DEVICES);
  const auto own = std::find(devices.begin(), devices.end(), device_) - devices.begin();
  std::string binary(list(std::vector<std::size_t>(count), CL_PROGRAM_BINARY_SIZES).at(own), '\0');
  std::vector<char*> targets(count);
  targets[own] = binary.data();
  list(targets, CL_PROGRAM_BINARIES);
  return binary;
}

std::unique_ptr<gpu::Function> OpenclBackend::load(const std::string& binary,
                                                   const gpu::KernelSource& source) {
  const std::size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const Program program(
      FOVEAL_CL_MAKE(clCreateProgramWithBinary, context(), 1, &device_, &size, &bytes, nullptr));
  build_program(program, device_, options());
  return std::make_unique<OpenclFunction>(
      FOVEAL_CL_MAKE(clCreateKernel, program.get(), source.entry.c_str()));
}

void* OpenclBackend::allocate_pinned(std::int64_t bytes) {
  cl_mem memory = FOVEAL_CL_MAKE(clCreateBuffer, context(),
                                 CL_MEM_READ_ONLY | CL_MEM_ALLOC_HOST_PTR, bytes, nullptr);
  // On a queue of its own, as mapping waits for the queue's work.
  const std::shared_ptr<Queue> queue = make_queue();
  return FOVEAL_CL_MAKE(clEnqueueMapBuffer, handle_of(*queue), memory, CL_TRUE, CL_MAP_WRITE, 0,
                        bytes, 0, nullptr, nullptr);
}

void OpenclBackend::copy_from_pinned(Queue& queue, Address target, const void* source,
                                     std::int64_t bytes) {
  FOVEAL_CL(clEnqueueWriteBuffer, handle_of(queue), static_cast<cl_mem>(target.handle), CL_FALSE,
            target.offset, bytes, source, 0, nullptr, nullptr);
}

}  // namespace foveal::opencl
