#include "cpu/volume/loops.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "cpu/highway.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/volume/loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"
#include "cpu/volume/tap_sums-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using tap_sums::load;
using tap_sums::store;
using volumes::Columns;
using volumes::kMostLanes;
using volumes::Picks;
using Real = Float;

constexpr float kLowest = -std::numeric_limits<float>::infinity();

HWY_INLINE Float multiply32(Float a, Float b) { return a * b; }

#define INLINE HWY_INLINE
#define CHOOSE(condition, a, b) select(condition, Real(a), Real(b))
#include "gpu/kernels/volume/decay.h"

HWY_FLATTEN void fill_rows(const Move& move) {
  move.for_each_row([length = move.counts[2]](const std::uint8_t* from, std::uint8_t* to) HWY_ATTR {
    float value = 0;
    std::memcpy(&value, from, 4);
    auto* row = reinterpret_cast<float*>(to);
    if (length < kLanes) {
      for (std::int64_t x = 0; x < length; ++x) std::memcpy(row + x, &value, 4);
      return;
    }
    for (std::int64_t x = 0; x < length - kLanes; x += kLanes) store(value, row + x);
    store(value, row + length - kLanes);
  });
}

HWY_FLATTEN void fill(float value, std::int64_t count, float* to) {
  for (std::int64_t i = 0; i < count; i += kLanes) store(value, to + i);
}

/// Makes the rows of the lines a multiple of `lanes`, and gives their elements.
HWY_INLINE std::int64_t pad(const Columns& lines, float value) {
  const std::int64_t padded = ((lines.length + lines.lanes - 1) & -lines.lanes) * lines.width;
  std::fill(lines.values + lines.length * lines.width, lines.values + padded, value);
  return padded;
}

/// Folds the rows of each lane, and then the upper half of the lanes into the lower, until the
/// first row of `to` is left.
template <class Fold>
HWY_INLINE void fold(const Columns lines, float start, float* to, Fold combine) {
  const std::int64_t padded = pad(lines, start);
  const std::int64_t chunk = lines.lanes * lines.width;
  std::int64_t x = 0;
  for (; x + 2L * kLanes <= chunk; x += 2L * kLanes) {
    Float a = start;
    Float b = start;
    for (std::int64_t i = x; i < padded; i += chunk)
      a = combine(a, load(lines.values + i)), b = combine(b, load(lines.values + i + kLanes));
    store(a, to + x), store(b, to + x + kLanes);
  }
  if (x < chunk) {
    Float a = start;
    for (std::int64_t i = x; i < padded; i += chunk) a = combine(a, load(lines.values + i));
    store(a, to + x);
  }
  for (std::int64_t half = chunk / 2; half >= lines.width; half /= 2) {
    for (x = 0; x < half; x += kLanes) store(combine(load(to + x), load(to + half + x)), to + x);
  }
}

/// Copies the first row into those of the other lanes.
HWY_INLINE void repeat_row(const Columns& lines, float* row) {
  if (lines.width == 1) return fill(row[0], lines.lanes, row);
  for (std::int64_t done = lines.width; done < lines.lanes * lines.width; done *= 2)
    std::copy_n(row, done, row + done);
}

struct Greater {
  HWY_INLINE Float operator()(Float a, Float b) const { return select(a < b, b, a); }
};
struct Sum {
  HWY_INLINE Float operator()(Float a, Float b) const { return a + b; }
};

HWY_FLATTEN void find_tops(const Columns& lines) { fold(lines, kLowest, lines.tops, Greater()); }

HWY_FLATTEN void add_up(const Columns& lines) { fold(lines, 0.0F, lines.others, Sum()); }

/// Replaces each element by a function of it and of its line's value in `row`.
template <class Change>
HWY_INLINE void change_all(const Columns lines, float* row, Change change) {
  repeat_row(lines, row);
  const std::int64_t chunk = lines.lanes * lines.width;
  for (float* at = lines.values; at < lines.values + lines.length * lines.width; at += chunk) {
    for (std::int64_t x = 0; x < chunk; x += kLanes)
      store(change(load(at + x), load(row + x)), at + x);
  }
}

HWY_FLATTEN void weigh(const Columns& lines, float rate) {
  change_all(lines, lines.tops,
             [rate](Float x, Float top) HWY_ATTR { return decay(x, top, rate); });
}

HWY_FLATTEN void scale(const Columns& lines, bool inverse) {
  for (std::int64_t x = 0; inverse && x < lines.width; x += kLanes)
    store(1.0F / load(lines.others + x), lines.others + x);
  change_all(lines, lines.others, [](Float x, Float factor) HWY_ATTR { return x * factor; });
}

template <int kCount>
HWY_INLINE void weigh_part_in(const volumes::PackedPart part, float rate, float* top, float* sum) {
  constexpr int kVectors = kCount / kLanes;
  const std::int64_t whole = part.length & -kCount;
  std::array<float, kCount> rest;
  std::array<float, kCount> lanes;
  std::array<float, kCount + kLanes> folded{};
  const Columns row{lanes.data(), kCount, 1, kCount, folded.data(), folded.data()};
  // Folds `term(at)` for the whole rows, and then what `rest` holds after `finish()`.
  const auto fold_all = [&](float start, auto term, auto finish, auto combine) HWY_ATTR {
    std::array<FloatVector, kVectors> own;
    own.fill(Float(start).v);
    for (std::int64_t first = 0; first < whole; first += kCount) {
#pragma GCC unroll 8
      for (std::int64_t k = 0; k < kVectors; ++k)
        own[k] = combine(own[k], term(first + k * kLanes)).v;
    }
    finish();
    std::fill(rest.begin() + (part.length - whole), rest.end(), start);
#pragma GCC unroll 8
    for (std::int64_t k = 0; k < kVectors; ++k)
      store(combine(own[k], load(&rest[k * kLanes])), &lanes[k * kLanes]);
    fold(row, start, folded.data(), combine);
    return folded[0];
  };
  const float greatest = fold_all(
      kLowest, [&](std::int64_t at) HWY_ATTR { return load(part.from + at); },
      [&] { std::copy(part.from + whole, part.from + part.length, rest.data()); }, Greater());
  const auto weigh_one = [&](std::int64_t at) HWY_ATTR {
    if (at % kMostLanes == 0) {
      __builtin_prefetch(part.from + part.length + at);
      __builtin_prefetch(part.to + part.length + at);
    }
    const Float weight = decay(load(part.from + at), greatest, rate);
    store(weight, part.to + at);
    return weight;
  };
  const auto weigh_rest = [&]() HWY_ATTR {
    for (std::int64_t at = 0; at < part.length - whole; at += kLanes)
      store(decay(load(&rest[at]), greatest, rate), &rest[at]);
    std::copy_n(rest.data(), part.length - whole, part.to + whole);
  };
  *sum = fold_all(0.0F, weigh_one, weigh_rest, Sum());
  *top = greatest;
}

HWY_FLATTEN void weigh_part(const volumes::PackedPart& part, float rate, float* top, float* sum) {
  part.lanes == kMostLanes ? weigh_part_in<kMostLanes>(part, rate, top, sum)
                           : weigh_part_in<2 * kMostLanes>(part, rate, top, sum);
}

HWY_FLATTEN void scale_part(const volumes::PackedPart& part, float factor) {
  float* values = part.to;
  for (std::int64_t i = 0, length = part.length; i < length; ++i) values[i] *= factor;
}

/// Whether `value` replaces the greatest before it. The first NaN is the greatest of all.
HWY_INLINE Mask is_greater(Float value, Float top) {
  return (!(value <= top)) & (top == top);  // NOLINT(misc-redundant-expression)
}

/// `kVectors` of the lines' first row, which hide each other's latency.
template <int kVectors>
HWY_INLINE void find_greatest_of_lanes(const Columns& lines, std::int64_t x, std::int64_t padded) {
  std::array<FloatVector, kVectors> tops;
  std::array<FloatVector, kVectors> places;
  tops.fill(Float(kLowest).v);
  places.fill(Float(0.0F).v);
  const Float step = static_cast<float>(lines.lanes);
  Float position = 0.0F;
  for (std::int64_t i = x; i < padded; i += lines.lanes * lines.width) {
#pragma GCC unroll 4
    for (int k = 0; k < kVectors; ++k) {
      const Float value = load(lines.values + i + 1L * k * kLanes);
      const Mask greater = is_greater(value, tops[k]);
      tops[k] = select(greater, value, Float(tops[k])).v;
      places[k] = select(greater, position, Float(places[k])).v;
    }
    position = position + step;
  }
#pragma GCC unroll 4
  for (int k = 0; k < kVectors; ++k) {
    store(tops[k], lines.tops + x + 1L * k * kLanes);
    store(places[k], lines.others + x + 1L * k * kLanes);
  }
}

HWY_FLATTEN void find_greatest(const Columns& given) {
  const Columns lines = given;
  const std::int64_t padded = pad(lines, kLowest);
  const std::int64_t chunk = lines.lanes * lines.width;
  std::int64_t x = 0;
  for (; x + 4L * kLanes <= chunk; x += 4L * kLanes) find_greatest_of_lanes<4>(lines, x, padded);
  for (; x + 2L * kLanes <= chunk; x += 2L * kLanes) find_greatest_of_lanes<2>(lines, x, padded);
  if (x < chunk) find_greatest_of_lanes<1>(lines, x, padded);
  // Positions count from their own lane, so that of the upper half grows as it moves down.
  for (int lanes = lines.lanes / 2; lanes > 0; lanes /= 2) {
    const std::int64_t half = lanes * lines.width;
    for (x = 0; x < half; x += kLanes) {
      const Float top = load(lines.tops + x);
      const Float place = load(lines.others + x);
      const Float value = load(lines.tops + half + x);
      const Float other = load(lines.others + half + x) + static_cast<float>(lanes);
      const Mask wins = is_greater(value, top) | ((other < place) & !is_greater(top, value));
      store(select(wins, value, top), lines.tops + x);
      store(select(wins, other, place), lines.others + x);
    }
  }
}

Picks plan_picks(std::vector<std::int32_t> indices) {
  indices.resize(round_up(std::ssize(indices), kLanes), -1);
  Picks near{indices, {}};
  for (auto first = near.indices.begin(); first != near.indices.end(); first += kLanes) {
    const std::span vector(first, kLanes);
    // As unsigned numbers, gaps come last.
    const int start = std::max(std::ranges::min(vector, std::less<std::uint32_t>()), 0);
    if (std::ranges::max(vector) >= start + kLanes) return {std::move(indices), {}};
    for (std::int32_t& index : vector) index = std::max(index - start, -1);
    near.starts.push_back(start);
  }
  return near;
}

HWY_FLATTEN void pick(const float* from, const Picks& picks, float gap, float* to) {
  const std::span indices = picks.indices;
  const std::span starts = picks.starts;
  for (std::size_t i = 0; i < indices.size(); i += kLanes) {
    const Int given = hn::LoadU(IntTag(), indices.data() + i);
    const IntVector own = max(given, 0).v;
    const Float picked = starts.empty() ? hn::GatherIndex(FloatTag(), from, own)
                                        : hn::TableLookupLanes(load(from + starts[i / kLanes]).v,
                                                               hn::IndicesFromVec(FloatTag(), own));
    store(select(given < 0, Float(gap), picked), to + i);
  }
}

HWY_FLATTEN void mix(const float* a, const float* b, const float* weights, int weight_step,
                     std::int64_t count, float* to) {
  const auto mix_at = [=](std::int64_t i, Float weight) HWY_ATTR {
    store(fma(load(b + i), weight, load(a + i) * (1.0F - weight)), to + i);
  };
  if (weight_step == 0) {
    const Float weight = *weights;
#pragma GCC unroll 2
    for (std::int64_t i = 0; i < count; i += kLanes) mix_at(i, weight);
  } else {
    for (std::int64_t i = 0; i < count; i += kLanes) mix_at(i, load(weights + i));
  }
}

}  // namespace

volumes::Loops volume_loops() {
  return {HWY_TARGET != HWY_SCALAR,
          tap_sums::sum_taps,
          tap_sums::sum_in_place,
          fill_rows,
          fill,
          find_tops,
          weigh,
          add_up,
          scale,
          find_greatest,
          weigh_part,
          scale_part,
          plan_picks,
          pick,
          mix};
}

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
