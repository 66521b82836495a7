// The means of 2x2 pixels. Only blend.cpp includes this, once for each target.
#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "cpu/prefetch.hpp"
#include "cpu/resample/blend.hpp"
#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

/// Linear weights halve each float before it is added, which shows at the ends of their range.
template <class Value>
HWY_INLINE Value mean_of_floats(Value a, Value b, Value c, Value d, bool halves_first) {
  if (!halves_first) return ((a + b) + (c + d)) * 0.25F;
  return (a * 0.5F + b * 0.5F) * 0.5F + (c * 0.5F + d * 0.5F) * 0.5F;
}

#if HWY_TARGET != HWY_SCALAR
/// Elements need not be aligned.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_row(Tag tag, const std::uint8_t* from) {
  prefetch_ahead(from);
  return hn::BitCast(tag, hn::LoadU(hn::Repartition<std::uint8_t, Tag>(), from));
}

/// Shuffles for vectors of which three quarters hold pixels of three channels.
struct Thirds {
  constexpr Thirds() {
    for (int i = 0; i < 16; ++i) {
      spread[i] = i / 4 * 3 + i % 4;
      close[i] = (i / 3 * 4 + i % 3) % kLanes;
      pack[i] = static_cast<std::uint8_t>(i < 6 ? i : (i + 2) % 16);
    }
  }
  /// Twelve bytes to each block, and back.
  std::array<std::int32_t, 16> spread{}, close{};
  /// The first six bytes of both halves of a block.
  alignas(16) std::array<std::uint8_t, 16> pack{};
};

/// A shuffle that gives each wide lane one channel of two neighbours.
template <int kSize, int kChannels>
alignas(16) constexpr auto kPairing = [] {
  std::array<std::uint8_t, 16> picks{};
  for (int i = 0; i < 16; ++i) {
    const int lane = i / (2 * kSize);
    const int pixel = lane / kChannels * 2 + i / kSize % 2;
    picks[i] = ((pixel * kChannels + lane % kChannels) * kSize + i % kSize) % 16;
  }
  return picks;
}();

/// Makes the elements from `x` on that vectors of Words can, and tells where they end.
template <class T, int kChannels, class Words>
HWY_INLINE std::ptrdiff_t halve_integers(const Halved& rows, std::ptrdiff_t x, bool to_even) {
  const hn::Repartition<std::uint8_t, Words> bytes;
  const hn::Repartition<std::make_unsigned_t<T>, Words> narrow;
  const hn::RepartitionToWide<decltype(narrow)> d;
  constexpr int kSize = sizeof(T);
  constexpr std::ptrdiff_t kEach = hn::MaxLanes(narrow);
  constexpr std::ptrdiff_t kStep = kChannels == 3 ? kEach / 4 * 3 : kEach;
  constexpr bool kSpreads = kChannels == 3 && kEach * kSize > 16;
  static constexpr Thirds kThirds;
  const auto moved = [](hn::Vec<Words> words, const std::int32_t* lanes) HWY_ATTR {
    return kSpreads ? hn::TableLookupLanes(words, hn::SetTableIndices(Words(), lanes)) : words;
  };
  const auto pairing = hn::LoadDup128(bytes, kPairing<kSize, kChannels>.data());
  const auto sign = hn::Set(narrow, std::is_signed_v<T> ? 0x8000 : 0);
  const auto tie = hn::Set(d, to_even ? 1 : 0);

  const auto [upper, lower, row, count] = rows;
  const auto means = [&, both = std::array{upper, lower}](std::ptrdiff_t at) HWY_ATTR {
    auto sum = hn::Zero(d);
    for (const std::uint8_t* from : both) {
      const auto words = moved(load_row(Words(), from + at * kSize), kThirds.spread.data());
      auto pairs = hn::BitCast(d, words);
      if (kChannels > 1)
        pairs = hn::BitCast(d, hn::TableLookupBytes(hn::BitCast(bytes, words), pairing));
      if (std::is_signed_v<T>) pairs = hn::Xor(pairs, hn::BitCast(d, sign));
      sum = hn::Add(sum, hn::Add(hn::And(pairs, hn::Set(d, (1 << 8 * kSize) - 1)),
                                 hn::ShiftRight<8 * kSize>(pairs)));
    }
    const auto rounding = hn::Sub(hn::Set(d, 2), hn::AndNot(hn::ShiftRight<2>(sum), tie));
    return hn::BitCast(narrow, hn::ShiftRight<2>(hn::Add(sum, rounding)));
  };
  if (count < kEach) return x;
  // The last vector may overlap the one before it.
  const std::ptrdiff_t last = (count - kEach) / kChannels * kChannels;
  for (; x < last + kStep; x += kStep) {
    x = std::min(x, last);
    auto made = hn::BitCast(
        bytes, hn::Xor(hn::ConcatEven(narrow, means(2 * x + kStep), means(2 * x)), sign));
    if (kChannels == 3) {
      made = hn::TableLookupBytes(made, hn::LoadDup128(bytes, kThirds.pack.data()));
      made = hn::BitCast(bytes, moved(hn::BitCast(Words(), made), kThirds.close.data()));
    }
    hn::StoreU(made, bytes, row + x * kSize);
  }
  return x;
}

/// These two make the first elements, and tell how many.
template <class T>
std::ptrdiff_t halve_vectors(const Halved& rows, int channels, bool to_even) {
  const auto with = [&]<int kChannels>() HWY_ATTR {
    const std::ptrdiff_t x = halve_integers<T, kChannels, IntTag>(rows, 0, to_even);
    return halve_integers<T, kChannels, hn::Full128<std::int32_t>>(rows, x, to_even);
  };
  return channels == 1   ? with.template operator()<1>()
         : channels == 2 ? with.template operator()<2>()
         : channels == 3 ? with.template operator()<3>()
                         : with.template operator()<4>();
}

/// Floats of one pixel, or of as many as fill a vector.
template <class Tag>
struct Floats {
  hn::Vec<Tag> v;
  HWY_INLINE Floats operator+(Floats other) const { return {hn::Add(v, other.v)}; }
  HWY_INLINE Floats operator*(float factor) const { return {hn::Mul(v, hn::Set(Tag(), factor))}; }
};

template <>
std::ptrdiff_t halve_vectors<float>(const Halved& rows, int channels, bool halves_first) {
  const auto [upper, lower, row, count] = rows;
  std::ptrdiff_t x = 0;
  const FloatTag f;
  for (; channels == 1 && x + kLanes <= count; x += kLanes) {
    const std::array<FloatVector, 4> v{
        load_row(f, upper + 8 * x), load_row(f, upper + 8 * x + 4L * kLanes),
        load_row(f, lower + 8 * x), load_row(f, lower + 8 * x + 4L * kLanes)};
    const auto mean = mean_of_floats<Floats<FloatTag>>(
        {hn::ConcatEven(f, v[1], v[0])}, {hn::ConcatOdd(f, v[1], v[0])},
        {hn::ConcatEven(f, v[3], v[2])}, {hn::ConcatOdd(f, v[3], v[2])}, halves_first);
    hn::StoreU(mean.v, f, reinterpret_cast<float*>(row) + x);
  }
  using Pixel = hn::Full128<float>;
  for (; channels > 1 && x + 4 <= count; x += channels) {
    const std::ptrdiff_t right = 8 * x + 4L * channels;
    const auto mean = mean_of_floats<Floats<Pixel>>(
        {load_row(Pixel(), upper + 8 * x)}, {load_row(Pixel(), upper + right)},
        {load_row(Pixel(), lower + 8 * x)}, {load_row(Pixel(), lower + right)}, halves_first);
    hn::StoreU(mean.v, Pixel(), reinterpret_cast<float*>(row) + x);
  }
  return x;
}
#endif

template <class T>
void halve_pixels(const Halved& rows, int channels, bool other_way) {
  using Element [[gnu::aligned(1)]] = T;
  const auto* a = reinterpret_cast<const Element*>(rows.upper);
  const auto* b = reinterpret_cast<const Element*>(rows.lower);
  auto* to = reinterpret_cast<Element*>(rows.row);
  std::ptrdiff_t x = 0;
#if HWY_TARGET != HWY_SCALAR
  x = halve_vectors<T>(rows, channels, other_way);
#endif
  for (; x < rows.count; x += channels) {
    for (std::ptrdiff_t left = 2 * x, right = left + channels; left < 2 * x + channels;
         ++left, ++right) {
      if constexpr (std::is_integral_v<T>) {
        const int sum = a[left] + a[right] + b[left] + b[right];
        to[left - x] = static_cast<T>((sum + (other_way ? 1 + (sum >> 2 & 1) : 2)) >> 2);
      } else {
        to[left - x] = mean_of_floats<float>(a[left], a[right], b[left], b[right], other_way);
      }
    }
  }
}

void halve(DType type, int channels, bool other_way, const Halved& rows) {
  const auto of_type = type == DType::uint8    ? halve_pixels<std::uint8_t>
                       : type == DType::uint16 ? halve_pixels<std::uint16_t>
                       : type == DType::int16  ? halve_pixels<std::int16_t>
                                               : halve_pixels<float>;
  of_type(rows, channels, other_way);
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
