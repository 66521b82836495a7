#include "cpu/lookups.hpp"

#include "cpu/highway.hpp"
#include "cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/lookups.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR
using ByteTag = hn::ScalableTag<std::uint8_t>;

/// Among `kCount` entries: a shuffle takes 16, a permutation 128, and higher bits choose between
/// those.
template <int kCount, bool kPermutes>
HWY_INLINE hn::Vec<ByteTag> look_up_among(const std::uint8_t* table, hn::Vec<ByteTag> index) {
  const ByteTag tag;
  if constexpr (kCount == 128 && kPermutes) {
    return permute_bytes(hn::Load(tag, table), hn::Load(tag, table + 64), index);
  } else if constexpr (kCount == 16) {
    return hn::TableLookupBytes(hn::LoadDup128(tag, table), hn::And(index, hn::Set(tag, 15)));
  } else {
    return hn::IfThenElse(hn::TestBit(index, hn::Set(tag, kCount / 2)),
                          look_up_among<kCount / 2, kPermutes>(table + kCount / 2, index),
                          look_up_among<kCount / 2, kPermutes>(table, index));
  }
}
#endif

template <int kSize, bool kPermutes>
void look_up(const void* const* inputs, void* const* results, int count) {
  const auto* table = static_cast<const std::uint8_t*>(inputs[0]);
  const auto* from = static_cast<const std::uint8_t*>(inputs[1]);
  auto* to = static_cast<std::uint8_t*>(results[0]);
#if HWY_TARGET == HWY_SCALAR
  for (int x = 0; x < count; ++x) to[x] = table[from[x]];
#else
  const ByteTag tag;
  for (int x = 0; x < count; x += 4 * kLanes, to += 4L * kLanes * kSize) {
    prefetch_ahead(from + x);
    prefetch_ahead(to, 4 * kLanes * kSize);
    const auto index = hn::LoadU(tag, from + x);
    const auto byte = [&](std::ptrdiff_t k) HWY_ATTR {
      return look_up_among<kByteValues, kPermutes>(table + k * kByteValues, index);
    };
    if constexpr (kSize == 1) hn::StoreU(byte(0), tag, to);
    if constexpr (kSize == 2) hn::StoreInterleaved2(byte(0), byte(1), tag, to);
    if constexpr (kSize == 4) hn::StoreInterleaved4(byte(0), byte(1), byte(2), byte(3), tag, to);
  }
#endif
}

}  // namespace

Stage find_byte_lookup(int size) {
#if HWY_TARGET == HWY_AVX3
  if (permutes_bytes())
    return size == 1 ? look_up<1, true> : size == 2 ? look_up<2, true> : look_up<4, true>;
#endif
  return size == 1 ? look_up<1, false> : nullptr;
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
foveal::Stage foveal::cpu::byte_lookup(int entry_size) {
  return FOVEAL_DISPATCH(find_byte_lookup)(entry_size);
}
#endif
