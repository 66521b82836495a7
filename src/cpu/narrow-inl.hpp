// Runs a formula in lanes of 8 or 16 bits. See kKeepsRange in ops/formula.hpp.
#if defined(FOVEAL_CPU_NARROW_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_NARROW_INL
#undef FOVEAL_CPU_NARROW_INL
#else
#define FOVEAL_CPU_NARROW_INL
#endif

#include <array>
#include <type_traits>
#include <utility>

#include "cpu/prefetch.hpp"
#include "cpu/vectors-inl.hpp"
#include "ops/signature.hpp"
#include "plan/formula.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {

template <class T>
struct Narrow {
  using Tag = hn::ScalableTag<T>;
  Narrow(hn::Vec<Tag> vector) : v(vector) {}
  template <std::same_as<int> Number>
  Narrow(Number value) : v(hn::Set(Tag(), static_cast<T>(value))) {}
  hn::Vec<Tag> v;
};

template <class T>
struct NarrowMask {
  hn::Mask<hn::ScalableTag<T>> m;
};

/// A Narrow, or a literal.
template <class T>
using Other = std::type_identity_t<Narrow<T>>;
// NOLINTBEGIN(bugprone-macro-parentheses): `Result` is a template
#define FOVEAL_NARROW(Result, name, function)      \
  template <class T>                               \
  inline Result<T> name(Narrow<T> a, Other<T> b) { \
    return {hn::function(a.v, b.v)};               \
  }
FOVEAL_NARROW(Narrow, operator+, SaturatedAdd)
FOVEAL_NARROW(Narrow, operator-, SaturatedSub)
FOVEAL_NARROW(Narrow, operator&, And)
FOVEAL_NARROW(Narrow, operator|, Or)
FOVEAL_NARROW(Narrow, operator^, Xor)
FOVEAL_NARROW(Narrow, min, Min)
FOVEAL_NARROW(Narrow, max, Max)
FOVEAL_NARROW(NarrowMask, operator==, Eq)
FOVEAL_NARROW(NarrowMask, operator<, Lt)
#undef FOVEAL_NARROW  // NOLINTEND(bugprone-macro-parentheses)

template <class T>
inline NarrowMask<T> operator|(NarrowMask<T> a, NarrowMask<T> b) {
  return {hn::Or(a.m, b.m)};
}

template <class T>
inline Narrow<T> select(NarrowMask<T> mask, Other<T> a, Other<T> b) {
  return hn::IfThenElse(mask.m, a.v, b.v);
}

/// Saturates.
template <class T, class Result>
HWY_INLINE void store_as(Narrow<T> value, Result* to) {
  const hn::Rebind<Result, hn::ScalableTag<T>> tag;
  if constexpr (std::is_same_v<T, Result>) {
    hn::StoreU(value.v, tag, to);
  } else {
    if constexpr (std::is_unsigned_v<T>) value = min(value, 255);
    hn::StoreU(hn::DemoteTo(tag, hn::BitCast(hn::ScalableTag<std::int16_t>(), value.v)), tag, to);
  }
}

template <class F, class T, class Result, std::size_t... I>
HWY_FLATTEN void run_narrow(const void* const* input_arrays, void* const* results, int count) {
  const hn::ScalableTag<T> tag;
  const auto inputs = pointers_at<const T, sizeof...(I)>(input_arrays);
  auto* to = static_cast<Result*>(results[0]);
  const std::array firsts{hn::LoadU(tag, inputs[I])...};
  constexpr std::size_t kArrays =
      Signature<F, Int, Float>::kNumbersOnly ? F::kPixelInputs : sizeof...(I);
  constexpr std::ptrdiff_t kStep = kLanes == 1 ? 1 : 64 / sizeof(T);
  for (std::ptrdiff_t first = 0; first < count; first += kStep) {
    if constexpr (kLanes > 1) {
#pragma GCC unroll 4
      for (int i = 0; i < F::kPixelInputs; ++i) prefetch_ahead(inputs[i] + first);
      prefetch_ahead(to + first);
    }
#pragma GCC unroll 4
    for (std::size_t k = 0; k < kStep; k += hn::MaxLanes(tag)) {
      const auto result = F::template apply<Narrow<T>, Float>(
          Narrow<T>(I < kArrays ? hn::LoadU(tag, inputs[I] + first + k) : firsts[I])...);
      store_as(result, to + first + k);
    }
  }
}

template <class F, std::size_t... I>
Stage narrow_stage_over(DType type, bool byte_result, std::index_sequence<I...> /*inputs*/) {
  const auto of = [&]<class T>(T /*lane*/) -> Stage {
    return byte_result ? run_narrow<F, T, std::uint8_t, I...> : run_narrow<F, T, T, I...>;
  };
  if (type == DType::uint8) return of(std::uint8_t{});
  if (type == DType::uint16) return of(std::uint16_t{});
  return type == DType::int16 ? of(std::int16_t{}) : nullptr;
}

template <class F>
Stage narrow_stage_of(DType type, bool byte_result) {
  using Shape = Signature<F, Int, Float>;
  if constexpr (Shape::kKeepsRange) {
    return narrow_stage_over<F>(type, byte_result, std::make_index_sequence<Shape::kInputs>());
  } else {
    return nullptr;
  }
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
