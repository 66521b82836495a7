#pragma once

#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace foveal::gpu {

class Function;
class GpuBackend;

/// What makes one kernel: generated text, and the embedded files around it.
struct KernelSource {
  std::string entry;
  /// Comes first. Formulas aside, it holds all that varies between kernels of one entry.
  std::string options;
  /// Come after the shared helpers, and then `programs`.
  std::vector<const std::string*> formulas;
  std::string programs;
  std::vector<std::string_view> files;
  /// Of a work-group, if not kThreads.
  int threads = 0;
  /// Local memory that each launch adds. It follows from `options`.
  int large_arena_bytes = 0;
};

/// A device's kernels, each built on first use or read from the disk cache.
class KernelLibrary {
 public:
  explicit KernelLibrary(GpuBackend& backend);
  ~KernelLibrary();

  /// Different kernels compile in parallel; callers of the same one wait for one compile.
  const Function& get(const KernelSource& source);

  /// The same, but on a thread of its own if the kernel has yet to be made.
  std::future<const Function*> get_soon(KernelSource source);

 private:
  struct Entry;
  Entry& entry_for(const KernelSource& source);
  std::unique_ptr<Function> make(const KernelSource& source);

  GpuBackend& backend_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::unique_ptr<Entry>> entries_;
};

}  // namespace foveal::gpu
