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

#include "cpu/vectors-inl.hpp"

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
/// With each step it asks for kBytes more of `ahead`.
template <int kBytes, class Step>
HWY_INLINE void each_step(std::ptrdiff_t count, const std::uint8_t* ahead, Step step) {
  constexpr std::ptrdiff_t kShort = 16;
  const std::ptrdiff_t most = count & -64;
  for (std::ptrdiff_t first = 0; first < most; first += 64) {
#pragma GCC unroll 8
    for (int line = 0; line < kBytes; ++line)
      __builtin_prefetch(ahead + first * kBytes + 64L * line, 0, 2);
#pragma GCC ivdep
    for (std::ptrdiff_t i = 0; i < 64; ++i) step(first + i);
  }
  for (std::ptrdiff_t at = most; at < count && count >= kShort; at += kShort) {
    const std::ptrdiff_t first = std::min(at, count - kShort);
#pragma GCC ivdep
#pragma GCC unroll 1
    for (std::ptrdiff_t i = 0; i < kShort; ++i) step(first + i);
  }
  for (std::ptrdiff_t i = 0; count < kShort && i < count; ++i) step(i);
}

#if HWY_TARGET != HWY_SCALAR
/// Blurring at every position and keeping half takes fewer shuffles than the compiler finds. Gives
/// how many sums it made.
std::ptrdiff_t halve_floats(const std::uint8_t* row, float* sums, std::ptrdiff_t count,
                            const std::uint8_t* ahead) {
  if (count < kLanes) return 0;
  const auto blurred = [=](std::ptrdiff_t at) HWY_ATTR {
    const auto tap = [=](int i) HWY_ATTR {
      return Float(
          hn::BitCast(FloatTag(), hn::LoadU(hn::ScalableTag<std::uint8_t>(), row + 4 * (at + i))));
    };
#define FLOAT_PRODUCT(value, weight) ((value) * static_cast<float>(weight))
    __builtin_prefetch(ahead + 4 * at, 0, 2);
    return BLUR_FIVE(tap(0), tap(1), tap(2), tap(3), tap(4), FLOAT_PRODUCT).v;
  };
  for (std::ptrdiff_t i = 0; i < count; i += kLanes) {
    const std::ptrdiff_t x = std::min(i, count - kLanes);
    hn::StoreU(hn::ConcatEven(FloatTag(), blurred(2 * x + kLanes), blurred(2 * x)), FloatTag(),
               sums + x);
  }
  return count;
}
#endif

template <class T>
void halve_across(const void* elements, void* sums, const octave::Steps& steps,
                  const std::uint8_t* ahead) {
  const auto* row = static_cast<const std::uint8_t*>(elements);
  auto* to = static_cast<SumOf<T>*>(sums);
  const std::ptrdiff_t count = steps.inner_end - 1;
  std::ptrdiff_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<T, float>) done = halve_floats(row, to + 1, count, ahead);
#endif
  each_step<2 * sizeof(T)>(count - done, ahead, [=](std::ptrdiff_t step) HWY_ATTR {
    const std::ptrdiff_t i = done + step;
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
void double_across(const void* elements, void* sums, const octave::Steps& steps,
                   const std::uint8_t* ahead) {
  const auto* row = static_cast<const std::uint8_t*>(elements);
  auto* to = static_cast<SumOf<T>*>(sums);
  const auto make = [=](std::ptrdiff_t step, std::ptrdiff_t before, std::ptrdiff_t after) HWY_ATTR {
    const SumOf<T> left = element<T>(row, before);
    const SumOf<T> own = element<T>(row, step);
    const SumOf<T> right = element<T>(row, after);
    to[2 * step] = BLUR_FOUR(left, own, own, right, PRODUCT);
    to[2 * step + 1] = BLUR_FOUR(own, own, right, right, PRODUCT);
  };
  each_step<sizeof(T)>(steps.inner_end - 1, ahead,
                       [=](std::ptrdiff_t i) HWY_ATTR { make(i + 1, i, i + 2); });
  for (const octave::Steps::Outer& outer : std::span(steps.outer).first(steps.outer_count))
    make(outer.step, outer.taps[0], outer.taps[2]);
}

/// The same two for packed floats, in which a pixel is a short vector.
template <int kChannels, bool kDoubles>
void pixels_across(const void* pixels, void* sums, const octave::Steps& steps,
                   const std::uint8_t* ahead) {
  using Pixel [[gnu::vector_size(16)]] = float;
  constexpr std::ptrdiff_t kPixel = 4L * kChannels;
  constexpr int kTaken = kDoubles ? 1 : 2;
  const auto* row = static_cast<const std::uint8_t*>(pixels);
  auto* to = static_cast<std::uint8_t*>(sums);
  const auto make = [=](auto moved, std::ptrdiff_t step, auto column) HWY_ATTR {
    const auto tap = [&](int i) HWY_ATTR {
      Pixel value{};
      std::memcpy(&value, row + column(i) * kPixel, moved);
      return value;
    };
    const auto put = [&](std::ptrdiff_t at, Pixel sum)
                         HWY_ATTR { std::memcpy(to + at * kPixel, &sum, moved); };
    if constexpr (kDoubles) {
      const std::array<Pixel, 3> taps{tap(0), tap(1), tap(2)};
      put(2 * step, BLUR_FOUR(taps[0], taps[1], taps[1], taps[2], PRODUCT));
      put(2 * step + 1, BLUR_FOUR(taps[1], taps[1], taps[2], taps[2], PRODUCT));
    } else {
      put(step, BLUR_FIVE(tap(0), tap(1), tap(2), tap(3), tap(4), PRODUCT));
    }
  };
  const auto make_inner = [=](auto moved, std::ptrdiff_t step) HWY_ATTR {
    make(moved, step, [=](int i) { return (step - 1) * kTaken + i; });
  };
  // A whole vector reaches into the next pixel, which the last step may not have.
  const std::integral_constant<std::size_t, kPixel> exact;
  const std::ptrdiff_t last = steps.inner_end - 1;
#pragma GCC unroll 2
  for (std::ptrdiff_t step = 1; step < last; ++step) {
    __builtin_prefetch(ahead + step * kTaken * kPixel, 0, 2);
    make_inner(std::integral_constant<std::size_t, sizeof(Pixel)>(), step);
  }
  if (last > 0) make_inner(exact, last);
  for (const octave::Steps::Outer& outer : std::span(steps.outer).first(steps.outer_count))
    make(exact, outer.step, [&](int i) { return outer.taps[i]; });
}

template <class T, bool kDoubles>
void blur_down(const std::array<const std::uint8_t*, 5>& lines, std::ptrdiff_t offset,
               void* elements, std::ptrdiff_t count, const std::uint8_t* ahead) {
  using Sum = SumOf<T>;
  constexpr int kBits = GAINED_BITS(kDoubles);
  const auto starts = pointers_at<const std::uint8_t, 5>(lines.data());
  const auto line = [&](int i) { return reinterpret_cast<const Sum*>(starts[i] + offset); };
  const Sum* a = line(0);
  const Sum* b = line(1);
  const Sum* c = line(2);
  const Sum* d = line(3);
  const Sum* e = line(4);
  auto* to = static_cast<std::uint8_t*>(elements);
  each_step<sizeof(T)>(count, ahead, [=](std::ptrdiff_t i) HWY_ATTR {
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

octave::LineRoutines find_line_routines(DType type, int channels, bool doubles) {
  if (channels > 1) {
    octave::LineRoutines routines = routines_of<float>(doubles);
    routines.across = channels == 3 ? (doubles ? pixels_across<3, true> : pixels_across<3, false>)
                                    : (doubles ? pixels_across<4, true> : pixels_across<4, false>);
    return routines;
  }
  return type == DType::uint8    ? routines_of<std::uint8_t>(doubles)
         : type == DType::uint16 ? routines_of<std::uint16_t>(doubles)
         : type == DType::int16  ? routines_of<std::int16_t>(doubles)
                                 : routines_of<float>(doubles);
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

octave::LineRoutines octave::line_routines(DType type, int channels, bool doubles) {
  return FOVEAL_DISPATCH(find_line_routines)(type, channels, doubles);
}

}  // namespace foveal::cpu
#endif
