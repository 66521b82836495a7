// The extremes and sums of mix.hpp, over any number of taps.
#if defined(FOVEAL_CPU_STENCIL_MIXES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_STENCIL_MIXES_INL
#undef FOVEAL_CPU_STENCIL_MIXES_INL
#else
#define FOVEAL_CPU_STENCIL_MIXES_INL
#endif

#include <algorithm>
#include <array>

#include "cpu/stencil/outcomes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

/// Where each tap has row `y`. If their number is known as kTaps, they stay in registers.
template <int kTaps>
HWY_INLINE auto rows_of(Taps taps, Index y, uint8_t** room) {
  if constexpr (kTaps == 0) {
    for (std::size_t k = 0; k < taps.size(); ++k) room[k] = taps[k][y];
    return std::span(room, taps.size());
  } else {
    std::array<uint8_t*, kTaps> rows;
    UNROLL
    for (int k = 0; k < kTaps; ++k) rows[k] = taps[k][y];
    return rows;
  }
}

/// Covers the stretch with `make<count>(rows, to, x)`, for the rows of the taps and of `out`.
template <class T, int kLeast, int kMost, int kTaps = 0, class Make>
HWY_INLINE void each_mix(Taps taps, Rows out, GivenStretch stretch, Make make) {
  for (Index y = 0; y < stretch.height; ++y) {
    const auto rows = rows_of<kTaps>(taps, y, stretch.room);
    uint8_t* const to = out[y];
    const RowAhead ahead(stretch, y);
    each_run<T, kLeast, kMost>(stretch.first, stretch.end, [&]<int kCount>(Index x) INLINED {
      ahead.fetch<kCount * kWidth<T>>(x);
      make.template operator()<kCount>(rows, to, x);
    });
  }
}

template <Kind kKind, class T, class Ending, int kTaps, bool kKeeps = false>
void mix_so_many(Taps taps, const uint32_t* numbers, Rows out, GivenStretch stretch) {
  constexpr bool kWeighted = kKind == Kind::weighted;
  constexpr int kMost = kTaps == 0 ? kUnroll : std::min<int>(kUnroll, kStageBlock / kWidth<T>);
  const Ending ending(kWeighted ? numbers + taps.size() : numbers);
  each_mix<T, kTaps == 0 ? Ending::kLeast : kMost, kMost, kTaps>(
      taps, out, stretch, [&]<int kCount>(const auto& rows, uint8_t* to, Index x) INLINED {
        std::array<Vector<T>, kCount> results;
        UNROLL
        for (int i = 0; i < kCount; ++i)
          results[i] = kWeighted ? spread<T>(0) : load<T>(rows[0], x + i * kWidth<T>);
        const auto take = [&](std::size_t k) INLINED {
          auto* const row = const_cast<uint8_t*>(place_in<T>(rows[k], x));
          const Vector<T> weight = spread<T>(kWeighted ? numbers[k] : 0);
          UNROLL
          for (int i = 0; i < kCount; ++i) {
            if (kKeeps && (k + 2 == kTaps || k == kJoinedTaps)) {
              store<T>(results[i], row, i * kWidth<T>);
            } else {
              results[i] = mixed<kKind, T>(results[i], load<T>(row, i * kWidth<T>), weight);
            }
          }
        };
        if constexpr (kTaps == 0) {
          for (std::size_t k = kWeighted ? 0 : 1; k < rows.size(); ++k) take(k);
        } else {
          UNROLL
          for (std::size_t k = 1; k < kTaps; ++k) take(k);
        }
        ending.put(results, to, x);
      });
}

/// Without weights, a tap is so little work that finding it would take as long.
template <Kind kKind, class T, class Ending = AsTheyAre<T>>
void mix(Taps taps, const uint32_t* numbers, Rows out, GivenStretch stretch) {
  Mix routine = mix_so_many<kKind, T, Ending, 0>;
  if constexpr (kKind != Kind::weighted) {
    if (taps.size() == 2) routine = mix_so_many<kKind, T, Ending, 2>;
    if (taps.size() == 3) routine = mix_so_many<kKind, T, Ending, 3>;
    if (taps.size() == 4) routine = mix_so_many<kKind, T, Ending, 4>;
    if (stretch.keeps)
      routine = mix_so_many < kKind, T, Ending, kKind == Kind::sum ? 4 : kJoinedTaps + 4, true > ;
  }
  routine(taps, numbers, out, stretch);
}

void mix_dotted(Taps taps, const uint32_t* weights, Rows out, GivenStretch stretch) {
  // Makes up for rows that are too low, and rounds.
  constexpr int kStart = 0x808000;
  // Each vector takes two registers.
  each_mix<uint16_t, kPair, kUnroll / 2>(
      taps, out, stretch, [&]<int kCount>(const auto& rows, uint8_t* to, Index x) INLINED {
#if HWY_TARGET == HWY_SCALAR
        int sum = kStart;
        for (std::size_t k = 0; k < taps.size(); ++k)
          sum += load<std::int16_t>(rows[k], x).raw * static_cast<int>(weights[k] & 0xffff);
        to[x] = static_cast<uint8_t>(sum >> 16);
#else
    const hn::ScalableTag<std::int16_t> tag;
    std::array<IntVector, 2L * kCount> sums;
    UNROLL
    for (IntVector& sum : sums) sum = spread<std::int32_t>(kStart);
    for (std::size_t k = 0; k < taps.size(); k += 2) {
      const auto add = [&](int i, Vector<std::int16_t> pairs) HWY_ATTR {
        sums[i] = hn::Add(sums[i], multiply_pairs(hn::BitCast(IntTag(), pairs),
                                                  spread<std::int32_t>(weights[k])));
      };
      const std::array from{place_in<uint16_t>(rows[k], x),
                            place_in<uint16_t>(rows[k + 1], x)};
      UNROLL
      for (int i = 0; i < kCount; ++i) {
        const auto upper = load_once<std::int16_t>(from[0], i * kWidth<uint16_t>);
        const auto lower = load_once<std::int16_t>(from[1], i * kWidth<uint16_t>);
        add(2 * i, hn::InterleaveLower(tag, upper, lower));
        add(2 * i + 1, hn::InterleaveUpper(tag, upper, lower));
      }
    }
    const hn::ScalableTag<uint8_t> bytes;
    // On each of our targets, this order undoes the interleaving.
    const auto words = [&](int i) HWY_ATTR {
      return hn::BitCast(bytes, hn::ReorderDemote2To(tag, hn::ShiftRight<16>(sums[2 * i]),
                                                     hn::ShiftRight<16>(sums[2 * i + 1])));
    };
    UNROLL
    for (int i = 0; i < kCount; i += 2)
      store<uint8_t>(hn::ConcatEven(bytes, words(i + 1), words(i)), to, x + i * kWidth<uint16_t>);
#endif
      });
}

void mix_halves(Taps taps, const uint32_t* weights, Rows out, GivenStretch stretch) {
  using T = uint32_t;
  constexpr int kEach = std::min(kUnroll, 4);
  each_mix<T, kEach, kEach>(
      taps, out, stretch, [&]<int kCount>(const auto& rows, uint8_t* to, Index x) INLINED {
        std::array<Vector<T>, kCount> highs;
        std::array<Vector<T>, kCount> wrapped;
        UNROLL
        for (int i = 0; i < kCount; ++i) highs[i] = wrapped[i] = spread<T>(0);
        for (std::size_t k = 0; k < taps.size(); ++k) {
          const uint8_t* row = place_in<T>(rows[k], x);
          UNROLL
          for (int i = 0; i < kCount; ++i) {
            const Vector<T> value = load<T>(row, i * kWidth<T>);
            highs[i] = add_product<T>(highs[i], hn::ShiftRight<16>(value), spread<T>(weights[k]));
            wrapped[i] = add_product<T>(wrapped[i], value, spread<T>(weights[k]));
          }
        }
        UNROLL
        for (int i = 0; i < kCount; ++i) {
          const Vector<T> lows = hn::Sub(wrapped[i], hn::ShiftLeft<16>(highs[i]));
          store<T>(hn::Add(highs[i], hn::ShiftRight<16>(lows)), to, x + i * kWidth<T>);
        }
      });
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
