#include "cpu/stencil/walk.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <type_traits>

#include "cpu/highway.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/stencil/walk.cpp"
#include <hwy/foreach_target.h>

#include "cpu/stencil/outcomes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using std::int16_t;
using std::int32_t;

/// With single elements for vectors, walks would only make the library larger.
constexpr bool kWalks = HWY_TARGET != HWY_SCALAR;

/// Bytes from the sums of high bytes, and then those of low bytes.
struct Halves {
  using Result = uint8_t;
  static constexpr int kLeast = kPair;
  HWY_INLINE explicit Halves(const uint32_t* /*terms*/) {}
  template <std::size_t kCount>
  HWY_INLINE void put(const std::array<Vector<uint16_t>, kCount>& sums, uint8_t* out,
                      Index x) const {
    std::array<Vector<uint16_t>, kCount / 2> results;
    UNROLL
    for (std::size_t i = 0; i < kCount / 2; ++i) {
      results[i] =
          hn::Add(hn::Add(sums[i], spread<uint16_t>(128)), hn::ShiftRight<8>(sums[kCount / 2 + i]));
    }
    store_high_bytes(results, out + x);
  }
};

/// How many vectors an ending takes for each of results.
template <class Ending>
constexpr int kParts = std::is_same_v<Ending, Halves> ? 2 : 1;

/// `take<count>(windows, row, step)` brings a row into a column's windows, of which entry k then
/// has its first k + 1 rows. Unrolling the rows above the first result drops the work that they do
/// not need, which pays if that is much.
template <class From, class T, int kSize, int kMost, bool kUnrolls, class Ending, class Take>
HWY_INLINE void walk_columns(Taps taps, Rows out, GivenStretch stretch, const Ending& ending,
                             Take take) {
  using Result = typename Ending::Result;
  const Rows rows = taps[0];
  const Index step = taps.size() > 1 ? taps[1].offset - rows.offset : 0;
  const Index height = stretch.height;
  // A block of positions is the least that there is, and a narrower column is no quicker.
  constexpr int kLeast =
      std::max<int>(std::min<int>(kStageBlock / kWidth<T>, kMost), Ending::kLeast);
  each_run<T, kLeast, kMost>(stretch.first, stretch.end, [&]<int kCount>(Index x) INLINED {
    std::array<std::array<Vector<T>, 1L * kParts<Ending> * kCount>, kSize> windows{};
    const ColumnAhead<From, kCount * kWidth<T> * sizeof(From)> ahead(stretch, x);
    const auto take_row = [&](Index y) INLINED {
      const uint8_t* row = place_in<From>(rows[y], x);
      fetch_beside<kCount * kWidth<T> * sizeof(From)>(row);
      take.template operator()<kCount>(windows, row, step);
    };
    UNROLL
    for (Index y = 0; y < (kUnrolls ? kSize - 1 : 0); ++y) take_row(y);
    for (Index y = kUnrolls ? 0 : 1 - kSize; y < height; ++y) {
      take_row(y + kSize - 1);
      if (y < 0) continue;
      ahead.fetch(y);
      auto* const to = const_cast<uint8_t*>(place_in<Result>(out[y], x));
      fetch_beside<kCount * kWidth<T> * sizeof(Result)>(to);
      ending.put(windows.back(), to, 0);
    }
  });
}

/// Across and then down, without weights, and of any width.
template <Kind kKind, class From, class T, class Ending>
struct Rectangles {
  static constexpr int kLargest = kKind == Kind::sum || HWY_TARGET == HWY_AVX2 ? 7 : 9;
  static constexpr int kStep = 1;

  template <int kHeight>
  static void walk(Taps taps, const uint32_t* numbers, Rows out, GivenStretch stretch) {
    const auto width = std::ssize(taps);
    const auto with = [](Vector<T> a, Vector<T> b) INLINED { return mixed<kKind, T>(a, b, b); };
    walk_columns<From, T, kHeight, widest_column(kHeight, 0), false>(
        taps, out, stretch, Ending(numbers),
        [&]<int kCount>(auto& windows, const uint8_t* row, Index step) INLINED {
          std::array<Vector<T>, kCount> across;
          UNROLL
          for (int i = 0; i < kCount; ++i) across[i] = load_as<From, T>(row, i * kWidth<T>);
#pragma GCC unroll 1
          for (Index x = 1; x < width; ++x) {
            row += step;
            UNROLL
            for (int i = 0; i < kCount; ++i)
              across[i] = with(across[i], load_as<From, T>(row, i * kWidth<T>));
          }
          UNROLL
          for (int i = 0; i < kCount; ++i) {
            UNROLL
            for (int k = kHeight - 1; k > 0; --k)
              windows[k][i] = with(windows[k - 1][i], across[i]);
            windows[0][i] = across[i];
          }
        });
  }
};

/// The same for squares with weights.
template <class From, class T, class Ending, bool kMirrored = false>
struct Separable {
  /// AVX2 has no registers for longer windows in four vectors.
  static constexpr int kLargest = HWY_TARGET == HWY_AVX2 && Ending::kLeast == 4 ? 3 : 7;
  static constexpr int kStep = 2;

  template <int kSize>
  static void walk(Taps taps, const uint32_t* numbers, Rows out, GivenStretch stretch) {
    constexpr int kDistinct = kMirrored ? kSize / 2 + 1 : kSize;
    std::array<std::array<Vector<T>, kDistinct>, 2> weights;
    UNROLL
    for (int k = 0; k < kDistinct; ++k) {
      weights[0][k] = spread<T>(numbers[k]);
      weights[1][k] = spread<T>(numbers[kSize + k]);
    }
    walk_columns<From, T, kSize, widest_column(kParts<Ending> * kSize, 2 * kDistinct), true>(
        taps, out, stretch, Ending(numbers + 2L * kSize),
        [&]<int kCount>(auto& windows, const uint8_t* row, Index step) INLINED {
          const auto go_down = [&](Vector<T> value, int i) INLINED {
            UNROLL
            for (int k = kSize - 1; k >= 0; --k) {
              windows[k][i] = add_product<T>(k == 0 ? spread<T>(0) : windows[k - 1][i], value,
                                             weights[1][k < kDistinct ? k : kSize - 1 - k]);
            }
          };
          UNROLL
          for (int i = 0; i < kCount; ++i) {
            const auto tap = [&](int k) INLINED {
              return load_as<From, T>(row + k * step, i * kWidth<T>);
            };
            Vector<T> across = spread<T>(0);
            UNROLL
            for (int k = 0; k < kDistinct; ++k) {
              const bool is_pair = kMirrored && k < kSize / 2;
              across = add_product<T>(
                  across, is_pair ? hn::Add(tap(k), tap(kSize - 1 - k)) : tap(k), weights[0][k]);
            }
            if constexpr (kParts<Ending> == 2) {
              go_down(hn::And(across, spread<T>(255)), kCount + i);
              across = hn::ShiftRight<8>(across);
            }
            go_down(across, i);
          }
        });
  }
};

/// Squares, row by row.
template <Kind kKind, class From, class T, class Ending>
struct Dense {
  static constexpr bool kWeighted = kKind == Kind::weighted;
  /// The chords of larger masks take fewer steps.
  static constexpr int kLargest = std::is_same_v<T, float> ? 7 : 5;
  static constexpr int kStep = 2;
  static constexpr T kNeutral = kWeighted                ? 0
                                : kKind == Kind::minimum ? std::numeric_limits<T>::max()
                                                         : std::numeric_limits<T>::min();

  template <int kSize>
  static void walk(Taps taps, const uint32_t* numbers, Rows out, GivenStretch stretch) {
    const std::uint64_t counted = numbers[0] | std::uint64_t{numbers[1]} << 32;
    const uint32_t* const weights = numbers + 2;
    walk_columns<From, T, kSize, widest_column(kSize + 1, 0), kWeighted>(
        taps, out, stretch, Ending(nullptr),
        [&]<int kCount>(auto& windows, const uint8_t* row, Index step) INLINED {
          UNROLL
          for (int y = kSize - 1; y >= 0; --y) {
            UNROLL
            for (int i = 0; i < kCount; ++i)
              windows[y][i] = y == 0 ? hn::Set(hn::ScalableTag<T>(), kNeutral) : windows[y - 1][i];
          }
          UNROLL
          for (int x = 0; x < kSize; ++x) {
            std::array<Vector<T>, kCount> values;
            UNROLL
            for (int i = 0; i < kCount; ++i)
              values[i] = load_as<From, T>(row + x * step, i * kWidth<T>);
            UNROLL
            for (int y = 0; y < kSize; ++y) {
              if (HWY_UNLIKELY((counted >> (y * kSize + x) & 1) == 0)) continue;
              const Vector<T> weight = spread<T>(kWeighted ? weights[y * kSize + x] : 0);
              UNROLL
              for (int i = 0; i < kCount; ++i)
                windows[y][i] = mixed<kKind, T>(windows[y][i], values[i], weight);
            }
          }
        });
  }
};

/// A Way has the heights from kLargest down, kStep apart.
template <class Way, int kHeight = Way::kLargest>
Mix walker_of(int height) {
  if constexpr (kHeight < 2 || !kWalks) {
    return nullptr;
  } else {
    return height == kHeight ? Way::template walk<kHeight>
                             : walker_of<Way, kHeight - Way::kStep>(height);
  }
}

template <Kind kKind, class From, class T = From, class Ending = AsTheyAre<T>>
Mix walker_of(const Walk& walk) {
  if constexpr (kKind != Kind::sum) {
    if (walk.is_dense) return walker_of<Dense<kKind, From, T, Ending>>(walk.height);
  }
  using Way = std::conditional_t<kKind == Kind::weighted, Separable<From, T, Ending>,
                                 Rectangles<kKind, From, T, Ending>>;
  return walker_of<Way>(walk.height);
}

template <Kind kKind>
Mix extreme_walker(const Walk& walk) {
  if (walk.outcome == Outcome::unordered)
    return walker_of<kKind, int32_t, int32_t, Unordered>(walk);
  if (walk.type == DType::uint8) return walker_of<kKind, uint8_t>(walk);
  if (walk.type == DType::int32) return walker_of<kKind, int32_t>(walk);
  return walk.type == DType::uint16 ? walker_of<kKind, uint16_t>(walk)
                                    : walker_of<kKind, int16_t>(walk);
}

Mix sum_walker(const Walk& walk) {
  constexpr Kind kSum = Kind::sum;
  if (walk.input == DType::uint8 && walk.type == DType::uint16) {
    return walk.outcome == Outcome::fixed ? walker_of<kSum, uint8_t, uint16_t, Fixed>(walk)
                                          : walker_of<kSum, uint8_t, uint16_t>(walk);
  }
  if (walk.outcome == Outcome::scaled) {
    return walk.input == DType::int16 ? walker_of<kSum, int16_t, int32_t, Scaled<int16_t>>(walk)
                                      : walker_of<kSum, uint16_t, int32_t, Scaled<uint16_t>>(walk);
  }
  if (walk.input == DType::uint16 && walk.type == DType::int32)
    return walker_of<kSum, uint16_t, uint32_t>(walk);
  return walk.input == DType::float32 ? walker_of<kSum, float>(walk) : nullptr;
}

Mix weighted_walker(const Walk& walk) {
  constexpr Kind kWeighted = Kind::weighted;
  const auto is = [&](DType input, DType type) { return walk.input == input && walk.type == type; };
  const auto mirrored = [&]<class From, class T, class Ending>() {
    return walk.is_mirrored ? walker_of<Separable<From, T, Ending, true>>(walk.height) : nullptr;
  };
  if (is(DType::uint8, DType::uint16)) {
    if (walk.sums_halves) return mirrored.operator()<uint8_t, uint16_t, Halves>();
    return walk.outcome == Outcome::fixed ? mirrored.operator()<uint8_t, uint16_t, Fixed>()
                                          : walker_of<kWeighted, uint8_t, uint16_t>(walk);
  }
  if (walk.sums_halves) return nullptr;
  if (is(DType::uint16, DType::int32))
    return mirrored.operator()<uint16_t, uint32_t, AsTheyAre<uint32_t>>();
  if (walk.outcome == Outcome::rounded) {
    const auto rounded = [&]<class T>() {
      return walker_of<kWeighted, T, float, Rounded<T>>(walk);
    };
    if (walk.input == DType::uint16) return rounded.operator()<uint16_t>();
    if (walk.input == DType::int16) return rounded.operator()<int16_t>();
    return walk.input == DType::uint8 ? rounded.operator()<uint8_t>() : nullptr;
  }
  if (is(DType::uint16, DType::float32)) return walker_of<kWeighted, uint16_t, float>(walk);
  return walk.input == DType::float32 ? walker_of<kWeighted, float>(walk) : nullptr;
}

Mix walker_for(const Walk& walk) {
  // Wider windows are quicker in several passes.
  constexpr int kWidest = 9;
  const bool is_square = walk.is_dense || walk.kind == Kind::weighted;
  if (is_square ? walk.width != walk.height : walk.width > kWidest) return nullptr;
  if (walk.kind == Kind::minimum) return extreme_walker<Kind::minimum>(walk);
  if (walk.kind == Kind::maximum) return extreme_walker<Kind::maximum>(walk);
  return walk.kind == Kind::sum ? sum_walker(walk) : weighted_walker(walk);
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

Mix walker(const Walk& walk) { return FOVEAL_DISPATCH(walker_for)(walk); }

}  // namespace foveal::cpu
#endif
