#pragma once

#include <vector>

#include "foveal/tensor.hpp"

namespace foveal::cli {

/// RGB images on the CPU.
struct BeforeAfter {
  Tensor before;
  Tensor after;
};

/// One picture with a row per pair. Each `before` is scaled to fit, and every `after` has one size.
Tensor side_by_side(const std::vector<BeforeAfter>& rows);

}  // namespace foveal::cli
