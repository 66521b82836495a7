// Most of these are plain loops over independent lanes, which the compiler turns into each
// target's vectors. The order of a float sum is thus the same on all of them.
#include "cpu/sums.hpp"

#include <array>
#include <limits>
#include <type_traits>

#include "cpu/highway.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sums.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using dialect::Tally;

template <class T>
HWY_NOINLINE const std::uint8_t* masked(const std::uint8_t* elements, const std::uint8_t* mask,
                                        T otherwise, T* HWY_RESTRICT to, int count) {
  for (int i = 0; i < count; ++i) {
    const T value = element<T>(elements, i);
    to[i] = mask[i] != 0 ? value : otherwise;
  }
  return reinterpret_cast<const std::uint8_t*>(to);
}

#define FOVEAL_STEP(name, expression)             \
  struct name {                                   \
    template <class Lane, class T>                \
    static HWY_INLINE Lane next(Lane lane, T x) { \
      return expression;                          \
    }                                             \
  }
FOVEAL_STEP(Plus, lane + static_cast<Lane>(x));
FOVEAL_STEP(PlusSize, lane + (x < T{0} ? Lane{0} - static_cast<Lane>(x) : static_cast<Lane>(x)));
FOVEAL_STEP(PlusSquare, lane + static_cast<Lane>(x) * static_cast<Lane>(x));
FOVEAL_STEP(PlusNonzero, lane + (x != T{0} ? 1 : 0));
FOVEAL_STEP(Least, x < lane ? x : lane);
FOVEAL_STEP(Greatest, x > lane ? x : lane);
#undef FOVEAL_STEP

/// Element i of a piece goes to lane i % kCount, so each lane sees one channel.
template <class T, class Lane, class Step>
class Lanes {
 public:
  static constexpr int kCount = 3 * 64 / sizeof(T);

  explicit Lanes(Lane start = 0) { lanes_.fill(start); }

  HWY_NOINLINE void add(const std::uint8_t* HWY_RESTRICT elements, int count) {
    Lane* HWY_RESTRICT lanes = lanes_.data();
    if constexpr (sizeof(T) == 1 &&
                  (std::is_same_v<Step, Plus> || std::is_same_v<Step, PlusNonzero>)) {
      // A piece's sums of bytes fit 16 bits, so they stay in registers.
      std::array<std::uint16_t, kCount> narrow{};
      for (; count >= kCount; count -= kCount, elements += kCount) {
        prefetch_ahead(elements, 192);
        for (int i = 0; i < kCount; ++i) narrow[i] = Step::next(narrow[i], elements[i]);
      }
      for (int i = 0; i < kCount; ++i) lanes[i] += narrow[i];
    }
    for (; count >= kCount; count -= kCount, elements += kCount * sizeof(T)) {
      prefetch_ahead(elements, 192);
      for (int i = 0; i < kCount; ++i) lanes[i] = Step::next(lanes[i], element<T>(elements, i));
    }
    for (int i = 0; i < count; ++i) lanes[i] = Step::next(lanes[i], element<T>(elements, i));
  }

  /// The sum of a channel's lanes, as a Tally holds it.
  std::int64_t total(int channel, int channels) const {
    std::conditional_t<std::is_floating_point_v<Lane>, double, std::int64_t> sum = 0;
    for (int i = channel; i < kCount; i += channels) sum += lanes_[i];
    return std::bit_cast<std::int64_t>(sum);
  }

  Lane extreme(int channel, int channels) const {
    Lane found = lanes_[channel];
    for (int i = channel; i < kCount; i += channels) found = Step::next(found, lanes_[i]);
    return found;
  }

 private:
  alignas(64) std::array<Lane, kCount> lanes_;
};

template <class T>
using WideLane = std::conditional_t<std::is_floating_point_v<T>, double, std::int64_t>;
template <class T, class Narrow>
using SumLane = std::conditional_t<sizeof(T) == 4, WideLane<T>, Narrow>;
template <class T>
using SignedLane = SumLane<T, std::conditional_t<std::is_signed_v<T>, std::int32_t, std::uint32_t>>;
template <class T>
using SquareLane =
    std::conditional_t<sizeof(T) == 4, double,
                       std::conditional_t<sizeof(T) == 2, std::int64_t, std::uint32_t>>;

/// Calls `use(elements, mask, count)`, with zeros for the elements that a mask leaves out.
template <class T, class Use>
void for_each_kept(const Reduce& reduce, SourceRows& rows, const Run& run, Use use) {
  std::array<T, 4L * kPiecePixels> kept;
  run.for_each_piece([&](std::int64_t x, std::int64_t y, int pixels) {
    const auto arrays = rows.read(run.image, y, x, pixels);
    const int count = pixels * reduce.channels;
    use(reduce.masked ? masked<T>(arrays[0], arrays[1], 0, kept.data(), count) : arrays[0],
        arrays.back(), count);
  });
}

template <class T, class Lane, class Step>
void tally_sum(const Reduce& reduce, SourceRows& rows, const Run& run, Tally* tallies) {
  Lanes<T, Lane, Step> lanes;
  for_each_kept<T>(reduce, rows, run,
                   [&](auto* elements, auto* /*mask*/, int count) { lanes.add(elements, count); });
  for (int c = 0; c < reduce.channels; ++c) tallies[c] = {lanes.total(c, reduce.channels), 0, 0};
}

template <class T>
void tally_moments(const Reduce& reduce, SourceRows& rows, const Run& run, Tally* tallies) {
  Lanes<T, std::conditional_t<sizeof(T) == 4, double, SignedLane<T>>, Plus> plain;
  Lanes<T, SquareLane<T>, PlusSquare> squares;
  Lanes<std::uint8_t, std::uint32_t, PlusNonzero> kept;
  const bool moments = reduce.how.statistic == dialect::kMoments;
  for_each_kept<T>(reduce, rows, run, [&](auto* elements, auto* mask, int count) {
    squares.add(elements, count);
    if (moments) plain.add(elements, count);
    if (moments && reduce.masked) kept.add(mask, count);
  });
  for (int c = 0; c < reduce.channels; ++c) {
    tallies[c] = {plain.total(c, reduce.channels), squares.total(c, reduce.channels),
                  reduce.masked ? kept.total(c, reduce.channels) : run.end - run.first};
  }
}

#if HWY_TARGET != HWY_SCALAR
/// One channel of bytes needs no lanes kept apart, so instructions that add neighbours serve.
template <bool kSquares>
void tally_gray(const Reduce& /*reduce*/, SourceRows& rows, const Run& run, Tally* tally) {
  const hn::ScalableTag<std::uint8_t> d;
  const hn::Repartition<std::uint64_t, decltype(d)> wide;
  auto plain = hn::Zero(wide);
  auto squares = hn::Zero(IntTag());
  *tally = {0, 0, run.end - run.first};
  run.for_each_piece([&](std::int64_t x, std::int64_t y, int count) {
    const std::uint8_t* bytes = rows.read(run.image, y, x, count)[0];
    auto sum = plain;
    auto square_sum = squares;
    for (; count >= 4 * kLanes; count -= 4 * kLanes, bytes += 4 * kLanes) {
      prefetch_ahead(bytes);
      const auto vector = hn::LoadU(d, bytes);
      sum = hn::Add(sum, hn::SumsOf8(vector));
      if constexpr (!kSquares) continue;
      const IntVector even = hn::And(hn::BitCast(IntTag(), vector), hn::Set(IntTag(), 0x00ff00ff));
      const IntVector odd = odd_bytes(hn::BitCast(IntTag(), vector));
      square_sum =
          hn::Add(square_sum, hn::Add(multiply_pairs(even, even), multiply_pairs(odd, odd)));
    }
    plain = sum;
    squares = square_sum;
    for (int i = 0; i < count; ++i) tally->first += bytes[i], tally->second += bytes[i] * bytes[i];
  });
  tally->first += hn::GetLane(hn::SumOfLanes(wide, plain));
  tally->second += static_cast<std::uint32_t>(hn::GetLane(hn::SumOfLanes(IntTag(), squares)));
}

/// Each byte of three vectors has a lane, and so one channel.
void tally_color(const Reduce& reduce, SourceRows& rows, const Run& run, Tally* tallies) {
  constexpr int kBlock = 12 * kLanes;
  const int channels = reduce.channels;
  std::fill_n(tallies, channels, Tally{0, 0, run.end - run.first});
  IntVector plain[12];
  IntVector squares[12];
  for (int k = 0; k < 12; ++k) plain[k] = squares[k] = hn::Zero(IntTag());
  run.for_each_piece([&](std::int64_t x, std::int64_t y, int pixels) HWY_ATTR {
    const std::uint8_t* bytes = rows.read(run.image, y, x, pixels)[0];
    int count = pixels * channels;
    for (; count >= kBlock; count -= kBlock) {
#pragma GCC unroll 3
      for (int v = 0; v < 3; ++v, bytes += 4 * kLanes) {
        prefetch_ahead(bytes);
        auto words = hn::BitCast(IntTag(), hn::LoadU(hn::ScalableTag<std::uint8_t>(), bytes));
#pragma GCC unroll 4
        for (int k = 4 * v; k < 4 * v + 4; ++k, words = hn::ShiftRight<8>(words)) {
          const IntVector byte = hn::And(words, hn::Set(IntTag(), 255));
          plain[k] = hn::Add(plain[k], byte);
          squares[k] = hn::Add(squares[k], multiply_pairs(byte, byte));
        }
      }
    }
    for (int c = 0; c < channels; ++c) {
      for (int i = c; i < count; i += channels)
        tallies[c].first += bytes[i], tallies[c].second += bytes[i] * bytes[i];
    }
  });
  for (int k = 0; k < 12; ++k) {
    std::array<std::int32_t, 2L * kLanes> lanes;
    hn::StoreU(plain[k], IntTag(), lanes.data());
    hn::StoreU(squares[k], IntTag(), lanes.data() + kLanes);
    for (int i = 0, c = (k / 4 * 4 * kLanes + k % 4) % channels; i < kLanes; ++i) {
      tallies[c].first += lanes[i];
      tallies[c].second += lanes[kLanes + i];
      if (channels == 3) c = c == 2 ? 0 : c + 1;
    }
  }
}
#endif

template <class T>
void tally_extremes(const Reduce& reduce, SourceRows& rows, const Run& run, Tally* tallies) {
  using Limits = std::numeric_limits<T>;
  constexpr T kTop = Limits::has_infinity ? Limits::infinity() : Limits::max();
  constexpr T kBottom = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  Lanes<T, T, Least> least(kTop);
  Lanes<T, T, Greatest> greatest(kBottom);
  std::array<T, 4L * kPiecePixels> kept;
  run.for_each_piece([&](std::int64_t x, std::int64_t y, int pixels) {
    const auto arrays = rows.read(run.image, y, x, pixels);
    const int count = pixels * reduce.channels;
    const auto with = [&](T otherwise) {
      return reduce.masked ? masked(arrays[0], arrays[1], otherwise, kept.data(), count)
                           : arrays[0];
    };
    least.add(with(kTop), count);
    greatest.add(with(kBottom), count);
  });
  const auto key_of = [](T value) {
    return std::is_floating_point_v<T> ? dialect::key_of_float(value) : static_cast<int>(value);
  };
  for (int c = 0; c < reduce.channels; ++c) {
    const int low = key_of(least.extreme(c, reduce.channels));
    const int high = key_of(greatest.extreme(c, reduce.channels));
    const int first = static_cast<int>(run.first);
    tallies[c] = low > high ? empty_tally(reduce.how)
                            : Tally{dialect::ranked(low, first), dialect::ranked(~high, first), 0};
  }
}

template <class T>
TallyRun tally_run_of(const Reduce& reduce) {
  if (finds_extremes(reduce.how)) return tally_extremes<T>;
  if (sums_squares(reduce.how)) return tally_moments<T>;
  if (reduce.how.statistic == dialect::kNonzeros) return tally_sum<T, std::uint32_t, PlusNonzero>;
  if constexpr (std::is_signed_v<T>) {
    if (reduce.how.statistic == dialect::kNormL1)
      return tally_sum<T, SumLane<T, std::uint32_t>, PlusSize>;
  }
  return tally_sum<T, SignedLane<T>, Plus>;
}

TallyRun tally_run(const Reduce& reduce) {
#if HWY_TARGET != HWY_SCALAR
  if (size_of(reduce.type) == 1 && !reduce.masked) {
    if (sums_squares(reduce.how)) return reduce.channels == 1 ? tally_gray<true> : tally_color;
    if (reduce.how.statistic == dialect::kSum && reduce.channels == 1) return tally_gray<false>;
  }
#endif
  if (size_of(reduce.type) == 1) return tally_run_of<std::uint8_t>(reduce);
  if (reduce.type == DType::uint16) return tally_run_of<std::uint16_t>(reduce);
  if (reduce.type == DType::int16) return tally_run_of<std::int16_t>(reduce);
  if (reduce.type == DType::int32) return tally_run_of<std::int32_t>(reduce);
  return tally_run_of<float>(reduce);
}

template <class T, class Sum, class Step>
void add_row(const std::uint8_t* HWY_RESTRICT elements, void* to, int count) {
  auto* HWY_RESTRICT sums = static_cast<Sum*>(to);
  for (int i = 0; i < count; ++i) sums[i] = Step::next(sums[i], element<T>(elements, i));
}

template <class T>
AddTerms add_terms_of(const Scan& scan) {
  if constexpr (std::is_integral_v<T>) {
    if (scan.sums == DType::int32) {
      return scan.squares ? add_row<T, std::uint32_t, PlusSquare> : add_row<T, std::uint32_t, Plus>;
    }
    if (scan.sums == DType::int64) {
      return scan.squares ? add_row<T, std::int64_t, PlusSquare> : add_row<T, std::int64_t, Plus>;
    }
  }
  return scan.squares ? add_row<T, double, PlusSquare> : add_row<T, double, Plus>;
}

AddTerms add_terms(const Scan& scan) {
  if (size_of(scan.type) == 1) return add_terms_of<std::uint8_t>(scan);
  if (scan.type == DType::uint16) return add_terms_of<std::uint16_t>(scan);
  if (scan.type == DType::int16) return add_terms_of<std::int16_t>(scan);
  if (scan.type == DType::int32) return add_terms_of<std::int32_t>(scan);
  return add_terms_of<float>(scan);
}

void sum_across(const std::uint32_t* sums, std::uint32_t* results, std::int64_t count,
                std::uint32_t& sum) {
  std::int64_t x = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Full128<std::uint32_t> d;
  for (auto earlier = hn::Set(d, sum); x + 4 <= count; x += 4) {
    prefetch_ahead(results + x);
    auto four = hn::LoadU(d, sums + x);
    four = hn::Add(four, hn::ShiftLeftLanes<1>(d, four));
    four = hn::Add(four, hn::ShiftLeftLanes<2>(d, four));
    hn::StoreU(hn::Add(four, earlier), d, results + x);
    earlier = hn::Add(earlier, hn::Broadcast<3>(four));
  }
#endif
  std::uint32_t last = x == 0 ? sum : results[x - 1];
  for (; x < count; ++x) results[x] = last += sums[x];
  sum = last;
}

template <class T>
void find_bins_of(const std::uint8_t* HWY_RESTRICT elements, dialect::EvenBins bins,
                  int* HWY_RESTRICT found, int count) {
  for (int i = 0; i < count; ++i) found[i] = even_bin(element<T>(elements, i), bins);
}

void find_bins(const std::uint8_t* elements, DType type, dialect::EvenBins bins, int* found,
               int count) {
  if (type == DType::uint16) return find_bins_of<std::uint16_t>(elements, bins, found, count);
  if (type == DType::int16) return find_bins_of<std::int16_t>(elements, bins, found, count);
  find_bins_of<float>(elements, bins, found, count);
}

template <class T>
void blend_tiles(const std::uint32_t* HWY_RESTRICT levels, const float* HWY_RESTRICT across,
                 float down, void* to, int count) {
  using dialect::blend_levels;
  constexpr int kSize = sizeof(T);
  auto* HWY_RESTRICT results = static_cast<std::uint8_t*>(to);
  for (int i = 0; i < count; ++i) {
    const auto level = [&](int k) HWY_ATTR {
      const auto word = static_cast<int>(levels[i * kSize + k * kSize / 4]);
      return word >> k * kSize % 4 * 8 & std::numeric_limits<T>::max();
    };
    const float upper = blend_levels(level(0), level(1), across[i]);
    const float lower = blend_levels(level(2), level(3), across[i]);
    // Adding 2^23 rounds half to even, and leaves the level in the low bits.
    const auto result =
        static_cast<T>(dialect::float_bits(blend_levels(upper, lower, down) + 0x1p23F));
    std::memcpy(results + i * sizeof(T), &result, sizeof(T));
  }
}

}  // namespace

Sums sum_routines() {
  return {tally_run,
          add_terms,
          sum_across,
          find_bins,
          {blend_tiles<std::uint8_t>, blend_tiles<std::uint16_t>}};
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const foveal::cpu::Sums& foveal::cpu::sums() {
  static const Sums routines = FOVEAL_DISPATCH(sum_routines)();
  return routines;
}
#endif
