#include "cpu/rows.hpp"

#include <algorithm>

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
  prefetch_ahead(from, kChannels * hn::MaxLanes(tag) / 2);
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

#if HWY_TARGET != HWY_SCALAR
/// Pixels of three channels. `kBlock` is how many bytes a shuffle reaches.
template <class Whole, int kBlock>
struct Triples {
  using T = hn::TFromD<Whole>;
  static HWY_INLINE void load(const T* pixels, hn::Vec<Whole>* v) {
    hn::LoadInterleaved3(Whole(), pixels, v[0], v[1], v[2]);
  }
  static HWY_INLINE void store(const hn::Vec<Whole>* v, T* pixels) {
    hn::StoreInterleaved3(v[0], v[1], v[2], Whole(), pixels);
  }
};
#endif

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
/// This takes half the shuffles of Highway's routines. In three blocks, a channel never has the
/// same position twice, so blends can gather it.
template <class Whole, int kBlock>
  requires(sizeof(hn::Vec<Whole>) > 16)
class Triples<Whole, kBlock> {
  using T = hn::TFromD<Whole>;
  static constexpr int kSize = sizeof(T);
  using Channel = hn::Vec<Whole>;
  using Tag = hn::ScalableTag<std::uint8_t>;
  using Vector = hn::Vec<Tag>;

 public:
  static HWY_INLINE void load(const T* pixels, Channel* channels) {
    const auto* from = reinterpret_cast<const std::uint8_t*>(pixels);
    static constexpr std::array<std::int32_t, 4> kOffsets{0, 48, 96, 144};
    std::array<Vector, 3> blocks;
#pragma GCC unroll 3
    for (std::ptrdiff_t j = 0; j < 3; ++j) {
      blocks[j] = kBlock == 16 ? hn::BitCast(Tag(), load_blocks(from + 16 * j, kOffsets.data()))
                               : hn::LoadU(Tag(), from + kBlock * j);
    }
#pragma GCC unroll 3
    for (int c = 0; c < 3; ++c) {
      const Vector mixed =
          hn::IfThenElse(holds(0, c), blocks[0], hn::IfThenElse(holds(1, c), blocks[1], blocks[2]));
      channels[c] = hn::BitCast(Whole(), shuffled(mixed, kTables.picks[c]));
    }
  }

  static HWY_INLINE void store(const Channel* channels, T* pixels) {
    auto* to = reinterpret_cast<std::uint8_t*>(pixels);
    std::array<Vector, 3> placed;
#pragma GCC unroll 3
    for (int c = 0; c < 3; ++c)
      placed[c] = shuffled(hn::BitCast(Tag(), channels[c]), kTables.places[c]);
    std::array<Vector, 3> blocks;
#pragma GCC unroll 3
    for (int j = 0; j < 3; ++j) {
      blocks[j] =
          hn::IfThenElse(holds(j, 0), placed[0], hn::IfThenElse(holds(j, 1), placed[1], placed[2]));
    }
#pragma GCC unroll 3
    for (int j = 0; j < 3; ++j)
      hn::StoreU(kBlock == 16 ? in_turn(blocks, j) : blocks[j], Tag(), to + j * sizeof(Vector));
  }

 private:
  using Table = std::array<std::uint8_t, kBlock>;
  struct Tables {
    std::array<Table, 3> picks, places, thirds;
  };
  alignas(kBlock) static constexpr Tables kTables = [] {
    Tables tables{};
    for (int c = 0; c < 3; ++c) {
      for (int i = 0; i < kBlock; ++i) {
        tables.picks[c][i] = ((i / kSize * 3 + c) * kSize + i % kSize) % kBlock;
        tables.places[c][tables.picks[c][i]] = i;
        tables.thirds[c][i] = i / kSize % 3 == c ? 255 : 0;
      }
    }
    return tables;
  }();

  static HWY_INLINE Vector table(const Table& bytes) {
    return kBlock == 16 ? hn::LoadDup128(Tag(), bytes.data()) : hn::Load(Tag(), bytes.data());
  }

  static HWY_INLINE Vector shuffled(Vector bytes, const Table& picks) {
    if constexpr (kBlock == 16) {
      return hn::TableLookupBytes(bytes, table(picks));
    } else {
      return permute_bytes(bytes, table(picks));
    }
  }

  /// Where block `j` has channel `c`.
  static HWY_INLINE hn::Mask<Tag> holds(int j, int c) {
    return hn::MaskFromVec(table(kTables.thirds[(c + 2 * j * kBlock / kSize) % 3]));
  }

  /// Vector `j` of the blocks of all three, taken in turn.
  static HWY_INLINE Vector in_turn(const std::array<Vector, 3>& v, int j) {
#if HWY_TARGET == HWY_AVX2
    return j == 0   ? hn::ConcatLowerLower(Tag(), v[1], v[0])
           : j == 1 ? hn::ConcatUpperLower(Tag(), v[0], v[2])
                    : hn::ConcatUpperUpper(Tag(), v[2], v[1]);
#else
    // Each vector's blocks first go to their places, where blends collect them.
    const __m512i a = _mm512_shuffle_i64x2(v[0].raw, v[0].raw, _MM_SHUFFLE(1, 2, 3, 0));
    const __m512i b = _mm512_shuffle_i64x2(v[1].raw, v[1].raw, _MM_SHUFFLE(2, 3, 0, 1));
    const __m512i c = _mm512_shuffle_i64x2(v[2].raw, v[2].raw, _MM_SHUFFLE(3, 0, 1, 2));
    constexpr std::array<__mmask8, 3> kEveryThird{0xc3, 0x0c, 0x30};
    return Vector{_mm512_mask_blend_epi64(
        kEveryThird[(5 - j) % 3], _mm512_mask_blend_epi64(kEveryThird[(4 - j) % 3], a, b), c)};
#endif
  }
};
#endif

#if HWY_TARGET != HWY_SCALAR
/// There is at least a vector of pixels. The last overlaps the one before.
template <bool kTwice, int kBlock, bool kStreams = false, class Tag, class T, std::size_t kChannels>
HWY_INLINE void split_vectors(Tag tag, const T* from, const std::array<T*, kChannels>& to,
                              std::ptrdiff_t count) {
  constexpr std::ptrdiff_t kCount = hn::MaxLanes(Tag());
  for (std::ptrdiff_t x = 0; x < count; x += kCount) {
    x = std::min(x, count - kCount);
    std::array<hn::Vec<Tag>, 4> v;
    const T* at = from + x * kChannels;
    prefetch_ahead(at, kChannels * sizeof(v[0]));
    if constexpr (kChannels == 1) v[0] = hn::LoadU(tag, at);
    if constexpr (kChannels == 2) hn::LoadInterleaved2(tag, at, v[0], v[1]);
    if constexpr (kChannels == 3) Triples<Tag, kBlock>::load(at, v.data());
    if constexpr (kChannels == 4) hn::LoadInterleaved4(tag, at, v[0], v[1], v[2], v[3]);
#pragma GCC unroll 4
    for (std::size_t c = 0; c < kChannels; ++c) {
      if constexpr (kTwice) {
        hn::StoreInterleaved2(v[c], v[c], tag, to[c] + 2 * x);
      } else if constexpr (kStreams) {
        hn::Stream(v[c], tag, to[c] + x);
      } else {
        prefetch_ahead(to[c] + x);
        hn::StoreU(v[c], tag, to[c] + x);
      }
    }
  }
}
#endif

template <class T, int kChannels, bool kTwice, int kBlock = 16>
void split(const void* pixels, void* const* planes, int count) {
  constexpr int kCopies = kTwice ? 2 : 1;
  const auto* from = static_cast<const T*>(pixels);
  const auto to = pointers_at<T, kChannels>(planes);
#if HWY_TARGET != HWY_SCALAR
  constexpr std::ptrdiff_t kCount = hn::MaxLanes(hn::ScalableTag<T>());
  if constexpr (kTwice && sizeof(T) == 1 && kChannels % 2 == 0) {
    for (std::ptrdiff_t x = 0; x < count && count >= kCount / 2; x += kCount / 2) {
      x = std::min(x, count - kCount / 2);
      split_bytes_twice<kChannels>(from + x * kChannels, to, x);
    }
    if (count >= kCount / 2) return;
  } else if (count >= kCount) {
    return split_vectors<kTwice, kBlock>(hn::ScalableTag<T>(), from, to, count);
  }
  if (count * sizeof(T) >= 16)
    return split_vectors<kTwice, kBlock>(hn::Full128<T>(), from, to, count);
#endif
  for (std::ptrdiff_t x = 0; x < 1L * count * kCopies; ++x) {
    for (int c = 0; c < kChannels; ++c) {
      std::memcpy(to[c] + x, from + x / kCopies * kChannels + c, sizeof(T));
    }
  }
}

#if HWY_TARGET != HWY_SCALAR
/// A vector of each plane, from pixel `x`.
template <int kBlock, class Tag, class T, std::size_t kChannels>
HWY_INLINE void join_vectors(Tag tag, const std::array<const T*, kChannels>& from, std::ptrdiff_t x,
                             T* to) {
  std::array<hn::Vec<Tag>, 4> v;
#pragma GCC unroll 4
  for (std::size_t c = 0; c < kChannels; ++c) {
    prefetch_ahead(from[c] + x);
    v[c] = hn::LoadU(tag, from[c] + x);
  }
  if constexpr (kChannels == 1) hn::StoreU(v[0], tag, to);
  if constexpr (kChannels == 2) hn::StoreInterleaved2(v[0], v[1], tag, to);
  if constexpr (kChannels == 3) Triples<Tag, kBlock>::store(v.data(), to);
  if constexpr (kChannels == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], tag, to);
}

/// As split_vectors().
template <int kBlock, class Tag, class T, std::size_t kChannels>
HWY_INLINE void join_all(Tag tag, const std::array<const T*, kChannels>& from, T* to,
                         std::ptrdiff_t count) {
  constexpr std::ptrdiff_t kCount = hn::MaxLanes(Tag());
  for (std::ptrdiff_t x = 0; x < count; x += kCount) {
    x = std::min(x, count - kCount);
    prefetch_ahead(to + x * kChannels, kChannels * kCount * sizeof(T));
    join_vectors<kBlock>(tag, from, x, to + x * kChannels);
  }
}
#endif

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
template <class T, int kChannels, int kBlock = 16>
void split_streaming(const void* pixels, void* const* planes, int count) {
  split_vectors<false, kBlock, true>(hn::ScalableTag<T>(), static_cast<const T*>(pixels),
                                     pointers_at<T, kChannels>(planes), count);
}

template <class T, int kChannels, int kBlock = 16>
void join_streaming(const void* const* planes, void* pixels, int count) {
  const hn::ScalableTag<T> tag;
  constexpr std::ptrdiff_t kCount = hn::MaxLanes(tag);
  const auto from = pointers_at<const T, kChannels>(planes);
  auto* to = static_cast<T*>(pixels);
  for (std::ptrdiff_t x = 0; x < count; x += kCount) {
    alignas(64) std::array<T, kChannels * kCount> joined;
    join_vectors<kBlock>(tag, from, x, joined.data());
#pragma GCC unroll 4
    for (std::ptrdiff_t k = 0; k < kChannels; ++k, to += kCount)
      hn::Stream(hn::Load(tag, joined.data() + k * kCount), tag, to);
  }
}
#else
template <class T, int kChannels>
constexpr Split split_streaming = nullptr;
template <class T, int kChannels>
constexpr Join join_streaming = nullptr;
#endif

template <class T, int kChannels, int kBlock = 16>
void join(const void* const* planes, void* pixels, int count) {
  auto* to = static_cast<T*>(pixels);
  if constexpr (kChannels == 1) {
    std::memmove(to, planes[0], count * sizeof(T));
    return;
  }
  const auto from = pointers_at<const T, kChannels>(planes);
#if HWY_TARGET != HWY_SCALAR
  if (count * sizeof(T) >= 4UL * kLanes)
    return join_all<kBlock>(hn::ScalableTag<T>(), from, to, count);
  if (count * sizeof(T) >= 16) return join_all<kBlock>(hn::Full128<T>(), from, to, count);
#endif
  for (std::ptrdiff_t x = 0; x < count; ++x) {
    for (int c = 0; c < kChannels; ++c) std::memcpy(to + x * kChannels + c, from[c] + x, sizeof(T));
  }
}

template <class T>
HWY_FLATTEN void reverse(void* elements, int count) {
  std::reverse(static_cast<T*>(elements), static_cast<T*>(elements) + count);
}

template <class T>
Split split_of(int channels, bool twice) {
#if HWY_TARGET == HWY_AVX3
  if (channels == 3 && !twice && permutes_bytes()) return split<T, 3, false, 64>;
#endif
  constexpr std::array<Split, 8> kAll{split<T, 1, false>, split<T, 2, false>, split<T, 3, false>,
                                      split<T, 4, false>, split<T, 1, true>,  split<T, 2, true>,
                                      split<T, 3, true>,  split<T, 4, true>};
  return kAll[channels - 1 + (twice ? 4 : 0)];
}

template <class T>
Split streaming_split_of(int channels) {
#if HWY_TARGET == HWY_AVX3
  if (channels == 3 && permutes_bytes()) return split_streaming<T, 3, 64>;
#endif
  constexpr std::array<Split, 4> kAll{split_streaming<T, 1>, split_streaming<T, 2>,
                                      split_streaming<T, 3>, split_streaming<T, 4>};
  return kAll[channels - 1];
}

template <class T>
Join join_of(int channels, bool streaming) {
#if HWY_TARGET == HWY_AVX3
  if (channels == 3 && permutes_bytes())
    return streaming ? join_streaming<T, 3, 64> : join<T, 3, 64>;
#endif
  constexpr std::array<Join, 8> kAll{
      join<T, 1>,           join<T, 2>,           join<T, 3>,           join<T, 4>,
      join_streaming<T, 1>, join_streaming<T, 2>, join_streaming<T, 3>, join_streaming<T, 4>};
  return kAll[channels - 1 + (streaming ? 4 : 0)];
}

}  // namespace

Split find_split(int element_size, int channels, bool twice) {
  if (element_size == 1) return split_of<std::uint8_t>(channels, twice);
  if (element_size == 2) return split_of<std::uint16_t>(channels, twice);
  return split_of<std::uint32_t>(channels, twice);
}

Split find_streaming_split(int element_size, int channels) {
  if (element_size == 1) return streaming_split_of<std::uint8_t>(channels);
  return element_size == 2 ? streaming_split_of<std::uint16_t>(channels)
                           : streaming_split_of<std::uint32_t>(channels);
}

StreamLines find_line_streamer() {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return [](const std::uint8_t* from, std::uint8_t* to, std::int64_t bytes) HWY_ATTR {
    const hn::ScalableTag<std::uint8_t> tag;
    for (std::int64_t at = 0; at < bytes; at += hn::MaxLanes(tag)) {
      prefetch_ahead(from + at);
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

Join find_join(int element_size, int channels, bool streaming) {
  if (element_size == 1) return join_of<std::uint8_t>(channels, streaming);
  return element_size == 2 ? join_of<std::uint16_t>(channels, streaming)
                           : join_of<std::uint32_t>(channels, streaming);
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
  return FOVEAL_DISPATCH(find_join)(element_size, channels, false);
}

Split streaming_splitter(int element_size, int channels) {
  return FOVEAL_DISPATCH(find_streaming_split)(element_size, channels);
}

Join streaming_joiner(int element_size, int channels) {
  return FOVEAL_DISPATCH(find_join)(element_size, channels, true);
}

}  // namespace foveal::cpu
#endif
