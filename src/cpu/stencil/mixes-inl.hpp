// The extremes and sums of mix.hpp, over any number of rows.
#if defined(FOVEAL_CPU_STENCIL_MIXES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_STENCIL_MIXES_INL
#undef FOVEAL_CPU_STENCIL_MIXES_INL
#else
#define FOVEAL_CPU_STENCIL_MIXES_INL
#endif

#include <algorithm>
#include <array>

#include "cpu/stencil/elements-inl.hpp"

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
HWY_INLINE std::array<Vector<T>, kCount> mixed_at(RowList rows, const uint32_t* weights, Index x) {
  std::array<Vector<T>, kCount> results;
  constexpr bool kWeighted = kKind == Kind::weighted;
  const uint8_t* first = kWeighted ? nullptr : place_in<T>(rows[0], x);
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i)
    results[i] = kWeighted ? spread<T>(0) : load<T>(first, i * kWidth<T>);
  for (std::size_t k = kWeighted ? 0 : 1; k < rows.size(); ++k) {
    const uint8_t* row = place_in<T>(rows[k], x);
    if (kKind < Kind::sum && weights && (weights[0] >> k & 1) != 0) {
#pragma GCC unroll 8
      for (int i = 0; i < kCount; ++i)
        store<T>(results[i], const_cast<uint8_t*>(row), i * kWidth<T>);
      continue;
    }
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      const Vector<T> value = load<T>(row, i * kWidth<T>);
      if constexpr (kKind == Kind::minimum) results[i] = hn::Min(results[i], value);
      if constexpr (kKind == Kind::maximum) results[i] = hn::Max(results[i], value);
      if constexpr (kKind == Kind::sum) results[i] = hn::Add(results[i], value);
      if constexpr (kWeighted)
        results[i] = add_product<T>(results[i], value, spread<T>(weights[k]));
    }
  }
  return results;
}

/// Rounds four vectors.
HWY_INLINE void store_as_bytes(const FloatVector* four, uint8_t* to) {
  store_bytes(round_to_byte(four[0]), round_to_byte(four[1]), round_to_byte(four[2]),
              round_to_byte(four[3]), to);
}

template <Kind kKind, class T, int kCount>
HWY_INLINE void mix_at(RowList rows, const uint32_t* weights, uint8_t* out, Index x) {
  const auto results = mixed_at<kKind, T, kCount>(rows, weights, x);
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) store<T>(results[i], out, x + i * kWidth<T>);
}

/// The ways to end a mix. Each makes kCount vectors of results at `x`, at least kLeast.
template <Kind kKind, class T>
struct AsTheyAre {
  static constexpr int kLeast = 1;
  template <int kCount>
  static HWY_INLINE void at(RowList rows, const uint32_t* weights, uint8_t* out, Index x) {
    mix_at<kKind, T, kCount>(rows, weights, out, x);
  }
};

template <Kind kKind>
struct Unordered {
  static constexpr int kLeast = 1;
  template <int kCount>
  static HWY_INLINE void at(RowList rows, const uint32_t* numbers, uint8_t* out, Index x) {
    const auto results = mixed_at<kKind, std::int32_t, kCount>(rows, numbers, x);
    UNROLL
    for (int i = 0; i < kCount; ++i) {
      const Int bits = results[i];
      store<std::int32_t>((bits ^ ((bits >> 31) & 0x7fffffff)).v, out, x + i * kLanes);
    }
  }
};

struct Rounded {
  static constexpr int kLeast = 4;
  template <int kCount>
  static HWY_INLINE void at(RowList rows, const uint32_t* weights, uint8_t* out, Index x) {
    const auto sums = mixed_at<Kind::weighted, float, kCount>(rows, weights, x);
    UNROLL
    for (Index i = 0; i < kCount; i += 4) store_as_bytes(&sums[i], out + x + i * kLanes);
  }
};

/// The lanes are less than 256.
template <int kCount>
HWY_INLINE void store_low_bytes(const std::array<Vector<uint16_t>, kCount>& values, uint8_t* to) {
  const hn::ScalableTag<std::int16_t> tag;
  const hn::Rebind<uint8_t, decltype(tag)> bytes;
  UNROLL
  for (int i = 0; i < kCount; ++i)
    hn::StoreU(hn::DemoteTo(bytes, hn::BitCast(tag, values[i])), bytes, to + i * kWidth<uint16_t>);
}

template <Kind kKind>
struct Fixed {
  static constexpr int kLeast = 1;
  template <int kCount>
  static HWY_INLINE void at(RowList rows, const uint32_t* numbers, uint8_t* out, Index x) {
    auto sums = mixed_at<kKind, uint16_t, kCount>(rows, numbers, x);
    if (kKind == Kind::weighted) numbers += rows.size();
    const auto low = spread<uint16_t>(numbers[0]);
    const auto high = spread<uint16_t>(numbers[0] >> 16);
    UNROLL
    for (auto& sum : sums) {
      sum = hn::Add(sum, spread<uint16_t>(numbers[1]));
      sum = hn::ShiftRight<8>(hn::Add(hn::Mul(sum, high), hn::MulHigh(sum, low)));
    }
    store_low_bytes<kCount>(sums, out + x);
  }
};

struct Dotted {
  static constexpr int kLeast = 1;
  /// Makes up for rows that are too low, and rounds.
  static constexpr int kStart = 0x808000;

  template <int kCount>
  static HWY_INLINE void at(RowList rows, const uint32_t* weights, uint8_t* out, Index x) {
#if HWY_TARGET == HWY_SCALAR
    int sum = kStart;
    for (std::size_t k = 0; k < rows.size(); ++k)
      sum += load<std::int16_t>(rows[k], x).raw * static_cast<int>(weights[k] & 0xffff);
    out[x] = static_cast<uint8_t>(sum >> 16);
#else
    if constexpr (kCount > 4) {
      // Each vector takes two registers.
      at<4>(rows, weights, out, x);
      return at<kCount - 4>(rows, weights, out, x + 4 * kWidth<uint16_t>);
    }
    const hn::ScalableTag<std::int16_t> tag;
    std::array<IntVector, 2 * kCount> sums;
    UNROLL
    for (IntVector& sum : sums) sum = spread<std::int32_t>(kStart);
    for (std::size_t k = 0; k < rows.size(); k += 2) {
      const auto add = [&](int i, Vector<std::int16_t> pairs) HWY_ATTR {
        sums[i] = hn::Add(sums[i], multiply_pairs(hn::BitCast(IntTag(), pairs),
                                                  spread<std::int32_t>(weights[k])));
      };
      const std::array from{place_in<uint16_t>(rows[k], x), place_in<uint16_t>(rows[k + 1], x)};
      UNROLL
      for (int i = 0; i < kCount; ++i) {
        const auto upper = load_once<std::int16_t>(from[0], i * kWidth<uint16_t>);
        const auto lower = load_once<std::int16_t>(from[1], i * kWidth<uint16_t>);
        add(2 * i, hn::InterleaveLower(tag, upper, lower));
        add(2 * i + 1, hn::InterleaveUpper(tag, upper, lower));
      }
    }
    std::array<Vector<uint16_t>, kCount> results;
    UNROLL
    for (int i = 0; i < kCount; ++i) {
      // On each of our targets, this order undoes the interleaving.
      results[i] = hn::BitCast(hn::ScalableTag<uint16_t>(),
                               hn::ReorderDemote2To(tag, hn::ShiftRight<16>(sums[2 * i]),
                                                    hn::ShiftRight<16>(sums[2 * i + 1])));
    }
    store_low_bytes<kCount>(results, out + x);
#endif
  }
};

template <Kind kKind, class T, class Ending = AsTheyAre<kKind, T>>
void mix(RowList rows, const uint32_t* weights, uint8_t* out, GivenStretch stretch) {
  const RowList earlier = rows.first(stretch.joined);
  const RowList later = rows.subspan(stretch.joined);
  const uint32_t* numbers = kKind == Kind::weighted ? weights + stretch.joined : weights;
  Index x = stretch.first;
  const auto by = [&]<int kCount>() HWY_ATTR {
    for (; x + kCount * kWidth<T> <= stretch.end; x += kCount * kWidth<T>) {
      fetch_ahead<T>(stretch, x, kCount);
      if ((kKind == Kind::sum || kKind == Kind::weighted) && !earlier.empty())
        mix_at<kKind, T, kCount>(earlier, weights, const_cast<uint8_t*>(rows.back()), x);
      Ending::template at<kCount>(later, numbers, out, x);
    }
  };
  constexpr int kMost = std::max(kUnroll, Ending::kLeast);
  constexpr int kBlock = kStageBlock / kWidth<T>;
  by.template operator()<kMost>();
  if constexpr (kBlock < kMost) by.template operator()<kBlock>();
}

void mix_halves(RowList rows, const uint32_t* weights, uint8_t* out, GivenStretch stretch) {
  using T = uint32_t;
  constexpr int kCount = std::min(kUnroll, 4);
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
        highs[i] = add_product<T>(highs[i], hn::ShiftRight<16>(value), spread<T>(weights[k]));
        wrapped[i] = add_product<T>(wrapped[i], value, spread<T>(weights[k]));
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      const Vector<T> lows = hn::Sub(wrapped[i], hn::ShiftLeft<16>(highs[i]));
      store<T>(hn::Add(highs[i], hn::ShiftRight<16>(lows)), out, x + i * kWidth<T>);
    }
  }
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
