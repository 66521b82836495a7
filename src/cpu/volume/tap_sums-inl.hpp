// The weighted sums of the slide pattern, once per instruction set. Only loops.cpp includes this.
#if defined(FOVEAL_CPU_TAP_SUMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_TAP_SUMS_INL
#undef FOVEAL_CPU_TAP_SUMS_INL
#else
#define FOVEAL_CPU_TAP_SUMS_INL
#endif

#include <algorithm>
#include <array>

#include "cpu/vectors-inl.hpp"
#include "cpu/volume/loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE::tap_sums {

using volumes::TapSums;

HWY_INLINE Float load(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE void store(Float value, float* to) { hn::StoreU(value.v, FloatTag(), to); }

template <int kStride>
HWY_INLINE Float load_every(const float* from) {
  FloatVector first = hn::LoadU(FloatTag(), from);
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kStride == 2) first = hn::ConcatEven(FloatTag(), load(from + kLanes).v, first);
  if constexpr (kStride == 3) {
    FloatVector second;
    FloatVector third;
    hn::LoadInterleaved3(FloatTag(), from, first, second, third);
  }
#endif
  return first;
}

template <std::size_t kRows>
HWY_INLINE void store_sums(const TapSums& sums, std::array<FloatVector, kRows> totals, float* to) {
#if HWY_TARGET != HWY_SCALAR
  if (sums.halves) {
#pragma GCC unroll 8
    for (FloatVector& total : totals)
      total =
          hn::PromoteTo(FloatTag(), hn::DemoteTo(hn::Rebind<hwy::float16_t, FloatTag>(), total));
  }
#endif
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kRows; ++i) store(totals[i], to + i * sums.columns);
}

/// A vector of each of `kRows` rows, whose sums hide each other's latency.
template <int kStride, bool kByColumn, int kRows>
HWY_INLINE void sum_vectors(const TapSums& sums, std::int64_t y, std::int64_t x, float* to) {
  const float* weight = sums.weights + (kByColumn ? x : 0);
  const std::int64_t weight_step = kByColumn ? sums.columns : 1;
  const float* source = sums.source + y * sums.pitch + x * kStride;
  std::array<FloatVector, kRows> totals;
  totals.fill(kByColumn ? load(sums.term + x).v : Float(*sums.term).v);
  for (const std::int64_t offset : sums.offsets) {
    const Float factor = kByColumn ? load(weight) : Float(*weight);
    weight += weight_step;
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i)
      totals[i] = fma(load_every<kStride>(source + offset + i * sums.pitch), factor, totals[i]).v;
  }
  store_sums(sums, totals, to + y * sums.columns + x);
}

/// The same for a plain 3x3 window that moves `kDown` from row to row, so that neighbouring results
/// share each load. Rows go `along` the window's columns if `kByColumn`, and else along its rows.
template <int kDown, bool kByColumn, class Read>
HWY_INLINE void sum_squares(const TapSums& sums, std::int64_t x, Read read, float* to) {
  constexpr int kRows = volumes::kSummedRows;
  const auto weight = [&](int tap) HWY_ATTR {
    return kByColumn ? load(sums.weights + tap * sums.columns + x) : Float(sums.weights[tap]);
  };
  std::array<FloatVector, kRows> totals;
  totals.fill(kByColumn ? load(sums.term + x).v : Float(*sums.term).v);
  // Each sum must take its taps in row-major order.
  constexpr int kReach = (kRows - 1) * kDown + 3;
#pragma GCC unroll 64
  for (int k = 0; k < 3 * kReach; ++k) {
    const int along = kByColumn ? k % kReach : k / 3;
    const int aside = kByColumn ? k / kReach : k % 3;
    const Float value = read(along, aside);
#pragma GCC unroll 3
    for (int t = 0; t < 3; ++t) {
      const int i = (along - t) / kDown;
      if (i >= 0 && i < kRows && i * kDown + t == along)
        totals[i] = fma(value, weight(kByColumn ? 3 * aside + t : 3 * t + aside), totals[i]).v;
    }
  }
  store_sums(sums, totals, to + x);
}

template <int kStride, int kDown, bool kByColumn>
HWY_INLINE void sum_tile_squares(const TapSums& sums, std::int64_t y, std::int64_t x, float* to) {
  const float* source = sums.source + y * sums.pitch + x * kStride;
  const std::int64_t step = sums.pitch / kDown;
  const auto read = [&](int along, int aside) HWY_ATTR {
    return load_every<kStride>(source + along * step +
                               (kByColumn ? sums.offsets[3L * aside] : aside));
  };
  sum_squares<kDown, kByColumn>(sums, x, read, to + y * sums.columns);
}

template <class Element, int kDown>
HWY_FLATTEN void sum_elements(const TapSums& given, const volumes::PlainWindows& windows,
                              float* to) {
  constexpr int kLast = (volumes::kSummedRows - 1) * kDown + 2;
  const TapSums sums = given;
  for (std::int64_t next = 0; next < sums.columns; next += kLanes) {
    const std::int64_t x = std::min(next, sums.columns - kLanes);
    const auto read = [&](int along, int aside) HWY_ATTR -> Float {
      const auto& [first, second, last] = windows.columns[aside];
      const std::uint8_t* column = along == 0       ? first
                                   : along == kLast ? last
                                                    : second + (along - 1) * windows.steps[aside];
      const auto* from = reinterpret_cast<const Element*>(column) + x;
      if (aside >= 3 - kDown && along > 0 && along <= kDown * volumes::kSummedRows)
        __builtin_prefetch(reinterpret_cast<const char*>(from) + windows.ahead, 0, 2);
      const auto elements = hn::LoadU(hn::Rebind<Element, FloatTag>(), from);
      if constexpr (std::is_same_v<Element, float>) {
        return elements;
      } else {
        return hn::PromoteTo(FloatTag(), elements);
      }
    };
    sum_squares<kDown, true>(sums, x, read, to);
  }
}

inline void sum_in_place(const TapSums& sums, const volumes::PlainWindows& windows, float* to) {
  const bool dense = sums.square_stride == 1;
#if HWY_TARGET != HWY_SCALAR
  using Half = hwy::float16_t;
  if (windows.halves)
    return (dense ? sum_elements<Half, 1> : sum_elements<Half, 2>)(sums, windows, to);
#endif
  (dense ? sum_elements<float, 1> : sum_elements<float, 2>)(sums, windows, to);
}

template <int kStride, bool kByColumn>
HWY_INLINE void sum_rows(const TapSums& sums, float* to) {
  constexpr int kRows = volumes::kSummedRows;
  // A row's last vector spills into the next row, so it goes first.
  const std::int64_t last = (sums.columns - 1) / kLanes * kLanes;
  std::int64_t y = 0;
  for (; y + kRows <= sums.rows; y += kRows) {
    for (std::int64_t x = last; x >= 0; x -= kLanes) {
      if (kStride == 1 && sums.square_stride == 1) {
        sum_tile_squares<1, 1, kByColumn>(sums, y, x, to);
      } else if (kStride == (kByColumn ? 1 : 2) && sums.square_stride == 2) {
        sum_tile_squares<kStride, 2, kByColumn>(sums, y, x, to);
      } else {
        sum_vectors<kStride, kByColumn, kRows>(sums, y, x, to);
      }
    }
  }
  for (; y < sums.rows; ++y) {
    for (std::int64_t x = 0; x <= last; x += kLanes)
      sum_vectors<kStride, kByColumn, 1>(sums, y, x, to);
  }
}

template <int kStride, bool kByColumn>
HWY_FLATTEN void sum_planes(const TapSums& given, float* to) {
  TapSums sums = given;
  for (std::int64_t i = 0; i < sums.planes; ++i, to += sums.rows * sums.columns) {
    sum_rows<kStride, kByColumn>(sums, to);
    sums.source += sums.plane_pitch;
    sums.weights += sums.offsets.size();
    ++sums.term;
  }
}

inline void sum_taps(const TapSums& sums, float* to) {
  if (sums.by_column) return sum_planes<1, true>(sums, to);
  if (sums.stride == 1) return sum_planes<1, false>(sums, to);
  sums.stride == 2 ? sum_planes<2, false>(sums, to) : sum_planes<3, false>(sums, to);
}

}  // namespace foveal::cpu::HWY_NAMESPACE::tap_sums
HWY_AFTER_NAMESPACE();

#endif
