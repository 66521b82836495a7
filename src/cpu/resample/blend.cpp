#include "cpu/resample/blend.hpp"

#include <array>

#include "cpu/highway.hpp"
#include "gpu/kernels/resample/weights.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resample/blend.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using Index = std::ptrdiff_t;

HWY_INLINE IntVector load(const void* from) {
  return hn::LoadU(IntTag(), static_cast<const std::int32_t*>(from));
}

/// The two taps of outputs `x` on, as the halves of each lane.
HWY_INLINE IntVector load_pairs(const std::uint8_t* row, const PairTables& tables, Index x) {
#if HWY_TARGET == HWY_SCALAR
  const std::uint8_t* taps = row + tables.offsets[x / 4] + (tables.picks[x] & 15);
  return hn::Set(IntTag(), taps[0] | taps[1] << 16);
#else
  return hn::TableLookupBytesOr0(load_blocks(row, tables.offsets + x / 4), load(tables.picks + x));
#endif
}

/// All channels are loaded before any is stored, so that they share the loads of the tables.
template <int kChannels>
void pairs_across_of(Lines<const std::uint8_t> rows, PairTables tables, Lines<std::int32_t> sums,
                     int count) {
  for (Index x = 0; x < count; x += kLanes) {
    std::array<IntVector, kChannels> blended;
#pragma GCC unroll 4
    for (Index c = 0; c < kChannels; ++c) {
      blended[c] = multiply_pairs(load_pairs(rows.first + c * rows.pitch, tables, x),
                                  load(tables.weights + x));
    }
#pragma GCC unroll 4
    for (Index c = 0; c < kChannels; ++c) {
      hn::StoreU(hn::ShiftRight<4>(blended[c]), IntTag(), sums.first + c * sums.pitch + x);
    }
  }
}

void pairs_across(Lines<const std::uint8_t> rows, PairTables tables, Lines<std::int32_t> sums,
                  int count) {
  constexpr std::array kByChannels{pairs_across_of<1>, pairs_across_of<2>, pairs_across_of<3>,
                                   pairs_across_of<4>};
  kByChannels[rows.count - 1](rows, tables, sums, count);
}

void pick_left(const std::uint8_t* row, PairTables tables, std::uint8_t* picked, int count) {
  const auto at = [&](Index x) HWY_ATTR {
    return hn::And(load_pairs(row, tables, x), hn::Set(IntTag(), 255));
  };
  for (Index x = 0; x < count; x += 4L * kLanes) {
    store_bytes(at(x), at(x + kLanes), at(x + 2L * kLanes), at(x + 3L * kLanes), picked + x);
  }
}

template <bool kExact>
void pairs_down(const std::int32_t* upper, const std::int32_t* lower, std::uint32_t weights,
                std::uint8_t* row, int count) {
  const Int first = static_cast<int>(weights & 0xffff);
  const Int second = static_cast<int>(weights >> 16);
  const auto at = [&](Index x) HWY_ATTR {
    if constexpr (kExact) {
      // The weights add up to 256.
      const Int above = load(upper + x);
      return hn::ShiftRight<16>(
          (Int(hn::ShiftLeft<8>(above.v)) + (Int(load(lower + x)) - above) * second + (1 << 15)).v);
    }
    const Int sum = Int(multiply_high(load(upper + x), first.v)) +
                    Int(multiply_high(load(lower + x), second.v));
    return hn::ShiftRight<2>((sum + 2).v);
  };
  for (Index x = 0; x < count; x += 4L * kLanes) {
    store_bytes(at(x), at(x + kLanes), at(x + 2L * kLanes), at(x + 3L * kLanes), row + x);
  }
}

void transpose_words(const void* from, int pitch, void* target, Index words_pitch, int count) {
  const auto* rows = static_cast<const std::uint8_t*>(from);
  auto* words = static_cast<std::int32_t*>(target);
#if HWY_TARGET == HWY_SCALAR
  for (Index k = 0; k < count; ++k) {
    for (Index r = 0; r < kWindowRows; ++r) {
      std::memcpy(words + k * words_pitch + r, rows + r * pitch + 4 * k, 4);
    }
  }
#else
  // Block j of a vector holds four words of row 4j + r, so each block transposes by itself.
  const std::array<std::int32_t, 4> blocks{0, 4 * pitch, 8 * pitch, 12 * pitch};
  const IntTag d;
  const hn::Repartition<std::int64_t, IntTag> wide;
  for (Index k = 0; k < count; k += 4) {
    for (Index first = 0; first < kWindowRows; first += kLanes) {
      const auto row = [&](Index r) HWY_ATTR {
        return load_blocks(rows + (first + r) * pitch + 4 * k, blocks.data());
      };
      const auto store = [&](Index word, IntVector a, IntVector b) HWY_ATTR {
        std::int32_t* to = words + (k + word) * words_pitch + first;
        const auto x = hn::BitCast(wide, a);
        const auto y = hn::BitCast(wide, b);
        hn::StoreU(hn::BitCast(d, hn::InterleaveLower(wide, x, y)), d, to);
        hn::StoreU(hn::BitCast(d, hn::InterleaveUpper(wide, x, y)), d, to + words_pitch);
      };
      const std::array<IntVector, 4> v{row(0), row(1), row(2), row(3)};
      store(0, hn::InterleaveLower(d, v[0], v[1]), hn::InterleaveLower(d, v[2], v[3]));
      store(2, hn::InterleaveUpper(d, v[0], v[1]), hn::InterleaveUpper(d, v[2], v[3]));
    }
  }
#endif
}

/// kCount adjacent vectors of Pillow's sums, rounded but not yet saturated.
template <int kCount>
HWY_INLINE void weigh(const std::int32_t* words, Index pitch, const std::int32_t* weights,
                      int groups, IntVector* sums) {
  const IntTag d;
  std::array<IntVector, kCount> low;
  std::array<IntVector, kCount> high;
  low.fill(hn::Set(d, 1 << (WINDOW_BITS - 1)));
  high.fill(hn::Zero(d));
  const IntVector bytes = hn::Set(d, 0x00ff00ff);
  for (int k = 0; k < groups; ++k, words += pitch, weights += 4) {
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) {
      const IntVector four = load(words + 1L * i * kLanes);
      const IntVector even = hn::And(four, bytes);
      const IntVector odd = odd_bytes(four);
      const auto dot = [&](int part) HWY_ATTR {
        return hn::Add(multiply_pairs(even, hn::Set(d, weights[part])),
                       multiply_pairs(odd, hn::Set(d, weights[part + 2])));
      };
      low[i] = hn::Add(low[i], dot(0));
      high[i] = hn::Add(high[i], dot(1));
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kCount; ++i) {
    sums[i] = hn::ShiftRight<WINDOW_BITS>(hn::Add(low[i], hn::ShiftLeft<kWeightSplit>(high[i])));
  }
}

void window_across(const std::int32_t* words, const int* first, const std::int32_t* weights,
                   int groups, std::uint8_t* columns, int count) {
  constexpr int kVectors = kWindowRows / kLanes;
  constexpr int kOutputs = kVectors < 4 ? 4 / kVectors : 1;
  for (Index x = 0; x < count; x += kOutputs) {
    std::array<IntVector, 1UL * kOutputs * kVectors> sums;
#pragma GCC unroll 4
    for (Index i = 0; i < kOutputs; ++i) {
      weigh<kVectors>(words + 1L * first[x + i] * kWindowRows, kWindowRows,
                      weights + (x + i) * groups * 4, groups, &sums[i * kVectors]);
    }
    for (std::size_t i = 0; i < sums.size(); i += 4) {
      store_bytes(sums[i], sums[i + 1], sums[i + 2], sums[i + 3],
                  columns + x * kWindowRows + i * kLanes);
    }
  }
}

void window_down(const std::int32_t* words, Index pitch, const std::int32_t* weights, int groups,
                 std::uint8_t* row, int count) {
  for (Index x = 0; x < count; x += 4L * kLanes) {
    std::array<IntVector, 4> sums;
    weigh<4>(words + x, pitch, weights, groups, sums.data());
    store_bytes(sums[0], sums[1], sums[2], sums[3], row + x);
  }
}

void spread_bytes(const std::int32_t* words, float* lines, int count) {
  const IntVector byte = hn::Set(IntTag(), 255);
  for (Index k = 0; k < count; ++k) {
    for (Index r = 0; r < kWindowRows; r += kLanes) {
      const IntVector four = load(words + k * kWindowRows + r);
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

template <class Weight, bool kFused = false>
void weigh_down(const float* const* rows, Index shift, const Weight* weights, int taps,
                Ending ending, float* sums, int count) {
  constexpr int kAtOnce = 4 * hn::MaxLanes(hn::ScalableTag<Weight>());
  for (Index x = 0; x < count; x += kAtOnce) {
    add_products<kAtOnce, true, kFused>([&](Index k) { return rows[k] + shift + x; }, weights, taps,
                                        ending, sums + x);
  }
}

}  // namespace

Blend blend_routines() {
  return {pairs_across,
          pick_left,
          pairs_down<false>,
          pairs_down<true>,
          transpose_words,
          window_across,
          window_down,
          spread_bytes,
          {weigh_across<float>, weigh_down<float>},
          {weigh_across<float, true>, weigh_down<float, true>},
          {weigh_across<double>, weigh_down<double>}};
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const foveal::cpu::Blend& foveal::cpu::blend() {
  static const Blend routines = FOVEAL_DISPATCH(blend_routines)();
  return routines;
}
#endif
