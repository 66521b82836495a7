#include "gpu/cuda/backend.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"

namespace foveal {
namespace cuda {
namespace {

int device_at(int ordinal) {
  int device = 0;
  FOVEAL_CUDA(cuDeviceGet, &device, ordinal);
  return device;
}

int attribute(int ordinal, Attribute which) {
  int value = 0;
  FOVEAL_CUDA(cuDeviceGetAttribute, &value, which, device_at(ordinal));
  return value;
}

std::int64_t total_memory(int ordinal) {
  std::size_t bytes = 0;
  FOVEAL_CUDA(cuDeviceTotalMem, &bytes, device_at(ordinal));
  return static_cast<std::int64_t>(bytes);
}

class CudaFunction final : public gpu::Function {
 public:
  CudaFunction(Handle function, bool overlaps, int arena_bytes)
      : function_(function), overlaps_(overlaps), arena_bytes_(arena_bytes) {}

  void launch(Queue& queue, gpu::Grid grid, std::span<const std::byte> arguments,
              std::span<void* const> buffers) const override {
    std::array<void*, 1 + gpu::kMaxBuffers> parameters;
    parameters[0] = const_cast<std::byte*>(arguments.data());
    for (std::size_t i = 0; i < buffers.size(); ++i)
      parameters[i + 1] = const_cast<void**>(&buffers[i]);
    static constexpr LaunchAttribute kOverlap{kOverlapPreviousKernel, {1}};
    const LaunchConfig config{{static_cast<unsigned>(grid.x), static_cast<unsigned>(grid.y), 1},
                              {static_cast<unsigned>(grid.threads), 1, 1},
                              arena_bytes_,
                              stream_of(queue),
                              &kOverlap,
                              overlaps_ && !grid.after_all ? 1U : 0U};
    const ContextScope scope(queue.backend());
    FOVEAL_CUDA(cuLaunchKernelEx, &config, function_, parameters.data(), nullptr);
  }

 private:
  Handle function_;
  /// See begin_kernel() in the prelude.
  bool overlaps_;
  unsigned arena_bytes_;
};

Discovery discover() {
  try {
    int count = 0;
    FOVEAL_CUDA(cuDeviceGetCount, &count);
    if (count == 0) return {{}, "NVIDIA's driver sees no GPU"};
    static const auto& compiler = *new Nvrtc(driver().version / 1000);
    Discovery found;
    for (int ordinal = 0; ordinal < count; ++ordinal)
      found.backends.push_back(new CudaBackend(ordinal, compiler));
    return found;
  } catch (const Error& error) {
    return {{}, error.what()};
  }
}

}  // namespace

ContextScope::ContextScope(Backend& backend) {
  Handle wanted = static_cast<CudaBackend&>(backend).context();
  Handle current = nullptr;
  FOVEAL_CUDA(cuCtxGetCurrent, &current);
  if (current == wanted) return;
  FOVEAL_CUDA(cuCtxSetCurrent, wanted);
  // A thread with no context may keep the first GPU's, which the CUDA runtime would pick too.
  restore_ = current != nullptr || backend.index() != 0;
  previous_ = current;
}

ContextScope::~ContextScope() {
  if (restore_) loaded_driver().cuCtxSetCurrent(previous_);
}

CudaBackend::CudaBackend(int ordinal, const Nvrtc& compiler)
    : GpuBackend(
          DeviceKind::cuda, ordinal, total_memory(ordinal),
          {attribute(ordinal, kMultiprocessorCount), attribute(ordinal, kSharedMemoryPerBlock),
           true, true, true, attribute(ordinal, kComputeCapabilityMajor) >= 8,
           attribute(ordinal, kSharedMemoryOnRequest), true}),
      compiler_(compiler),
      architecture_(10 * attribute(ordinal, kComputeCapabilityMajor) +
                    attribute(ordinal, kComputeCapabilityMinor)),
      default_queue_(make_cuda_queue(*this, nullptr, nullptr)) {}

Handle CudaBackend::context() {
  check_usable();
  std::call_once(context_made_, [&] {
    FOVEAL_CUDA(cuDevicePrimaryCtxRetain, &context_, device_at(index()));
    note_in_use(*this);
  });
  return context_;
}

std::string CudaBackend::description() const {
  std::array<char, 256> name{};
  FOVEAL_CUDA(cuDeviceGetName, name.data(), name.size() - 1, device_at(index()));
  return name.data();
}

void* CudaBackend::allocate(std::int64_t bytes) {
  const ContextScope scope(*this);
  const RelaxedCapture relaxed;
  Handle memory = nullptr;
  const Status status = driver().cuMemAlloc(&memory, bytes);
  if (status == kOutOfMemory) return nullptr;
  check(status, "cuMemAlloc");
  return memory;
}

void CudaBackend::free(void* handle) noexcept {
  try {
    const ContextScope scope(*this);
    const RelaxedCapture relaxed;
    // The driver itself waits for the work that is queued.
    FOVEAL_CUDA(cuMemFree, handle);
  } catch (const Error&) {
    // The process is ending, was forked or has lost its context, and the memory goes with that.
  }
}

void CudaBackend::check_wrapped(void* handle, std::int64_t first, std::int64_t /*last*/) {
  check_usable();
  int ordinal = 0;
  if (driver().cuPointerGetAttribute(&ordinal, kPointerDeviceOrdinal,
                                     pointer_to({handle, first})) != 0) {
    fail("wrap: CUDA does not know the pointer; for host memory, wrap it on the CPU and use to()");
  }
}

std::shared_ptr<Queue> CudaBackend::make_queue() {
  const ContextScope scope(*this);
  Handle stream = nullptr;
  FOVEAL_CUDA(cuStreamCreate, &stream, kNonBlockingStream);
  const auto destroy = [](Handle done) {
    if (!driver().library.inherited()) driver().cuStreamDestroy(done);
  };
  return wrap(stream, std::shared_ptr<void>(stream, destroy));
}

std::shared_ptr<Queue> CudaBackend::wrap(Handle stream, std::shared_ptr<void> owner) {
  if (reinterpret_cast<std::uintptr_t>(stream) <= kLegacyStream) return default_queue_;
  const ContextScope scope(*this);
  // A new stream may get a destroyed one's handle, but not its id. Asking for that would end a
  // capture, and a graph shares no memory with a stream's other work, so there the handle serves.
  int capture = 0;
  std::uint64_t id = 0;
  FOVEAL_CUDA(cuStreamIsCapturing, stream, &capture);
  if (capture == 0) {
    const RelaxedCapture relaxed;
    FOVEAL_CUDA(cuStreamGetId, stream, &id);
  }
  std::shared_ptr<Queue> dropped;  // outlives the lock
  const std::lock_guard lock(mutex_);
  if (const auto found = queues_.find(stream); found != queues_.end()) {
    Known& known = found->second;
    if (known.id == 0) known.id = id;
    if (auto queue = id == 0 || id == known.id ? known.queue.lock() : nullptr) return queue;
  }
  std::erase_if(queues_, [](const auto& entry) { return entry.second.queue.expired(); });
  // The handle of a thread's default stream is the same on all threads.
  const bool keeps = !owner && reinterpret_cast<std::uintptr_t>(stream) != kPerThreadStream;
  auto queue = make_cuda_queue(*this, stream, std::move(owner));
  if (keeps) dropped = std::exchange(kept_[kept_count_++ % kept_.size()], queue);
  queues_[stream] = {id, queue};
  return queue;
}

void CudaBackend::synchronize() {
  handover_.settle_unknown();
  const ContextScope scope(*this);
  FOVEAL_CUDA(cuCtxSynchronize);
}

std::unique_ptr<gpu::Function> CudaBackend::load(const std::string& binary,
                                                 const gpu::KernelSource& source) {
  const ContextScope scope(*this);
  const RelaxedCapture relaxed;
  Handle module = nullptr;
  Handle function = nullptr;
  FOVEAL_CUDA(cuModuleLoadData, &module, binary.c_str());
  FOVEAL_CUDA(cuModuleGetFunction, &function, module, source.entry.c_str());
  if (source.large_arena_bytes != 0)
    FOVEAL_CUDA(cuFuncSetAttribute, function, kMostDynamicSharedMemory, source.large_arena_bytes);
  // Graphs can capture overlapping launches from CUDA 12.3 on.
  return std::make_unique<CudaFunction>(function, architecture_ >= 90 && driver().version >= 12030,
                                        source.large_arena_bytes);
}

void* CudaBackend::allocate_pinned(std::int64_t bytes) {
  const ContextScope scope(*this);
  const RelaxedCapture relaxed;
  void* memory = nullptr;
  FOVEAL_CUDA(cuMemHostAlloc, &memory, bytes, 0);
  return memory;
}

void CudaBackend::copy_from_pinned(Queue& queue, Address target, const void* source,
                                   std::int64_t bytes) {
  const ContextScope scope(*this);
  FOVEAL_CUDA(cuMemcpyHtoDAsync, pointer_to(target), source, bytes, stream_of(queue));
}

}  // namespace cuda

const Discovery& discover_cuda() {
  static const auto& found = *new Discovery(cuda::discover());
  return found;
}

std::shared_ptr<Queue> wrap_cuda_stream(Backend& backend, void* stream,
                                        std::shared_ptr<void> owner) {
  return static_cast<cuda::CudaBackend&>(backend).wrap(stream, std::move(owner));
}

std::shared_ptr<Queue> wrap_cuda_stream(void* stream, std::shared_ptr<void> owner) {
  using cuda::Handle;
  const Device first(DeviceKind::cuda, 0);
  Handle context = nullptr;
  FOVEAL_CUDA(cuCtxGetCurrent, &context);
  // The default streams have small numbers, and belong to the current context.
  if (reinterpret_cast<std::uintptr_t>(stream) > cuda::kPerThreadStream)
    FOVEAL_CUDA(cuStreamGetCtx, stream, &context);
  if (context == nullptr) return wrap_cuda_stream(first.backend(), stream, std::move(owner));

  Handle previous = nullptr;
  int device = 0;
  FOVEAL_CUDA(cuCtxGetCurrent, &previous);
  FOVEAL_CUDA(cuCtxSetCurrent, context);
  FOVEAL_CUDA(cuCtxGetDevice, &device);
  FOVEAL_CUDA(cuCtxSetCurrent, previous);
  int ordinal = 0;
  while (cuda::device_at(ordinal) != device) ++ordinal;
  auto& backend = static_cast<cuda::CudaBackend&>(Device(DeviceKind::cuda, ordinal).backend());
  if (backend.context() != context) {
    fail("wrap: the stream must belong to a primary context, as the CUDA runtime's streams do");
  }
  return backend.wrap(stream, std::move(owner));
}

}  // namespace foveal
