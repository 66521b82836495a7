#include "cpu/highway.hpp"

#include <hwy/targets.h>

#include <cstdlib>

#include "core/fail.hpp"

namespace foveal::cpu {
namespace {

InstructionSet detect() {
  constexpr std::array<std::int64_t, 5> kTargets{HWY_SCALAR, HWY_NEON, HWY_AVX2, HWY_AVX3,
                                                 HWY_AVX3_DL};
  std::int64_t usable = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_SCALAR;
#if HWY_ARCH_X86
  if ((usable & HWY_AVX3) != 0 && __builtin_cpu_supports("avx512vbmi")) usable |= HWY_AVX3_DL;
#endif
  const char* setting = std::getenv("FOVEAL_CPU_ISA");
  const std::string_view wanted = setting ? setting : "";
  for (int i = kTargets.size() - 1; i >= 0; --i) {
    if ((usable & kTargets[i]) != 0 && (wanted.empty() || wanted == kInstructionSetNames[i])) {
      return static_cast<InstructionSet>(i);
    }
  }
  fail<DeviceUnavailable>(
      "FOVEAL_CPU_ISA is '{}', which this CPU lacks; the names are scalar, "
      "neon, avx2, avx512 and avx512vbmi",
      wanted);
}

}  // namespace

InstructionSet instruction_set() {
  static const InstructionSet chosen = detect();
  return chosen;
}

}  // namespace foveal::cpu
