#include "cpu/stencil/mix.hpp"

#include <array>
#include <bit>
#include <type_traits>

#include "cpu/highway.hpp"
#include "cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/stencil/mix.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using Index = std::ptrdiff_t;
using Kind = stencil::Filter::Kind;
using std::uint16_t;
using std::uint32_t;
using std::uint8_t;

template <class T>
using Vector = hn::Vec<hn::ScalableTag<T>>;
template <class T>
constexpr Index kWidth = hn::MaxLanes(hn::ScalableTag<T>());
/// Vectors in flight, so that a sum does not wait for the one before it.
constexpr int kUnroll = HWY_TARGET == HWY_SCALAR ? 1 : 8;

template <class T>
HWY_INLINE Vector<T> load(const uint8_t* row, Index x) {
  return hn::LoadU(hn::ScalableTag<T>(), reinterpret_cast<const T*>(row) + x);
}

template <class T>
HWY_INLINE void store(Vector<T> value, uint8_t* row, Index x) {
  hn::StoreU(value, hn::ScalableTag<T>(), reinterpret_cast<T*>(row) + x);
}

template <class T>
HWY_INLINE Vector<T> spread(uint32_t bits) {
  if constexpr (std::is_same_v<T, float>) {
    return hn::Set(FloatTag(), std::bit_cast<float>(bits));
  } else {
    return hn::Set(hn::ScalableTag<T>(), static_cast<T>(bits));
  }
}

template <class T>
HWY_INLINE Vector<T> add_product(Vector<T> sum, Vector<T> value, Vector<T> weight) {
  if constexpr (std::is_same_v<T, float>) {
    return fma(Float(value), Float(weight), Float(sum)).v;
  } else {
    return hn::Add(sum, hn::Mul(value, weight));
  }
}

/// For a loop's step of `vectors` of T at `x`.
template <class T>
HWY_INLINE void fetch_ahead(const Stretch& stretch, Index x, int vectors = 1) {
#pragma GCC unroll 8
  for (Index i = 0; i < vectors * kWidth<T>; i += 64 / sizeof(T)) {
    __builtin_prefetch(stretch.ahead + (x + i) * stretch.ahead_size, 0, 2);
  }
}

template <Kind kKind, class T, int kCount>
HWY_INLINE void mix_at(RowList rows, const uint32_t* weights, uint8_t* out, Index x) {
  std::array<Vector<T>, kCount> results;
  constexpr bool kWeighted = kKind == Kind::weighted;
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) {
    results[i] = kWeighted ? spread<T>(0) : load<T>(rows[0], x + i * kWidth<T>);
  }
  for (std::size_t k = kWeighted ? 0 : 1; k < rows.size(); ++k) {
    const uint8_t* row = rows[k];
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      const Vector<T> value = load<T>(row, x + i * kWidth<T>);
      if constexpr (kKind == Kind::minimum) results[i] = hn::Min(results[i], value);
      if constexpr (kKind == Kind::maximum) results[i] = hn::Max(results[i], value);
      if constexpr (kKind == Kind::sum) results[i] = hn::Add(results[i], value);
      if constexpr (kWeighted)
        results[i] = add_product<T>(results[i], value, spread<T>(weights[k]));
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) store<T>(results[i], out, x + i * kWidth<T>);
}

template <Kind kKind, class T>
void mix(RowList rows, const uint32_t* weights, uint8_t* out, Stretch stretch) {
  Index x = stretch.first;
  for (; x + kUnroll * kWidth<T> <= stretch.end; x += kUnroll * kWidth<T>) {
    fetch_ahead<T>(stretch, x, kUnroll);
    mix_at<kKind, T, kUnroll>(rows, weights, out, x);
  }
  for (; x < stretch.end; x += kWidth<T>) {
    fetch_ahead<T>(stretch, x);
    mix_at<kKind, T, 1>(rows, weights, out, x);
  }
}

template <class T>
void mix_halves(RowList rows, const uint32_t* weights, uint8_t* out, Stretch stretch) {
  constexpr int kHalf = 4 * sizeof(T);
  constexpr int kCount = std::min<Index>(kStageBlock / kWidth<T>, std::min(kUnroll, 4));
  for (Index x = stretch.first; x < stretch.end; x += kCount * kWidth<T>) {
    std::array<Vector<T>, kCount> highs;
    std::array<Vector<T>, kCount> wrapped;
    fetch_ahead<T>(stretch, x, kCount);
    highs.fill(spread<T>(0));
    wrapped.fill(spread<T>(0));
    for (std::size_t k = 0; k < rows.size(); ++k) {
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) {
        const Vector<T> value = load<T>(rows[k], x + i * kWidth<T>);
        highs[i] = add_product<T>(highs[i], hn::ShiftRight<kHalf>(value), spread<T>(weights[k]));
        wrapped[i] = add_product<T>(wrapped[i], value, spread<T>(weights[k]));
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      const Vector<T> lows = hn::Sub(wrapped[i], hn::ShiftLeft<kHalf>(highs[i]));
      store<T>(hn::Add(highs[i], hn::ShiftRight<kHalf>(lows)), out, x + i * kWidth<T>);
    }
  }
}

template <class Row, class T>
void slide(RowList rows, const uint32_t* /*numbers*/, uint8_t* out, Stretch stretch) {
  auto* sums = const_cast<uint8_t*>(rows[0]);
  const std::array moving{reinterpret_cast<const Row*>(rows[1]),
                          reinterpret_cast<const Row*>(rows[2])};
  const auto widened = [](const Row* from) HWY_ATTR {
    const auto narrow = hn::LoadU(hn::Rebind<Row, hn::ScalableTag<T>>(), from);
    if constexpr (std::is_same_v<Row, T>) {
      return narrow;
    } else {
      return hn::PromoteTo(hn::ScalableTag<T>(), narrow);
    }
  };
  for (Index x = stretch.first; x < stretch.end; x += kWidth<T>) {
    fetch_ahead<T>(stretch, x);
    const Vector<T> sum = hn::Add(load<T>(sums, x), widened(moving[0] + x));
    store<T>(hn::Sub(sum, widened(moving[1] + x)), sums, x);
    store<T>(sum, out, x);
  }
}

void widen_bytes(RowList rows, const uint32_t* /*numbers*/, uint8_t* out, Stretch stretch) {
  const hn::ScalableTag<uint16_t> wide;
  const uint8_t* row = rows[0];
  for (Index x = stretch.first; x < stretch.end; x += kWidth<uint16_t>) {
    store<uint16_t>(hn::PromoteTo(wide, hn::LoadU(hn::Rebind<uint8_t, decltype(wide)>(), row + x)),
                    out, x);
  }
}

void fix_pairs(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  const hn::ScalableTag<std::int16_t> signed_tag;
  const hn::Rebind<uint8_t, decltype(signed_tag)> bytes;
  const uint8_t* row = rows[0];
  const auto low = spread<uint16_t>(numbers[0]);
  const auto high = spread<uint16_t>(numbers[0] >> 16);
  const auto addend = spread<uint16_t>(numbers[1]);
  for (Index x = stretch.first; x < stretch.end; x += kWidth<uint16_t>) {
    const auto sum = hn::Add(load<uint16_t>(row, x), addend);
    const auto top = hn::ShiftRight<8>(hn::Add(hn::Mul(sum, high), hn::MulHigh(sum, low)));
    hn::StoreU(hn::DemoteTo(bytes, hn::BitCast(signed_tag, top)), bytes, out + x);
  }
}

template <class Result>
void fix_words(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  const uint8_t* row = rows[0];
  const auto multiplier = spread<uint32_t>(numbers[0]);
  const auto addend = spread<uint32_t>(numbers[1]);
  for (Index x = stretch.first; x < stretch.end; x += kLanes) {
    const auto product = hn::Mul(hn::Add(load<uint32_t>(row, x), addend), multiplier);
    store_narrowed(hn::BitCast(IntTag(), hn::ShiftRight<32 - 8 * sizeof(Result)>(product)),
                   reinterpret_cast<Result*>(out) + x);
  }
}

template <class T>
void scale(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  const uint8_t* row = rows[0];
  const Float factor = spread<float>(numbers[0]);
  const Float delta = spread<float>(numbers[1]);
  for (Index x = stretch.first; x < stretch.end; x += kLanes) {
    const Vector<T> sum = load<T>(row, x);
    const Int bits = hn::BitCast(IntTag(), sum);
    Float real = std::is_same_v<T, float> ? bits_float(bits) : to_float(bits);
    if constexpr (std::is_same_v<T, uint32_t>) {
      real = fma(to_float(hn::BitCast(IntTag(), hn::ShiftRight<8>(sum))), 256.0F,
                 to_float(bits & 255));
    }
    store<float>(fma(real, factor, delta).v, out, x);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define UNROLL _Pragma("GCC unroll 20")
#define NETWORK          \
  template <class Lanes> \
  HWY_INLINE
#define ROUTINE HWY_INLINE
#define lesser(a, b) (static_cast<void>(type), hn::Min(a, b))
#define greater hn::Max
// NOLINTEND(bugprone-macro-parentheses)
using Real = Float;
HWY_INLINE Float fmax(Float a, Float b) { return hn::Max(a.v, b.v); }
HWY_INLINE Float fabs(Float a) { return hn::Abs(a.v); }
#include "gpu/kernels/stencil/likeness.h"
#include "gpu/kernels/stencil/networks.h"
#undef lesser
#undef greater

template <class T, int kSize>
void sort_rows(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  const Index apart = numbers[0];
  std::array<const uint8_t*, kSize> from;
  std::copy_n(rows.begin(), kSize, from.begin());
  for (Index x = stretch.first; x < stretch.end; x += kWidth<T>) {
    fetch_ahead<T>(stretch, x);
    std::array<Vector<T>, 5> values;
    UNROLL
    for (int i = 0; i < kSize; ++i) values[i] = load<T>(from[i], x);
    sort_row(values.data(), kSize, 0);
    UNROLL
    for (int i = 0; i < kSize; ++i) store<T>(values[i], out + i * apart, x);
  }
}

template <class T, int kSize>
void pick_medians(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  const Index apart = numbers[0];
  std::array<const uint8_t*, kSize> from;
  std::copy_n(rows.begin(), kSize, from.begin());
  for (Index x = stretch.first; x < stretch.end; x += kWidth<T>) {
    fetch_ahead<T>(stretch, x);
    std::array<std::array<Vector<T>, kSize>, kSize> sorted;
    UNROLL
    for (int y = 0; y < kSize; ++y) {
      UNROLL
      for (int i = 0; i < kSize; ++i) sorted[y][i] = load<T>(from[y] + i * apart, x);
    }
    if constexpr (kSize == 3) {
      store<T>(median_of_9(sorted[0].data(), sorted[1].data(), sorted[2].data(), 0), out, x);
    } else {
      std::array<std::array<Vector<T>, 20>, 3> merged;
      merge_sorted(merged[0].data(), sorted[0].data(), sorted[1].data(), 5, 0);
      merge_sorted(merged[1].data(), sorted[2].data(), sorted[3].data(), 5, 0);
      merge_sorted(merged[2].data(), merged[0].data(), merged[1].data(), 10, 0);
      store<T>(median_of_25(merged[2].data(), sorted[4].data(), 0), out, x);
    }
  }
}

template <std::size_t... I>
HWY_INLINE auto load_planes(const uint8_t* row, Index apart, Index x, std::index_sequence<I...>) {
  return std::array{Float(load<float>(row + I * apart, x))...};
}

template <int kChannels>
void mix_alike(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  constexpr auto kEach = std::make_index_sequence<kChannels>();
  const Index apart = numbers[0];
  const Float color = spread<float>(numbers[1]);
  for (Index x = stretch.first; x < stretch.end; x += kLanes) {
    fetch_ahead<float>(stretch, x);
    const auto middle = load_planes(rows[0], apart, x, kEach);
    std::array<Float, 5> sums{0.0F, 0.0F, 0.0F, 0.0F, 0.0F};
    for (std::size_t k = 1; k < rows.size(); ++k) {
      add_likeness(sums.data(), middle.data(), load_planes(rows[k], apart, x, kEach).data(),
                   kChannels, color, spread<float>(numbers[k + 1]));
    }
    UNROLL
    for (int c = 0; c < kChannels; ++c)
      store<float>((sums[c] / sums[kChannels]).v, out + c * apart, x);
  }
}

template <Kind kKind>
Mix extreme_mixer(DType type) {
  if (type == DType::uint8) return mix<kKind, uint8_t>;
  if (type == DType::int32) return mix<kKind, std::int32_t>;
  return type == DType::uint16 ? mix<kKind, uint16_t> : mix<kKind, std::int16_t>;
}

template <Kind kKind>
Mix sum_mixer(DType type) {
  if (type == DType::float32) return mix<kKind, float>;
  return type == DType::int32 ? mix<kKind, uint32_t> : mix<kKind, uint16_t>;
}

Mix mixer_for(Kind kind, DType type) {
  if (kind == Kind::minimum) return extreme_mixer<Kind::minimum>(type);
  if (kind == Kind::maximum) return extreme_mixer<Kind::maximum>(type);
  return kind == Kind::sum ? sum_mixer<Kind::sum>(type) : sum_mixer<Kind::weighted>(type);
}

Mix halves_mixer_for(DType type) {
  return type == DType::int32 ? mix_halves<uint32_t> : mix_halves<uint16_t>;
}

Mix slider_for(DType rows, DType sums) {
  if (sums == DType::uint16) return slide<uint16_t, uint16_t>;
  return rows == DType::uint16 ? slide<uint16_t, uint32_t> : slide<uint32_t, uint32_t>;
}

Mix fixer_for(DType sums, DType result) {
  if (sums == DType::uint16) return fix_pairs;
  return result == DType::uint8 ? fix_words<uint8_t> : fix_words<uint16_t>;
}

Mix scaler_for(bool floats, bool is_signed) {
  return floats ? scale<float> : is_signed ? scale<std::int32_t> : scale<uint32_t>;
}

template <class T>
Mix median_step(int size, bool sorts) {
  if (sorts) return size == 3 ? sort_rows<T, 3> : sort_rows<T, 5>;
  return size == 3 ? pick_medians<T, 3> : pick_medians<T, 5>;
}

Mix median_step_for(DType type, int size, bool sorts) {
  if (type == DType::uint8) return median_step<uint8_t>(size, sorts);
  if (type == DType::int32) return median_step<std::int32_t>(size, sorts);
  return type == DType::uint16 ? median_step<uint16_t>(size, sorts)
                               : median_step<std::int16_t>(size, sorts);
}

Mix bilateral_mixer_for(int channels) {
  return std::array<Mix, 4>{mix_alike<1>, mix_alike<2>, mix_alike<3>, mix_alike<4>}[channels - 1];
}

/// Sixteen running totals.
class Totals {
  using Tag = hn::CappedTag<std::int16_t, 16>;
  static constexpr int kEach = hn::MaxLanes(Tag());

 public:
  /// They are kept 32768 too low, as only signed lanes compare.
  HWY_INLINE void clear() { parts_.fill(hn::Set(Tag(), -32768)); }

  HWY_INLINE void add(const uint8_t* counts) {
    for (int i = 0; i < 16 / kEach; ++i) parts_[i] = hn::Add(parts_[i], part_of(counts, i));
  }
  HWY_INLINE void subtract(const uint8_t* counts) {
    for (int i = 0; i < 16 / kEach; ++i) parts_[i] = hn::Sub(parts_[i], part_of(counts, i));
  }
  /// How many are less than `limit`.
  HWY_INLINE int below(int limit) const {
    const auto limits = hn::Set(Tag(), static_cast<std::int16_t>(limit - 32768));
    std::size_t count = 0;
    for (const auto& part : parts_) count += hn::CountTrue(Tag(), hn::Lt(part, limits));
    return static_cast<int>(count);
  }
  HWY_INLINE int before(int i) const {
    std::array<std::int16_t, 32> all;
    all[15] = -32768;
    for (int k = 0; k < 16 / kEach; ++k) hn::StoreU(parts_[k], Tag(), all.data() + 16 + k * kEach);
    return all[15 + i] + 32768;
  }

 private:
  static HWY_INLINE hn::Vec<Tag> part_of(const uint8_t* counts, int i) {
    return hn::PromoteTo(Tag(), hn::LoadU(hn::Rebind<uint8_t, Tag>(), counts + i * kEach));
  }

  std::array<hn::Vec<Tag>, 16 / kEach> parts_;
};

void count_bytes(const uint8_t* row, bool adds, ColumnCounts* columns, int count) {
  const hn::CappedTag<uint8_t, 16> tag;
  std::array<uint8_t, 32> steps{};
  std::fill(steps.begin() + 16, steps.end(), adds ? 1 : 255);
  const auto raise_from = [&](uint8_t* totals, int first) HWY_ATTR {
    for (std::size_t i = 0; i < 16; i += hn::Lanes(tag)) {
      hn::StoreU(hn::Add(hn::LoadU(tag, totals + i), hn::LoadU(tag, steps.data() + 16 - first + i)),
                 tag, totals + i);
    }
  };
  for (Index x = 0; x < count; ++x) {
    const int value = row[x];
    raise_from(columns[x].coarse, value / 16);
    raise_from(columns[x].fine[value / 16], value % 16);
  }
}

/// Perreault and Hébert's method: the fine totals of a sixteen catch up only when the median is
/// there.
void pick_ranks(const ColumnCounts* columns, int size, int step, uint8_t* out, int count) {
  const int rank = size * size / 2 + 1;
  for (int channel = 0; channel < step; ++channel) {
    const auto column = [&](Index x) { return columns + channel + x * step; };
    Totals coarse;
    std::array<Totals, 16> fine;
    std::array<int, 16> fine_at;
    fine_at.fill(-size);
    coarse.clear();
    for (int x = 0; x < size - 1; ++x) coarse.add(column(x)->coarse);
    for (int x = 0; x < count / step; ++x) {
      coarse.add(column(x + size - 1)->coarse);
      const int high = coarse.below(rank);
      Totals own = fine[high];
      if (2 * (x - fine_at[high]) > size) {
        own.clear();
        for (int i = x; i < x + size; ++i) own.add(column(i)->fine[high]);
      } else {
        for (int i = fine_at[high]; i < x; ++i) {
          own.add(column(i + size)->fine[high]);
          own.subtract(column(i)->fine[high]);
        }
      }
      fine[high] = own;
      fine_at[high] = x;
      out[1L * x * step + channel] =
          static_cast<uint8_t>(16 * high + own.below(rank - coarse.before(high)));
      coarse.subtract(column(x)->coarse);
    }
  }
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

Mix mixer(stencil::Filter::Kind kind, DType type) { return FOVEAL_DISPATCH(mixer_for)(kind, type); }
Mix halves_mixer(DType type) { return FOVEAL_DISPATCH(halves_mixer_for)(type); }
Mix slider(DType rows, DType sums) { return FOVEAL_DISPATCH(slider_for)(rows, sums); }
Mix byte_widener() { return FOVEAL_DISPATCH(widen_bytes); }
Mix fixer(DType sums, DType result) { return FOVEAL_DISPATCH(fixer_for)(sums, result); }
Mix scaler(bool floats, bool is_signed) { return FOVEAL_DISPATCH(scaler_for)(floats, is_signed); }
Mix sorter(DType type, int size) { return FOVEAL_DISPATCH(median_step_for)(type, size, true); }
Mix median_picker(DType type, int size) {
  return FOVEAL_DISPATCH(median_step_for)(type, size, false);
}
Mix bilateral_mixer(int channels) { return FOVEAL_DISPATCH(bilateral_mixer_for)(channels); }
Ranking ranking() { return {FOVEAL_DISPATCH(count_bytes), FOVEAL_DISPATCH(pick_ranks)}; }

}  // namespace foveal::cpu
#endif
