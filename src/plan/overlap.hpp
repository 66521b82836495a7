// Whether a call's outputs share memory with its inputs, or with themselves.
#pragma once

#include "foveal/tensor.hpp"

namespace foveal {

/// Whether the bytes that the two span, gaps included, meet.
bool may_overlap(const Tensor& a, const Tensor& b);

/// Whether both are single tensors whose first elements coincide.
bool start_together(const Tensor& a, const Tensor& b);

/// Whether some element of a tensor, or of an image of a list, has several indices.
bool repeats_elements(const Tensor& tensor);

}  // namespace foveal
