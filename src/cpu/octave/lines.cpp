// Plain loops, which the compiler turns into each instruction set's vectors.
#include "cpu/octave/lines.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "cpu/highway.hpp"
#include "gpu/kernels/octave/binomial.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/octave/lines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

template <class T>
using SumOf = std::conditional_t<sizeof(T) == 1, std::uint16_t,
                                 std::conditional_t<sizeof(T) == 2, std::int32_t, float>>;

/// Rows have no alignment.
template <class T>
HWY_INLINE T element(const std::uint8_t* row, std::ptrdiff_t i) {
  T value;
  std::memcpy(&value, row + i * sizeof(T), sizeof(T));
  return value;
}

/// Element 2 * pair + half. Integers come out of a whole pair, which needs no shuffle.
template <class T>
HWY_INLINE SumOf<T> half_of_pair(const std::uint8_t* row, std::ptrdiff_t pair, int half) {
  if constexpr (std::is_same_v<T, float>) {
    return element<T>(row, 2 * pair + half);
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<std::int32_t>(element<std::uint32_t>(row, pair) << (16 - 16 * half)) >> 16;
  } else {
    constexpr int kBits = 8 * sizeof(T);
    return element<std::make_unsigned_t<SumOf<T>>>(row, pair) >> kBits * half & ((1 << kBits) - 1);
  }
}

/// Calls `step` for 0 up to `count`, and again for a few, so that the end is whole vectors too.
template <class Step>
HWY_INLINE void each_step(std::ptrdiff_t count, Step step) {
  constexpr std::ptrdiff_t kShort = 16;
  const std::ptrdiff_t most = count & -64;
#pragma GCC ivdep
  for (std::ptrdiff_t i = 0; i < most; ++i) step(i);
  for (std::ptrdiff_t at = most; at < count && count >= kShort; at += kShort) {
    const std::ptrdiff_t first = std::min(at, count - kShort);
#pragma GCC ivdep
#pragma GCC unroll 1
    for (std::ptrdiff_t i = 0; i < kShort; ++i) step(first + i);
  }
  for (std::ptrdiff_t i = 0; count < kShort && i < count; ++i) step(i);
}

template <class T>
void halve_across(const void* elements, void* sums, const octave::Steps& steps) {
  const auto* row = static_cast<const std::uint8_t*>(elements);
  auto* to = static_cast<SumOf<T>*>(sums);
  each_step(steps.inner_end - 1, [=](std::ptrdiff_t i) HWY_ATTR {
    to[i + 1] = BLUR_FIVE(half_of_pair<T>(row, i, 0), half_of_pair<T>(row, i, 1),
                          half_of_pair<T>(row, i + 1, 0), half_of_pair<T>(row, i + 1, 1),
                          half_of_pair<T>(row, i + 2, 0), PRODUCT);
  });
  for (const octave::Steps::Outer& outer : std::span(steps.outer).first(steps.outer_count)) {
    const auto tap = [&](int i) HWY_ATTR { return element<T>(row, outer.taps[i]); };
    to[outer.step] = BLUR_FIVE(tap(0), tap(1), tap(2), tap(3), tap(4), PRODUCT);
  }
}

template <class T>
void double_across(const void* elements, void* sums, const octave::Steps& steps) {
  const auto* row = static_cast<const std::uint8_t*>(elements);
  auto* to = static_cast<SumOf<T>*>(sums);
  const auto make = [=](std::ptrdiff_t step, std::ptrdiff_t before, std::ptrdiff_t after) HWY_ATTR {
    const SumOf<T> left = element<T>(row, before);
    const SumOf<T> own = element<T>(row, step);
    const SumOf<T> right = element<T>(row, after);
    to[2 * step] = BLUR_FOUR(left, own, own, right, PRODUCT);
    to[2 * step + 1] = BLUR_FOUR(own, own, right, right, PRODUCT);
  };
  each_step(steps.inner_end - 1, [=](std::ptrdiff_t i) HWY_ATTR { make(i + 1, i, i + 2); });
  for (const octave::Steps::Outer& outer : std::span(steps.outer).first(steps.outer_count))
    make(outer.step, outer.taps[0], outer.taps[2]);
}

template <class T, bool kDoubles>
void blur_down(const std::array<const void*, 5>& lines, void* elements, std::ptrdiff_t count) {
  using Sum = SumOf<T>;
  constexpr int kBits = GAINED_BITS(kDoubles);
  const auto line = [&](int i) { return static_cast<const Sum*>(lines[i]); };
  const Sum* a = line(0);
  const Sum* b = line(1);
  const Sum* c = line(2);
  const Sum* d = line(3);
  const Sum* e = line(4);
  auto* to = static_cast<std::uint8_t*>(elements);
  each_step(count, [=](std::ptrdiff_t i) HWY_ATTR {
    const Sum sum = kDoubles ? BLUR_FOUR(a[i], b[i], c[i], d[i], PRODUCT)
                             : BLUR_FIVE(a[i], b[i], c[i], d[i], e[i], PRODUCT);
    T result;
    if constexpr (std::is_same_v<T, float>) {
      result = sum * (1.0F / (1 << kBits));
    } else {
      result = static_cast<Sum>(sum + (1 << (kBits - 1))) >> kBits;
    }
    std::memcpy(to + i * sizeof(T), &result, sizeof(T));
  });
}

template <class T>
octave::LineRoutines routines_of(bool doubles) {
  if (doubles) return {sizeof(SumOf<T>), double_across<T>, blur_down<T, true>};
  return {sizeof(SumOf<T>), halve_across<T>, blur_down<T, false>};
}

}  // namespace

octave::LineRoutines find_line_routines(DType type, bool doubles) {
  return type == DType::uint8    ? routines_of<std::uint8_t>(doubles)
         : type == DType::uint16 ? routines_of<std::uint16_t>(doubles)
         : type == DType::int16  ? routines_of<std::int16_t>(doubles)
                                 : routines_of<float>(doubles);
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

octave::LineRoutines octave::line_routines(DType type, bool doubles) {
  return FOVEAL_DISPATCH(find_line_routines)(type, doubles);
}

}  // namespace foveal::cpu
#endif
