// Steps of formulas that a device takes by a shorter way, to the same bits.
#pragma once

#include <numeric>
#include <type_traits>
#include <vector>

#include "gpu/fixed_tables.hpp"
#include "ops/formula.hpp"

namespace foveal::ops {

/// The results of the formula `F` for 0 to F::kEntries - 1.
template <class F>
[[gnu::noinline]] const std::vector<int>& entries_of() {
  static_assert(F::kEntries % kStageBlock == 0);
  static const auto& entries = *[] {
    auto* made = new std::vector<int>(F::kEntries);
    std::iota(made->begin(), made->end(), 0);
    void* array = made->data();
    cpu::stage_for<F>(false, false)(&array, &array, F::kEntries);
    return made;
  }();
  return entries;
}

/// The formula `F` of one Int from 0 to F::kEntries - 1, whose result has at most 16 bits. A GPU
/// may look it up in a table that the CPU filled. So does the CPU if F has `kLong`, which says that
/// it takes longer than a gather: some 25 steps.
template <class F, class Float, class Int>
FOVEAL_FORMULA Int tabulated(Int index) {
  if constexpr (std::is_same_v<Int, traced::Int>) {
    const Int computed = F::template apply<Int, Float>(index);
    const std::string table = gpu::declare_fixed_table(F::kName, entries_of<F>());
    return Int(traced::Function::statement(
        Int::kType, "FIXED_ENTRY(" + table + ", " + index.text + ", " + computed.text + ")"));
  } else if constexpr (requires { F::kLong; }) {
    static const int* const entries = entries_of<F>().data();
    return entry_of(entries, index);
  } else {
    return F::template apply<Int, Float>(index);
  }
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
