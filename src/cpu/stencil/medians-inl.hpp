// The medians of mix.hpp: sorting networks for small windows, then counting, then histograms.
#if defined(FOVEAL_CPU_STENCIL_MEDIANS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_STENCIL_MEDIANS_INL
#undef FOVEAL_CPU_STENCIL_MEDIANS_INL
#else
#define FOVEAL_CPU_STENCIL_MEDIANS_INL
#endif

#include <algorithm>
#include <array>

#include "cpu/stencil/mixes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

#define NETWORK          \
  template <class Lanes> \
  HWY_INLINE
#define lesser(a, b) (static_cast<void>(type), hn::Min(a, b))
#define greater hn::Max
#define TAKES_THREE 0
#define XORS_BESIDE (HWY_TARGET == HWY_AVX3)
#include "gpu/kernels/stencil/networks.h"
#undef lesser
#undef greater

template <class T>
HWY_INLINE std::array<Vector<T>, 5> sorted_three(const uint8_t* row, Index step, Index x) {
  std::array<Vector<T>, 5> values;
  UNROLL
  for (int i = 0; i < 3; ++i) values[i] = load_once<T>(row + i * step, x);
  sort_row(values.data(), 3, 0);
  return values;
}

template <class T, bool kNext>
void median_of_three_rows(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  const Index step = numbers[0];
  const std::array from{rows[0], rows[1], rows[kNext ? 1 : 2]};
  auto* const kept = const_cast<uint8_t*>(rows.back());
  constexpr Index kLine = std::min<Index>(64 / sizeof(T), kUnroll * kWidth<T>);
  for (Index line = stretch.first; line < stretch.end; line += kLine) {
    fetch_ahead<T>(stretch, line);
    UNROLL
    for (Index x = line; x < line + kLine; x += kWidth<T>) {
      std::array<Vector<T>, 4> four;
      if (!kNext) {
        pair_rows(four.data(), sorted_three<T>(from[1], step, x).data(),
                  sorted_three<T>(from[2], step, x).data(), 0);
      }
      UNROLL
      for (int i = 0; i < 4; ++i) {
        if (kNext) four[i] = load<T>(kept, 4 * x + i * kWidth<T>);
        if (!kNext) store<T>(four[i], kept, 4 * x + i * kWidth<T>);
      }
      store<T>(median_of_9(four.data(), sorted_three<T>(from[0], step, x).data(), 0), out, x);
    }
  }
}

template <class T>
void sort_five_rows(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  const Index apart = numbers[0];
  const std::array from{rows[0], rows[1], rows[2], rows[3], rows[4]};
  for (Index x = stretch.first; x < stretch.end; x += kWidth<T>) {
    fetch_ahead<T>(stretch, x);
    std::array<Vector<T>, 5> values;
    UNROLL
    for (int i = 0; i < 5; ++i) values[i] = load_once<T>(from[i], x);
    sort_row(values.data(), 5, 0);
    UNROLL
    for (int i = 0; i < 5; ++i) store<T>(values[i], out + i * apart, x);
  }
}

template <class T>
void median_of_five_sorted(RowList rows, const uint32_t* numbers, uint8_t* out, Stretch stretch) {
  const Index apart = numbers[0];
  const std::array from{rows[0], rows[1], rows[2], rows[3], rows[4]};
  for (Index x = stretch.first; x < stretch.end; x += kWidth<T>) {
    fetch_ahead<T>(stretch, x);
    std::array<std::array<Vector<T>, 5>, 5> sorted;
    UNROLL
    for (int y = 0; y < 5; ++y) {
      UNROLL
      for (int i = 0; i < 5; ++i) sorted[y][i] = load_once<T>(from[y] + i * apart, x);
    }
    std::array<std::array<Vector<T>, 20>, 3> merged;
    merge_sorted(merged[0].data(), sorted[0].data(), sorted[1].data(), 5, 0);
    merge_sorted(merged[1].data(), sorted[2].data(), sorted[3].data(), 5, 0);
    merge_sorted(merged[2].data(), merged[0].data(), merged[1].data(), 10, 0);
    store<T>(median_of_25(merged[2].data(), sorted[4].data(), 0), out, x);
  }
}

template <class T>
constexpr Networks kNetworks{median_of_three_rows<T, false>, median_of_three_rows<T, true>,
                             sort_five_rows<T>, median_of_five_sorted<T>};

Networks networks_for(DType type) {
  if (type == DType::uint8) return kNetworks<uint8_t>;
  if (type == DType::int32) return kNetworks<std::int32_t>;
  return type == DType::uint16 ? kNetworks<uint16_t> : kNetworks<std::int16_t>;
}

/// Finds a median's bits from the top, by counting the values that are less than each guess.
struct Counted {
  static constexpr int kLeast = 1;

  static HWY_INLINE Vector<uint8_t> count_less(Vector<uint8_t> count, Vector<uint8_t> value,
                                               Vector<uint8_t> guess) {
    const auto is_less = hn::Lt(value, guess);
    if (HWY_TARGET == HWY_AVX3)
      return hn::IfThenElse(is_less, hn::Add(count, spread<uint8_t>(1)), count);
    return hn::Sub(count, hn::VecFromMask(hn::ScalableTag<uint8_t>(), is_less));
  }

  template <int kCount>
  static HWY_INLINE void at(RowList rows, const uint32_t* numbers, uint8_t* out, Index x) {
    if constexpr (kCount > 4) {
      at<4>(rows, numbers, out, x);
      return at<kCount - 4>(rows, numbers, out, x + 4 * kWidth<uint8_t>);
    }
    const auto rank = spread<uint8_t>(rows.size() / 2);
    std::array<Vector<uint8_t>, kCount> guesses;
    guesses.fill(spread<uint8_t>(128));
    for (uint32_t bit = 128; bit != 0; bit /= 2) {
      std::array<Vector<uint8_t>, kCount> counts;
      UNROLL
      for (auto& count : counts) count = spread<uint8_t>(0);
#pragma GCC unroll 2
      for (const uint8_t* row : rows) {
        row = place_in<uint8_t>(row, x);
        UNROLL
        for (int i = 0; i < kCount; ++i)
          counts[i] = count_less(counts[i], load<uint8_t>(row, i * kWidth<uint8_t>), guesses[i]);
      }
      UNROLL
      for (int i = 0; i < kCount; ++i) {
        const auto is_too_high = hn::Lt(rank, counts[i]);
        guesses[i] = hn::Xor(guesses[i], hn::IfThenElse(is_too_high, spread<uint8_t>(bit + bit / 2),
                                                        spread<uint8_t>(bit / 2)));
      }
    }
    UNROLL
    for (int i = 0; i < kCount; ++i) store<uint8_t>(guesses[i], out, x + i * kWidth<uint8_t>);
  }
};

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

Ranking ranking_for() {
  constexpr Index kBytes = kWidth<uint8_t>;
  return {mix<Kind::median, uint8_t, Counted>,
          kBytes >= 64   ? 13
          : kBytes >= 32 ? 11
          : kBytes >= 16 ? 7
                         : 0,
          count_bytes, pick_ranks};
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
