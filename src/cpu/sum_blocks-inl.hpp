// How the loops of sums.cpp read their pieces. It is included once for each target.
#include <cstddef>
#include <cstdint>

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

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
