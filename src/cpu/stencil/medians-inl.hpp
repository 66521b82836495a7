// The medians of mix.hpp: sorting networks, and histograms for large windows.
#if defined(FOVEAL_CPU_STENCIL_MEDIANS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_STENCIL_MEDIANS_INL
#undef FOVEAL_CPU_STENCIL_MEDIANS_INL
#else
#define FOVEAL_CPU_STENCIL_MEDIANS_INL
#endif

#include <algorithm>
#include <array>

#include "cpu/stencil/merges-inl.hpp"
#include "cpu/stencil/outcomes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

/// It fills `values`, since GCC would copy a returned array in halves of vectors.
template <class T>
HWY_INLINE void sort_three(const uint8_t* row, Index step, Index x, Vector<T>* values) {
  UNROLL
  for (int i = 0; i < 3; ++i) values[i] = load_once<T>(row + i * step, x);
  sort_row(values, 3, 0);
}

template <class Out, class V>
HWY_INLINE void put_one(V median, uint8_t* out, Index x) {
  Out(nullptr).put(std::array<V, 1>{median}, out, x);
}

/// Walks down two windows at a time, which share their middle rows.
template <class T, class Out>
void medians_of_three(Taps taps, const uint32_t* /*numbers*/, Rows out, GivenStretch stretch) {
  const Rows rows = taps[0];
  const Index step = taps[1].offset - rows.offset;
  const Index height = stretch.height;
  each_run<T, 1, widest_column(10, 2)>(
      stretch.first, stretch.end, [&]<int kCount>(Index x) INLINED {
        using Sorted = std::array<std::array<Vector<T>, 5>, kCount>;
        const auto take = [&](Sorted& sorted, Index y) INLINED {
          const uint8_t* row = place_in<T>(rows[y], x);
          fetch_beside<kCount * sizeof(Vector<T>)>(row);
          UNROLL
          for (int i = 0; i < kCount; ++i)
            sort_three<T>(row, step, i * kWidth<T>, sorted[i].data());
        };
        std::array<std::array<Vector<T>, 4>, kCount> shared;
        const ColumnAhead<T, kCount * sizeof(Vector<T>)> ahead(stretch, x);
        const auto put = [&](const Sorted& other, Index y) INLINED {
          ahead.fetch(y);
          uint8_t* const to = out[y] + x * sizeof(T);
          fetch_beside<kCount * sizeof(Vector<T>)>(to);
          UNROLL
          for (int i = 0; i < kCount; ++i)
            put_one<Out>(median_of_9(shared[i].data(), other[i].data(), 0), to, i * kWidth<T>);
        };
        Sorted first;
        Sorted second;
        Sorted third;
        take(first, 0);
        take(second, 1);
        for (Index y = 0; y < height; y += 2) {
          take(third, y + 2);
          UNROLL
          for (int i = 0; i < kCount; ++i)
            pair_rows(shared[i].data(), second[i].data(), third[i].data(), 0);
          put(first, y);
          if (y + 1 == height) break;
          UNROLL
          for (int i = 0; i < kCount; ++i) {
            UNROLL
            for (int k = 0; k < 3; ++k) first[i][k] = third[i][k];
          }
          take(second, y + 3);
          put(second, y + 1);
        }
      });
}

/// The medians of a column of kMedianRows square windows, one vector wide. Windows that overlap
/// merge their common rows once, and drop the ranks that can be no one's median. They then split
/// into two halves, which each have more rows in common. This is after Adams, "Fast median filters
/// using separable sorting networks".
template <class T, class Out, int kSize>
class MedianColumn {
  using V = Vector<T>;

 public:
  /// Only the first `height` are wanted, so that the rows below their windows need not exist.
  HWY_INLINE void run(Rows rows, Index step, Index x, Rows out, int height) {
    for (int y = 0; y < kRows; ++y) {
      const uint8_t* row = place_in<T>(rows[std::min(y, height + kSize - 2)], x);
      fetch_beside<1>(row);
      sort_across<T, kSize>(row, step, rows_[y].data());
    }
    for (int y = 1; y < kRows - 1; y += 2)
      Merge<kSize, kSize>::run(rows_[y].data(), rows_[y + 1].data(), pairs_[y / 2].data());
    for (int y = 0; y < height; y += kGroup) {
      Room<kSize - kGroup + 1> room;
      split<kGroup>(merged<kSize - kGroup + 1>(y + kGroup - 1, room) + dropped(kGroup), y,
                    out.right(x * sizeof(T)), height);
    }
  }

 private:
  static constexpr int kRows = kSize + kMedianRows - 1;
  /// So many windows start out together.
  static constexpr int kGroup = kSize > 9 ? 8 : 4;
  static constexpr int common(int windows) { return (kSize - windows + 1) * kSize; }
  /// Of the sorted pixels that so many windows have in common, how many at each end are too far
  /// from the middle.
  static constexpr int dropped(int windows) {
    return std::max(common(windows) - kSize * kSize / 2 - 1, 0);
  }
  static constexpr int kept(int windows) { return common(windows) - 2 * dropped(windows); }

  template <int kCount>
  using Room = std::array<V, kCount * kSize>;

  /// All the pixels of `kCount` rows from `y` on, sorted.
  template <int kCount>
  HWY_INLINE const V* merged(int y, Room<kCount>& room) const {
    if constexpr (kCount <= 2) {
      return kCount == 1 ? rows_[y].data() : pairs_[y / 2].data();
    } else {
      constexpr int kUpper = kCount / 4 * 2;
      Room<kUpper> upper;
      Room<kCount - kUpper> lower;
      Merge<kUpper * kSize, (kCount - kUpper) * kSize>::run(
          merged<kUpper>(y, upper), merged<kCount - kUpper>(y + kUpper, lower), room.data());
      return room.data();
    }
  }

  /// Finishes the windows from `y` on, from what they have kept.
  template <int kWindows>
  HWY_INLINE void split(const V* shared, int y, Rows out, int height) const {
    if constexpr (kWindows == 1) {
      if (y >= height) return;
      fetch_beside<1>(out[y]);
      put_one<Out>(*shared, out[y], 0);
    } else {
      constexpr int kHalf = kWindows / 2;
      constexpr int kFirst = dropped(kHalf) - dropped(kWindows);
#pragma GCC unroll 1
      for (int half = 0; half < 2; ++half) {
        Room<kHalf> room;
        std::array<V, kept(kHalf)> more;
        Merge<kept(kWindows), kHalf * kSize, kFirst, kFirst + kept(kHalf)>::run(
            shared, merged<kHalf>(y + (half == 0 ? kHalf - 1 : kSize), room), more.data());
        split<kHalf>(more.data(), y + half * kHalf, out, height);
      }
    }
  }

  std::array<Room<1>, kRows> rows_;
  /// Each odd row with the next.
  std::array<Room<2>, kRows / 2 - 1> pairs_;
};

template <class T, class Out, int kSize>
void medians_of_rows(Taps taps, const uint32_t* /*numbers*/, Rows out, GivenStretch stretch) {
  MedianColumn<T, Out, kSize> column;
  const Rows rows = taps[0];
  const Index step = taps[1].offset - rows.offset;
  each_run<T, 1, 1>(stretch.first, stretch.end, [&]<int>(Index x) INLINED {
    const ColumnAhead<T, sizeof(Vector<T>)> ahead(stretch, x);
    for (int y = 0; y < stretch.height; y += kMedianRows) {
      const int height = std::min(stretch.height - y, kMedianRows);
      for (int k = 0; k < height; ++k) ahead.fetch(y + k);
      column.run(rows.below(y), step, x, out.below(y), height);
    }
  });
}

/// Histograms take the same time at any size. Networks beat them for longer in wider vectors.
constexpr int kLargestNetwork = kWidth<uint8_t> >= 64   ? 19
                                : kWidth<uint8_t> >= 32 ? 17
                                : kWidth<uint8_t> >= 16 ? 13
                                                        : 5;

template <class T, class Out = AsTheyAre<T>, int kSize = sizeof(T) == 1 ? kLargestNetwork : 5>
Mix medians_of_size(int size) {
  if constexpr (kSize < 5) {
    return size == 3 ? medians_of_three<T, Out> : nullptr;
  } else {
    return size == kSize ? medians_of_rows<T, Out, kSize>
                         : medians_of_size<T, Out, kSize - 2>(size);
  }
}

Mix median_mixer_for(DType type, int size, Outcome outcome) {
  if (outcome == Outcome::unordered) return medians_of_size<std::int32_t, Unordered>(size);
  if (type == DType::uint8) return medians_of_size<uint8_t>(size);
  if (type == DType::int32) return medians_of_size<std::int32_t>(size);
  return type == DType::uint16 ? medians_of_size<uint16_t>(size)
                               : medians_of_size<std::int16_t>(size);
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

Ranking ranking_for() { return {count_bytes, pick_ranks}; }

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
