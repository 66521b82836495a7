#include "gpu/kernel_library.hpp"

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/fail.hpp"
#include "gpu/disk_cache.hpp"
#include "gpu/embedded.hpp"
#include "gpu/gpu_backend.hpp"

namespace foveal {
namespace gpu {
namespace {

std::atomic<std::int64_t> compiled = 0;
std::atomic<std::int64_t> loaded = 0;

std::string assemble(const KernelSource& source) {
  std::string text = fmt::format("#define THREADS {}\n{}",
                                 source.threads != 0 ? source.threads : kThreads, source.options);
  for (const char* helpers : {"kernels/layout.h", "kernels/instructions.h", "kernels/elements.h",
                              "kernels/lookup.h", "kernels/mosaic_pixel.h"}) {
    text += embedded_file(helpers);
  }
  for (const std::string* formula : source.formulas) text += *formula;
  text += source.programs;
  for (const std::string_view file : source.files) text += embedded_file(file);
  return text;
}

void dump(const std::string& entry, const std::string& text) {
  const char* folder = std::getenv("FOVEAL_DUMP_KERNELS");
  if (folder == nullptr) return;
  const std::string name = fmt::format("{}_{:016x}.h", entry, std::hash<std::string>()(text));
  std::ofstream(std::filesystem::path(folder) / name) << text;
}

}  // namespace

struct KernelLibrary::Entry {
  std::mutex mutex;
  std::unique_ptr<Function> function;
  std::atomic<bool> made = false;
};

KernelLibrary::KernelLibrary(GpuBackend& backend) : backend_(backend) {}
KernelLibrary::~KernelLibrary() = default;

KernelLibrary::Entry& KernelLibrary::entry_for(const KernelSource& source) {
  backend_.check_usable();
  const std::lock_guard lock(mutex_);
  auto& slot =
      entries_[source.entry + std::to_string(source.threads) + source.options + source.programs];
  if (!slot) slot = std::make_unique<Entry>();
  return *slot;
}

const Function& KernelLibrary::get(const KernelSource& source) {
  Entry& entry = entry_for(source);
  const std::lock_guard lock(entry.mutex);
  if (!entry.function) entry.function = make(source);
  entry.made = true;
  return *entry.function;
}

std::future<const Function*> KernelLibrary::get_soon(KernelSource source) {
  // With both, it takes a thread if it can get one.
  const auto either = std::launch::async | std::launch::deferred;
  const auto policy = entry_for(source).made ? std::launch::deferred : either;
  return std::async(policy, [this, source = std::move(source)] { return &get(source); });
}

std::unique_ptr<Function> KernelLibrary::make(const KernelSource& source) {
  const std::string text = assemble(source);
  dump(source.entry, text);
  const std::string key = backend_.compiler_identity() + text;
  const DiskCache cache;
  if (const auto binary = cache.read(key)) {
    try {
      std::unique_ptr<Function> function = backend_.load(*binary, source);
      ++loaded;
      return function;
    } catch (const DeviceError&) {
      // A binary that the driver rejects is a miss.
    }
  }
  const std::string binary = backend_.build(text);
  ++compiled;
  cache.write(key, binary);
  return backend_.load(binary, source);
}

}  // namespace gpu

CacheStats cache_stats() { return {gpu::compiled, gpu::loaded}; }

}  // namespace foveal
