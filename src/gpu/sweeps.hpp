// What the launches of the patterns that sum or count share.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "core/fail.hpp"
#include "gpu/pattern_launch.hpp"

namespace foveal::gpu::sweeps {

/// Counters for a sixth of uint16's values, rounded up. They fit the usual 48 KiB of local memory.
inline constexpr int kSixthBytes = 44 << 10;

template <class T>
std::string option(std::string_view name, const T& value) {
  return fmt::format("#define {} {}\n", name, value);
}

inline void require_float64(const Traits& traits, bool needed) {
  if (needed && !traits.float64) {
    fail<DeviceUnavailable>("this device has no float64, which these statistics need; use another");
  }
}

inline std::int64_t most_pixels(const Kernel& kernel) {
  std::int64_t most = 0;
  for (const Extent& size : kernel.extents) most = std::max(most, size.width * size.height);
  return most;
}

}  // namespace foveal::gpu::sweeps
