#include "cpu/blend.hpp"

#include <array>

#include "cpu/highway.hpp"
#include "gpu/kernels/weights.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/blend.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using Index = std::ptrdiff_t;
using DoubleTag = hn::ScalableTag<double>;
constexpr int kDoubleLanes = hn::MaxLanes(DoubleTag());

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

void pairs_down(const std::int32_t* upper, const std::int32_t* lower, int upper_weight,
                int lower_weight, std::uint8_t* row, int count) {
  const auto at = [&](Index x) HWY_ATTR {
    const Int sum = Int(multiply_high(load(upper + x), Int(upper_weight).v)) +
                    Int(multiply_high(load(lower + x), Int(lower_weight).v));
    return hn::ShiftRight<2>((sum + 2).v);
  };
  for (Index x = 0; x < count; x += 4L * kLanes) {
    store_bytes(at(x), at(x + kLanes), at(x + 2L * kLanes), at(x + 3L * kLanes), row + x);
  }
}

void floats_across(const float* taps, const std::uint32_t* weights, float* sums, int count) {
  const FloatTag f;
  for (Index x = 0; x < count; x += kLanes) {
    const auto product = [&](Index at) HWY_ATTR {
      return hn::Mul(hn::LoadU(f, taps + at), hn::BitCast(f, load(weights + at)));
    };
    const FloatVector low = product(2 * x);
    const FloatVector high = product(2 * x + kLanes);
#if HWY_TARGET == HWY_SCALAR
    hn::StoreU(hn::Add(low, high), f, sums + x);
#else
    hn::StoreU(hn::Add(hn::ConcatEven(f, high, low), hn::ConcatOdd(f, high, low)), f, sums + x);
#endif
  }
}

void floats_down(const float* upper, const float* lower, float upper_weight, float lower_weight,
                 float* row, int count) {
  const FloatTag f;
  for (Index x = 0; x < count; x += kLanes) {
    const Float sum = Float(hn::LoadU(f, upper + x)) * upper_weight +
                      Float(hn::LoadU(f, lower + x)) * lower_weight;
    hn::StoreU(sum.v, f, row + x);
  }
}

void transpose_words(const std::uint8_t* rows, int pitch, std::int32_t* words, int count) {
#if HWY_TARGET == HWY_SCALAR
  for (Index k = 0; k < count; ++k) {
    for (Index r = 0; r < kWindowRows; ++r) {
      std::memcpy(words + k * kWindowRows + r, rows + r * pitch + 4 * k, 4);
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
        std::int32_t* to = words + (k + word) * kWindowRows + first;
        const auto x = hn::BitCast(wide, a);
        const auto y = hn::BitCast(wide, b);
        hn::StoreU(hn::BitCast(d, hn::InterleaveLower(wide, x, y)), d, to);
        hn::StoreU(hn::BitCast(d, hn::InterleaveUpper(wide, x, y)), d, to + kWindowRows);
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

void accumulate(const float* lines, Index pitch, const double* weights, int taps, double* sums,
                int count) {
  constexpr int kVectors = 16 / kDoubleLanes;
  const DoubleTag d;
  const hn::Rebind<float, DoubleTag> narrow;
  for (Index x = 0; x < count; x += 16) {
    std::array<hn::Vec<DoubleTag>, kVectors> totals;
    for (Index i = 0; i < kVectors; ++i) totals[i] = hn::LoadU(d, sums + x + i * kDoubleLanes);
    for (Index k = 0; k < taps; ++k) {
#pragma GCC unroll 16
      for (Index i = 0; i < kVectors; ++i) {
        const auto values = hn::LoadU(narrow, lines + k * pitch + x + i * kDoubleLanes);
        totals[i] = hn::Add(totals[i], hn::Mul(hn::PromoteTo(d, values), hn::Set(d, weights[k])));
      }
    }
    for (Index i = 0; i < kVectors; ++i) hn::StoreU(totals[i], d, sums + x + i * kDoubleLanes);
  }
}

void finish_sums(const double* sums, bool whole, float* row, int count) {
  const DoubleTag d;
  const hn::Rebind<float, DoubleTag> narrow;
  for (Index x = 0; x < count; x += kDoubleLanes) {
    auto sum = hn::LoadU(d, sums + x);
    if (whole) sum = hn::Floor(hn::Add(sum, hn::Set(d, 0.5)));
    hn::StoreU(hn::DemoteTo(narrow, sum), narrow, row + x);
  }
}

}  // namespace

Blend blend_routines() {
  return {pairs_across,    pick_left,     pairs_down,  floats_across, floats_down,
          transpose_words, window_across, window_down, accumulate,    finish_sums};
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const foveal::cpu::Blend& foveal::cpu::blend() {
  static const Blend routines = FOVEAL_DISPATCH(blend_routines)();
  return routines;
}
#endif
