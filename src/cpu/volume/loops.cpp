#include "cpu/volume/loops.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "cpu/highway.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/volume/loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using volumes::Columns;
using volumes::TapSums;
using Real = Float;

constexpr float kLowest = -std::numeric_limits<float>::infinity();

HWY_INLINE Float load(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE void store(Float value, float* to) { hn::StoreU(value.v, FloatTag(), to); }
HWY_INLINE Float multiply32(Float a, Float b) { return a * b; }

#define INLINE HWY_INLINE
#define CHOOSE(condition, a, b) select(condition, Real(a), Real(b))
#include "gpu/kernels/volume/decay.h"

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

/// A vector of each of `kRows` rows, whose sums hide each other's latency.
template <int kStride, bool kByColumn, int kRows>
HWY_INLINE void sum_vectors(const TapSums& sums, std::int64_t y, std::int64_t x, float* to) {
  const float* weight = sums.weights + (kByColumn ? x : 0);
  const std::int64_t weight_step = kByColumn ? sums.columns : 1;
  const float* source = sums.source + y * sums.pitch + x * kStride;
  std::array<FloatVector, kRows> totals;
  totals.fill(kByColumn ? load(weight).v : Float(*weight).v);
  for (const std::int64_t offset : sums.offsets) {
    weight += weight_step;
    const Float factor = kByColumn ? load(weight) : Float(*weight);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i)
      totals[i] = fma(load_every<kStride>(source + offset + i * sums.pitch), factor, totals[i]).v;
  }
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) store(totals[i], to + (y + i) * sums.columns + x);
}

template <int kStride, bool kByColumn>
HWY_FLATTEN void sum_rows(const TapSums sums, float* to) {
  constexpr int kRows = 7;
  // A row's last vector spills into the next row, so it goes first.
  const std::int64_t last = (sums.columns - 1) / kLanes * kLanes;
  std::int64_t y = 0;
  for (; y + kRows <= sums.rows; y += kRows) {
    for (std::int64_t x = last; x >= 0; x -= kLanes)
      sum_vectors<kStride, kByColumn, kRows>(sums, y, x, to);
  }
  for (; y < sums.rows; ++y) {
    for (std::int64_t x = 0; x <= last; x += kLanes)
      sum_vectors<kStride, kByColumn, 1>(sums, y, x, to);
  }
}

void sum_taps(const TapSums& sums, float* to) {
  if (sums.by_column) return sum_rows<1, true>(sums, to);
  if (sums.stride == 1) return sum_rows<1, false>(sums, to);
  sums.stride == 2 ? sum_rows<2, false>(sums, to) : sum_rows<3, false>(sums, to);
}

/// The elements of the lines, and with the rows that make them a multiple of `lanes`.
std::pair<std::int64_t, std::int64_t> sizes_of(const Columns& lines) {
  return {lines.length * lines.width, round_up(lines.length, lines.lanes) * lines.width};
}

/// Folds the rows of `parts` into the first, in order, and copies that into the others.
template <class Fold>
HWY_INLINE void fold_lanes(const Columns& lines, float* parts, Fold fold) {
  const std::int64_t width = lines.width;
  for (int lane = 1; lane < lines.lanes; ++lane) {
    for (std::int64_t x = 0; x < width; ++x) parts[x] = fold(parts[x], parts[lane * width + x]);
  }
  for (std::int64_t i = width; i < lines.lanes * width; ++i) parts[i] = parts[i - width];
}

HWY_FLATTEN void share(const Columns& given, float rate) {
  const Columns lines = given;
  const auto [count, padded] = sizes_of(lines);
  const std::int64_t chunk = lines.lanes * lines.width;
  float* values = lines.values;
  std::fill(values + count, values + padded, kLowest);
  for (std::int64_t x = 0; x < chunk; x += kLanes) {
    Float top = kLowest;
    for (std::int64_t i = x; i < padded; i += chunk)
      top = select(top < load(values + i), load(values + i), top);
    store(top, lines.tops + x);
  }
  fold_lanes(lines, lines.tops, [](float a, float b) { return std::max(a, b); });
  for (std::int64_t start = 0; start < padded; start += chunk) {
    for (std::int64_t x = 0; x < chunk; x += kLanes)
      store(decay(load(values + start + x), load(lines.tops + x), rate), values + start + x);
  }
  std::fill(values + count, values + padded, 0.0F);
  for (std::int64_t x = 0; x < chunk; x += kLanes) {
    Float sum = 0.0F;
    for (std::int64_t i = x; i < padded; i += chunk) sum = sum + load(values + i);
    store(sum, lines.others + x);
  }
  fold_lanes(lines, lines.others, [](float a, float b) { return a + b; });
  for (std::int64_t x = 0; x < chunk; x += kLanes) {
    const Float scale = 1.0F / load(lines.others + x);
    for (std::int64_t i = x; i < padded; i += chunk) store(load(values + i) * scale, values + i);
  }
}

HWY_FLATTEN void find_greatest(const Columns& given) {
  const Columns lines = given;
  const auto [count, padded] = sizes_of(lines);
  const std::int64_t chunk = lines.lanes * lines.width;
  std::fill(lines.values + count, lines.values + padded, kLowest);
  for (std::int64_t x = 0; x < chunk; x += kLanes) {
    Float top = kLowest;
    Float where = 0.0F;
    float position = 0;
    for (std::int64_t i = x; i < padded; i += chunk) {
      const Float value = load(lines.values + i);
      const Mask greater = (!(value <= top)) & (top == top);  // NOLINT(misc-redundant-expression)
      top = select(greater, value, top);
      where = select(greater, Float(position), where);
      position += static_cast<float>(lines.lanes);
    }
    store(top, lines.tops + x);
    store(where, lines.others + x);
  }
  const auto is_greater = [](float value, float top) {
    return !(value <= top) && !std::isnan(top);
  };
  for (int lane = 1; lane < lines.lanes; ++lane) {
    for (std::int64_t x = 0; x < lines.width; ++x) {
      const float value = lines.tops[lane * lines.width + x];
      const float other = lines.others[lane * lines.width + x] + static_cast<float>(lane);
      float& top = lines.tops[x];
      if (other < lines.others[x] ? !is_greater(top, value) : is_greater(value, top)) {
        top = value;
        lines.others[x] = other;
      }
    }
  }
}

HWY_FLATTEN void pick(const float* from, const std::int32_t* indices, std::int64_t count,
                      float* to) {
  for (std::int64_t i = 0; i < count; i += kLanes)
    store(hn::GatherIndex(FloatTag(), from, hn::LoadU(IntTag(), indices + i)), to + i);
}

HWY_FLATTEN void mix(const float* a, const float* b, const float* weights, int weight_step,
                     std::int64_t count, float* to) {
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const Float weight = weight_step == 0 ? Float(*weights) : load(weights + i);
    store(fma(load(b + i), weight, load(a + i) * (1.0F - weight)), to + i);
  }
}

}  // namespace

volumes::Loops volume_loops() { return {sum_taps, share, find_greatest, pick, mix}; }

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

const volumes::Loops& volumes::loops() {
  static const Loops chosen = FOVEAL_DISPATCH(volume_loops)();
  return chosen;
}

}  // namespace foveal::cpu
#endif
