// The images and the mask that a statistic is taken of.
#pragma once

#include <vector>

#include "ops/arguments.hpp"

namespace foveal::ops {

/// The parameter `mask`.
Parameter mask_parameter();

/// What min_max gives for `images`, for other operators to build on.
std::vector<NodeRef> extremes_of(const NodeRef& images);

/// The parameter `x`, in a type that the reduce, histogram and scan patterns take.
class Measured {
 public:
  explicit Measured(const Call& call);

  const Images& images() const { return images_; }
  const NodeRef& node() const { return node_; }
  std::int64_t batch() const { return node_->shape()[0]; }
  int channels() const { return images_.channels(); }
  std::int64_t most_pixels() const;
  void require_pixels() const;

  /// The images, and then the call's mask at their shape if it has one.
  std::vector<NodeRef> with_mask(const Call& call) const;
  /// `result`, whose axis 0 is the batch, with just the batch and channel axes that `x` has, and
  /// then `last_axis` if that is not -1.
  NodeRef restore(const NodeRef& result, int channel_axis, int last_axis = -1) const;

 private:
  NodeRef given_;
  Images images_;
  NodeRef node_;
};

}  // namespace foveal::ops
