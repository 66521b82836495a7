// Tensor's operators, with a tensor, a number or Values on the other side.
#pragma once

#include <concepts>

#include "foveal/elementwise.hpp"

namespace foveal {

template <class A, class B>
concept TensorOperands = (std::same_as<A, Tensor> && std::convertible_to<B, Values>) ||
                         (std::same_as<B, Tensor> && std::convertible_to<A, Values>);

#define FOVEAL_OPERATOR(symbol, result)            \
  template <class A, class B>                      \
    requires TensorOperands<A, B>                  \
  Tensor operator symbol(const A& a, const B& b) { \
    return result;                                 \
  }

FOVEAL_OPERATOR(+, add(a, b))
FOVEAL_OPERATOR(-, subtract(a, b))
FOVEAL_OPERATOR(*, multiply(a, b))
FOVEAL_OPERATOR(/, divide(a, b))
FOVEAL_OPERATOR(&, bitwise_and(a, b))
FOVEAL_OPERATOR(|, bitwise_or(a, b))
FOVEAL_OPERATOR(^, bitwise_xor(a, b))
FOVEAL_OPERATOR(==, compare(a, b, Comparison::eq))
FOVEAL_OPERATOR(!=, compare(a, b, Comparison::ne))
FOVEAL_OPERATOR(<, compare(a, b, Comparison::lt))
FOVEAL_OPERATOR(<=, compare(a, b, Comparison::le))
FOVEAL_OPERATOR(>, compare(a, b, Comparison::gt))
FOVEAL_OPERATOR(>=, compare(a, b, Comparison::ge))

#undef FOVEAL_OPERATOR

inline Tensor operator-(const Tensor& x) { return multiply(x, -1); }
inline Tensor operator~(const Tensor& x) { return bitwise_not(x); }

}  // namespace foveal
