// A minimum or maximum of floats is one of integers between two steps. As passes of their own they
// would take as long as a small filter, so its rows take them over.
#pragma once

#include "plan/stencil/stencil.hpp"

namespace foveal::cpu {

struct OrderedKernel {
  /// Without the steps that are taken over.
  Kernel kernel;
  /// Whether the first filter is then given floats, and whether the last gives them.
  bool reads_floats = false;
  bool writes_floats = false;
};

OrderedKernel take_over_ordering(Kernel kernel, const stencil::Chain& chain);

}  // namespace foveal::cpu
