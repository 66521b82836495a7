// Include before any Highway header: it picks the instruction sets that are built.
#pragma once

// Below AVX2, Highway's MulAdd is unfused and its float16 truncates, which would change pixels.
// The scalar target stands in there, with its own code for both.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_SCALAR))
#define HWY_BROKEN_EMU128 1
#define HWY_COMPILE_ALL_ATTAINABLE

#include "cpu/instruction_set.hpp"

/// The address of the per-target function `name` for this CPU.
#define FOVEAL_DISPATCH(name)                                                                    \
  ::foveal::cpu::choose(HWY_CHOOSE_FALLBACK(name), HWY_CHOOSE_NEON(name), HWY_CHOOSE_AVX2(name), \
                        HWY_CHOOSE_AVX3(name))
