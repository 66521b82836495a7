// Steps of formulas that a GPU takes by a shorter way, to the same bits.
#pragma once

#include <numeric>
#include <type_traits>
#include <vector>

#include "gpu/fixed_tables.hpp"
#include "ops/formula.hpp"

namespace foveal::ops {

/// The formula `F` of one Int from 0 to F::kEntries - 1, whose result has at most 16 bits. The CPU
/// computes it, which vectorises; a GPU may look it up in a table that the CPU filled.
template <class F, class Float, class Int>
FOVEAL_FORMULA Int tabulated(Int index) {
  Int computed = F::template apply<Int, Float>(index);
  if constexpr (std::is_same_v<Int, traced::Int>) {
    static_assert(F::kEntries % kStageBlock == 0);
    std::vector<int> entries(F::kEntries);
    std::iota(entries.begin(), entries.end(), 0);
    void* array = entries.data();
    cpu::stage_for<F>(false, false)(&array, &array, F::kEntries);
    const std::string table = gpu::declare_fixed_table(F::kName, entries);
    computed = Int(traced::Function::statement(
        Int::kType, "FIXED_ENTRY(" + table + ", " + index.text + ", " + computed.text + ")"));
  }
  return computed;
}

/// a / b, where each is a whole number of at most 2^31 in size.
template <class Float>
FOVEAL_FORMULA Float divide_whole(Float a, Float b) {
  if constexpr (std::is_same_v<Float, traced::Float>) {
    return Float(
        traced::Function::statement(Float::kType, "divide_whole(" + a.text + ", " + b.text + ")"));
  } else {
    return a / b;
  }
}

}  // namespace foveal::ops
