// What CUDA and OpenCL share. Each adds only a thin driver.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "core/backend.hpp"
#include "gpu/kernel_library.hpp"
#include "gpu/staging.hpp"

namespace foveal::gpu {

struct Traits {
  int compute_units;
  /// Local memory that a kernel may declare.
  int local_bytes;
  bool float64;
  /// Whether a kernel can reach one buffer from the address of another.
  bool flat_addresses;
  /// Whether a work-group can read what another of the same launch wrote.
  bool hand_offs = false;
  /// Whether one instruction multiplies matrices of bytes.
  bool matrices = false;
  /// Local memory that a kernel may have in one LARGE_ARENA, if that is more than it may declare.
  int large_arena_bytes = 0;
  /// Whether a work-group may have 1,024 threads, and not just kThreads.
  bool large_groups = false;
};

inline constexpr int kThreads = 256;

/// Work-groups, and the threads of each.
struct Grid {
  std::int64_t x;
  std::int64_t y;
  /// The work before it must end before the kernel starts, not only before its begin_kernel().
  bool after_all = false;
  int threads = kThreads;
};

inline constexpr std::size_t kMaxBuffers = 32;

/// A compiled kernel. Threads may launch it at once.
class Function {
 public:
  virtual ~Function() = default;
  /// The kernel takes one struct, and then buffers.
  virtual void launch(Queue& queue, Grid grid, std::span<const std::byte> arguments,
                      std::span<void* const> buffers) const = 0;
};

class GpuBackend : public Backend {
 public:
  GpuBackend(DeviceKind kind, int index, std::int64_t memory_bytes, Traits traits)
      : Backend(kind, index, memory_bytes / 8), traits_(traits) {}

  const Traits& traits() const { return traits_; }
  KernelLibrary& library() { return library_; }
  Staging& staging() { return staging_; }
  std::unique_ptr<Executable> compile(const Plan& plan) final;

  /// Throws in a child forked after the driver was loaded, where it would hang.
  virtual void check_usable() const = 0;

  /// All that a binary depends on, apart from the kernel text.
  virtual std::string compiler_identity() const = 0;
  /// Compiles kernel text, which lacks only the prelude, to a binary.
  virtual std::string build(const std::string& text) = 0;
  /// Throws DeviceError if the driver rejects the binary.
  virtual std::unique_ptr<Function> load(const std::string& binary, const KernelSource& source) = 0;

  /// Page-locked host memory, which is never freed.
  virtual void* allocate_pinned(std::int64_t bytes) = 0;
  virtual void copy_from_pinned(Queue& queue, Address target, const void* source,
                                std::int64_t bytes) = 0;

 private:
  Traits traits_;
  KernelLibrary library_{*this};
  Staging staging_{*this};
};

class GpuQueue : public Queue {
 public:
  using Queue::Queue;
  void upload(Address target, const void* source, std::int64_t bytes) final {
    static_cast<GpuBackend&>(backend()).staging().upload(*this, target, source, bytes);
  }
};

}  // namespace foveal::gpu
