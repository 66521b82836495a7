// Takes elements out of vectors whose blocks of 16 bytes were loaded from packed pixels.
#if defined(FOVEAL_CPU_PIXEL_BLOCKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_PIXEL_BLOCKS_INL
#undef FOVEAL_CPU_PIXEL_BLOCKS_INL
#else
#define FOVEAL_CPU_PIXEL_BLOCKS_INL
#endif

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
/// The shuffle that gives each lane the element at byte `first` of its block. A signed one goes to
/// the top, from where a shift extends its sign.
template <class T>
HWY_INLINE Int element_picks(Int first) {
  const Int both = first | (first + 1) << 8;
  return sizeof(T) == 1        ? first | -0x7f7f8000
         : std::is_signed_v<T> ? both << 16
                               : both | -0x7f800000;
}

/// Floats are in their lanes already.
template <class T>
HWY_INLINE Float picked_floats(Int blocks, Int picks) {
  if constexpr (std::is_same_v<T, float>) {
    return bits_float(blocks);
  } else {
    const Int element = hn::TableLookupBytesOr0(blocks.v, picks.v);
    return to_float(std::is_signed_v<T> ? element >> 16 : element);
  }
}

/// The lanes that pack pixels of so many channels, if each has a block.
HWY_INLINE auto closing_gaps(int channels) {
  const Int lane = hn::Iota(IntTag(), 0);
  const Int pixel = lane * (64 / channels + 1) >> 6;
  return hn::IndicesFromVec(FloatTag(), (lane + pixel * (4 - channels) & (kLanes - 1)).v);
}
#endif

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
