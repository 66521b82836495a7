#include "cpu/tiles/plane_loops.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/highway.hpp"
#include "gpu/kernels/edges/ridge.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/tiles/plane_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

constexpr int kBlock = 64;
using ByteTag = hn::ScalableTag<std::uint8_t>;

/// A bit for each of a block's bytes that is over `level`.
HWY_INLINE std::uint64_t bits_over(const std::uint8_t* bytes, std::uint8_t level) {
  const ByteTag tag;
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < kBlock; i += hn::Lanes(tag)) {
    std::uint64_t part = 0;
    hn::StoreMaskBits(tag, hn::Gt(hn::LoadU(tag, bytes + i), hn::Set(tag, level)),
                      reinterpret_cast<std::uint8_t*>(&part));
    bits |= part << i;
  }
  return bits;
}

template <int kRadius, bool kSquared>
HWY_INLINE void sum_across(const std::int16_t* smooth, const std::int16_t* slope, int count,
                           std::int16_t* HWY_RESTRICT dx, std::int16_t* HWY_RESTRICT dy,
                           std::int32_t* HWY_RESTRICT magnitude) {
  for (int x = 0; x < count; ++x) {
    int across = 0;
    int down = 0;
#pragma GCC unroll 7
    for (int i = -kRadius; i <= kRadius; ++i) {
      across += dialect::slope_tap(kRadius, i) * smooth[x + i];
      down += dialect::smoothing_tap(kRadius, i) * slope[x + i];
    }
    dx[x] = static_cast<std::int16_t>(dialect::scaled_slope(across, kRadius));
    dy[x] = static_cast<std::int16_t>(dialect::scaled_slope(down, kRadius));
    magnitude[x] = dialect::ridge_magnitude(dx[x], dy[x], kSquared);
  }
}

void keep_greater(GradientRow from, int count, std::int16_t* HWY_RESTRICT dx,
                  std::int16_t* HWY_RESTRICT dy, std::int32_t* HWY_RESTRICT magnitude) {
  for (int x = 0; x < count; ++x) {
    const int greater = from.magnitude[x] > magnitude[x] ? -1 : 0;
    dx[x] = static_cast<std::int16_t>((from.dx[x] & greater) | (dx[x] & ~greater));
    dy[x] = static_cast<std::int16_t>((from.dy[x] & greater) | (dy[x] & ~greater));
    magnitude[x] = std::max(from.magnitude[x], magnitude[x]);
  }
}

template <int kRadius, bool kSquared>
void find_gradients(const std::uint8_t* const* rows, std::int64_t blocks, bool first,
                    GradientRow to) {
  constexpr int kPiece = 16 * kBlock;
  std::array<const std::uint8_t*, 2 * kRadius + 1> from;
  std::array<std::int16_t, kPiece + kBlock> smooth;
  std::array<std::int16_t, kPiece + kBlock> slope;
  std::array<std::int16_t, kPiece> dx;
  std::array<std::int16_t, kPiece> dy;
  std::array<std::int32_t, kPiece> magnitude;
  for (std::int64_t left = 0; left < blocks * kBlock; left += kPiece) {
    const int count =
        static_cast<int>(std::min<std::int64_t>(blocks * kBlock - left, kPiece)) & -kBlock;
    for (int i = 0; i <= 2 * kRadius; ++i) from[i] = rows[i] + left - kRadius;
    for (int x = 0; x < count + kBlock; ++x) {
      int sum = 0;
      int difference = 0;
#pragma GCC unroll 7
      for (int i = -kRadius; i <= kRadius; ++i) {
        sum += dialect::smoothing_tap(kRadius, i) * from[i + kRadius][x];
        difference += dialect::slope_tap(kRadius, i) * from[i + kRadius][x];
      }
      smooth[x] = static_cast<std::int16_t>(sum);
      slope[x] = static_cast<std::int16_t>(difference);
    }
    const GradientRow kept{to.dx + left, to.dy + left, to.magnitude + left};
    const GradientRow own = first ? kept : GradientRow{dx.data(), dy.data(), magnitude.data()};
    sum_across<kRadius, kSquared>(smooth.data() + kRadius, slope.data() + kRadius, count, own.dx,
                                  own.dy, own.magnitude);
    if (!first) keep_greater(own, count, kept.dx, kept.dy, kept.magnitude);
  }
}

PlaneLoops::Gradients gradients_for(int radius, bool squared) {
  if (radius == 1) return squared ? find_gradients<1, true> : find_gradients<1, false>;
  if (radius == 2) return squared ? find_gradients<2, true> : find_gradients<2, false>;
  return squared ? find_gradients<3, true> : find_gradients<3, false>;
}

void find_peaks(const std::int32_t* above, GradientRow middle, const std::int32_t* below,
                std::int64_t blocks, int low, int high, std::uint64_t* weak,
                std::uint64_t* strong) {
  for (std::int64_t block = 0; block < blocks; ++block) {
    const std::int64_t left = block * kBlock;
    const std::int32_t* own = middle.magnitude + left;
    IntVector most = hn::Zero(IntTag());
    for (int x = 0; x < kBlock; x += kLanes) most = hn::Max(most, hn::LoadU(IntTag(), own + x));
    if (hn::AllFalse(IntTag(), hn::Gt(most, hn::Set(IntTag(), low)))) {
      weak[block] = strong[block] = 0;
      continue;
    }
    std::array<std::uint8_t, kBlock> levels;
    for (int x = 0; x < kBlock; ++x) {
      const int bar = dialect::ridge_bar(middle.dx[left + x], middle.dy[left + x], above + left + x,
                                         own + x, below + left + x);
      const int peak = own[x] > dialect::max(bar, low) ? 3 : 0;
      levels[x] = static_cast<std::uint8_t>(peak & (own[x] > high ? 2 : 1));
    }
    weak[block] = bits_over(levels.data(), 0);
    strong[block] = bits_over(levels.data(), 1);
  }
}

void pack_bits(const std::uint8_t* bytes, std::int64_t count, std::uint64_t* bits) {
  for (; count >= kBlock; count -= kBlock, bytes += kBlock) *bits++ = bits_over(bytes, 0);
  if (count == 0) return;
  std::array<std::uint8_t, kBlock> rest{};
  std::memcpy(rest.data(), bytes, count);
  *bits = bits_over(rest.data(), 0);
}

HWY_INLINE void unpack_block(std::uint64_t bits, std::uint8_t* bytes) {
  const ByteTag tag;
  for (std::size_t i = 0; i < kBlock; i += hn::Lanes(tag)) {
    const std::uint64_t part = bits >> i;
    const auto mask = hn::LoadMaskBits(tag, reinterpret_cast<const std::uint8_t*>(&part));
    hn::StoreU(hn::VecFromMask(tag, mask), tag, bytes + i);
  }
}

void unpack_bits(const std::uint64_t* bits, std::int64_t count, std::uint8_t* bytes) {
  for (; count >= kBlock; count -= kBlock, bytes += kBlock) unpack_block(*bits++, bytes);
  if (count == 0) return;
  std::array<std::uint8_t, kBlock> rest;
  unpack_block(*bits, rest.data());
  std::memcpy(bytes, rest.data(), count);
}

}  // namespace

const PlaneLoops& own_plane_loops() {
  static constexpr PlaneLoops kLoops{gradients_for, find_peaks, pack_bits, unpack_bits};
  return kLoops;
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

const PlaneLoops& plane_loops() { return FOVEAL_DISPATCH(own_plane_loops)(); }

}  // namespace foveal::cpu
#endif
