#include "gpu/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <cstdlib>

#include "core/fail.hpp"
#include "core/fork.hpp"

namespace foveal::gpu {

SharedLibrary::SharedLibrary(const std::string& what, const char* setting,
                             std::vector<std::string> candidates)
    : what_(what), forks_(fork_count()) {
  const char* chosen = std::getenv(setting);
  if (chosen != nullptr && *chosen != '\0') candidates = {chosen};
  std::vector<std::string> problems;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_ != nullptr) {
      path_ = candidate;
      return;
    }
    const std::string problem = dlerror();
    const bool absent =
        problem.starts_with(candidate) && problem.find("No such file") != std::string::npos;
    problems.push_back(absent ? candidate : problem);
  }
  fail<DeviceUnavailable>("{} was not found (tried {}); install it, or set {} to its path", what,
                          fmt::join(problems, ", "), setting);
}

void* SharedLibrary::symbol(const char* name, bool required) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr && required) {
    fail<DeviceUnavailable>("{} ({}) is too old: it lacks {}", what_, path_, name);
  }
  return address;
}

bool SharedLibrary::inherited() const { return forks_ != fork_count(); }

void SharedLibrary::check_own_process() const {
  if (!inherited()) return;
  fail<DeviceUnavailable>(
      "{} cannot be used in a process forked after it was loaded; start workers "
      "with 'spawn', or use the CPU in them",
      what_);
}

}  // namespace foveal::gpu
