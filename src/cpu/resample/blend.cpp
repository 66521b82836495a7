#include "cpu/resample/blend.hpp"

#include <algorithm>
#include <array>
#include <type_traits>

#include "cpu/highway.hpp"
#include "cpu/prefetch.hpp"
#include "gpu/kernels/resample/weights.h"
#include "plan/formula.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/resample/blend.cpp"
#include <hwy/foreach_target.h>

#include "cpu/resample/halve-inl.hpp"
#include "cpu/resample/packed-inl.hpp"
#include "cpu/resample/sums-inl.hpp"
#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE IntVector load(const void* from) {
  return hn::LoadU(IntTag(), static_cast<const std::int32_t*>(from));
}

/// The two taps of outputs `x` on, as the halves of each lane.
HWY_INLINE IntVector load_pairs(const std::uint8_t* row, const PairTables& tables, Index x) {
#if HWY_TARGET == HWY_SCALAR
  const std::uint8_t* taps = row + tables.offsets[x / 4] + (tables.picks[x] & 15);
  const std::uint8_t* right = row + tables.offsets[x / 4] + (tables.picks[x] >> 16 & 15);
  return hn::Set(IntTag(), taps[0] | right[0] << 16);
#else
  return hn::TableLookupBytesOr0(load_blocks(row, tables.offsets + x / 4), load(tables.picks + x));
#endif
}

/// All channels are loaded before any is stored, so that they share the loads of the tables.
template <int kChannels>
void pairs_across_of(Lines<const std::uint8_t> rows, PairTables tables, Lines<std::int32_t> sums,
                     int count) {
  for (Index x = 0; x < count; x += kLanes) {
    // One or two arrays may be rows of the source itself.
    for (Index c = 0; kChannels <= 2 && c < kChannels; ++c)
      prefetch_ahead(rows.first + c * rows.pitch + tables.offsets[x / 4]);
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

void fours_across(Lines<const std::uint8_t> rows, PairTables tables, Lines<float> sums, int count) {
  const FloatVector unit = hn::Set(FloatTag(), 1.0F / (1 << CURVE_BITS));
  for (Index x = 0; x < count; x += kLanes) {
    const std::uint32_t* weights = tables.weights + x + x / kStageBlock * kStageBlock;
    const IntVector first = load(weights);
    const IntVector second = load(weights + kStageBlock);
#if HWY_TARGET != HWY_SCALAR
    const IntVector picks = load(tables.picks + x);
    const IntVector later_picks = hn::Add(picks, hn::Set(IntTag(), 0x00020002));
    std::array<std::int32_t, kLanes / 4> offsets;
    std::copy_n(tables.offsets + x / 4, offsets.size(), offsets.begin());
#endif
    for (Index c = 0; c < rows.count; ++c) {
      const std::uint8_t* row = rows.first + c * rows.pitch;
#if HWY_TARGET == HWY_SCALAR
      const IntVector near = load_pairs(row, tables, x);
      const IntVector far = load_pairs(row + 2, tables, x);
#else
      const IntVector blocks = load_blocks(row, offsets.data());
      const IntVector near = hn::TableLookupBytesOr0(blocks, picks);
      const IntVector far = hn::TableLookupBytesOr0(blocks, later_picks);
#endif
      const IntVector sum = hn::Add(multiply_pairs(near, first), multiply_pairs(far, second));
      hn::StoreU(hn::Mul(hn::ConvertTo(FloatTag(), sum), unit), FloatTag(),
                 sums.first + c * sums.pitch + x);
    }
  }
}

void floats_across(const std::uint8_t* row, PairTables tables, float* sums, int count) {
  const FloatTag f;
  for (Index x = 0; x < count; x += kLanes) {
    const Index block = x / kFloatPickRun * kFloatPickRun / 2 + x % kFloatPickRun / 4;
    constexpr Index kLater = kFloatPickRun / 4;
#if HWY_TARGET == HWY_SCALAR
    const Index own = block + x / 2 % 2 * kLater;
    std::array<float, 2> taps;
    std::memcpy(taps.data(), row + tables.offsets[own] + (tables.picks[4 * own + x % 2] & 15), 8);
    const Float left = taps[0];
    const Float right = taps[1];
#else
    const hn::Repartition<std::int64_t, IntTag> wide;
    const auto taps = [&](Index at) HWY_ATTR {
      return hn::BitCast(wide, hn::TableLookupBytes(load_blocks(row, tables.offsets + at),
                                                    load(tables.picks + 4 * at)));
    };
    prefetch_ahead(row + tables.offsets[block], 8 * kLanes);
    const auto first = taps(block);
    const auto second = taps(block + kLater);
    const Float left = hn::BitCast(f, hn::InterleaveLower(wide, first, second));
    const Float right = hn::BitCast(f, hn::InterleaveUpper(wide, first, second));
#endif
    const Float fraction = hn::BitCast(f, load(tables.weights + x));
    hn::StoreU((left * (1.0F - fraction) + right * fraction).v, f, sums + x);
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

}  // namespace

Blend blend_routines() {
  return {pairs_across,
          fours_across,
          floats_across,
          pick_bytes,
          pairs_down<false>,
          pairs_down<true>,
          transpose_words,
          window_across,
          window_down,
          spread_bytes,
          float_weighing<false>(),
          float_weighing<true>(),
          {weigh_across<double>, weigh_down<double>},
          find_packed_across,
          halve};
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const foveal::cpu::Blend& foveal::cpu::blend() {
  static const Blend routines = FOVEAL_DISPATCH(blend_routines)();
  return routines;
}
#endif
