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
void turn_pixels(const Turned& block) {
  const auto [from, from_pitch, to, to_pitch, width, height] = block;
  // One wider move is faster than two; the next pixel overwrites the excess.
  constexpr int kMove = kBytes % 3 == 0 ? kBytes / 3 * 4 : kBytes;
  for (std::ptrdiff_t x = 0; x < width; ++x) {
    const std::uint8_t* pixel = from + x * kBytes;
    std::uint8_t* target = to + x * to_pitch;
    int y = 0;
#pragma GCC unroll 8
    for (const int wide = x + 1 < width ? height - 1 : 0; y < wide;
         ++y, pixel += from_pitch, target += kBytes)
      std::memcpy(target, pixel, kMove);
    for (; y < height; ++y, pixel += from_pitch, target += kBytes)
      std::memcpy(target, pixel, kBytes);
  }
}

#if HWY_TARGET == HWY_SCALAR
template <class T, int kBytes = sizeof(T)>
constexpr TurnBlock turn_squares = turn_pixels<kBytes>;
#else
/// Each 16 bytes of the vectors turn a square of their own, and the squares lie below each other.
/// Pixels of three bytes or six are padded to T meanwhile.
template <class T, int kBytes, class Bytes>
class Squares {
  using Tag = hn::Repartition<T, Bytes>;
  using Words = hn::Repartition<std::int32_t, Bytes>;
  static constexpr bool kPadded = kBytes != sizeof(T);

 public:
  static constexpr int kColumns = 16 / sizeof(T);
  static constexpr int kRows = hn::MaxLanes(Tag());

  /// Padded pixels are loaded from `skipped` bytes earlier, which is 0 or 4.
  static HWY_INLINE void turn(const std::uint8_t* from, std::ptrdiff_t from_pitch, std::uint8_t* to,
                              std::ptrdiff_t to_pitch, int skipped) {
    const Tag tag;
    std::array<hn::Vec<Tag>, kColumns> v;
#pragma GCC unroll 16
    for (int i = 0; i < kColumns; ++i, from += from_pitch) {
      auto bytes = load_column<Bytes>(from - skipped, kColumns * from_pitch);
      if constexpr (kPadded) {
        bytes = hn::TableLookupBytes(bytes, hn::Add(hn::LoadDup128(Bytes(), kTables.pads.data()),
                                                    hn::Set(Bytes(), skipped)));
      }
      v[i] = hn::BitCast(tag, bytes);
    }
    // Each riffle moves one bit of the row number into the column number.
#pragma GCC unroll 4
    for (int bit = 1; bit < kColumns; bit *= 2) {
      const auto old = v;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < kColumns / 2; ++i) {
        v[2 * i] = hn::InterleaveLower(tag, old[i], old[i + kColumns / 2]);
        v[2 * i + 1] = hn::InterleaveUpper(tag, old[i], old[i + kColumns / 2]);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kColumns; ++i, to += to_pitch) store(hn::BitCast(Bytes(), v[i]), to);
  }

 private:
  struct Tables {
    std::array<std::uint8_t, 16> pads, packs;
    std::array<std::int32_t, 16> words;
  };
  alignas(16) static constexpr Tables kTables = [] {
    constexpr int kSize = sizeof(T);
    Tables tables{};
    for (int i = 0; i < 16; ++i) {
      tables.pads[i] = i / kSize * kBytes + i % kSize % kBytes;
      tables.packs[i] = (i / kBytes * kSize + i % kBytes) % 16;
      tables.words[i] = (i / 3 * 4 + i % 3) % hn::MaxLanes(Words());
    }
    return tables;
  }();

  template <class Part>
  static HWY_INLINE hn::Vec<Part> load_column(const std::uint8_t* from, std::ptrdiff_t apart) {
    constexpr int kBlocks = hn::MaxLanes(Part()) / 16;
    if constexpr (kBlocks == 1) {
      return hn::LoadU(Part(), from);
    } else {
      return hn::Combine(Part(), load_column<hn::Half<Part> >(from + kBlocks / 2 * apart, apart),
                         load_column<hn::Half<Part> >(from, apart));
    }
  }

  static HWY_INLINE void store(hn::Vec<Bytes> bytes, std::uint8_t* to) {
    if constexpr (kPadded) {
      bytes = hn::TableLookupBytes(bytes, hn::LoadDup128(Bytes(), kTables.packs.data()));
      bytes = hn::BitCast(Bytes(),
                          hn::TableLookupLanes(hn::BitCast(Words(), bytes),
                                               hn::SetTableIndices(Words(), kTables.words.data())));
      const hn::Half<Bytes> half;
      const hn::Half<hn::Half<Bytes> > quarter;
      hn::StoreU(hn::LowerHalf(half, bytes), half, to);
      hn::StoreU(hn::LowerHalf(quarter, hn::UpperHalf(half, bytes)), quarter,
                 to + hn::MaxLanes(half));
    } else {
      hn::StoreU(bytes, Bytes(), to);
    }
  }
};

/// The last squares overlap those before them.
template <class T, int kBytes = sizeof(T), class Bytes = hn::ScalableTag<std::uint8_t> >
void turn_squares(const Turned& block) {
  using Square = Squares<T, kBytes, Bytes>;
  const auto [from, from_pitch, to, to_pitch, width, height] = block;
  if constexpr (hn::MaxLanes(Bytes()) > 16) {
    if (height < Square::kRows) return turn_squares<T, kBytes, hn::Full128<std::uint8_t> >(block);
  }
  if (width < Square::kColumns * (kBytes == sizeof(T) ? 1 : 3) || height < Square::kRows)
    return turn_pixels<kBytes>(block);
  for (std::ptrdiff_t y = 0; y < height; y += Square::kRows) {
    y = std::min<std::ptrdiff_t>(y, height - Square::kRows);
    for (std::ptrdiff_t x = 0; x < width; x += Square::kColumns) {
      x = std::min<std::ptrdiff_t>(x, width - Square::kColumns);
      Square::turn(from + y * from_pitch + x * kBytes, from_pitch, to + x * to_pitch + y * kBytes,
                   to_pitch, x == 0 ? 0 : 16 - Square::kColumns * kBytes);
    }
  }
}
#endif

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
      return turn_squares<std::uint32_t, 3>;
    case 4:
      return turn_squares<std::uint32_t>;
    case 6:
      return turn_squares<std::uint64_t, 6>;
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
