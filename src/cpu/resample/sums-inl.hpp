// The routines of blend.hpp that add up floats. Only blend.cpp includes this, once for each target.
#include <algorithm>
#include <array>
#include <type_traits>

#include "cpu/prefetch.hpp"
#include "cpu/resample/blend.hpp"
#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using Index = std::ptrdiff_t;

void spread_bytes(const std::int32_t* words, float* lines, int count) {
  const IntVector byte = hn::Set(IntTag(), 255);
  for (Index k = 0; k < count; ++k) {
    for (Index r = 0; r < kWindowRows; r += kLanes) {
      const IntVector four = hn::LoadU(IntTag(), words + k * kWindowRows + r);
      const auto store = [&](Index i, IntVector shifted) HWY_ATTR {
        hn::StoreU(hn::ConvertTo(FloatTag(), hn::And(shifted, byte)), FloatTag(),
                   lines + (4 * k + i) * kWindowRows + r);
      };
      store(0, four);
      store(1, hn::ShiftRight<8>(four));
      store(2, hn::ShiftRight<16>(four));
      store(3, hn::ShiftRight<24>(four));
    }
  }
}

/// kCount adjacent sums of `taps` products. Tap k's values are at `values_of(k)`.
template <int kCount, bool kEnds, bool kFused, class Weight, class Values>
HWY_INLINE void add_products(Values values_of, const Weight* weights, Index taps, Ending ending,
                             float* sums) {
  const hn::ScalableTag<Weight> d;
  const hn::Rebind<float, decltype(d)> narrow;
  constexpr Index kEach = hn::MaxLanes(decltype(d)());
  constexpr bool kWide = sizeof(Weight) == 8;
  const auto product = [&](Index k, Index i) HWY_ATTR {
    const auto values = hn::LoadU(narrow, values_of(k) + i * kEach);
    if constexpr (kWide) {
      return hn::Mul(hn::PromoteTo(d, values), hn::Set(d, weights[k]));
    } else {
      return hn::Mul(values, hn::Set(d, weights[k]));
    }
  };
  constexpr Index kVectors = kCount / kEach;
  std::array<hn::Vec<decltype(d)>, kVectors> totals;
#pragma GCC unroll 4
  for (Index i = 0; i < kVectors; ++i) {
    // Pillow starts from +0, which shows in the sign of a sum of zeros.
    totals[i] = kWide ? hn::Add(hn::Zero(d), product(0, i)) : product(0, i);
  }
#pragma GCC unroll 4
  for (Index k = 1; k < taps; ++k) {
#pragma GCC unroll 4
    for (Index i = 0; i < kVectors; ++i) {
      if constexpr (kFused) {
        totals[i] = fma(Float(hn::LoadU(d, values_of(k) + i * kEach)), weights[k], totals[i]).v;
      } else {
        totals[i] = hn::Add(totals[i], product(k, i));
      }
    }
  }
#pragma GCC unroll 4
  for (Index i = 0; i < kVectors; ++i) {
    auto total = totals[i];
    if constexpr (kWide) {
      if (ending.whole) total = hn::Floor(hn::Add(total, hn::Set(d, 0.5)));
      hn::StoreU(hn::DemoteTo(narrow, total), narrow, sums + i * kEach);
    } else {
      if (kEnds && !kFused)
        total = hn::Mul(hn::Add(total, hn::Set(d, ending.offset)), hn::Set(d, ending.scale));
      hn::StoreU(total, d, sums + i * kEach);
    }
  }
}

template <class Weight, bool kFused = false>
void weigh_across(const float* lines, int origin, Windows<Weight> windows, Ending ending,
                  float* sums, int count) {
  for (Index x = 0; x < count; ++x) {
    const float* first = lines + 1L * (windows.first[x] - origin) * kWindowRows;
    const auto add = [&](Index taps) HWY_ATTR __attribute__((always_inline)) {
      add_products<kWindowRows, false, kFused>([&](Index k) { return first + k * kWindowRows; },
                                               windows.weights + windows.starts[x], taps, ending,
                                               sums + x * kWindowRows);
    };
    // A loop over so few taps would cost as much as they do.
    const int taps = windows.starts[x + 1] - windows.starts[x];
    if (sizeof(Weight) == 4 && taps == 2) {
      add(2);
    } else if (sizeof(Weight) == 4 && taps == 4) {
      add(4);
    } else {
      add(taps);
    }
  }
}

/// Half to even. Sums of 8-bit and 16-bit integers are far too small to overflow.
HWY_INLINE IntVector round_sum(FloatVector sum) {
#if HWY_TARGET == HWY_AVX3
  return IntVector{_mm512_cvtps_epi32(sum.raw)};
#elif HWY_TARGET == HWY_AVX2
  return IntVector{_mm256_cvtps_epi32(sum.raw)};
#else
  return (float_bits(Float(sum) + 0x1.8p23F) - float_bits(0x1.8p23F)).v;
#endif
}

template <class T, bool kFused>
void weigh_down_to(const float* const* rows, Index shift, const float* weights, int taps,
                   Ending ending, void* row, int count) {
  const auto run = [&](auto tap_count, const float* const* from, const float* by) HWY_ATTR {
    for (Index x = 0; x < count; x += 4L * kLanes) {
      T* to = static_cast<T*>(row) + x;
      std::array<float, 4L * kLanes> sums;
      constexpr bool kEnds = std::is_integral_v<decltype(tap_count)>;
      add_products<4 * kLanes, kEnds, kFused>([&](Index k) { return from[k] + shift + x; }, by,
                                              tap_count, ending, sums.data());
      const auto sum = [&](Index i)
                           HWY_ATTR { return hn::LoadU(FloatTag(), sums.data() + i * kLanes); };
      const auto rounded = [&](Index i) HWY_ATTR { return round_sum(sum(i)); };
      prefetch_ahead(to, 4 * kLanes * sizeof(T));
      if constexpr (sizeof(T) == 1) {
        store_bytes(rounded(0), rounded(1), rounded(2), rounded(3), to);
      } else if constexpr (sizeof(T) == 2) {
        store_shorts(rounded(0), rounded(1), to);
        store_shorts(rounded(2), rounded(3), to + 2L * kLanes);
      } else {
#pragma GCC unroll 4
        for (Index i = 0; i < 4; ++i) hn::StoreU(sum(i), FloatTag(), to + i * kLanes);
      }
    }
  };
  constexpr Index kUsual = kFused ? 4 : 2;
  if (taps != kUsual || ending.scale != 1.0F || ending.offset != 0.0F)
    return run(taps, rows, weights);
  // In copies of their own, these stay in registers.
  std::array<const float*, kUsual> own_rows;
  std::array<float, kUsual> own_weights;
  std::copy_n(rows, kUsual, own_rows.begin());
  std::copy_n(weights, kUsual, own_weights.begin());
  run(std::integral_constant<Index, kUsual>(), own_rows.data(), own_weights.data());
}

template <class Weight>
void weigh_down(const float* const* rows, Index shift, const Weight* weights, int taps,
                Ending ending, void* sums, int count) {
  constexpr int kAtOnce = 4 * hn::MaxLanes(hn::ScalableTag<Weight>());
  for (Index x = 0; x < count; x += kAtOnce) {
    add_products<kAtOnce, true, false>([&](Index k) { return rows[k] + shift + x; }, weights, taps,
                                       ending, static_cast<float*>(sums) + x);
  }
}

template <bool kFused>
Weighing<float> float_weighing() {
  return {weigh_across<float, kFused>, weigh_down_to<float, kFused>,
          weigh_down_to<std::uint8_t, kFused>, weigh_down_to<std::uint16_t, kFused>,
          weigh_down_to<std::int16_t, kFused>};
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
