#pragma once

#include <memory>

#include "cpu/strips.hpp"

namespace foveal::cpu {

/// Less work than this, in bytes moved, is not worth another thread.
inline constexpr std::int64_t kTaskBytes = 1 << 17;

/// One kernel of a plan, ready to run. The kernel must outlive it.
class Pattern {
 public:
  virtual ~Pattern() = default;
  virtual void run(const Memory& memory) const = 0;
};

std::unique_ptr<Pattern> make_map(const Kernel& kernel);
std::unique_ptr<Pattern> make_resample(const Kernel& kernel);

}  // namespace foveal::cpu
