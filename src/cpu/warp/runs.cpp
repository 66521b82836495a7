#include "cpu/warp/runs.hpp"

#include <algorithm>
#include <bit>

#include "cpu/highway.hpp"
#include "gpu/kernels/host.h"
#include "ops/geometry/warping.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/warp/runs.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pixel_blocks-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using Real = Float;
inline Float multiply32(Float a, Float b) { return a * b; }
#include "gpu/kernels/warp/arithmetic.h"

HWY_INLINE Float load(const float* from) { return hn::LoadU(FloatTag(), from); }
HWY_INLINE void store(Float v, float* to) { hn::StoreU(v.v, FloatTag(), to); }
HWY_INLINE void store(Int v, std::int32_t* to) { hn::StoreU(v.v, IntTag(), to); }

void project(const float* matrix, bool affine, int x, int y, int count, float* HWY_RESTRICT xs,
             float* HWY_RESTRICT ys) {
  std::array<float, warping::kMatrixWords> m;
  std::copy_n(matrix, m.size(), m.begin());
  const Float row = static_cast<float>(y);
  Float column = to_float(hn::Iota(IntTag(), x));
  for (int at = 0; at < count; at += kLanes, column = column + static_cast<float>(kLanes)) {
    Float u = project_row(column, row, m[0], m[1], m[2]);
    Float v = project_row(column, row, m[3], m[4], m[5]);
    if (!affine) {
      const Float divisor = project_row(column, row, m[6], m[7], m[8]);
      u = u / divisor;
      v = v / divisor;
    }
    store(u, xs + at);
    store(v, ys + at);
  }
}

/// NaN goes far to the left or above.
HWY_INLINE Float bounded(Float position) {
  constexpr float kFar = warping::kFarPosition;
  return hn::Min(select(-kFar <= position, position, -kFar).v, Float(kFar).v);
}

/// The first tap along one axis, counted from `origin`. For a position that bounded() would change,
/// it is a meaningless one, at least as far away.
template <int kTaps>
HWY_INLINE Int first_tap(Float position, int origin, float* fraction) {
  constexpr float kRounder = 0x1.8p23F;
  const Float whole = Float(kTaps == 1 ? position.v : hn::Floor(position.v)) + kRounder;
  // Taking the rounder away again gives a zero the sign that it has on a GPU.
  if (kTaps > 1) store(position - (whole - kRounder), fraction);
  return float_bits(whole) - (std::bit_cast<int>(kRounder) + (kTaps == 4 ? 1 : 0) + origin);
}

/// `x` and `y` count from the corner of the box.
HWY_INLINE Mask lies_in(Int x, Int y, const warp::Rectangle& box) {
  return Int(-1) < (x | y | (Int(box.width - 1) - x) | (Int(box.height - 1) - y));
}

HWY_INLINE unsigned bits_of(Mask mask) {
  std::array<std::uint8_t, 8> bytes{};
  hn::StoreMaskBits(IntTag(), mask.m, bytes.data());
  return bytes[0] | (kLanes > 8 ? bytes[1] << 8 : 0);
}

template <int kTaps>
void locate(const float* xs, const float* ys, int count, const warp::Window& given,
            const warp::Rectangle& given_touching, warp::Spots& spots) {
  const warp::Window window = given;
  const warp::Rectangle touching = given_touching;
  int first = count;
  int end = 0;
  int strays = 0;
  // Vectors at either end that lie well away from the source need no closer look.
  const auto is_away = [&](int at) HWY_ATTR {
    const auto misses = [](Float position, int start, int length) HWY_ATTR {
      return (position < static_cast<float>(start - kTaps)) |
             (static_cast<float>(start + length + kTaps) < position);
    };
    return in_all_lanes(misses(load(xs + at), touching.left, touching.width) |
                        misses(load(ys + at), touching.top, touching.height));
  };
  int start = 0;
  int stop = count;
  if (touching.left > -warping::kFarPosition) {
    while (start < stop && is_away(start)) start += kLanes;
    while (start < stop && is_away((stop - 1) & -kLanes)) stop = (stop - 1) & -kLanes;
  }
  for (int at = start; at < stop; at += kLanes) {
    const Int column = first_tap<kTaps>(load(xs + at), window.reach.left, &spots.across[at]);
    const Int row = first_tap<kTaps>(load(ys + at), window.reach.top, &spots.down[at]);
    const Mask inside = lies_in(column, row, window.reach);
    const Int offset = row * window.pitch + column * window.pixel_bytes;
    if (HWY_LIKELY(hn::AllTrue(IntTag(), inside.m))) {
      store(offset, &spots.offsets[at]);
      first = std::min(first, at);
      end = at + kLanes;
      continue;
    }
    store(select(inside, offset, 0), &spots.offsets[at]);
    const Int x = first_tap<kTaps>(bounded(load(xs + at)), 0, &spots.across[at]);
    const Int y = first_tap<kTaps>(bounded(load(ys + at)), 0, &spots.down[at]);
    const unsigned wanted = (1U << std::min(count - at, kLanes)) - 1;
    const unsigned touches =
        bits_of(lies_in(x - touching.left, y - touching.top, touching)) & wanted;
    if (touches != 0) {
      first = std::min(first, at + std::countr_zero(touches));
      end = at + static_cast<int>(std::bit_width(touches));
    }
    if (end == 0) continue;
    store(x, &spots.x[at]);
    store(y, &spots.y[at]);
    unsigned missed = ~bits_of(inside) & wanted & ~0U << std::max(first - at, 0);
    for (; missed != 0; missed &= missed - 1)
      spots.strays[strays++] = at + std::countr_zero(missed);
  }
  while (strays > 0 && spots.strays[strays - 1] >= end) --strays;
  spots.first = first;
  spots.end = std::clamp(end, first, count);
  spots.stray_count = strays;
}

#if HWY_TARGET != HWY_SCALAR
/// Block j has the first words at offsets 4j and 4j + 1, and then their second words.
template <class Tag = hn::ScalableTag<std::uint32_t>>
HWY_INLINE hn::Vec<Tag> load_word_pairs(const std::uint8_t* from, const std::int32_t* offsets) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    const auto pair = [&](int i) HWY_ATTR {
      const hn::Full64<std::uint8_t> bytes;
      return hn::BitCast(Tag(), hn::ZeroExtendVector(hn::Full128<std::uint8_t>(),
                                                     hn::LoadU(bytes, from + offsets[i])));
    };
    return hn::InterleaveLower(Tag(), pair(0), pair(1));
  } else {
    return hn::Combine(Tag(),
                       load_word_pairs<hn::Half<Tag>>(from, offsets + hn::MaxLanes(Tag()) / 2),
                       load_word_pairs<hn::Half<Tag>>(from, offsets));
  }
}
#endif

HWY_FLATTEN void fetch_pairs(const std::uint8_t* from, std::ptrdiff_t pitch,
                             const warp::Spots& spots, std::uint32_t* const* given) {
  const auto words = pointers_at<std::uint32_t, 4>(given);
  const std::ptrdiff_t end = spots.end;
  for (std::ptrdiff_t at = spots.first & -kLanes; at < end; at += kLanes) {
#if HWY_TARGET == HWY_SCALAR
    for (std::ptrdiff_t k = 0; k < 4; ++k)
      std::memcpy(words[k] + at, from + spots.offsets[at] + k / 2 * pitch + k % 2 * 4, 4);
#else
    const hn::ScalableTag<std::uint32_t> tag;
    const hn::ScalableTag<std::uint64_t> wide;
    std::array<hn::Vec<decltype(wide)>, 4> pairs;
#pragma GCC unroll 4
    for (std::ptrdiff_t k = 0; k < 4; ++k)
      pairs[k] =
          hn::BitCast(wide, load_word_pairs(from + k / 2 * pitch, &spots.offsets[at + k % 2 * 2]));
#pragma GCC unroll 2
    for (int k = 0; k < 4; k += 2) {
      hn::StoreU(hn::BitCast(tag, hn::InterleaveLower(wide, pairs[k], pairs[k + 1])), tag,
                 words[k] + at);
      hn::StoreU(hn::BitCast(tag, hn::InterleaveUpper(wide, pairs[k], pairs[k + 1])), tag,
                 words[k + 1] + at);
    }
#endif
  }
}

/// Takes an element out of each word.
template <class T>
class Picker {
 public:
  explicit Picker(int byte) : picks_(byte * 8) {
#if HWY_TARGET != HWY_SCALAR
    picks_ = element_picks<T>(((Int(hn::Iota(IntTag(), 0)) & 3) << 2) + byte);
#endif
  }

  HWY_INLINE Float operator()(const std::uint32_t* from) const {
    const IntVector words = hn::LoadU(IntTag(), reinterpret_cast<const std::int32_t*>(from));
#if HWY_TARGET == HWY_SCALAR
    if constexpr (std::is_same_v<T, float>) {
      return bits_float(words);
    } else {
      return static_cast<float>(static_cast<T>(words.raw >> picks_.v.raw));
    }
#else
    return picked_floats<T>(words, picks_);
#endif
  }

 private:
  Int picks_;
};

/// `tap(row, column)` counts from the top left.
template <class T, int kTaps, class Tap>
HWY_INLINE Float weigh_taps(Float across, Float down, Tap tap) {
  constexpr int kBefore = kTaps == 4 ? 1 : 0;
  Float first_line = 0.0F;
  Float sum = 0.0F;
#pragma GCC unroll 4
  for (int k = 0; k < kTaps; ++k) {
    const int row = kBefore + tap_offset(k);
    const Float first = tap(row, kBefore);
    Float line = first;
#pragma GCC unroll 4
    for (int i = 1; i < kTaps; ++i) {
      line = add_tap(line, weight_across(across, i, kTaps, sizeof(T) == 1),
                     tap(row, kBefore + tap_offset(i)), first);
    }
    if (k == 0) first_line = line;
    sum = k == 0 ? line : add_tap(sum, tap_weight(down, k, kTaps), line, first_line);
  }
  return sum;
}

template <class T>
HWY_INLINE void store_elements(Float sum, T* to) {
  if constexpr (std::is_same_v<T, float>) {
    store(sum, to);
  } else {
    store_narrowed((float_bits(sum + 0x1.8p23F) - float_bits(0x1.8p23F)).v, to);
  }
}

template <class T, int kTaps>
void blend(const warp::Channel& given, const warp::Spots& spots, void* plane) {
  const warp::Channel channel = given;
  const std::array<Picker<T>, 4> pickers{Picker<T>(channel.bytes[0]), Picker<T>(channel.bytes[1]),
                                         Picker<T>(channel.bytes[2]), Picker<T>(channel.bytes[3])};
  const int end = spots.end;
  for (int at = spots.first & -kLanes; at < end; at += kLanes) {
    const auto tap = [&](int row, int column) HWY_ATTR __attribute__((always_inline)) {
      return pickers[column](channel.words[row][column] + at);
    };
    store_elements(weigh_taps<T, kTaps>(load(&spots.across[at]), load(&spots.down[at]), tap),
                   static_cast<T*>(plane) + at);
  }
}

#if HWY_TARGET == HWY_SCALAR
template <class T, int kTaps>
constexpr warp::BlendPixels blend_pixels = nullptr;
#else
/// A block of a vector is a pixel.
template <class T, int kTaps>
void blend_pixels(const warp::PixelTaps& given, void* pixels) {
  const warp::PixelTaps taps = given;
  constexpr int kPerLoad = 4 / sizeof(T);
  const std::ptrdiff_t pixel_bytes = taps.channels * sizeof(T);
  const Int lane = hn::Iota(IntTag(), 0);
  const auto own = hn::IndicesFromVec(FloatTag(), (lane >> 2).v);
  const auto close = closing_gaps(taps.channels);
  const std::array picks{element_picks<T>((lane & 3) * 2),
                         element_picks<T>(((lane & 3) + taps.channels) * 2)};
  auto* to = static_cast<T*>(pixels);
  for (int at = 0; at < taps.count; at += kLanes / 4, to += kLanes / 4 * taps.channels) {
    const auto tap = [&](int row, int column) HWY_ATTR __attribute__((always_inline)) {
      const std::uint8_t* from =
          taps.from + row * taps.pitch + column / kPerLoad * kPerLoad * pixel_bytes;
      return picked_floats<T>(load_blocks(from, taps.offsets + at), picks[column % 2]);
    };
    const auto spread = [&](const float* fractions) HWY_ATTR {
      return hn::TableLookupLanes(hn::LoadDup128(FloatTag(), fractions + at), own);
    };
    const Float sum = weigh_taps<T, kTaps>(spread(taps.across), spread(taps.down), tap);
    store_elements(hn::TableLookupLanes(sum.v, close), to);
  }
}
#endif

template <class T, int kTaps>
warp::RunRoutines blending() {
  warp::RunRoutines routines{project, locate<kTaps>, fetch_pairs, blend<T, kTaps>};
  if constexpr (sizeof(T) > 1) routines.blend_pixels = blend_pixels<T, kTaps>;
  return routines;
}

template <int kTaps>
warp::RunRoutines blending(DType type) {
  return type == DType::uint8    ? blending<std::uint8_t, kTaps>()
         : type == DType::uint16 ? blending<std::uint16_t, kTaps>()
         : type == DType::int16  ? blending<std::int16_t, kTaps>()
                                 : blending<float, kTaps>();
}

}  // namespace

warp::RunRoutines find_run_routines(DType type, int taps) {
  if (taps == 1) return {project, locate<1>, nullptr, nullptr};
  return taps == 2 ? blending<2>(type) : blending<4>(type);
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

warp::RunRoutines warp::run_routines(DType type, int taps) {
  return FOVEAL_DISPATCH(find_run_routines)(type, taps);
}

}  // namespace foveal::cpu
#endif
