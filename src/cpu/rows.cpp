#include "cpu/rows.hpp"

#include <algorithm>
#include <bit>

#include "cpu/highway.hpp"
#include "cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/rows.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR
/// Makes a vector for each channel. A shuffle within 16 bytes both picks the bytes and repeats
/// them.
template <int kChannels>
HWY_INLINE void split_bytes_twice(const std::uint8_t* from,
                                  const std::array<std::uint8_t*, kChannels>& to,
                                  std::ptrdiff_t x) {
  const hn::ScalableTag<std::uint8_t> tag;
  const hn::ScalableTag<std::uint64_t> halves;
  alignas(16) static constexpr auto kPicks = [] {
    std::array<std::uint8_t, 32> picks{};
    for (int i = 0; i < 32; ++i) picks[i] = i / 2 * kChannels % 16 + i / 2 * kChannels / 16;
    return picks;
  }();
  prefetch_source(from, kChannels * hn::MaxLanes(tag) / 2);
#pragma GCC unroll 2
  for (int k = 0; k < 2; ++k) {
    const auto picks = hn::LoadDup128(tag, kPicks.data() + 16 * k);
    const auto first = hn::TableLookupBytes(hn::LoadU(tag, from), picks);
    if constexpr (kChannels == 2) {
      hn::StoreU(first, tag, to[k] + 2 * x);
    } else {
      const auto low = hn::BitCast(halves, first);
      const auto high =
          hn::BitCast(halves, hn::TableLookupBytes(hn::LoadU(tag, from + sizeof(first)), picks));
      hn::StoreU(hn::BitCast(tag, hn::ConcatEven(halves, high, low)), tag, to[2 * k] + 2 * x);
      hn::StoreU(hn::BitCast(tag, hn::ConcatOdd(halves, high, low)), tag, to[2 * k + 1] + 2 * x);
    }
  }
}
#endif

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
/// Pixels of three channels, in half the shuffles of Highway's routines. In three
/// blocks of 16 bytes, a channel never has the same position twice, so blends can gather it.
template <class T>
class Triples {
  static constexpr int kSize = sizeof(T);
  using Channel = hn::Vec<hn::ScalableTag<T>>;
  using Tag = hn::ScalableTag<std::uint8_t>;
  using Vector = hn::Vec<Tag>;

 public:
  static HWY_INLINE void load(const T* pixels, Channel* channels) {
    const auto* from = reinterpret_cast<const std::uint8_t*>(pixels);
    static constexpr std::array<std::int32_t, 4> kOffsets{0, 48, 96, 144};
    std::array<Vector, 3> blocks;
#pragma GCC unroll 3
    for (std::ptrdiff_t j = 0; j < 3; ++j)
      blocks[j] = hn::BitCast(Tag(), load_blocks(from + 16 * j, kOffsets.data()));
#pragma GCC unroll 3
    for (int c = 0; c < 3; ++c) {
      const Vector mixed =
          hn::IfThenElse(holds(0, c), blocks[0], hn::IfThenElse(holds(1, c), blocks[1], blocks[2]));
      channels[c] =
          hn::BitCast(hn::ScalableTag<T>(), hn::TableLookupBytes(mixed, table(kTables.picks[c])));
    }
  }

  static HWY_INLINE void store(const Channel* channels, T* pixels) {
    auto* to = reinterpret_cast<std::uint8_t*>(pixels);
    std::array<Vector, 3> placed;
#pragma GCC unroll 3
    for (int c = 0; c < 3; ++c)
      placed[c] = hn::TableLookupBytes(hn::BitCast(Tag(), channels[c]), table(kTables.places[c]));
#pragma GCC unroll 3
    for (int j = 0; j < 3; ++j) {
      store_blocks(
          hn::IfThenElse(holds(j, 0), placed[0], hn::IfThenElse(holds(j, 1), placed[1], placed[2])),
          to + 16L * j);
    }
  }

 private:
  using Table = std::array<std::uint8_t, 16>;
  struct Tables {
    std::array<Table, 3> picks, places, thirds;
  };
  alignas(16) static constexpr Tables kTables = [] {
    Tables tables{};
    for (int c = 0; c < 3; ++c) {
      for (int i = 0; i < 16; ++i) {
        tables.picks[c][i] = ((i / kSize * 3 + c) * kSize + i % kSize) % 16;
        tables.places[c][tables.picks[c][i]] = i;
        tables.thirds[c][i] = i / kSize % 3 == c ? 255 : 0;
      }
    }
    return tables;
  }();

  static HWY_INLINE Vector table(const Table& bytes) { return hn::LoadDup128(Tag(), bytes.data()); }

  /// Where block `j` has channel `c`.
  static HWY_INLINE hn::Mask<Tag> holds(int j, int c) {
    return hn::MaskFromVec(table(kTables.thirds[(c + 2 * j * 16 / kSize) % 3]));
  }

  template <class Part>
  static HWY_INLINE void store_blocks(Part v, std::uint8_t* to) {
    const hn::DFromV<Part> tag;
    if constexpr (sizeof(v) == 16) {
      hn::StoreU(v, tag, to);
    } else {
      const hn::Half<hn::DFromV<Part>> half;
      store_blocks(hn::LowerHalf(half, v), to);
      store_blocks(hn::UpperHalf(half, v), to + 3 * sizeof(v) / 2);
    }
  }
};
#elif HWY_TARGET != HWY_SCALAR
template <class T>
struct Triples {
  using Tag = hn::ScalableTag<T>;
  static HWY_INLINE void load(const T* pixels, hn::Vec<Tag>* v) {
    hn::LoadInterleaved3(Tag(), pixels, v[0], v[1], v[2]);
  }
  static HWY_INLINE void store(const hn::Vec<Tag>* v, T* pixels) {
    hn::StoreInterleaved3(v[0], v[1], v[2], Tag(), pixels);
  }
};
#endif

template <class T, int kChannels, bool kTwice>
void split(const void* pixels, void* const* planes, int count) {
  constexpr int kCopies = kTwice ? 2 : 1;
  const auto* from = static_cast<const T*>(pixels);
  std::array<T*, kChannels> to;
  for (int c = 0; c < kChannels; ++c) to[c] = static_cast<T*>(planes[c]);
  std::ptrdiff_t x = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<T> tag;
  const auto lanes = static_cast<std::ptrdiff_t>(hn::Lanes(tag));
  if constexpr (kTwice && sizeof(T) == 1 && kChannels % 2 == 0) {
    for (; x < count && count >= lanes / 2; x += lanes / 2) {
      x = std::min(x, count - lanes / 2);
      split_bytes_twice<kChannels>(from + x * kChannels, to, x);
    }
  }
  for (; x < count && count >= lanes; x += lanes) {
    x = std::min(x, count - lanes);  // the last vector overlaps the one before
    std::array<hn::Vec<decltype(tag)>, 4> v;
    const T* at = from + x * kChannels;
    prefetch_source(at, kChannels * sizeof(v[0]));
    if constexpr (kChannels == 1) v[0] = hn::LoadU(tag, at);
    if constexpr (kChannels == 2) hn::LoadInterleaved2(tag, at, v[0], v[1]);
    if constexpr (kChannels == 3) Triples<T>::load(at, v.data());
    if constexpr (kChannels == 4) hn::LoadInterleaved4(tag, at, v[0], v[1], v[2], v[3]);
#pragma GCC unroll 4
    for (int c = 0; c < kChannels; ++c) {
      if constexpr (kTwice) {
        hn::StoreInterleaved2(v[c], v[c], tag, to[c] + 2 * x);
      } else {
        prefetch_ahead(to[c] + x);
        hn::StoreU(v[c], tag, to[c] + x);
      }
    }
  }
#endif
  for (x *= kCopies; x < count * kCopies; ++x) {
    for (int c = 0; c < kChannels; ++c) {
      std::memcpy(to[c] + x, from + x / kCopies * kChannels + c, sizeof(T));
    }
  }
}

template <class T, int kChannels>
void join(const void* const* planes, void* pixels, int count) {
  auto* to = static_cast<T*>(pixels);
  if constexpr (kChannels == 1) {
    std::memmove(to, planes[0], count * sizeof(T));
    return;
  }
  std::array<const T*, kChannels> from;
  for (int c = 0; c < kChannels; ++c) from[c] = static_cast<const T*>(planes[c]);
  std::ptrdiff_t x = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<T> tag;
  const auto lanes = static_cast<std::ptrdiff_t>(hn::Lanes(tag));
  for (; x < count && count >= lanes; x += lanes) {
    x = std::min(x, count - lanes);
    std::array<hn::Vec<decltype(tag)>, 4> v;
#pragma GCC unroll 4
    for (int c = 0; c < kChannels; ++c) {
      prefetch_source(from[c] + x);
      v[c] = hn::LoadU(tag, from[c] + x);
    }
    T* at = to + x * kChannels;
    prefetch_ahead(at, kChannels * sizeof(v[0]));
    if constexpr (kChannels == 2) hn::StoreInterleaved2(v[0], v[1], tag, at);
    if constexpr (kChannels == 3) Triples<T>::store(v.data(), at);
    if constexpr (kChannels == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], tag, at);
  }
#endif
  for (; x < count; ++x) {
    for (int c = 0; c < kChannels; ++c) std::memcpy(to + x * kChannels + c, from[c] + x, sizeof(T));
  }
}

template <class T>
HWY_FLATTEN void reverse(void* elements, int count) {
  std::reverse(static_cast<T*>(elements), static_cast<T*>(elements) + count);
}

template <class T>
Split split_of(int channels, bool twice) {
  constexpr std::array<Split, 8> kAll{split<T, 1, false>, split<T, 2, false>, split<T, 3, false>,
                                      split<T, 4, false>, split<T, 1, true>,  split<T, 2, true>,
                                      split<T, 3, true>,  split<T, 4, true>};
  return kAll[channels - 1 + (twice ? 4 : 0)];
}

template <class T>
Join join_of(int channels) {
  return std::array<Join, 4>{join<T, 1>, join<T, 2>, join<T, 3>, join<T, 4>}[channels - 1];
}

// How each element type is loaded as, and stored from, a vector of its own kind.

template <class T>
struct IntegerElements {
  using Stored = T;
  static IntVector load(const T* from) { return load_widened(from); }
  static void store(IntVector v, T* to) { store_narrowed(v, to); }
  static void store(FloatVector v, T* to) { store_narrowed(round_to<T>(v), to); }
};

struct Float32Elements {
  using Stored = float;
  static FloatVector load(const float* from) { return hn::LoadU(FloatTag(), from); }
  static void store(FloatVector v, float* to) { hn::StoreU(v, FloatTag(), to); }
};

struct BFloat16Elements {
  using Stored = std::uint16_t;
  static FloatVector load(const Stored* from) {
    return hn::BitCast(FloatTag(), hn::ShiftLeft<16>(load_widened(from)));
  }
  static void store(FloatVector v, Stored* to) {
    const hn::RebindToUnsigned<IntTag> u;
    const auto bits = hn::BitCast(u, v);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(u, 1));
    const auto rounded = hn::ShiftRight<16>(hn::Add(bits, hn::Add(odd, hn::Set(u, 0x7fff))));
    const auto is_number = hn::RebindMask(u, hn::Eq(v, v));
    store_narrowed(hn::BitCast(IntTag(), hn::IfThenElse(is_number, rounded, hn::Set(u, 0x7fff))),
                   to);
  }
};

struct Float16Elements {
#if HWY_TARGET == HWY_SCALAR
  using Stored = std::uint16_t;
  static FloatVector load(const Stored* from) {
    const std::uint32_t bits = hn::GetLane(load_widened(from));
    const std::uint32_t shifted = (bits & 0x7fff) << 13;
    const float size = shifted >= 0x0f800000 ? std::bit_cast<float>(shifted | 0x7f800000)
                                             : std::bit_cast<float>(shifted) * 0x1p112F;
    return hn::Set(FloatTag(), (bits & 0x8000) != 0 ? -size : size);
  }
  static void store(FloatVector v, Stored* to) {
    const float size = std::fabs(v.raw);
    int bits = std::isnan(size) ? 0x7fff : 0x7c00;
    if (size < 65520.0F) {
      // Counting in units of the last place carries into the exponent by itself.
      const int exponent = std::ilogb(std::fmax(size, 0x1p-14F));
      bits = ((exponent + 14) << 10) +
             static_cast<int>(std::nearbyint(std::ldexp(size, 10 - exponent)));
    }
    store_narrowed(hn::Set(IntTag(), bits | (std::signbit(v.raw) ? 0x8000 : 0)), to);
  }
#else
  using Stored = hwy::float16_t;
  using Tag = hn::Rebind<Stored, FloatTag>;
  static FloatVector load(const Stored* from) {
    return hn::PromoteTo(FloatTag(), hn::LoadU(Tag(), from));
  }
  static void store(FloatVector v, Stored* to) { hn::StoreU(hn::DemoteTo(Tag(), v), Tag(), to); }
#endif
};

using Int32Elements = IntegerElements<std::int32_t>;

template <class From, class To>
HWY_FLATTEN void convert(const void* const* inputs, void* const* results, int count) {
  const auto* from = static_cast<const typename From::Stored*>(inputs[0]);
  auto* to = static_cast<typename To::Stored*>(results[0]);
  constexpr int kStep = kLanes == 1 ? 1 : 32;
  for (int first = 0; first < count; first += kStep) {
    if constexpr (kLanes > 1) {
      prefetch_source(from + first, kStep * sizeof(*from));
      prefetch_ahead(to + first, kStep * sizeof(*to));
    }
#pragma GCC unroll 4
    for (int k = 0; k < kStep; k += kLanes) {
      const auto v = From::load(from + first + k);
      if constexpr (requires { To::store(v, to); }) {
        To::store(v, to + first + k);
      } else {
        To::store(hn::ConvertTo(FloatTag(), v), to + first + k);
      }
    }
  }
}

template <class Elements>
Stage conversion_of(bool widening, bool wide_float) {
  if (widening) {
    return wide_float ? convert<Elements, Float32Elements> : convert<Elements, Int32Elements>;
  }
  return wide_float ? convert<Float32Elements, Elements> : convert<Int32Elements, Elements>;
}

}  // namespace

Split find_split(int element_size, int channels, bool twice) {
  if (element_size == 1) return split_of<std::uint8_t>(channels, twice);
  if (element_size == 2) return split_of<std::uint16_t>(channels, twice);
  return split_of<std::uint32_t>(channels, twice);
}

StreamLines find_line_streamer() {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return [](const std::uint8_t* from, std::uint8_t* to, std::int64_t bytes) HWY_ATTR {
    const hn::ScalableTag<std::uint8_t> tag;
    for (std::int64_t at = 0; at < bytes; at += hn::MaxLanes(tag)) {
      prefetch_source(from + at);
      hn::Stream(hn::LoadU(tag, from + at), tag, to + at);
    }
  };
#else
  return nullptr;
#endif
}

Reverse find_reverse(int element_size) {
  if (element_size == 1) return reverse<std::uint8_t>;
  return element_size == 2 ? reverse<std::uint16_t> : reverse<std::uint32_t>;
}

Join find_join(int element_size, int channels) {
  if (element_size == 1) return join_of<std::uint8_t>(channels);
  return element_size == 2 ? join_of<std::uint16_t>(channels) : join_of<std::uint32_t>(channels);
}

Stage find_conversion(DType type, bool widening, bool wide_float) {
  switch (type) {
    case DType::int8:
      return conversion_of<IntegerElements<std::int8_t>>(widening, wide_float);
    case DType::uint16:
      return conversion_of<IntegerElements<std::uint16_t>>(widening, wide_float);
    case DType::int16:
      return conversion_of<IntegerElements<std::int16_t>>(widening, wide_float);
    case DType::int32:
      return conversion_of<Int32Elements>(widening, wide_float);
    case DType::float16:
      return conversion_of<Float16Elements>(widening, wide_float);
    case DType::bfloat16:
      return conversion_of<BFloat16Elements>(widening, wide_float);
    case DType::float32:
      return conversion_of<Float32Elements>(widening, wide_float);
    default:
      return conversion_of<IntegerElements<std::uint8_t>>(widening, wide_float);
  }
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

Split splitter(int element_size, int channels, bool twice) {
  return FOVEAL_DISPATCH(find_split)(element_size, channels, twice);
}

StreamLines line_streamer() { return FOVEAL_DISPATCH(find_line_streamer)(); }

void finish_streaming() { hwy::FlushStream(); }

Reverse reverser(int element_size) { return FOVEAL_DISPATCH(find_reverse)(element_size); }

Join joiner(int element_size, int channels) {
  return FOVEAL_DISPATCH(find_join)(element_size, channels);
}

Stage widener(DType type, DType wide) {
  return FOVEAL_DISPATCH(find_conversion)(type, true, wide == DType::float32);
}

Stage narrower(DType wide, DType type) {
  return FOVEAL_DISPATCH(find_conversion)(type, false, wide == DType::float32);
}

}  // namespace foveal::cpu
#endif
