// NumPy's rules for the shape and type of a result, for operands that are tensors or numbers.
#pragma once

#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/value_range.hpp"
#include "ops/arguments.hpp"
#include "ops/formula.hpp"

namespace foveal::ops {

/// The value type of a formula that exists for integers and for floats.
template <bool kFloat, class Int, class Float>
using Either = std::conditional_t<kFloat, Float, Int>;

template <template <bool> class F>
const Formula& either(bool floats) {
  return floats ? formula<F<true>>() : formula<F<false>>();
}

/// The optional parameter that sets a result's type.
Parameter dtype_parameter();

inline NodeRef integer(double value) { return constant(value, DType::int32); }

class Operands {
 public:
  using Names = std::initializer_list<std::string_view>;

  /// `names` decide the type and the shape. A `mask` counts for the shape only.
  Operands(const Call& call, Names names, std::string_view mask = {});

  /// The promoted type.
  DType type() const { return type_; }
  /// The call's `dtype`, or else `fallback`.
  DType dtype_or(DType fallback) const;
  /// The type of a sum or a product, in which bools count as uint8.
  DType sum_type() const { return dtype_or(type_ == DType::boolean ? DType::uint8 : type_); }
  /// The type of a result that is no whole number.
  DType real_type() const { return dtype_or(is_float(type_) ? type_ : DType::float32); }
  /// Whether a result of `dtype` takes float arithmetic.
  bool needs_floats(DType dtype) const { return is_float(type_) || is_float(dtype); }
  /// What no element of an integer operand exceeds in size.
  double bound(std::string_view name) const;

  /// An operand at the result's shape. Numbers become `wide`, which is int32 or float32.
  NodeRef node(std::string_view name, DType wide) const;
  /// A parameter of kind `values`, at the result's shape.
  NodeRef parameter(std::string_view name, double fallback) const;
  /// `formula` over the operands and then `parameters`.
  NodeRef apply(const Formula& formula, DType dtype,
                const std::vector<NodeRef>& parameters = {}) const;

 private:
  void find_type();
  void find_shape(const std::vector<std::string_view>& names);
  NodeRef aligned(const NodeRef& tensor) const;

  const Call& call_;
  std::vector<std::string_view> names_;
  DType type_ = DType::boolean;
  /// Has the result's shape.
  Node like_;
};

}  // namespace foveal::ops
