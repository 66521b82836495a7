// Whether a call's outputs share memory with its inputs, or with themselves.
#pragma once

#include <cstdint>
#include <utility>

#include "foveal/tensor.hpp"

namespace foveal {

/// The bytes that a tensor spans, gaps included. It borrows the tensor.
class Reach {
 public:
  /// A byte, comparable across tensors: OpenCL buffers are address spaces of their own.
  using Position = std::pair<const void*, std::uintptr_t>;

  explicit Reach(const Tensor& tensor);

  /// What lies between the images of a list does not count.
  bool meets(const Reach& other) const {
    return first_ < other.last_ && other.first_ < last_ && parts_meet(other);
  }

 private:
  bool parts_meet(const Reach& other) const;

  const Tensor* tensor_;
  Position first_;
  Position last_;
};

/// Whether both are single tensors whose first elements coincide.
bool start_together(const Tensor& a, const Tensor& b);

/// Whether some element of a tensor, or of an image of a list, has several indices.
bool repeats_elements(const Tensor& tensor);

}  // namespace foveal
