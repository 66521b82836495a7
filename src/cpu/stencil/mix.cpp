#include "cpu/stencil/mix.hpp"

#include <array>
#include <bit>
#include <cstring>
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

/// Fills `out` with `make(row, x, to)` for each vector of T in the one tap.
template <class T, class Make>
HWY_INLINE void each_vector(Taps taps, Rows out, GivenStretch stretch, Make make) {
  constexpr int kBlock = std::min<int>(kStageBlock / kWidth<T>, kUnroll);
  each_mix<T, kBlock, kBlock, 1>(taps, out, stretch,
                                 [&]<int kCount>(const auto& rows, uint8_t* to, Index x) INLINED {
                                   UNROLL
                                   for (int i = 0; i < kCount; ++i)
                                     make(rows[0], x + i * kWidth<T>, to);
                                 });
}

/// Calls `put(sums, row, x)` with the windows' sums, kCount vectors at a time.
template <class Row, class T, int kCount, class Put>
HWY_INLINE void slide_down(Taps taps, Rows out, GivenStretch stretch, Put put) {
  const Index end = stretch.end;
  for (Index y = 0; y < stretch.height; ++y) {
    const std::array rows{taps[0][0], taps[1][y], taps[2][y], out[y]};
    const RowAhead ahead(stretch, y);
    for (Index block = stretch.first; block < end; block += kStageBlock) {
      // The last block has sums of its own, since it may overlap the one before it.
      const Index x = std::min(block, end - kStageBlock);
      ahead.fetch<kStageBlock>(x);
#pragma GCC unroll 4
      for (Index first = 0; first < kStageBlock; first += kCount * kWidth<T>) {
        std::array<Vector<T>, kCount> sums;
        UNROLL
        for (Index k = 0; k < kCount; ++k) {
          const Index i = first + k * kWidth<T>;
          sums[k] = hn::Add(load<T>(rows[0], block + i), load_as<Row, T>(rows[1], x + i));
          store<T>(hn::Sub(sums[k], load_as<Row, T>(rows[2], x + i)), rows[0], block + i);
        }
        put(sums, rows[3], x + first);
      }
    }
  }
}

template <class Row, class T>
void slide(Taps taps, const uint32_t* /*numbers*/, Rows out, GivenStretch stretch) {
  slide_down<Row, T, 1>(taps, out, stretch, [](const auto& sums, uint8_t* to, Index x) HWY_ATTR {
    store<T>(sums[0], to, x);
  });
}

template <class Row, class Result>
void slide_and_scale(Taps taps, const uint32_t* numbers, Rows out, GivenStretch stretch) {
  const Scaled<Result> ending(numbers);
  slide_down<Row, std::int32_t, Scaled<Result>::kLeast>(taps, out, stretch,
                                                        [&](const auto& sums, uint8_t* to, Index x)
                                                            HWY_ATTR { ending.put(sums, to, x); });
}

void copy_bytes(Taps taps, const uint32_t* /*numbers*/, Rows out, GivenStretch stretch) {
  constexpr Index kMostInline = 512;
  const Rows from = taps[0];
  const Index first = stretch.first;
  const Index end = stretch.end;
  const bool is_inline = end - first >= kStageBlock && end - first <= kMostInline;
  for (Index y = 0; y < stretch.height; ++y) {
    const uint8_t* const row = from[y];
    uint8_t* const to = out[y];
    if (row == to) continue;
    if (!is_inline) std::memcpy(to + first, row + first, end - first);
    for (Index next = first; is_inline && next < end; next += kStageBlock) {
      const Index x = std::min(next, end - kStageBlock);
      UNROLL
      for (Index i = 0; i < kStageBlock; i += kWidth<uint8_t>)
        store<uint8_t>(load<uint8_t>(row, x + i), to, x + i);
    }
  }
}

void widen_bytes(Taps taps, const uint32_t* numbers, Rows out, GivenStretch stretch) {
  const auto less = spread<uint16_t>(numbers[0]);
  each_vector<uint16_t>(taps, out, stretch, [&](const uint8_t* row, Index x, uint8_t* to) HWY_ATTR {
    store<uint16_t>(hn::Sub(load_as<uint8_t, uint16_t>(row, x), less), to, x);
  });
}

template <class Result>
void fix_words(Taps taps, const uint32_t* numbers, Rows out, GivenStretch stretch) {
  const auto multiplier = spread<uint32_t>(numbers[0]);
  const auto addend = spread<uint32_t>(numbers[1]);
  each_vector<uint32_t>(taps, out, stretch, [&](const uint8_t* row, Index x, uint8_t* to) HWY_ATTR {
    const auto product = hn::Mul(hn::Add(load<uint32_t>(row, x), addend), multiplier);
    store_narrowed(hn::BitCast(IntTag(), hn::ShiftRight<32 - 8 * sizeof(Result)>(product)),
                   reinterpret_cast<Result*>(to) + x);
  });
}

template <class T>
void scale(Taps taps, const uint32_t* numbers, Rows out, GivenStretch stretch) {
  const Float factor = spread<float>(numbers[0]);
  const Float delta = spread<float>(numbers[1]);
  each_vector<T>(taps, out, stretch, [&](const uint8_t* row, Index x, uint8_t* to) HWY_ATTR {
    const Vector<T> sum = load<T>(row, x);
    const Int bits = hn::BitCast(IntTag(), sum);
    Float real = std::is_same_v<T, float> ? bits_float(bits) : to_float(bits);
    if constexpr (std::is_same_v<T, uint32_t>) {
      real = fma(to_float(hn::BitCast(IntTag(), hn::ShiftRight<8>(sum))), 256.0F,
                 to_float(bits & 255));
    }
    store<float>(fma(real, factor, delta).v, to, x);
  });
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
void mix_alike(Taps taps, const uint32_t* numbers, Rows out, GivenStretch stretch) {
  constexpr int kEach = sizeof...(kVectors);
  const Float color = spread<float>(numbers[1]);
  each_mix<float, kEach, kEach>(
      taps, out, stretch, [&]<int>(const auto& rows, uint8_t* to, Index x) INLINED {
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
        (all[kVectors].finish(to), ...);
      });
}

template <Kind kKind>
Mix extreme_mixer(DType type, Outcome outcome) {
  if (outcome == Outcome::unordered) return mix<kKind, std::int32_t, Unordered>;
  if (type == DType::uint8) return mix<kKind, uint8_t>;
  if (type == DType::int32) return mix<kKind, std::int32_t>;
  return type == DType::uint16 ? mix<kKind, uint16_t> : mix<kKind, std::int16_t>;
}

template <Kind kKind>
Mix sum_mixer(DType type, Outcome outcome) {
  if (outcome == Outcome::fixed) return mix<kKind, uint16_t, Fixed>;
  if (type == DType::float32) return mix<kKind, float>;
  return type == DType::int32 ? mix<kKind, uint32_t> : mix<kKind, uint16_t>;
}

Mix mixer_for(Kind kind, DType type, Outcome outcome, DType result) {
  constexpr Kind kWeighted = Kind::weighted;
  if (kind == Kind::minimum) return extreme_mixer<Kind::minimum>(type, outcome);
  if (kind == Kind::maximum) return extreme_mixer<Kind::maximum>(type, outcome);
  if (kind == Kind::sum) return sum_mixer<Kind::sum>(type, outcome);
  if (outcome != Outcome::rounded) return sum_mixer<kWeighted>(type, outcome);
  return result == DType::uint8    ? mix<kWeighted, float, Rounded<uint8_t>>
         : result == DType::uint16 ? mix<kWeighted, float, Rounded<uint16_t>>
                                   : mix<kWeighted, float, Rounded<std::int16_t>>;
}

Mix scaling_slider_for(DType rows, DType result) {
  if (rows == DType::uint16)
    return result == DType::uint8 ? slide_and_scale<uint16_t, uint8_t> : nullptr;
  if (result == DType::uint16) return slide_and_scale<std::int32_t, uint16_t>;
  return result == DType::int16 ? slide_and_scale<std::int32_t, std::int16_t> : nullptr;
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

Mix mixer(stencil::Filter::Kind kind, DType type, Outcome outcome, DType result) {
  return FOVEAL_DISPATCH(mixer_for)(kind, type, outcome, result);
}
Mix dot_mixer() { return FOVEAL_DISPATCH(mix_dotted); }
Mix copier() { return FOVEAL_DISPATCH(copy_bytes); }
Mix halves_mixer() { return FOVEAL_DISPATCH(mix_halves); }
Mix slider(DType rows, DType sums) { return FOVEAL_DISPATCH(slider_for)(rows, sums); }
Mix scaling_slider(DType rows, DType result) {
  return FOVEAL_DISPATCH(scaling_slider_for)(rows, result);
}
Mix byte_widener() { return FOVEAL_DISPATCH(widen_bytes); }
Mix fixer(DType result) { return FOVEAL_DISPATCH(fixer_for)(result); }
Mix scaler(bool floats, bool is_signed) { return FOVEAL_DISPATCH(scaler_for)(floats, is_signed); }
Mix median_mixer(DType type, int size, Outcome outcome) {
  return FOVEAL_DISPATCH(median_mixer_for)(type, size, outcome);
}
Mix bilateral_mixer(int channels, bool of_bytes) {
  return FOVEAL_DISPATCH(bilateral_mixer_for)(channels, of_bytes);
}
Ranking ranking() { return FOVEAL_DISPATCH(ranking_for)(); }

}  // namespace foveal::cpu
#endif
