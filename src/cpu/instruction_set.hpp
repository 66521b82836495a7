#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace foveal::cpu {

enum class InstructionSet : std::uint8_t { scalar, neon, avx2, avx512 };
inline constexpr std::array<std::string_view, 4> kInstructionSetNames{"scalar", "neon", "avx2",
                                                                      "avx512"};

/// The best that this CPU has, or the one that FOVEAL_CPU_ISA names.
InstructionSet instruction_set();

/// Targets that were not built are null, and are never chosen.
template <class Function, class... Others>
Function* choose(Function* scalar, Others... others) {
  return std::array<Function*, 4>{scalar, others...}[static_cast<int>(instruction_set())];
}

}  // namespace foveal::cpu
