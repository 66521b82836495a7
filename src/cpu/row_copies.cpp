#include "cpu/row_copies.hpp"

#include "cpu/highway.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/row_copies.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

constexpr int kMoveBytes = hn::MaxLanes(hn::ScalableTag<std::uint8_t>());
constexpr int kFollowedBytes = 256;

/// Each row is moves of `kBytes`, of which the last overlaps the one before.
template <int kBytes>
HWY_INLINE void copy_rows_by(const Move& all, std::int64_t bytes) {
  if constexpr (kBytes > 1) {
    if (bytes < kBytes) return copy_rows_by<kBytes / 2>(all, bytes);
  }
  all.for_each_row([bytes, ahead = all.ahead](const std::uint8_t* from, std::uint8_t* to) HWY_ATTR {
    const auto move = [&](std::int64_t at) HWY_ATTR {
      const hn::CappedTag<std::uint8_t, kBytes> tag;
      hn::StoreU(hn::LoadU(tag, from + at), tag, to + at);
    };
    move(0);
    for (std::int64_t at = 0; ahead != 0 && at < bytes; at += 64)
      __builtin_prefetch(from + ahead + at);
    if constexpr (kBytes == kMoveBytes) {
      // The next tile lies beside this one, in more rows than the hardware follows.
      for (std::int64_t at = bytes; ahead == 0 && bytes >= kFollowedBytes && at < 2 * bytes;
           at += 64)
        __builtin_prefetch(from + at, 0, 2), __builtin_prefetch(to + at, 0, 2);
      for (std::int64_t at = kBytes; at < bytes - kBytes; at += kBytes) move(at);
    }
    move(bytes - kBytes);
  });
}

}  // namespace

HWY_FLATTEN void copy_row_bytes(const Move& move, std::int64_t bytes) {
  copy_rows_by<kMoveBytes>(move, bytes);
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void foveal::cpu::copy_rows(const Move& move, int size) {
  static const auto routine = FOVEAL_DISPATCH(copy_row_bytes);
  routine(move, move.counts[2] * size);
}
#endif
