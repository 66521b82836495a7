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

/// Adds `Step::terms()` of the elements of blocks from `first` on, for as long as their sums fit
/// twice their bits, and gives the next block.
template <class T, class Step, class Lane>
HWY_INLINE std::ptrdiff_t add_in_pairs(const std::uint8_t* piece, const Blocks<>& blocks,
                                       std::ptrdiff_t first, Lane* lanes) {
  using Pair = hwy::UnsignedFromSize<2 * sizeof(T)>;
  const hn::ScalableTag<Pair> tag;
  constexpr int kBits = 8 * sizeof(T);
  constexpr int kCount = hn::MaxLanes(tag);
  constexpr int kElements = kBlockBytes / sizeof(T);
  constexpr int kVectors = kElements / 2 / kCount;
  // Signed terms are raised by this, so that none is negative.
  constexpr Pair kBias = std::is_signed_v<Lane> ? 1U << (kBits - 1) : 0;
  // Whole pairs are added, and may wrap. Taking the odd elements away leaves the even ones.
  std::array<hn::Vec<decltype(tag)>, kVectors> pairs;
  pairs.fill(hn::Zero(tag));
  auto odd = pairs;
  const std::ptrdiff_t end = std::min(first + (1L << kBits), blocks.count);
  for (std::ptrdiff_t k = first; k < end; ++k) {
    const std::uint8_t* block = blocks.block(piece, k);
#pragma GCC unroll 12
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      const auto bytes = hn::LoadU(hn::ScalableTag<std::uint8_t>(), block + v * sizeof(pairs[0]));
      auto terms = hn::BitCast(tag, Step::terms(hn::BitCast(hn::ScalableTag<T>(), bytes)));
      if constexpr (kBias != 0) terms = hn::Xor(terms, hn::Set(tag, kBias << kBits | kBias));
      pairs[v] = hn::Add(pairs[v], terms);
      odd[v] = hn::Add(odd[v], hn::ShiftRight<kBits>(terms));
    }
  }
  std::array<Pair, kElements> sums;
#pragma GCC unroll 12
  for (std::ptrdiff_t v = 0; v < kVectors; ++v)
    hn::StoreInterleaved2(hn::Sub(pairs[v], hn::ShiftLeft<kBits>(odd[v])), odd[v], tag,
                          &sums[2 * v * kCount]);
  const auto raised = static_cast<Pair>((end - first) * kBias);
  for (int i = 0; i < kElements; ++i) lanes[i] += static_cast<Lane>(sums[i] - raised);
  return end;
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
