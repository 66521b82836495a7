// A formula is per-pixel arithmetic, written once for all back ends:
//
//   struct Blend {
//     static constexpr std::string_view kName = "blend";  // unique, as kernels call it by this
//     static constexpr int kPixelInputs = 2;              // the rest are parameters
//     template <class Int, class Float>
//     FOVEAL_FORMULA Float apply(Float a, Float b, Float weight) { return fma(b - a, weight, a); }
//   };
//
// Int has + - * (which wrap), & | ^, << and >> by a constant, min, max, == and <. Float has
// + - * /, sqrt, fma, ==, < and <=. Comparisons give masks, with & | ! and select(mask, a, b).
// Between them are to_float, truncate (whose value must fit), round_to_int (half to even,
// saturated, NaN to 0), float_bits and bits_float. Literals are int or float. short_product(a, b)
// is a quicker a * b for factors that fit int16.
//
// It may return a std::array for several results. Two optional promises make its CPU code smaller
// and faster: `kBytesOnly`, that pixels and results are always uint8; and `kNumbersOnly`, that each
// parameter is always one number. A formula that is long, or seldom meets bytes, saves build time
// with `kWideOnly`: bytes are then converted in passes of their own. One of integers that
// sets `kKeepsRange` runs in lanes as narrow as its pixels: it only compares, selects and combines
// bits, but for a last + or - that may saturate. With both promises and only integers,
// `kOftenPaired` hints that two neighbours often differ in the first input alone. One that returns
// its input says so with `kOnlyConverts`. Two more hints each add a copy of the CPU's code:
// `kOftenNumbers`, that parameters are often one number each, and `kOftenShort`, that pixels and
// results are often all uint16 or all int16.
#pragma once

#include <type_traits>
#include <utility>

#include "cpu/stage.hpp"
#include "gpu/traced.hpp"
#include "ops/signature.hpp"
#include "plan/formula.hpp"

#define FOVEAL_FORMULA [[gnu::always_inline]] static inline

namespace foveal {

template <class F>
const Formula& formula();

namespace detail {

template <class F>
struct OfNumbers : F {
  static constexpr bool kNumbersOnly = true;
};

template <class T>
constexpr DType kTypeOf = std::is_same_v<T, traced::Int> ? DType::int32 : DType::float32;

template <class F, class Shape, std::size_t... I>
Formula describe_formula(std::index_sequence<I...> /*inputs*/) {
  static_assert(Shape::kInputs + Shape::kResults <= kMaxFormulaValues);
  const auto text = []() -> const std::string& {
    static const std::string function = [] {
      traced::Function traced(F::kName);
      const std::tuple inputs{traced.input<typename Shape::template Input<I>>()...};
      const std::array<typename Shape::Result, Shape::kResults> results{
          F::template apply<traced::Int, traced::Float>(std::get<I>(inputs)...)};
      for (const auto& result : results) traced.result(result);
      return traced.text();
    }();
    return function;
  };
  const Formula* of_numbers = nullptr;
  if constexpr (Shape::kOftenNumbers && !Shape::kNumbersOnly) of_numbers = &formula<OfNumbers<F>>();
  return {F::kName,
          {kTypeOf<typename Shape::template Input<I>>...},
          std::vector(Shape::kResults, kTypeOf<typename Shape::Result>),
          F::kPixelInputs,
          Shape::kNumbersOnly,
          Shape::kOnlyConverts,
          cpu::stage_for<F>,
          cpu::short_stage_for<F>,
          cpu::narrow_stage_for<F>,
          cpu::streaming_stage_for<F>,
          text,
          of_numbers};
}

}  // namespace detail

template <class F>
const Formula& formula() {
  using Shape = Signature<F, traced::Int, traced::Float>;
  static const Formula described =
      detail::describe_formula<F, Shape>(std::make_index_sequence<Shape::kInputs>());
  return described;
}

}  // namespace foveal
