// How the loops of sums.cpp read their pieces. Only that includes this, once for each target.
#include <algorithm>
#include <array>
#include <type_traits>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

/// Whole vectors and whole pixels.
constexpr int kBlockBytes = 192;

/// Memory serves four streams a quarter faster than one, but on AMD's Zen 5 a quarter slower.
HWY_INLINE bool reads_four_streams() {
#if HWY_TARGET == HWY_AVX3
  return !__builtin_cpu_is("amd");
#else
  return true;
#endif
}

/// The whole blocks of a piece, in the order in which to read them.
template <bool kAnyOrder = true>
class Blocks {
 public:
  explicit Blocks(std::ptrdiff_t bytes)
      : count(bytes / kBlockBytes),
        interleaved_(kAnyOrder && count >= 64 && reads_four_streams() ? count & -4 : 0) {}

  /// Also asks for what follows the block.
  HWY_INLINE const std::uint8_t* block(const std::uint8_t* piece, std::ptrdiff_t i) const {
    piece += (i < interleaved_ ? (i & 3) * (interleaved_ >> 2) + (i >> 2) : i) * kBlockBytes;
    // With four streams, asking costs AMD's Zen 3 a fifth.
    constexpr int kAsked = HWY_TARGET == HWY_AVX2 && kAnyOrder ? 0 : kBlockBytes;
#pragma GCC unroll 3
    for (int line = 0; line < kAsked; line += 64) __builtin_prefetch(piece + kLead + line);
    // GCC would otherwise merge the loops over two blocks, and then use no vectors.
    asm volatile("");
    return piece;
  }
  std::ptrdiff_t bytes() const { return count * kBlockBytes; }

  const std::ptrdiff_t count;

 private:
  static constexpr int kLead = 1536;
  std::ptrdiff_t interleaved_;
};

/// Sums `Step::terms()` of the elements of up to kMost blocks, in twice their bits.
template <class T, class Lane, class Step>
class PairSums {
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

  HWY_INLINE explicit PairSums(Lane* lanes) : lanes_(lanes) {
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
class LaneSums {
  static constexpr int kElements = kBlockBytes / sizeof(T);

 public:
  static constexpr std::ptrdiff_t kMost = 1L << 30;

  HWY_INLINE explicit LaneSums(Lane* lanes) : lanes_(lanes) {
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

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
