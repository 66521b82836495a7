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
#include "cpu/stencil/mixes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

/// The sums that a slider gives at `x`.
template <class Row, class T>
HWY_INLINE Vector<T> slide_at(const std::array<const uint8_t*, 3>& rows, Index x) {
  const auto widened = [x](const uint8_t* row) HWY_ATTR {
    const auto narrow =
        hn::LoadU(hn::Rebind<Row, hn::ScalableTag<T>>(), reinterpret_cast<const Row*>(row) + x);
    if constexpr (std::is_same_v<Row, T>) {
      return narrow;
    } else {
      return hn::PromoteTo(hn::ScalableTag<T>(), narrow);
    }
  };
  const Vector<T> sum = hn::Add(load<T>(rows[0], x), widened(rows[1]));
  store<T>(hn::Sub(sum, widened(rows[2])), const_cast<uint8_t*>(rows[0]), x);
  return sum;
}

template <class Row, class T>
void slide(RowList rows, const uint32_t* /*numbers*/, uint8_t* out, GivenStretch stretch) {
  const std::array from{rows[0], rows[1], rows[2]};
  for (Index x = stretch.first; x < stretch.end; x += kWidth<T>) {
    fetch_ahead<T>(stretch, x);
    store<T>(slide_at<Row, T>(from, x), out, x);
  }
}

void slide_to_bytes(RowList rows, const uint32_t* numbers, uint8_t* out, GivenStretch stretch) {
  const std::array from{rows[0], rows[1], rows[2]};
  const Float factor = spread<float>(numbers[0]);
  const Float delta = spread<float>(numbers[1]);
  for (Index x = stretch.first; x < stretch.end; x += 4L * kLanes) {
    fetch_ahead<uint8_t>(stretch, x);
    std::array<FloatVector, 4> means;
    UNROLL
    for (Index i = 0; i < 4; ++i) {
      const Int sum = slide_at<uint16_t, std::int32_t>(from, x + i * kLanes);
      means[i] = fma(to_float(sum), factor, delta).v;
    }
    store_as_bytes(means.data(), out + x);
  }
}

void widen_bytes(RowList rows, const uint32_t* numbers, uint8_t* out, GivenStretch stretch) {
  const hn::ScalableTag<uint16_t> wide;
  const uint8_t* row = rows[0];
  const auto less = spread<uint16_t>(numbers[0]);
  for (Index x = stretch.first; x < stretch.end; x += kStageBlock) {
    UNROLL
    for (Index i = x; i < x + kStageBlock; i += kWidth<uint16_t>) {
      const auto bytes = hn::LoadU(hn::Rebind<uint8_t, decltype(wide)>(), row + i);
      store<uint16_t>(hn::Sub(hn::PromoteTo(wide, bytes), less), out, i);
    }
  }
}

template <class Result>
void fix_words(RowList rows, const uint32_t* numbers, uint8_t* out, GivenStretch stretch) {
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
void scale(RowList rows, const uint32_t* numbers, uint8_t* out, GivenStretch stretch) {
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
HWY_INLINE Float fmin(Float a, Float b) { return hn::Min(a.v, b.v); }
HWY_INLINE Float fabs(Float a) { return hn::Abs(a.v); }
#undef SPLITS_POWERS
#if HWY_TARGET == HWY_AVX3
#define SPLITS_POWERS
HWY_INLINE Float past_nearest(Float a) {
  return FloatVector{_mm512_reduce_ps(a.v.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)};
}
HWY_INLINE Float times_power_of_two(Float a, Float power) {
  return FloatVector{_mm512_scalef_ps(a.v.raw, power.v.raw)};
}
#endif
#include "gpu/kernels/stencil/likeness.h"

template <std::size_t... I>
HWY_INLINE auto load_planes(const uint8_t* row, Index apart, Index x, std::index_sequence<I...>) {
  return std::array{Float(load<float>(row + I * apart, x))...};
}

/// The sums of the pixels in one vector.
template <int kChannels, bool kBytes>
class Likeness {
 public:
  HWY_INLINE Likeness(const uint8_t* row, Index apart, Index x)
      : apart_(apart), x_(x), middle_(planes_of(row)) {
    std::copy(middle_.begin(), middle_.end(), sums_.begin());
  }

  /// Also keeps the weight in `weights`, unless that is null.
  HWY_INLINE void weigh(const uint8_t* row, Float color, Float space, const uint8_t* weights) {
    const auto tap = planes_of(row);
    const Float weight = likeness(middle_.data(), tap.data(), kChannels, kBytes, color, space);
    add_tap(sums_.data(), tap.data(), kChannels, weight);
    if (weights) store<float>(weight.v, const_cast<uint8_t*>(weights), x_);
  }
  HWY_INLINE void add(const uint8_t* row, const uint8_t* weights) {
    add_tap(sums_.data(), planes_of(row).data(), kChannels, load<float>(weights, x_));
  }
  HWY_INLINE void finish(uint8_t* out) const {
    UNROLL
    for (int c = 0; c < kChannels; ++c)
      store<float>((sums_[c] / sums_[kChannels]).v, out + c * apart_, x_);
  }

 private:
  HWY_INLINE auto planes_of(const uint8_t* row) const {
    return load_planes(row, apart_, x_, std::make_index_sequence<kChannels>());
  }

  Index apart_;
  Index x_;
  std::array<Float, kChannels> middle_;
  std::array<Float, 5> sums_{1.0F, 1.0F, 1.0F, 1.0F, 1.0F};
};

/// A tap is a long chain of steps, so there is one for each of several vectors at a time.
template <int kChannels, bool kBytes, Index... kVectors>
void mix_alike(RowList rows, const uint32_t* numbers, uint8_t* out, GivenStretch stretch) {
  const Float color = spread<float>(numbers[1]);
  for (Index x = stretch.first; x < stretch.end; x += sizeof...(kVectors) * kLanes) {
    fetch_ahead<float>(stretch, x, sizeof...(kVectors));
    std::array all{Likeness<kChannels, kBytes>(rows[0], numbers[0], x + kVectors * kLanes)...};
    const bool is_inner = x >= kStageBlock && x + kStageBlock <= numbers[2];
    for (std::size_t k = 1; k < rows.size(); k += 3) {
      const uint8_t* const row = rows[k];
      const uint8_t* const known = rows[k + 1];
      const uint8_t* const kept = rows[k + 2];
      if (known && is_inner) {
        (all[kVectors].add(row, known), ...);
      } else {
        (all[kVectors].weigh(row, color, spread<float>(numbers[3 + k / 3]), kept), ...);
      }
    }
    (all[kVectors].finish(out), ...);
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

Mix byte_mixer_for() { return mix<Kind::weighted, float, Rounded>; }
Mix dot_mixer_for() { return mix<Kind::weighted, uint16_t, Dotted>; }

Mix float_mixer_for(Kind kind) {
  return kind == Kind::minimum ? mix<Kind::minimum, std::int32_t, Unordered<Kind::minimum>>
                               : mix<Kind::maximum, std::int32_t, Unordered<Kind::maximum>>;
}

Mix fixed_mixer_for(Kind kind) {
  return kind == Kind::sum ? mix<Kind::sum, uint16_t, Fixed<Kind::sum>>
                           : mix<Kind::weighted, uint16_t, Fixed<Kind::weighted>>;
}

Mix slider_for(DType rows, DType sums) {
  if (sums == DType::uint16) return slide<uint16_t, uint16_t>;
  return rows == DType::uint16 ? slide<uint16_t, uint32_t> : slide<uint32_t, uint32_t>;
}

Mix fixer_for(DType result) {
  return result == DType::uint8 ? fix_words<uint8_t> : fix_words<uint16_t>;
}

Mix scaler_for(bool floats, bool is_signed) {
  return floats ? scale<float> : is_signed ? scale<std::int32_t> : scale<uint32_t>;
}

template <bool kBytes>
constexpr std::array<Mix, 4> kAlike{mix_alike<1, kBytes, 0, 1, 2, 3>, mix_alike<2, kBytes, 0, 1>,
                                    mix_alike<3, kBytes, 0, 1>, mix_alike<4, kBytes, 0, 1>};

Mix bilateral_mixer_for(int channels, bool bytes) {
  return (bytes ? kAlike<true> : kAlike<false>)[channels - 1];
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

Mix mixer(stencil::Filter::Kind kind, DType type) { return FOVEAL_DISPATCH(mixer_for)(kind, type); }
Mix byte_mixer() { return FOVEAL_DISPATCH(byte_mixer_for)(); }
Mix fixed_mixer(stencil::Filter::Kind kind) { return FOVEAL_DISPATCH(fixed_mixer_for)(kind); }
Mix dot_mixer() { return FOVEAL_DISPATCH(dot_mixer_for)(); }
Mix float_mixer(stencil::Filter::Kind kind) { return FOVEAL_DISPATCH(float_mixer_for)(kind); }
Mix halves_mixer() { return FOVEAL_DISPATCH(mix_halves); }
Mix slider(DType rows, DType sums) { return FOVEAL_DISPATCH(slider_for)(rows, sums); }
Mix byte_slider() { return FOVEAL_DISPATCH(slide_to_bytes); }
Mix byte_widener() { return FOVEAL_DISPATCH(widen_bytes); }
Mix fixer(DType result) { return FOVEAL_DISPATCH(fixer_for)(result); }
Mix scaler(bool floats, bool is_signed) { return FOVEAL_DISPATCH(scaler_for)(floats, is_signed); }
Networks networks(DType type, int size) { return FOVEAL_DISPATCH(networks_for)(type, size); }
Mix bilateral_mixer(int channels, bool of_bytes) {
  return FOVEAL_DISPATCH(bilateral_mixer_for)(channels, of_bytes);
}
Ranking ranking() { return FOVEAL_DISPATCH(ranking_for)(); }

}  // namespace foveal::cpu
#endif
