#pragma once

#include <array>
#include <cstddef>
#include <tuple>

namespace foveal {
namespace detail {

template <class T>
struct ResultsOf {
  using Result = T;
  static constexpr std::size_t kResults = 1;
};

template <class T, std::size_t N>
struct ResultsOf<std::array<T, N>> {
  using Result = T;
  static constexpr std::size_t kResults = N;
};

template <class Function>
struct SignatureOf;

template <class Returned, class... Parameters>
struct SignatureOf<Returned (*)(Parameters...)> : ResultsOf<Returned> {
  static constexpr std::size_t kInputs = sizeof...(Parameters);
  template <std::size_t I>
  using Input = std::tuple_element_t<I, std::tuple<Parameters...>>;
};

}  // namespace detail

/// The inputs and results of formula `F` over the given value types. See ops/formula.hpp.
template <class F, class Int, class Float>
struct Signature : detail::SignatureOf<decltype(&F::template apply<Int, Float>)> {
  static constexpr bool kBytesOnly = requires { F::kBytesOnly; };
  static constexpr bool kWideOnly = requires { F::kWideOnly; };
  static constexpr bool kNumbersOnly = requires { F::kNumbersOnly; };
  static constexpr bool kOftenPaired = requires { F::kOftenPaired; };
  static constexpr bool kOftenNumbers = requires { F::kOftenNumbers; };
  static constexpr bool kOftenShort = requires { F::kOftenShort; };
  static constexpr bool kOnlyConverts = requires { F::kOnlyConverts; };
  static constexpr bool kKeepsRange = requires { requires F::kKeepsRange; };
};

}  // namespace foveal
