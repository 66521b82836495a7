// Long arithmetic on a single byte has only 256 outcomes, which are quicker looked up.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plan/plan.hpp"

namespace foveal::cpu {

struct Tabulated {
  /// Its lookups in table k below have the input `~k`.
  Program program;
  /// For each table, the program that makes an entry from its only input.
  std::vector<Program> entries;
};

/// Nothing if no table is worth it.
std::optional<Tabulated> tabulate(const Program& program, std::span<const Uniform> uniforms);

}  // namespace foveal::cpu
