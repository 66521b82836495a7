// What the kernels of a minimum or maximum are told about its mask.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/stencil/filter.hpp"

namespace foveal::gpu {

/// See kernels/stencil/masked.h.
struct MaskParts {
  std::string steps;
  int count = 0;
  std::vector<int> rows;
};
MaskParts parts_of(const stencil::Filter& filter);

/// A vertical run of a mask, and where it starts in a staged piece.
struct Chord {
  int byte;
  int length;
};
/// Appends one piece's constants for kernels/stencil/chords.h.
void add_levels(std::vector<std::uint32_t>& program, std::vector<Chord> chords, int pitch,
                int phases);

}  // namespace foveal::gpu
