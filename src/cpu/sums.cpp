// Most of these are plain loops over independent lanes, which the compiler turns into each
// target's vectors. The order of a float sum is thus the same on all of them.
#include "cpu/sums.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "cpu/highway.hpp"
#include "cpu/streamer.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sums.cpp"
#include <hwy/foreach_target.h>

#include "cpu/sum_lanes-inl.hpp"
#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using dialect::Tally;

template <class T>
HWY_NOINLINE const std::uint8_t* masked(const std::uint8_t* elements, const std::uint8_t* mask,
                                        T otherwise, T* HWY_RESTRICT to, int count) {
  for (int i = 0; i < count; ++i) {
    const T value = element<T>(elements, i);
    to[i] = mask[i] != 0 ? value : otherwise;
  }
  return reinterpret_cast<const std::uint8_t*>(to);
}

/// How many elements of a piece to take first, since loads that cross cache lines take twice as
/// long. Only pieces whose order does not matter are that long.
template <class T>
int head_of(const std::uint8_t* elements, int pixels, int channels) {
  return pixels < 4 * kPiecePixels ? 0
                                   : any_pixels_to_line(elements, sizeof(T) * channels) * channels;
}

/// Calls `use(elements, mask, count)`, with zeros for the elements that a mask leaves out.
template <class T, class Use>
void for_each_kept(const Reduce& reduce, SourceRows& rows, const Run& run, Use use) {
  std::array<T, 4L * kPiecePixels> kept;
  run.read(rows, [&](auto arrays, int pixels) {
    const int count = pixels * reduce.channels;
    if (reduce.masked)
      return use(masked<T>(arrays[0], arrays[1], 0, kept.data(), count), arrays[1], count);
    const int head = head_of<T>(arrays[0], pixels, reduce.channels);
    if (head != 0) use(arrays[0], arrays[0], head);
    use(arrays[0] + head * sizeof(T), arrays[0], count - head);
  });
}

template <class T, class Lane, class Step>
void tally_sum(const Reduce& reduce, SourceRows& rows, const Run& run, Tally* tallies) {
  Lanes<T, Lane, Step> lanes;
  for_each_kept<T>(reduce, rows, run, [&](auto* elements, auto* /*mask*/, int count) {
    add_to<T>(elements, count, lanes);
  });
  for (int c = 0; c < reduce.channels; ++c) tallies[c] = {lanes.total(c, reduce.channels), 0, 0};
}

template <class T>
void tally_moments(const Reduce& reduce, SourceRows& rows, const Run& run, Tally* tallies) {
  Lanes<T, std::conditional_t<sizeof(T) == 4, double, SignedLane<T>>, Plus> plain;
  Squares<T> squares;
  Lanes<std::uint8_t, std::uint32_t, PlusNonzero> kept;
  const bool moments = reduce.how.statistic == dialect::kMoments;
  for_each_kept<T>(reduce, rows, run, [&](auto* elements, auto* mask, int count) {
    moments ? squares.add(elements, count, plain) : squares.add(elements, count);
    if (moments && reduce.masked) add_to<std::uint8_t>(mask, count, kept);
  });
  for (int c = 0; c < reduce.channels; ++c) {
    tallies[c] = {plain.total(c, reduce.channels), squares.total(c, reduce.channels),
                  reduce.masked ? kept.total(c, reduce.channels) : run.end - run.first};
  }
}

#if HWY_TARGET != HWY_SCALAR
/// Lane i is for channel `channel_of(i)`.
template <class ChannelOf>
HWY_INLINE void add_lanes(IntVector plain, IntVector squares, ChannelOf channel_of,
                          Tally* tallies) {
  std::array<std::int32_t, 2L * kLanes> lanes;
  hn::StoreU(plain, IntTag(), lanes.data());
  hn::StoreU(squares, IntTag(), lanes.data() + kLanes);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) {
    tallies[channel_of(i)].first += lanes[i];
    tallies[channel_of(i)].second += static_cast<std::uint32_t>(lanes[kLanes + i]);
  }
}

/// Bytes of one channel, or of four, fall into the same lanes in each vector, so instructions that
/// add neighbours serve. `First` is the step of the first sum, or void if there is none.
template <int kChannels, class First, bool kSquares>
void tally_bytes(const Reduce& /*reduce*/, SourceRows& rows, const Run& run, Tally* tallies) {
  const hn::ScalableTag<std::uint8_t> d;
  // Each channel of two pixels, as the halves of a lane.
  alignas(16) static constexpr auto kPicks = [] {
    std::array<std::uint8_t, 32> picks{};
    for (int i = 0; i < 32; ++i) picks[i] = i % 2 == 1 ? 0x80 : i / 16 * 8 + i % 4 * 2 + i % 16 / 4;
    return picks;
  }();
  auto plain = hn::Zero(IntTag());
  auto squares = hn::Zero(IntTag());
  std::fill_n(tallies, kChannels, Tally{0, 0, run.end - run.first});
  run.read(rows, [&](auto arrays, int pixels) HWY_ATTR {
    const std::uint8_t* bytes = arrays[0];
    const int count = pixels * kChannels;
    auto sum = plain;
    auto square_sum = squares;
    const auto add = [&](auto vector) HWY_ATTR {
      const auto pick = [&](int first) HWY_ATTR {
        return hn::BitCast(IntTag(),
                           hn::TableLookupBytesOr0(vector, hn::LoadDup128(d, &kPicks[first])));
      };
      const IntVector words = hn::BitCast(IntTag(), vector);
      const IntVector a = kChannels == 1 ? hn::And(words, hn::Set(IntTag(), 0x00ff00ff)) : pick(0);
      const IntVector b = kChannels == 1 ? odd_bytes(words) : pick(16);
      if constexpr (kSquares)
        square_sum = hn::Add(square_sum, hn::Add(multiply_pairs(a, a), multiply_pairs(b, b)));
      if constexpr (kChannels == 4) {
        sum = hn::Add(sum, multiply_pairs(hn::Add(a, b), hn::Set(IntTag(), 0x10001)));
      } else if constexpr (!std::is_void_v<First>) {
        sum = hn::Add(sum, hn::BitCast(IntTag(), hn::SumsOf8(First::terms(vector))));
      }
    };
    constexpr int kCount = 4 * kLanes;
    // Loads that cross cache lines take twice as long.
    int at = count >= 64 * kCount ? any_pixels_to_line(bytes, kChannels) * kChannels % kCount : 0;
    if (at != 0) add(hn::IfThenElseZero(hn::FirstN(d, at), hn::LoadU(d, bytes)));
    const Blocks blocks(count - at);
    for (std::ptrdiff_t k = 0; k < blocks.count; ++k) {
      const std::uint8_t* block = blocks.block(bytes + at, k);
#pragma GCC unroll 12
      for (int i = 0; i < kBlockBytes; i += kCount) add(hn::LoadU(d, block + i));
    }
    for (at += static_cast<int>(blocks.bytes()); at + kCount <= count; at += kCount)
      add(hn::LoadU(d, bytes + at));
    if (count >= kCount) {
      add(hn::IfThenZeroElse(hn::FirstN(d, kCount - (count - at)),
                             hn::LoadU(d, bytes + count - kCount)));
      at = count;
    }
    plain = sum;
    squares = square_sum;
    for (; at < count; ++at) {
      Tally& tally = tallies[at % kChannels];
      if constexpr (!std::is_void_v<First>) tally.first = First::next(tally.first, bytes[at]);
      tally.second += square_of(bytes[at]);
    }
  });
  add_lanes(
      plain, squares, [](int i) { return i % kChannels; }, tallies);
}

/// Vectors that lie three apart have the same channels, so a lane can take a byte of each.
template <int kChannels, bool kPlain>
void tally_color(const Reduce& /*reduce*/, SourceRows& rows, const Run& run, Tally* tallies) {
  constexpr int kBytes = 4 * kLanes;
  const hn::ScalableTag<std::uint16_t> words;
  std::fill_n(tallies, kChannels, Tally{0, 0, run.end - run.first});
  // For each vector, each half of its blocks, and each byte of a word.
  std::array<IntVector, 12> plain;
  plain.fill(hn::Zero(IntTag()));
  auto squares = plain;
  run.read(rows, [&](auto arrays, int pixels) HWY_ATTR {
    const std::uint8_t* bytes = arrays[0];
    int count = pixels * kChannels;
    auto sums = plain;
    auto square_sums = squares;
    const auto add = [&](const std::uint8_t* block) HWY_ATTR {
      const auto load = [&](std::ptrdiff_t v) HWY_ATTR {
        return hn::BitCast(words, hn::LoadU(hn::ScalableTag<std::uint8_t>(), block + v * kBytes));
      };
#pragma GCC unroll 12
      for (int k = 0; k < 12; ++k) {
        const auto both = hn::BitCast(
            IntTag(), k % 4 < 2 ? hn::InterleaveLower(words, load(k / 4), load(k / 4 + 3))
                                : hn::InterleaveUpper(words, load(k / 4), load(k / 4 + 3)));
        const IntVector pair =
            k % 2 == 0 ? hn::And(both, hn::Set(IntTag(), 0x00ff00ff)) : odd_bytes(both);
        if constexpr (kPlain)
          sums[k] = hn::Add(sums[k], multiply_pairs(pair, hn::Set(IntTag(), 0x10001)));
        square_sums[k] = hn::Add(square_sums[k], multiply_pairs(pair, pair));
      }
    };
    for (; count >= 6 * kBytes; count -= 6 * kBytes, bytes += 6L * kBytes) {
      prefetch_ahead(bytes, 6 * kBytes);
      add(bytes);
    }
    std::array<std::uint8_t, 6L * kBytes> rest{};
    std::copy_n(bytes, count, rest.data());
    add(rest.data());
    plain = sums;
    squares = square_sums;
  });
#pragma GCC unroll 12
  for (int k = 0; k < 12; ++k) {
    const int first = k / 4 * kBytes + k % 4 / 2 * 8 + k % 2;
    add_lanes(
        plain[k], squares[k], [=](int i) { return (first + i / 4 * 16 + i % 4 * 2) % kChannels; },
        tallies);
  }
}
#endif

/// `lanes` has the least of `lows` and then the greatest of `highs`, each as Lanes would.
template <class T, bool kMasked>
HWY_NOINLINE void widen_extremes(const std::uint8_t* HWY_RESTRICT lows,
                                 const std::uint8_t* HWY_RESTRICT highs, int count,
                                 T* HWY_RESTRICT lanes) {
  constexpr int kCount = Lanes<T, T, Plus>::kCount;
  T* greatest = lanes + kCount;
  const Blocks blocks(count * sizeof(T));
  // Copies of their own stay in registers.
  std::array<T, 2L * kCount> own;
  std::copy_n(lanes, own.size(), own.data());
  for (std::ptrdiff_t k = 0; k < blocks.count; ++k) {
    const std::uint8_t* low = blocks.block(lows, k);
    const std::uint8_t* high = kMasked ? highs + (low - lows) : low;
    for (int i = 0; i < kCount; ++i) {
      own[i] = Least::next(own[i], element<T>(low, i));
      own[kCount + i] = Greatest::next(own[kCount + i], element<T>(high, i));
    }
  }
  std::ranges::copy(own, lanes);
  lows += blocks.bytes();
  highs += blocks.bytes();
  count %= kCount;
  for (int i = 0; i < count; ++i) lanes[i] = Least::next(lanes[i], element<T>(lows, i));
  for (int i = 0; i < count; ++i) greatest[i] = Greatest::next(greatest[i], element<T>(highs, i));
}

template <class T>
void tally_extremes(const Reduce& reduce, SourceRows& rows, const Run& run, Tally* tallies) {
  using Limits = std::numeric_limits<T>;
  constexpr T kTop = Limits::has_infinity ? Limits::infinity() : Limits::max();
  constexpr T kBottom = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  constexpr int kCount = Lanes<T, T, Plus>::kCount;
  alignas(64) std::array<T, 2L * kCount> lanes;
  std::fill_n(std::fill_n(lanes.data(), kCount, kTop), kCount, kBottom);
  std::array<std::array<T, 4L * kPiecePixels>, 2> kept;
  run.read(rows, [&](auto arrays, int pixels) {
    const int count = pixels * reduce.channels;
    if (!reduce.masked) {
      const int head = head_of<T>(arrays[0], pixels, reduce.channels);
      const std::uint8_t* rest = arrays[0] + head * sizeof(T);
      if (head != 0)
        widen_extremes<T, false>(arrays[0], arrays[0], round_up(head, kCount), lanes.data());
      return widen_extremes<T, false>(rest, rest, count - head, lanes.data());
    }
    widen_extremes<T, true>(masked(arrays[0], arrays[1], kTop, kept[0].data(), count),
                            masked(arrays[0], arrays[1], kBottom, kept[1].data(), count), count,
                            lanes.data());
  });
  const auto key_of = [](T value) {
    return std::is_floating_point_v<T> ? dialect::key_of_float(value) : static_cast<int>(value);
  };
  // Twelve lanes still have whole pixels.
  constexpr int kFew = 12;
  const auto fold = [&](int width) HWY_ATTR {
    for (int i = 0; i < width; ++i) lanes[i] = Least::next(lanes[i], lanes[i + width]);
    for (int i = kCount; i < kCount + width; ++i)
      lanes[i] = Greatest::next(lanes[i], lanes[i + width]);
  };
  // The compiler has a quicker way for one channel of integers.
  const bool folds = reduce.channels > 1 || std::is_floating_point_v<T>;
#pragma GCC unroll 4
  for (int width = kCount / 2; folds && width >= kFew; width /= 2) fold(width);
  for (int c = 0; c < reduce.channels; ++c) {
    T least = kTop;
    T greatest = kBottom;
    const auto merge = [&](int count, int step) HWY_ATTR {
      for (int i = c; i < count; i += step) {
        least = Least::next(least, lanes[i]);
        greatest = Greatest::next(greatest, lanes[kCount + i]);
      }
    };
    folds ? merge(kFew, reduce.channels) : merge(kCount, 1);
    const int low = key_of(least);
    const int high = key_of(greatest);
    const int first = static_cast<int>(run.first);
    tallies[c] = low > high ? empty_tally(reduce.how)
                            : Tally{dialect::ranked(low, first), dialect::ranked(~high, first), 0};
  }
}

template <class T>
TallyRun tally_run_of(const Reduce& reduce) {
  if (finds_extremes(reduce.how)) return tally_extremes<T>;
  if (sums_squares(reduce.how)) return tally_moments<T>;
  if (reduce.how.statistic == dialect::kNonzeros)
    return tally_sum<T, std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint32_t>,
                     PlusNonzero>;
  if constexpr (std::is_signed_v<T>) {
    if (reduce.how.statistic == dialect::kNormL1)
      return tally_sum<T, SumLane<T, std::uint32_t>, PlusSize>;
  }
  return tally_sum<T, SignedLane<T>, Plus>;
}

TallyRun tally_run(const Reduce& reduce) {
#if HWY_TARGET != HWY_SCALAR
  if (size_of(reduce.type) == 1 && !reduce.masked) {
    if (sums_squares(reduce.how)) {
      const bool moments = reduce.how.statistic == dialect::kMoments;
      if (reduce.channels == 1)
        return moments ? tally_bytes<1, Plus, true> : tally_bytes<1, void, true>;
      if (reduce.channels == 3) return moments ? tally_color<3, true> : tally_color<3, false>;
      return reduce.channels == 2 ? tally_color<2, true> : tally_bytes<4, Plus, true>;
    }
    if (reduce.channels == 1 && !finds_extremes(reduce.how))
      return reduce.how.statistic == dialect::kNonzeros ? tally_bytes<1, PlusNonzero, false>
                                                        : tally_bytes<1, Plus, false>;
  }
#endif
  if (size_of(reduce.type) == 1) return tally_run_of<std::uint8_t>(reduce);
  if (reduce.type == DType::uint16) return tally_run_of<std::uint16_t>(reduce);
  if (reduce.type == DType::int16) return tally_run_of<std::int16_t>(reduce);
  if (reduce.type == DType::int32) return tally_run_of<std::int32_t>(reduce);
  return tally_run_of<float>(reduce);
}

template <class T>
int find_element(const std::uint8_t* elements, const std::uint8_t* mask, int count, int channel,
                 int channels, int bits) {
  const hn::ScalableTag<T> tag;
  constexpr int kCount = hn::MaxLanes(tag);
  const auto value = element<T>(reinterpret_cast<const std::uint8_t*>(&bits), 0);
  for (int first = 0; first < count; first += kCount) {
    if (first + kCount <= count) {
      const auto vector = hn::LoadU(tag, reinterpret_cast<const T*>(elements) + first);
      if (hn::AllFalse(tag, hn::Eq(vector, hn::Set(tag, value)))) continue;
    }
    for (int i = first; i < std::min(first + kCount, count); ++i) {
      if (element<T>(elements, i) == value && i % channels == channel && (!mask || mask[i] != 0))
        return i / channels;
    }
  }
  return -1;
}

}  // namespace

Tallier find_tallier(const Reduce& reduce) {
  const int size = size_of(reduce.type);
  return {tally_run(reduce), reduce.how.float_pixels ? find_element<float>
                             : size == 1             ? find_element<std::uint8_t>
                             : size == 2             ? find_element<std::uint16_t>
                                                     : find_element<std::uint32_t>};
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
foveal::cpu::Tallier foveal::cpu::tallier(const Reduce& reduce) {
  return FOVEAL_DISPATCH(find_tallier)(reduce);
}
#endif
