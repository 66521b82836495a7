#include "cpu/tiles/peak_loops.hpp"

#include <algorithm>
#include <array>

#include "cpu/highway.hpp"
#include "gpu/kernels/peaks/arc.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/tiles/peak_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using dialect::ring_offset;

void find_arcs(const std::uint8_t* const* given, std::int64_t count, int threshold,
               std::uint8_t* HWY_RESTRICT to) {
  const hn::ScalableTag<std::uint8_t> tag;
  constexpr int kBlock = hn::MaxLanes(tag);
  std::array<const std::uint8_t*, 2 * RING_RADIUS + 1> rows;
  std::copy_n(given, rows.size(), rows.begin());
  const auto level = static_cast<std::uint8_t>(threshold);
  const std::uint8_t* middle = rows[RING_RADIUS];
  for (std::int64_t left = 0; left < count; left += kBlock) {
    const auto pixel = [&](int k, int i) {
      return rows[RING_RADIUS + ring_offset(k + 4)][left + i + ring_offset(k)];
    };
    std::array<std::uint8_t, kBlock> own;
#pragma GCC unroll 1
    for (int i = 0; i < kBlock; ++i) {
      const std::uint8_t centre = middle[left + i];
      own[i] = dialect::darker(
          dialect::arc_bound(centre, pixel(0, i), pixel(8, i), pixel(4, i), pixel(12, i)),
          dialect::arc_bound(centre, pixel(2, i), pixel(10, i), pixel(6, i), pixel(14, i)));
    }
    const auto over = [&]() HWY_ATTR {
      return hn::Gt(hn::LoadU(tag, own.data()), hn::Set(tag, level));
    };
    if (!hn::AllFalse(tag, over())) {
#pragma GCC unroll 1
      for (int i = 0; i < kBlock; ++i) {
        std::array<std::uint8_t, 16> ring;
#pragma GCC unroll 16
        for (int k = 0; k < 16; ++k) ring[k] = pixel(k, i);
        own[i] = dialect::arc_strength(middle[left + i], ring.data());
      }
    }
    hn::StoreU(hn::IfThenElseZero(over(), hn::LoadU(tag, own.data())), tag, to + left);
  }
}

void suppress_arcs(const std::uint8_t* const* rows, std::int64_t count,
                   std::uint8_t* HWY_RESTRICT to) {
  const std::array from{rows[0], rows[1], rows[2]};
  for (std::int64_t x = 0; x < count; ++x) {
    to[x] = dialect::unless_rivalled(from[0] + x, from[1] + x, from[2] + x);
  }
}

void find_peaks(const float* const* rows, const std::uint8_t* mask, std::int64_t count, float least,
                float* HWY_RESTRICT to) {
  const std::array from{rows[0], rows[1], rows[2]};
  for (std::int64_t x = 1; x < count - 1; ++x) {
    const float own = from[1][x];
    int peak = (own > least) & (mask[x] != 0);
#pragma GCC unroll 9
    for (int i = 0; i < 9; ++i) peak &= own >= from[i / 3][x + i % 3 - 1];
    to[x] = peak != 0 ? own : 0;
  }
}

void add_votes(const dialect::VoteParameters& how, const float* sizes, const float* places,
               std::int64_t count, const float* weights, float* HWY_RESTRICT tallies) {
  const int cells = how.cells_down;
  const int slots = dialect::tally_slots(how);
  std::int64_t x = 0;
#if HWY_TARGET != HWY_SCALAR
  if (cells == 2) {
    // One vector holds both bins of both cells.
    const hn::Full128<float> tag;
    const auto both =
        hn::LoadU(tag, std::array{weights[0], weights[1], weights[0], weights[1]}.data());
    const auto signs = hn::LoadU(tag, std::array{-1.0F, -1.0F, 1.0F, 1.0F}.data());
    const auto ones = hn::LoadU(tag, std::array{1.0F, 1.0F, 0.0F, 0.0F}.data());
    for (; x < count; ++x) {
      const auto place = hn::Set(tag, places[x]);
      const auto shares = hn::MulAdd(hn::Sub(place, hn::Floor(place)), signs, ones);
      float* at = tallies + x * slots + 2 * static_cast<int>(places[x]);
      const auto votes = hn::Mul(hn::Mul(shares, hn::Set(tag, sizes[x])), both);
      hn::StoreU(hn::Add(hn::LoadU(tag, at), votes), tag, at);
    }
  }
#endif
  for (; x < count; ++x)
    dialect::cast_vote(cells, sizes[x], places[x], weights, tallies + x * slots, 1);
}

void finish_block(const dialect::VoteParameters& how, const float* tallies, const float* weights,
                  float* block) {
  const FloatTag tag;
  const int slots = dialect::tally_slots(how);
  std::array<float, MAX_TALLY_SLOTS + kLanes> sums;
  float* to = block;
  for (int cell = 0; cell < how.cells_across; ++cell) {
    const int first = dialect::first_voter(how, cell);
    const int end = dialect::end_of_voters(how, cell);
    for (int slot = 0; slot < slots; slot += kLanes) {
      Float sum = 0.0F;
      for (int x = first; x < end; ++x) {
        sum = fma(hn::LoadU(tag, tallies + x * slots + slot), weights[cell * how.block_width + x],
                  sum);
      }
      hn::StoreU(sum.v, tag, sums.data() + slot);
    }
    for (int down = 0; down < how.cells_down; ++down) {
      sums[down] += sums[how.bins * how.cells_down + down];
      for (int bin = 0; bin < how.bins; ++bin) *to++ = sums[bin * how.cells_down + down];
    }
  }
  dialect::normalize_block(how, block);
}

template <int kVectors>
HWY_INLINE void add_vector_products(const float* rows, std::int64_t pitch, const float* weights,
                                    int length, float* sums) {
  std::array<FloatVector, kVectors> own;
  for (int k = 0; k < kVectors; ++k) own[k] = hn::LoadU(FloatTag(), sums + k * kLanes);
  for (int i = 0; i < length; ++i, rows += pitch) {
    for (int k = 0; k < kVectors; ++k) {
      own[k] = fma(hn::LoadU(FloatTag(), rows + k * kLanes), weights[i], own[k]).v;
    }
  }
  for (int k = 0; k < kVectors; ++k) hn::StoreU(own[k], FloatTag(), sums + k * kLanes);
}

void add_products(const float* rows, std::int64_t pitch, std::int64_t step, const float* weights,
                  int length, std::int64_t count, float* sums) {
  std::int64_t x = 0;
  for (; step == 1 && x < count; x += 4 * kLanes) {
    add_vector_products<4>(rows + x, pitch, weights, length, sums + x);
  }
  for (int i = 0; x < count && i < length; ++i, rows += pitch) {
    for (std::int64_t k = 0; k < count; ++k)
      sums[k] = std::fma(rows[k * step], weights[i], sums[k]);
  }
}

}  // namespace

const PeakLoops& own_peak_loops() {
  static constexpr PeakLoops kLoops{find_arcs, suppress_arcs, find_peaks,
                                    add_votes, finish_block,  add_products};
  return kLoops;
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

const PeakLoops& peak_loops() { return FOVEAL_DISPATCH(own_peak_loops)(); }

}  // namespace foveal::cpu
#endif
