// Sums in independent lanes, for sums.cpp. Only that includes this, once for each target.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <type_traits>

#include "cpu/sum_blocks-inl.hpp"
#include "cpu/sweep.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

template <class Lane, class T>
HWY_INLINE Lane magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(x);
  } else {
    return x < 0 ? Lane{0} - static_cast<Lane>(x) : static_cast<Lane>(x);
  }
}

/// Of an integer of up to 16 bits.
HWY_INLINE std::uint32_t square_of(int x) { return 1U * x * x; }

#define FOVEAL_STEP(name, expression)             \
  struct name {                                   \
    template <class Lane, class T>                \
    static HWY_INLINE Lane next(Lane lane, T x) { \
      return expression;                          \
    }                                             \
  }
FOVEAL_STEP(PlusSquare, lane + static_cast<Lane>(x) * static_cast<Lane>(x));
FOVEAL_STEP(Least, x < lane ? x : lane);
FOVEAL_STEP(Greatest, x > lane ? x : lane);
#undef FOVEAL_STEP

/// A sum whose terms have no more bits than its elements, and how to make a vector of them.
#define FOVEAL_SUM(name, term, vector)            \
  struct name {                                   \
    template <class Lane, class T>                \
    static HWY_INLINE Lane next(Lane lane, T x) { \
      return lane + (term);                       \
    }                                             \
    template <class V>                            \
    static HWY_INLINE V terms(V v) {              \
      return vector;                              \
    }                                             \
  }
FOVEAL_SUM(Plus, static_cast<Lane>(x), v);
FOVEAL_SUM(PlusSize, magnitude<Lane>(x), hn::Abs(v));
FOVEAL_SUM(PlusNonzero, x != T{0} ? 1 : 0, hn::Min(v, hn::Set(hn::DFromV<V>(), 1)));
FOVEAL_SUM(PlusLowOfSquare, square_of(x) & 0xffff, hn::Mul(v, v));
FOVEAL_SUM(PlusHighOfSquare, square_of(x) >> 16, hn::MulHigh(v, v));
#undef FOVEAL_SUM

/// Sums `Step::terms()` of the elements of up to kMost blocks, in twice their bits.
template <class T, class Lane, class Step>
class SumsInPairs {
  using Pair = hwy::UnsignedFromSize<2 * sizeof(T)>;
  using Tag = hn::ScalableTag<Pair>;
  static constexpr int kBits = 8 * sizeof(T);
  static constexpr int kCount = hn::MaxLanes(Tag());
  static constexpr int kElements = kBlockBytes / sizeof(T);
  static constexpr int kVectors = kElements / 2 / kCount;
  /// Signed terms are raised by this, so that none is negative.
  static constexpr Pair kBias = std::is_signed_v<Lane> ? 1U << (kBits - 1) : 0;

 public:
  static constexpr std::ptrdiff_t kMost = 1L << kBits;

  HWY_INLINE explicit SumsInPairs(Lane* lanes) : lanes_(lanes) {
    pairs_.fill(hn::Zero(Tag()));
    odd_ = pairs_;
  }

  HWY_INLINE void add(const std::uint8_t* block) {
    const Tag tag;
#pragma GCC unroll 12
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      const auto bytes = hn::LoadU(hn::ScalableTag<std::uint8_t>(), block + v * sizeof(pairs_[0]));
      auto terms = hn::BitCast(tag, Step::terms(hn::BitCast(hn::ScalableTag<T>(), bytes)));
      if constexpr (kBias != 0) terms = hn::Xor(terms, hn::Set(tag, kBias << kBits | kBias));
      pairs_[v] = hn::Add(pairs_[v], terms);
      odd_[v] = hn::Add(odd_[v], hn::ShiftRight<kBits>(terms));
    }
  }

  /// Adds the sums of so many `blocks` to the lanes.
  HWY_INLINE void finish(std::ptrdiff_t blocks) const {
    std::array<Pair, kElements> sums;
#pragma GCC unroll 12
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      hn::StoreInterleaved2(hn::Sub(pairs_[v], hn::ShiftLeft<kBits>(odd_[v])), odd_[v], Tag(),
                            &sums[2 * v * kCount]);
    }
    const auto raised = static_cast<Pair>(blocks * kBias);
    for (int i = 0; i < kElements; ++i) lanes_[i] += static_cast<Lane>(sums[i] - raised);
  }

 private:
  Lane* lanes_;
  /// Whole pairs are added, and may wrap. Taking the odd elements away leaves the even ones.
  std::array<hn::Vec<Tag>, kVectors> pairs_;
  std::array<hn::Vec<Tag>, kVectors> odd_;
};

/// The same by `Step::next()`, in a copy of the lanes that stays in registers.
template <class T, class Lane, class Step>
class SumsInLanes {
  static constexpr int kElements = kBlockBytes / sizeof(T);

 public:
  static constexpr std::ptrdiff_t kMost = 1L << 30;

  HWY_INLINE explicit SumsInLanes(Lane* lanes) : lanes_(lanes) {
    std::copy_n(lanes, kElements, own_.data());
  }
  HWY_INLINE void add(const std::uint8_t* block) {
    for (int i = 0; i < kElements; ++i) own_[i] = Step::next(own_[i], element<T>(block, i));
  }
  HWY_INLINE void finish(std::ptrdiff_t /*blocks*/) const { std::ranges::copy(own_, lanes_); }

 private:
  Lane* lanes_;
  alignas(64) std::array<Lane, kElements> own_;
};

/// Element i of a piece goes to lane i % kCount, so each lane sees one channel.
template <class T, class Lane, class Step>
class Lanes {
 public:
  static constexpr int kCount = kBlockBytes / sizeof(T);

  static constexpr bool kAnyOrder = std::is_integral_v<Lane>;
  using Sums = std::conditional_t<(kLanes > 1) && sizeof(T) < 4 && sizeof(Lane) == 4 &&
                                      !std::is_same_v<Step, PlusSquare>,
                                  SumsInPairs<T, Lane, Step>, SumsInLanes<T, Lane, Step>>;

  HWY_INLINE Sums begin_blocks() { return Sums(lanes_.data()); }
  /// Fewer than a block.
  HWY_INLINE void add_rest(const std::uint8_t* HWY_RESTRICT elements, int count) {
    Lane* HWY_RESTRICT lanes = lanes_.data();
    for (int i = 0; i < count; ++i) lanes[i] = Step::next(lanes[i], element<T>(elements, i));
  }

  /// The sum of a channel's lanes, as a Tally holds it.
  std::int64_t total(int channel, int channels) const {
    std::conditional_t<std::is_floating_point_v<Lane>, double, std::int64_t> sum = 0;
    for (int i = channel; i < kCount; i += channels) sum += lanes_[i];
    return std::bit_cast<std::int64_t>(sum);
  }

 private:
  alignas(64) std::array<Lane, kCount> lanes_{};
};

template <class Blocks, class... Sums>
HWY_INLINE void add_blocks(const std::uint8_t* elements, const Blocks& blocks, std::ptrdiff_t first,
                           std::ptrdiff_t end, Sums&&... sums) {
  for (std::ptrdiff_t k = first; k < end; ++k) {
    const std::uint8_t* block = blocks.block(elements, k);
    (sums.add(block), ...);
  }
  (sums.finish(end - first), ...);
}

/// Adds elements to each of some Lanes, in one pass.
template <class T, class... Each>
HWY_NOINLINE void add_to(const std::uint8_t* HWY_RESTRICT elements, int count, Each&... each) {
  const Blocks<(Each::kAnyOrder && ...)> blocks(count * sizeof(T));
  constexpr std::ptrdiff_t kMost = std::min({Each::Sums::kMost...});
  for (std::ptrdiff_t k = 0; k < blocks.count; k += kMost)
    add_blocks(elements, blocks, k, std::min(k + kMost, blocks.count), each.begin_blocks()...);
  (each.add_rest(elements + blocks.bytes(), count % Each::kCount), ...);
}

template <class T>
using WideLane = std::conditional_t<std::is_floating_point_v<T>, double, std::int64_t>;
template <class T, class Narrow>
using SumLane = std::conditional_t<sizeof(T) == 4, WideLane<T>, Narrow>;
template <class T>
using SignedLane = SumLane<T, std::conditional_t<std::is_signed_v<T>, std::int32_t, std::uint32_t>>;

/// AVX2 has too few registers to make several sums at once.
template <class T, class... Each>
HWY_INLINE void add_to_each(const std::uint8_t* elements, int count, Each&... each) {
  if constexpr (HWY_TARGET == HWY_AVX3) {
    add_to<T>(elements, count, each...);
  } else {
    (add_to<T>(elements, count, each), ...);
  }
}

template <class T>
class Squares {
 public:
  /// To `others` too.
  void add(const std::uint8_t* elements, int count, auto&... others) {
    add_to_each<T>(elements, count, lanes_, others...);
  }
  std::int64_t total(int channel, int channels) const { return lanes_.total(channel, channels); }

 private:
  Lanes<T, std::conditional_t<sizeof(T) == 4, double, std::uint32_t>, PlusSquare> lanes_;
};

/// Two sums in narrow lanes take half as long as one in 64 bits.
template <class T>
  requires(sizeof(T) == 2)
class Squares<T> {
 public:
  void add(const std::uint8_t* elements, int count, auto&... others) {
    add_to_each<T>(elements, count, low_, high_, others...);
  }
  std::int64_t total(int channel, int channels) const {
    return low_.total(channel, channels) + (high_.total(channel, channels) << 16);
  }

 private:
  Lanes<T, std::uint32_t, PlusLowOfSquare> low_;
  Lanes<T, std::uint32_t, PlusHighOfSquare> high_;
};

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
