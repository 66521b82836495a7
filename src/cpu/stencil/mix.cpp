#include "cpu/stencil/mix.hpp"

#include <array>
#include <bit>
#include <type_traits>

#include "cpu/highway.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/stencil/mix.cpp"
#include <hwy/foreach_target.h>

#include "cpu/stencil/elements-inl.hpp"
#include "cpu/stencil/medians-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using Kind = stencil::Filter::Kind;

template <class T>
HWY_INLINE Vector<T> add_product(Vector<T> sum, Vector<T> value, Vector<T> weight) {
  if constexpr (std::is_same_v<T, float>) {
    return fma(Float(value), Float(weight), Float(sum)).v;
  } else {
    return hn::Add(sum, hn::Mul(value, weight));
  }
}

template <Kind kKind, class T, int kCount>
HWY_INLINE void mix_at(RowList rows, const uint32_t* weights, uint8_t* out, Index x) {
  std::array<Vector<T>, kCount> results;
  constexpr bool kWeighted = kKind == Kind::weighted;
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) {
    results[i] = kWeighted ? spread<T>(0) : load<T>(rows[0], x + i * kWidth<T>);
  }
  for (std::size_t k = kWeighted ? 0 : 1; k < rows.size(); ++k) {
    const uint8_t* row = rows[k];
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      const Vector<T> value = load<T>(row, x + i * kWidth<T>);
      if constexpr (kKind == Kind::minimum) results[i] = hn::Min(results[i], value);
      if constexpr (kKind == Kind::maximum) results[i] = hn::Max(results[i], value);
      if constexpr (kKind == Kind::sum) results[i] = hn::Add(results[i], value);
      if constexpr (kWeighted)
        results[i] = add_product<T>(results[i], value, spread<T>(weights[k]));
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) store<T>(results[i], out, x + i * kWidth<T>);
}

template <Kind kKind, class T>
void mix(RowList rows, const uint32_t* weights, uint8_t* out, Stretch stretch) {
  Index x = stretch.first;
  for (; x + kUnroll * kWidth<T> <= stretch.end; x += kUnroll * kWidth<T>) {
    fetch_ahead<T>(stretch, x, kUnroll);
    mix_at<kKind, T, kUnroll>(rows, weights, out, x);
  }
  for (; x < stretch.end; x += kWidth<T>) {
    fetch_ahead<T>(stretch, x);
    mix_at<kKind, T, 1>(rows, weights, out, x);
  }
}

template <class T>
void mix_halves(RowList rows, const uint32_t* weights, uint8_t* out, Stretch stretch) {
  constexpr int kHalf = 4 * sizeof(T);
  constexpr int kCount = std::min<Index>(kStageBlock / kWidth<T>, std::min(kUnroll, 4));
  for (Index x = stretch.first; x < stretch.end; x += kCount * kWidth<T>) {
    std::array<Vector<T>, kCount> highs;
    std::array<Vector<T>, kCount> wrapped;
    fetch_ahead<T>(stretch, x, kCount);
    highs.fill(spread<T>(0));
    wrapped.fill(spread<T>(0));
    for (std::size_t k = 0; k < rows.size(); ++k) {
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) {
        const Vector<T> value = load<T>(rows[k], x + i * kWidth<T>);
        highs[i] = add_product<T>(highs[i], hn::ShiftRight<kHalf>(value), spread<T>(weights[k]));
        wrapped[i] = add_product<T>(wrapped[i], value, spread<T>(weights[k]));
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      const Vector<T> lows = hn::Sub(wrapped[i], hn::ShiftLeft<kHalf>(highs[i]));
      store<T>(hn::Add(highs[i], hn::ShiftRight<kHalf>(lows)), out, x + i * kWidth<T>);
    }
  }
}

template <class Row, class T>
void slide(RowList rows, const uint32_t* /*numbers*/, uint8_t* out, Stretch stretch) {
  auto* sums = const_cast<uint8_t*>(rows[0]);
  const std::array moving{reinterpret_cast<const Row*>(rows[1]),
                          reinterpret_cast<const Row*>(rows[2])};
  const auto widened = [](const Row* from) HWY_ATTR {
    const auto narrow = hn::LoadU(hn::Rebind<Row, hn::ScalableTag<T>>(), from);
    if constexpr (std::is_same_v<Row, T>) {
      return narrow;
    } else {
      return hn::PromoteTo(hn::ScalableTag<T>(), narrow);
    }
  };
  for (Index x = stretch.first; x < stretch.end; x += kWidth<T>) {
    fetch_ahead<T>(stretch, x);
    const Vector<T> sum = hn::Add(load<T>(sums, x), widened(moving[0] + x));
    store<T>(hn::Sub(sum, widened(moving[1] + x)), sums, x);
    store<T>(sum, out, x);
  }
}

void widen_bytes(RowList rows, const uint32_t* /*numbers*/, uint8_t* out, Stretch stretch) {
  const hn::ScalableTag<uint16_t> wide;
  const uint8_t* row = rows[0];
  for (Index x = stretch.first; x < stretch.end; x += kWidth<uint16_t>) {
    store<uint16_t>(hn::PromoteTo(wide, hn::LoadU(hn::Rebind<uint8_t, decltype(wide)>(), row + x)),
                    out, x);
  }
}

void fix_pairs(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  const hn::ScalableTag<std::int16_t> signed_tag;
  const hn::Rebind<uint8_t, decltype(signed_tag)> bytes;
  const uint8_t* row = rows[0];
  const auto low = spread<uint16_t>(numbers[0]);
  const auto high = spread<uint16_t>(numbers[0] >> 16);
  const auto addend = spread<uint16_t>(numbers[1]);
  for (Index x = stretch.first; x < stretch.end; x += kWidth<uint16_t>) {
    const auto sum = hn::Add(load<uint16_t>(row, x), addend);
    const auto top = hn::ShiftRight<8>(hn::Add(hn::Mul(sum, high), hn::MulHigh(sum, low)));
    hn::StoreU(hn::DemoteTo(bytes, hn::BitCast(signed_tag, top)), bytes, out + x);
  }
}

template <class Result>
void fix_words(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  const uint8_t* row = rows[0];
  const auto multiplier = spread<uint32_t>(numbers[0]);
  const auto addend = spread<uint32_t>(numbers[1]);
  for (Index x = stretch.first; x < stretch.end; x += kLanes) {
    const auto product = hn::Mul(hn::Add(load<uint32_t>(row, x), addend), multiplier);
    store_narrowed(hn::BitCast(IntTag(), hn::ShiftRight<32 - 8 * sizeof(Result)>(product)),
                   reinterpret_cast<Result*>(out) + x);
  }
}

template <class T>
void scale(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  const uint8_t* row = rows[0];
  const Float factor = spread<float>(numbers[0]);
  const Float delta = spread<float>(numbers[1]);
  for (Index x = stretch.first; x < stretch.end; x += kLanes) {
    const Vector<T> sum = load<T>(row, x);
    const Int bits = hn::BitCast(IntTag(), sum);
    Float real = std::is_same_v<T, float> ? bits_float(bits) : to_float(bits);
    if constexpr (std::is_same_v<T, uint32_t>) {
      real = fma(to_float(hn::BitCast(IntTag(), hn::ShiftRight<8>(sum))), 256.0F,
                 to_float(bits & 255));
    }
    store<float>(fma(real, factor, delta).v, out, x);
  }
}

#define ROUTINE HWY_INLINE
using Real = Float;
HWY_INLINE Float fmax(Float a, Float b) { return hn::Max(a.v, b.v); }
HWY_INLINE Float fabs(Float a) { return hn::Abs(a.v); }
#include "gpu/kernels/stencil/likeness.h"

template <std::size_t... I>
HWY_INLINE auto load_planes(const uint8_t* row, Index apart, Index x, std::index_sequence<I...>) {
  return std::array{Float(load<float>(row + I * apart, x))...};
}

template <int kChannels>
void mix_alike(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  constexpr auto kEach = std::make_index_sequence<kChannels>();
  const Index apart = numbers[0];
  const Float color = spread<float>(numbers[1]);
  for (Index x = stretch.first; x < stretch.end; x += kLanes) {
    fetch_ahead<float>(stretch, x);
    const auto middle = load_planes(rows[0], apart, x, kEach);
    std::array<Float, 5> sums{1.0F, 1.0F, 1.0F, 1.0F, 1.0F};
    std::copy(middle.begin(), middle.end(), sums.begin());
    for (std::size_t k = 1; k < rows.size(); ++k) {
      add_likeness(sums.data(), middle.data(), load_planes(rows[k], apart, x, kEach).data(),
                   kChannels, color, spread<float>(numbers[k + 1]));
    }
    UNROLL
    for (int c = 0; c < kChannels; ++c)
      store<float>((sums[c] / sums[kChannels]).v, out + c * apart, x);
  }
}

template <Kind kKind>
Mix extreme_mixer(DType type) {
  if (type == DType::uint8) return mix<kKind, uint8_t>;
  if (type == DType::int32) return mix<kKind, std::int32_t>;
  return type == DType::uint16 ? mix<kKind, uint16_t> : mix<kKind, std::int16_t>;
}

template <Kind kKind>
Mix sum_mixer(DType type) {
  if (type == DType::float32) return mix<kKind, float>;
  return type == DType::int32 ? mix<kKind, uint32_t> : mix<kKind, uint16_t>;
}

Mix mixer_for(Kind kind, DType type) {
  if (kind == Kind::minimum) return extreme_mixer<Kind::minimum>(type);
  if (kind == Kind::maximum) return extreme_mixer<Kind::maximum>(type);
  return kind == Kind::sum ? sum_mixer<Kind::sum>(type) : sum_mixer<Kind::weighted>(type);
}

Mix halves_mixer_for(DType type) {
  return type == DType::int32 ? mix_halves<uint32_t> : mix_halves<uint16_t>;
}

Mix slider_for(DType rows, DType sums) {
  if (sums == DType::uint16) return slide<uint16_t, uint16_t>;
  return rows == DType::uint16 ? slide<uint16_t, uint32_t> : slide<uint32_t, uint32_t>;
}

Mix fixer_for(DType sums, DType result) {
  if (sums == DType::uint16) return fix_pairs;
  return result == DType::uint8 ? fix_words<uint8_t> : fix_words<uint16_t>;
}

Mix scaler_for(bool floats, bool is_signed) {
  return floats ? scale<float> : is_signed ? scale<std::int32_t> : scale<uint32_t>;
}

Mix bilateral_mixer_for(int channels) {
  return std::array<Mix, 4>{mix_alike<1>, mix_alike<2>, mix_alike<3>, mix_alike<4>}[channels - 1];
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

Mix mixer(stencil::Filter::Kind kind, DType type) { return FOVEAL_DISPATCH(mixer_for)(kind, type); }
Mix halves_mixer(DType type) { return FOVEAL_DISPATCH(halves_mixer_for)(type); }
Mix slider(DType rows, DType sums) { return FOVEAL_DISPATCH(slider_for)(rows, sums); }
Mix byte_widener() { return FOVEAL_DISPATCH(widen_bytes); }
Mix fixer(DType sums, DType result) { return FOVEAL_DISPATCH(fixer_for)(sums, result); }
Mix scaler(bool floats, bool is_signed) { return FOVEAL_DISPATCH(scaler_for)(floats, is_signed); }
Mix sorter(DType type, int size) { return FOVEAL_DISPATCH(median_step_for)(type, size, true); }
Mix median_picker(DType type, int size) {
  return FOVEAL_DISPATCH(median_step_for)(type, size, false);
}
Mix bilateral_mixer(int channels) { return FOVEAL_DISPATCH(bilateral_mixer_for)(channels); }
Ranking ranking() { return {FOVEAL_DISPATCH(count_bytes), FOVEAL_DISPATCH(pick_ranks)}; }

}  // namespace foveal::cpu
#endif
