// Stages that look bytes up in tables of 256 entries.
#pragma once

#include "plan/formula.hpp"

namespace foveal::cpu {

inline constexpr int kByteValues = 256;

/// Its inputs are the table and the indices. The table is aligned, and has the first byte of each
/// entry, then the second, and so on. Null if this CPU fetches such entries faster one by one.
Stage byte_lookup(int entry_size);

}  // namespace foveal::cpu
