#include "foveal/device.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/backend.hpp"
#include "core/fail.hpp"
#include "core/storage.hpp"

namespace foveal {
namespace {

constexpr std::array<std::string_view, 3> kKindNames{"cpu", "cuda", "opencl"};
constexpr std::array kGpuKinds{DeviceKind::cuda, DeviceKind::opencl};

std::string_view name_of(DeviceKind kind) { return kKindNames[static_cast<int>(kind)]; }

const Discovery& discover(DeviceKind kind) {
  static const Discovery cpu{{&cpu_backend()}, ""};
  if (kind == DeviceKind::cpu) return cpu;
  return kind == DeviceKind::cuda ? discover_cuda() : discover_opencl();
}

Device parse_device(std::string_view name) {
  const std::size_t colon = std::min(name.find(':'), name.size());
  const auto* kind = std::find(kKindNames.begin(), kKindNames.end(), name.substr(0, colon));
  int index = 0;
  bool valid = kind != kKindNames.end();
  if (colon < name.size()) {
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + colon + 1, end, index);
    valid = valid && parsed.ec == std::errc() && parsed.ptr == end;
  }
  if (!valid) fail("a device is 'cpu', 'cuda', 'cuda:N', 'opencl' or 'opencl:N', got '{}'", name);
  return {static_cast<DeviceKind>(kind - kKindNames.begin()), index};
}

struct InUse {
  std::mutex& mutex = new_fork_safe_mutex();
  std::vector<std::pair<Backend*, int>> backends;  // with the fork count at first use
};

InUse& in_use() {
  static auto& list = *new InUse;
  return list;
}

}  // namespace

Backend::Backend(DeviceKind kind, int index, std::int64_t cache_limit)
    : kind_(kind),
      index_(index),
      name_(kind == DeviceKind::cpu ? "cpu" : fmt::format("{}:{}", name_of(kind), index)),
      pool_(*this, cache_limit) {}

Device::Device() : backend_(&cpu_backend()) {}

Device::Device(std::string_view name) : Device(parse_device(name)) {}

Device::Device(DeviceKind kind, int index) {
  const Discovery& found = discover(kind);
  if (found.backends.empty()) {
    fail<DeviceUnavailable>("{}:{} is not available: {}", name_of(kind), index, found.problem);
  }
  if (index < 0 || index >= std::ssize(found.backends)) {
    fail<DeviceUnavailable>("{}:{} is not available: the last such device here is {}",
                            name_of(kind), index, found.backends.back()->name());
  }
  backend_ = found.backends[index];
}

DeviceKind Device::kind() const { return backend_->kind(); }
int Device::index() const { return backend_->index(); }
const std::string& Device::name() const { return backend_->name(); }
std::string Device::description() const { return backend_->description(); }

std::vector<Device> devices() {
  std::vector<Device> all{Device()};
  for (const DeviceKind kind : kGpuKinds) {
    for (Backend* backend : discover(kind).backends) all.emplace_back(*backend);
  }
  return all;
}

Device fastest_device() {
  for (const DeviceKind kind : kGpuKinds) {
    for (Backend* backend : discover(kind).backends) {
      if (backend->is_gpu()) return Device(*backend);
    }
  }
  return {};
}

std::vector<MissingBackend> missing_backends() {
  std::vector<MissingBackend> missing;
  for (const DeviceKind kind : kGpuKinds) {
    const Discovery& found = discover(kind);
    if (found.backends.empty()) missing.push_back({std::string(name_of(kind)), found.problem});
  }
  return missing;
}

void note_in_use(Backend& backend) {
  InUse& list = in_use();
  const std::lock_guard lock(list.mutex);
  list.backends.emplace_back(&backend, fork_count());
}

void synchronize() {
  InUse& list = in_use();
  std::unique_lock lock(list.mutex);
  const auto backends = list.backends;
  lock.unlock();
  // First too, so that the wait covers the users of what that frees.
  release_finished();
  for (const auto& [backend, forks] : backends) {
    if (forks == fork_count()) backend->synchronize();
  }
  release_finished();
}

MemoryStats memory_stats(Device device) { return device.backend().pool().stats(); }

void set_memory_cache_limit(Device device, std::int64_t bytes) {
  if (bytes < 0) fail("set_memory_cache_limit: bytes must not be negative, got {}", bytes);
  device.backend().pool().set_cache_limit(bytes);
}

}  // namespace foveal
