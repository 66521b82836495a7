// How the loops of sums.cpp read their pieces. Only that includes this, once for each target.
#include <algorithm>
#include <array>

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

/// Adds up to 256 blocks from `first` on, whose sums fit 16 bits, and gives the next.
template <bool kNonzeros>
HWY_INLINE std::ptrdiff_t add_bytes(const std::uint8_t* piece, const Blocks<>& blocks,
                                    std::ptrdiff_t first, std::uint32_t* lanes) {
  const hn::ScalableTag<std::uint16_t> tag;
  const hn::ScalableTag<std::uint8_t> bytes;
  constexpr int kCount = hn::MaxLanes(tag);
  constexpr int kVectors = kBlockBytes / 2 / kCount;
  // Whole pairs are added, and may wrap. Taking the odd bytes away leaves the even ones.
  std::array<hn::Vec<decltype(tag)>, kVectors> pairs;
  pairs.fill(hn::Zero(tag));
  auto odd = pairs;
  const std::ptrdiff_t end = std::min(first + 256, blocks.count);
  for (std::ptrdiff_t k = first; k < end; ++k) {
    const std::uint8_t* block = blocks.block(piece, k);
#pragma GCC unroll 12
    for (std::ptrdiff_t v = 0; v < kVectors; ++v) {
      const auto loaded = hn::LoadU(bytes, block + 2 * v * kCount);
      const auto terms = hn::BitCast(tag, kNonzeros ? hn::Min(loaded, hn::Set(bytes, 1)) : loaded);
      pairs[v] = hn::Add(pairs[v], terms);
      odd[v] = hn::Add(odd[v], hn::ShiftRight<8>(terms));
    }
  }
  std::array<std::uint16_t, kBlockBytes> sums;
#pragma GCC unroll 12
  for (std::ptrdiff_t v = 0; v < kVectors; ++v)
    hn::StoreInterleaved2(hn::Sub(pairs[v], hn::ShiftLeft<8>(odd[v])), odd[v], tag,
                          &sums[2 * v * kCount]);
  for (int i = 0; i < kBlockBytes; ++i) lanes[i] += sums[i];
  return end;
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
