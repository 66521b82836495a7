#include "cpu/move_rows.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/highway.hpp"
#include "gpu/kernels/packing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/move_rows.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

template <int kBytes>
void turn_pixels(const std::uint8_t* from, std::ptrdiff_t from_pitch, std::uint8_t* to,
                 std::ptrdiff_t to_pitch, int width, int height) {
  // One wider move is faster than two; the next pixel overwrites the excess.
  constexpr int kMove = kBytes % 3 == 0 ? kBytes / 3 * 4 : kBytes;
  for (std::ptrdiff_t x = 0; x < width && height > 0; ++x) {
    const std::uint8_t* pixel = from + x * kBytes;
    std::uint8_t* target = to + x * to_pitch;
#pragma GCC unroll 8
    for (int y = 1; y < height; ++y, pixel += from_pitch, target += kBytes)
      std::memcpy(target, pixel, kMove);
    std::memcpy(target, pixel, kBytes);
  }
}

template <class T>
void turn_squares(const std::uint8_t* from, std::ptrdiff_t from_pitch, std::uint8_t* to,
                  std::ptrdiff_t to_pitch, int width, int height) {
  int columns = 0;
  int rows = 0;
#if HWY_TARGET != HWY_SCALAR
  constexpr int kSide = 16 / sizeof(T);
  const hn::Full128<T> tag;
  const hn::Full128<std::uint8_t> bytes;
  columns = width / kSide * kSide;
  rows = height / kSide * kSide;
  for (int x = 0; x < columns; x += kSide) {
    // The result's rows are too far apart for the hardware to see them coming.
    for (int next = x + kSide; next < std::min(x + 2 * kSide, width); ++next) {
      for (std::size_t at = 0; at < height * sizeof(T); at += 64)
        __builtin_prefetch(to + next * to_pitch + at, 1);
    }
    for (int y = 0; y < rows; y += kSide) {
      std::array<hn::Vec<decltype(tag)>, kSide> v;
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) {
        v[i] = hn::BitCast(tag, hn::LoadU(bytes, from + (y + i) * from_pitch + x * sizeof(T)));
      }
      // Each riffle moves one bit of the row number into the column number.
#pragma GCC unroll 4
      for (int bit = 1; bit < kSide; bit *= 2) {
        const auto old = v;
#pragma GCC unroll 8
        for (std::size_t i = 0; i < kSide / 2; ++i) {
          v[2 * i] = hn::InterleaveLower(tag, old[i], old[i + kSide / 2]);
          v[2 * i + 1] = hn::InterleaveUpper(tag, old[i], old[i + kSide / 2]);
        }
      }
#pragma GCC unroll 16
      for (int i = 0; i < kSide; ++i) {
        hn::StoreU(hn::BitCast(bytes, v[i]), bytes, to + (x + i) * to_pitch + y * sizeof(T));
      }
    }
  }
#endif
  turn_pixels<sizeof(T)>(from + rows * from_pitch, from_pitch, to + rows * sizeof(T), to_pitch,
                         columns, height - rows);
  turn_pixels<sizeof(T)>(from + columns * sizeof(T), from_pitch, to + columns * to_pitch, to_pitch,
                         width - columns, height);
}

/// A lane of `Pair` holds a sample of the row's own colour and the green one after it.
template <class Pair>
void interpolate_mosaic(const std::array<const std::uint8_t*, 3>& rows,
                        const std::array<std::uint8_t*, 3>& planes, std::int64_t count) {
  constexpr std::ptrdiff_t kSize = sizeof(Pair) / 2;
  constexpr int kBits = 8 * kSize;
  const hn::ScalableTag<Pair> tag;
  using Vector = hn::Vec<decltype(tag)>;
  const auto [above, middle, below] = rows;
  const auto [own, green, other] = planes;
  const auto load = [&](const std::uint8_t* at)
                        HWY_ATTR { return hn::LoadU(tag, reinterpret_cast<const Pair*>(at)); };
  const auto low = [&](const std::uint8_t* at)
                       HWY_ATTR { return hn::And(load(at), hn::Set(tag, (1 << kBits) - 1)); };
  const auto high = [&](const std::uint8_t* at)
                        HWY_ATTR { return hn::ShiftRight<kBits>(load(at)); };
  const auto half = [&](Vector sum)
                        HWY_ATTR { return hn::ShiftRight<1>(hn::Add(sum, hn::Set(tag, 1))); };
  const auto quarter = [&](Vector a, Vector b) HWY_ATTR {
    return hn::ShiftRight<2>(hn::Add(hn::Add(a, b), hn::Set(tag, 2)));
  };
  const auto store = [&](Vector even, Vector odd, std::uint8_t* at) HWY_ATTR {
    hn::StoreU(hn::Or(even, hn::ShiftLeft<kBits>(odd)), tag, reinterpret_cast<Pair*>(at));
  };
  for (std::ptrdiff_t at = 0; at < count * kSize;
       at += 2 * kSize * static_cast<int>(hn::Lanes(tag))) {
    const std::ptrdiff_t before = at - 2 * kSize;
    const Vector colour = low(middle + at);
    const Vector right = high(middle + at);
    const Vector outer_right = hn::Add(high(above + at), high(below + at));
    const Vector outer_left = hn::Add(high(above + before), high(below + before));
    const Vector outer = hn::Add(low(above + at), low(below + at));
    const Vector sides = hn::Add(high(middle + before), right);
    store(colour, half(hn::Add(colour, low(middle + at + 2 * kSize))), own + at);
    store(quarter(sides, outer), right, green + at);
    store(quarter(outer_left, outer_right), half(outer_right), other + at);
  }
}

void sum_pairs(const std::int32_t* HWY_RESTRICT a, const std::int32_t* HWY_RESTRICT b,
               std::uint8_t* HWY_RESTRICT to, std::ptrdiff_t count) {
  for (std::ptrdiff_t x = 0; x < count; x += 2) {
    to[x] = std::min(std::max((a[x] + a[x + 1]) >> PACK_FRACTION_BITS, 0), 255);
    to[x + 1] = std::min(std::max((b[x] + b[x + 1]) >> PACK_FRACTION_BITS, 0), 255);
  }
}

}  // namespace

TurnBlock find_block_turner(int pixel_bytes) {
  switch (pixel_bytes) {
    case 1:
      return turn_squares<std::uint8_t>;
    case 2:
      return turn_squares<std::uint16_t>;
    case 3:
      return turn_pixels<3>;
    case 4:
      return turn_squares<std::uint32_t>;
    case 6:
      return turn_pixels<6>;
    case 8:
      return turn_squares<std::uint64_t>;
    case 12:
      return turn_pixels<12>;
    default:
      return turn_pixels<16>;
  }
}

MosaicRow find_mosaic_interpolator(int element_size) {
  return element_size == 1 ? interpolate_mosaic<std::uint16_t> : interpolate_mosaic<std::uint32_t>;
}

PairSums find_pair_summer() { return sum_pairs; }

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

TurnBlock block_turner(int pixel_bytes) { return FOVEAL_DISPATCH(find_block_turner)(pixel_bytes); }

MosaicRow mosaic_interpolator(int element_size) {
  return FOVEAL_DISPATCH(find_mosaic_interpolator)(element_size);
}

PairSums pair_summer() { return FOVEAL_DISPATCH(find_pair_summer)(); }

}  // namespace foveal::cpu
#endif
