// Checks and conversions that operators share.
#pragma once

#include <initializer_list>
#include <string_view>

#include "plan/operator.hpp"

namespace foveal::ops {

using Kind = Parameter::Kind;

/// The types that arithmetic reads and writes.
inline constexpr std::array kNumberTypes{DType::uint8,    DType::int8,   DType::uint16,
                                         DType::int16,    DType::int32,  DType::float16,
                                         DType::bfloat16, DType::float32};

void require_type(std::string_view name, DType type, std::span<const DType> allowed);

/// An image, a batch or a list, as (N, H, W, C).
class Images {
 public:
  /// Refuses other shapes, saying how to get this one.
  Images(std::string_view name, const NodeRef& given);

  const NodeRef& node() const { return node_; }
  int channels() const { return static_cast<int>(node_->shape()[3]); }
  /// `result`, of shape (N, H, W, C), with the axes that the input had. With `drop_gray`, one
  /// image of one channel is (H, W) whatever the input was.
  NodeRef restore(const NodeRef& result, bool drop_gray = false) const;

 private:
  NodeRef node_;
  int rank_;
};

/// An image side: 1 to kMaxImageSide.
std::int64_t side(const Call& call, std::string_view name);

/// A parameter of kind `values` as a float32 number, or as a tensor of any number type, at its own
/// shape, which broadcasts to that of `x`. An absent one is `fallback`.
NodeRef values(const Call& call, std::string_view name, const Node& x, double fallback);

/// formula's results over `x` and parameters from values().
std::vector<NodeRef> apply_with(const Formula& formula, const NodeRef& x,
                                const std::vector<NodeRef>& parameters, DType dtype);

/// The number `value` as a plane of `dtype`, for merge().
NodeRef fill(double value, DType dtype);

/// `x` as `dtype`: half to even, saturated.
NodeRef cast(const NodeRef& x, DType dtype);

}  // namespace foveal::ops
