// The routines of blend.hpp that read rows of packed pixels where they lie. Only blend.cpp includes
// this, once for each target.
#include <array>
#include <cstring>
#include <type_traits>

#include "core/arithmetic.hpp"
#include "cpu/pixel_blocks-inl.hpp"
#include "cpu/prefetch.hpp"
#include "cpu/resample/blend.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

/// `sum` plus a product. Of floats, only the taps of a linear blend are all sure to count.
template <class T, int kTaps, bool kFused>
HWY_INLINE Float add_packed_tap(Float sum, Float value, Float weight) {
  const Float added = kFused ? fma(value, weight, sum) : sum + value * weight;
  return std::is_same_v<T, float> && kTaps > 2 ? select(weight == weight, added, sum) : added;
}

#if HWY_TARGET == HWY_SCALAR

template <class T, int kTaps, bool kFused, bool kSingle>
void packed_across(const PackedRows& rows, const PackedTaps& taps, int first, int end) {
  const std::ptrdiff_t channels = taps.channels;
  for (int r = 0; r < kPackedRows; ++r) {
    for (std::ptrdiff_t i = first * channels; i < end * channels; ++i) {
      const std::ptrdiff_t x = i / channels;
      Float sum = -0.0F;
      for (int k = 0; k < taps.count; ++k) {
        T value;
        std::memcpy(&value,
                    rows.from[r] + taps.offsets[x] + (k * channels + i % channels) * sizeof(T),
                    sizeof(T));
        sum = add_packed_tap<T, kTaps, kFused>(sum, static_cast<float>(value),
                                               taps.weights[taps.weight_index(x, k)]);
      }
      rows.to[r][i] = (sizeof(T) == 1 && kTaps == 2 ? bits_float(truncate(sum)) : sum).v.raw;
    }
  }
}

void pick_bytes(const CopiedRows& rows, int row_count, BytePicks tables, int count) {
  for (int r = 0; r < row_count; ++r) {
    for (int i = 0; i < count; ++i)
      rows.to[r][i] = rows.from[r][tables.offsets[i / 16] + tables.picks[i]];
  }
}

#else

/// Element `k` of each lane.
template <class T>
HWY_INLINE Float element_of(Int word, int k) {
  constexpr int kBits = 8 * sizeof(T);
  if constexpr (std::is_same_v<T, float>) {
    return bits_float(word);
  } else if constexpr (std::is_signed_v<T>) {
    return to_float(word << (16 - k * kBits) >> 16);
  } else {
    return to_float(word >> k * kBits & ((1 << kBits) - 1));
  }
}

/// Word `index` of the kWindowBytes at `from`, for each lane.
#if HWY_TARGET == HWY_AVX3
constexpr std::size_t kWindowBytes = 128;
HWY_INLINE Int pick_words(const std::uint8_t* from, Int index) {
  return IntVector{_mm512_permutex2var_epi32(_mm512_loadu_si512(from), index.v.raw,
                                             _mm512_loadu_si512(from + 64))};
}
#else
constexpr std::size_t kWindowBytes = 4UL * kLanes;
HWY_INLINE Int pick_words(const std::uint8_t* from, Int index) {
  return hn::TableLookupLanes(
      hn::BitCast(IntTag(), hn::LoadU(hn::ScalableTag<std::uint8_t>(), from)),
      hn::IndicesFromVec(IntTag(), index.v));
}
#endif
static_assert(kWindowBytes <= kPackedLoadBytes);

/// One channel: a lane for each output. Their taps all lie within kWindowBytes.
template <class T, int kTaps, bool kFused>
HWY_INLINE void add_near_taps(const PackedRows& rows, const PackedTaps& taps, std::ptrdiff_t x,
                              int tap, std::array<FloatVector, kPackedRows>& sums) {
  constexpr int kSize = sizeof(T);
  using Unsigned = hn::RebindToUnsigned<IntTag>;
  const int origin = taps.offsets[x];
  const Int firsts = Int(hn::LoadU(IntTag(), taps.offsets + x)) + (tap * kSize - origin);
#pragma GCC unroll 4
  for (int k = 0; k < kTaps; ++k) {
    if (kTaps > 2 && k > 0 && tap + k >= taps.used) break;
    const Int byte = firsts + k * kSize;
    const Int bit = (byte & 3) << 3;
    const Float weight = hn::LoadU(FloatTag(), taps.weights + (tap + k) * taps.pitch + x);
#pragma GCC unroll 4
    for (int r = 0; r < kPackedRows; ++r) {
      Int word = pick_words(rows.from[r] + origin, byte >> 2);
      if (kSize < 4)
        word = std::is_signed_v<T> ? hn::Shl(word.v, (bit ^ 16).v)
                                   : hn::BitCast(IntTag(), hn::Shr(hn::BitCast(Unsigned(), word.v),
                                                                   hn::BitCast(Unsigned(), bit.v)));
      const Float value = element_of<T>(word, std::is_signed_v<T> ? 1 : 0);
      sums[r] = add_packed_tap<T, kTaps, kFused>(sums[r], value, weight).v;
    }
  }
}

/// The same for any taps. A block is loaded for each output, and four are transposed.
template <class T, int kTaps, bool kFused>
HWY_INLINE void add_far_taps(const PackedRows& rows, const PackedTaps& taps, std::ptrdiff_t x,
                             int tap, std::array<FloatVector, kPackedRows>& sums) {
  const IntTag d;
  const hn::Repartition<std::int64_t, IntTag> wide;
  constexpr int kPerWord = 4 / sizeof(T);
#pragma GCC unroll 4
  for (int r = 0; r < kPackedRows; ++r) {
    const auto blocks = [&](int i) HWY_ATTR __attribute__((always_inline)) {
      std::array<std::int32_t, kLanes / 4> offsets;
#pragma GCC unroll 4
      for (int j = 0; j < kLanes / 4; ++j) offsets[j] = taps.offsets[x + 4L * j + i];
      return load_blocks(rows.from[r] + tap * sizeof(T), offsets.data());
    };
    const std::array<IntVector, 4> v{blocks(0), blocks(1), blocks(2), blocks(3)};
#pragma GCC unroll 4
    for (int k = 0; k < kTaps; ++k) {
      const int word = k / kPerWord;
      const auto pair = [&](int i) HWY_ATTR __attribute__((always_inline)) {
        return hn::BitCast(wide, word < 2 ? hn::InterleaveLower(d, v[i], v[i + 1])
                                          : hn::InterleaveUpper(d, v[i], v[i + 1]));
      };
      const auto words = word % 2 == 0 ? hn::InterleaveLower(wide, pair(0), pair(2))
                                       : hn::InterleaveUpper(wide, pair(0), pair(2));
      const Float weight = hn::LoadU(FloatTag(), taps.weights + (tap + k) * taps.pitch + x);
      sums[r] = add_packed_tap<T, kTaps, kFused>(
                    sums[r], element_of<T>(hn::BitCast(d, words), k % kPerWord), weight)
                    .v;
    }
  }
}

/// Keeps GCC from stepping a pointer for each row and output, for which it has no registers.
HWY_INLINE const std::uint8_t* opaque(const std::uint8_t* row) {
  asm("" : "+r"(row));
  return row;
}

/// Several channels: a block for each output. `picks[k]` widens pixel k of a block.
template <class T, int kTaps, bool kFused>
HWY_INLINE void add_pixel_taps(const PackedRows& rows, const PackedTaps& taps, std::ptrdiff_t x,
                               int tap, const std::array<IntVector, 4>& picks,
                               std::array<FloatVector, kPackedRows>& sums) {
  constexpr int kPerBlock = 4 / sizeof(T);
  const FloatVector all = hn::LoadU(FloatTag(), taps.weights + tap * taps.pitch + 4 * x);
  const std::array<FloatVector, 4> weights{hn::Broadcast<0>(all), hn::Broadcast<1>(all),
                                           hn::Broadcast<2>(all), hn::Broadcast<3>(all)};
  std::array<std::int32_t, kLanes / 4> offsets;
#pragma GCC unroll 4
  for (int j = 0; j < kLanes / 4; ++j) offsets[j] = taps.offsets[x + j];
#if HWY_TARGET == HWY_AVX3
  // A vector has all four taps of an output, and four are transposed.
  if constexpr (std::is_same_v<T, float> && kTaps == 4) {
    const Int lane = hn::Iota(IntTag(), 0);
    const Int first = (lane & 3) + (lane >> 3) * taps.channels + (lane & 4) * 4;
    const std::array<IntVector, 2> pairs{first.v, (first + 2 * taps.channels).v};
#pragma GCC unroll 4
    for (int r = 0; r < kPackedRows; ++r) {
      const std::uint8_t* row = opaque(rows.from[r] + 4L * tap * taps.channels);
      const auto both = [&](int j, int half) HWY_ATTR __attribute__((always_inline)) {
        return _mm512_permutex2var_ps(_mm512_loadu_ps(row + offsets[j]), pairs[half].raw,
                                      _mm512_loadu_ps(row + offsets[j + 1]));
      };
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        const FloatVector low{both(0, k / 2)};
        const FloatVector high{both(2, k / 2)};
        const Float value = k % 2 == 0 ? hn::ConcatLowerLower(FloatTag(), high, low)
                                       : hn::ConcatUpperUpper(FloatTag(), high, low);
        sums[r] = add_packed_tap<T, kTaps, kFused>(sums[r], value, weights[k]).v;
      }
    }
    return;
  }
#endif
#pragma GCC unroll 4
  for (int k = 0; k < kTaps; ++k) {
#pragma GCC unroll 4
    for (int r = 0; r < kPackedRows; ++r) {
      const std::ptrdiff_t pixel = tap + k / kPerBlock * kPerBlock;
      const Float widened = picked_floats<T>(
          load_blocks(opaque(rows.from[r] + pixel * taps.channels * sizeof(T)), offsets.data()),
          picks[k % kPerBlock]);
      sums[r] = add_packed_tap<T, kTaps, kFused>(sums[r], widened, weights[k]).v;
    }
  }
}

/// The same for a linear blend of bytes, whose weights are sixteenths: in integers, which take a
/// third of the steps. `picks` widens both pixels of a block, channel by channel.
HWY_INLINE void blend_byte_pixels(const PackedRows& rows, const PackedTaps& taps, std::ptrdiff_t x,
                                  Int picks, std::array<FloatVector, kPackedRows>& sums) {
  const Int both = truncate(Float(hn::LoadU(FloatTag(), taps.weights + 4 * x)) * 16.0F);
  const IntVector weights = hn::TableLookupBytes(both.v, Int(0x05040100).v);
  std::array<std::int32_t, kLanes / 4> offsets;
#pragma GCC unroll 4
  for (int j = 0; j < kLanes / 4; ++j) offsets[j] = taps.offsets[x + j];
#pragma GCC unroll 4
  for (int r = 0; r < kPackedRows; ++r) {
    const IntVector pairs =
        hn::TableLookupBytesOr0(load_blocks(rows.from[r], offsets.data()), picks.v);
    sums[r] = bits_float(Int(multiply_pairs(pairs, weights)) >> 4).v;
  }
}

/// Asks for the next rows' windows of the outputs from `first` up to `end`, and for their results.
HWY_INLINE void ask_ahead(const PackedRows& rows, const PackedTaps& taps, std::ptrdiff_t first,
                          std::ptrdiff_t end, std::ptrdiff_t pixel_bytes) {
  const auto ask = [](const auto& lines, std::ptrdiff_t at) {
#pragma GCC unroll 4
    for (const std::uint8_t* line : lines) __builtin_prefetch(line + at, 0, 2);
  };
  for (auto at = round_up(first * pixel_bytes, 64); at < end * pixel_bytes; at += 64)
    ask(rows.ahead, at);
  for (std::ptrdiff_t x = first; taps.sparse && x < end; ++x) ask(rows.next, taps.offsets[x]);
  for (auto at = taps.offsets[first] & -64; !taps.sparse && at <= taps.offsets[end - 1] + 32;
       at += 64)
    ask(rows.next, at);
}

template <class T, int kTaps, bool kFused, bool kSingle>
void packed_across(const PackedRows& given_rows, const PackedTaps& given, int first, int end) {
  const PackedRows rows = given_rows;
  const PackedTaps taps = given;
  const Int lane = hn::Iota(IntTag(), 0);
  const auto pick = [&](int k) HWY_ATTR {
    return element_picks<T>(((lane & 3) + k * taps.channels) * static_cast<int>(sizeof(T)) & 15).v;
  };
  const std::array<IntVector, 4> picks{pick(0), pick(1), pick(2), pick(3)};
  const auto close = closing_gaps(taps.channels);
  const std::ptrdiff_t asked = std::max<int>(taps.asked, kSingle ? kLanes : kLanes / 4);

  for (std::ptrdiff_t x = first; x < end; x += kSingle ? kLanes : kLanes / 4) {
    if (HWY_UNLIKELY((x & (asked - 1)) == 0))
      ask_ahead(given_rows, given, x, std::min<std::ptrdiff_t>(x + asked, end),
                given.channels * sizeof(T));
    std::array<FloatVector, kPackedRows> sums;
#pragma GCC unroll 4
    for (FloatVector& sum : sums) sum = hn::Set(FloatTag(), -0.0F);
    const bool near =
        kSingle &&
        taps.offsets[x + kLanes - 1] - taps.offsets[x] + taps.count * sizeof(T) <= kWindowBytes;
    int tap = 0;
    do {
      if constexpr (kSingle) {
        near ? add_near_taps<T, kTaps, kFused>(rows, taps, x, tap, sums)
             : add_far_taps<T, kTaps, kFused>(rows, taps, x, tap, sums);
      } else if constexpr (sizeof(T) == 1 && kTaps == 2) {
        blend_byte_pixels(rows, taps, x, (Int(picks[0]) & 0xffff) | Int(picks[1]) << 16, sums);
      } else {
        add_pixel_taps<T, kTaps, kFused>(rows, taps, x, tap, picks, sums);
      }
    } while (kTaps > 2 && (tap += kTaps) < taps.count);
#pragma GCC unroll 4
    for (int r = 0; r < kPackedRows; ++r) {
      if (sizeof(T) == 1 && kTaps == 2 && kSingle) sums[r] = bits_float(truncate(sums[r])).v;
      hn::StoreU(kSingle ? sums[r] : hn::TableLookupLanes(sums[r], close), FloatTag(),
                 rows.to[r] + x * taps.channels);
    }
  }
}

template <int kRows>
void pick_bytes_of(CopiedRows rows, BytePicks tables, int count) {
  const hn::ScalableTag<std::uint8_t> d;
  for (std::ptrdiff_t x = 0; x < count; x += 4L * kLanes) {
    std::array<std::int32_t, kLanes / 4> offsets;
#pragma GCC unroll 4
    for (int j = 0; j < kLanes / 4; ++j) offsets[j] = tables.offsets[x / 16 + j];
    auto picks = hn::LoadU(d, tables.picks + x);
    std::array<decltype(picks), kRows> bytes;
#pragma GCC unroll 4
    for (auto& picked : bytes) picked = hn::Zero(d);
    for (std::ptrdiff_t block = 0; block < tables.blocks; ++block) {
      // Picks outside this block get their top bit set, and so give zero.
      const auto own =
          hn::Or(picks, hn::And(hn::SaturatedAdd(picks, hn::Set(d, 0x70)), hn::Set(d, 0x80)));
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
        const auto loaded = hn::BitCast(d, load_blocks(rows.from[r] + 16 * block, offsets.data()));
        bytes[r] = hn::Or(bytes[r], hn::TableLookupBytesOr0(loaded, own));
      }
      picks = hn::Sub(picks, hn::Set(d, 16));
    }
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
      __builtin_prefetch(rows.to[r] + x + rows.to_ahead);
      hn::StoreU(bytes[r], d, rows.to[r] + x);
    }
  }
}

void pick_bytes(const CopiedRows& rows, int row_count, BytePicks tables, int count) {
  constexpr std::array kByRows{pick_bytes_of<1>, pick_bytes_of<2>, pick_bytes_of<3>,
                               pick_bytes_of<4>};
  kByRows[row_count - 1](rows, tables, count);
}

#endif

template <class T>
PackedAcross packed_across_of(bool linear, bool fused, bool single) {
  if (linear) return single ? packed_across<T, 2, false, true> : packed_across<T, 2, false, false>;
  if (fused) return single ? packed_across<T, 4, true, true> : packed_across<T, 4, true, false>;
  return single ? packed_across<T, 4, false, true> : packed_across<T, 4, false, false>;
}

PackedAcross find_packed_across(DType type, bool linear, bool fused, int channels) {
  const auto of_type = type == DType::uint8    ? packed_across_of<std::uint8_t>
                       : type == DType::uint16 ? packed_across_of<std::uint16_t>
                       : type == DType::int16  ? packed_across_of<std::int16_t>
                                               : packed_across_of<float>;
  return of_type(linear, fused, channels == 1);
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
