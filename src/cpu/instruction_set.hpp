#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace foveal::cpu {

/// The last runs the code of the one before, but for a few routines.
enum class InstructionSet : std::uint8_t { scalar, neon, avx2, avx512, avx512vbmi };
inline constexpr std::array<std::string_view, 5> kInstructionSetNames{"scalar", "neon", "avx2",
                                                                      "avx512", "avx512vbmi"};

/// The best that this CPU has, or the one that FOVEAL_CPU_ISA names.
InstructionSet instruction_set();

/// Whether permute_bytes() may be called.
inline bool permutes_bytes() { return instruction_set() == InstructionSet::avx512vbmi; }

/// Targets that were not built are null, and are never chosen.
template <class Function, class... Others>
Function* choose(Function* scalar, Others... others) {
  return std::array<Function*, 4>{scalar,
                                  others...}[std::min(static_cast<int>(instruction_set()), 3)];
}

}  // namespace foveal::cpu
