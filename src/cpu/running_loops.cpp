#include "cpu/running_loops.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <type_traits>

#include "cpu/highway.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/running_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

template <class T, class Sum, bool kSquares>
void add_row(const std::uint8_t* HWY_RESTRICT elements, void* to, int count) {
  // The squares of 16 bits fit 32, and narrow products are quicker.
  using Narrow = std::conditional_t<std::is_signed_v<T>, std::int32_t, std::uint32_t>;
  using Term = std::conditional_t<sizeof(T) == 4, Sum, Narrow>;
  auto* HWY_RESTRICT sums = static_cast<Sum*>(to);
  for (int i = 0; i < count; ++i) {
    const auto term = static_cast<Term>(element<T>(elements, i));
    sums[i] += static_cast<Sum>(kSquares ? term * term : term);
  }
}

template <class T, bool kSquares>
AddTerms add_terms_to(DType sums) {
  if constexpr (std::is_integral_v<T>) {
    if (sums == DType::int32) return add_row<T, std::uint32_t, kSquares>;
    if (sums == DType::int64) return add_row<T, std::int64_t, kSquares>;
  }
  return add_row<T, double, kSquares>;
}

template <class T>
AddTerms add_terms_of(const Scan& scan) {
  return scan.squares ? add_terms_to<T, true>(scan.sums) : add_terms_to<T, false>(scan.sums);
}

AddTerms add_terms(const Scan& scan) {
  if (size_of(scan.type) == 1) return add_terms_of<std::uint8_t>(scan);
  if (scan.type == DType::uint16) return add_terms_of<std::uint16_t>(scan);
  if (scan.type == DType::int16) return add_terms_of<std::int16_t>(scan);
  if (scan.type == DType::int32) return add_terms_of<std::int32_t>(scan);
  return add_terms_of<float>(scan);
}

#if HWY_TARGET != HWY_SCALAR
/// Lane i of the result is lane `from(i)` of `v`, or zero if that is negative.
template <class Vector, class From>
HWY_INLINE Vector from_lanes(Vector v, From /*from*/) {
  const hn::DFromV<Vector> tag;
  static constexpr auto kTables = [] {
    std::array<std::array<hn::TFromV<Vector>, sizeof(Vector) / sizeof(hn::TFromV<Vector>)>, 2> t{};
    for (int i = 0; i < std::ssize(t[0]); ++i)
      t[0][i] = std::max(From()(i), 0), t[1][i] = From()(i) < 0 ? 0 : -1;
    return t;
  }();
  v = hn::TableLookupLanes(v, hn::SetTableIndices(tag, kTables[0].data()));
  return From()(0) < 0 ? hn::And(v, hn::LoadU(tag, kTables[1].data())) : v;
}

/// Each lane holds the sum of its channel over its run of `kRun` lanes so far. Doubles the runs
/// until one fills the vector. Shifts within 16 bytes are the quickest.
template <int kChannels, int kRun, class Vector>
HWY_INLINE Vector sum_lanes(Vector v) {
  const hn::DFromV<Vector> tag;
  constexpr int kBlock = 16 / sizeof(hn::TFromV<Vector>);
  if constexpr (kRun >= hn::MaxLanes(tag)) {
    return v;
  } else if constexpr (kChannels != 3 && kRun < kBlock) {
    return sum_lanes<kChannels, 2 * kRun>(hn::Add(v, hn::ShiftLeftLanes<kRun>(tag, v)));
  } else {
    const auto earlier = [](int i) {
      if (kChannels == 3) return i - kRun;
      return (i & kRun) == 0 ? -1 : (i & -kRun) - kChannels + i % kChannels;
    };
    return sum_lanes<kChannels, 2 * kRun>(hn::Add(v, from_lanes(v, earlier)));
  }
}

/// Calls `store(sums, x)` with the running sums of the terms `load(x)`. It takes whole vectors, and
/// returns how many elements that is.
template <int kChannels, class Sum, class Load, class Store>
HWY_INLINE int scan_vectors(int count, Sum* earlier, Load load, Store store) {
  using Lane = std::make_signed_t<Sum>;
  const hn::ScalableTag<Lane> tag;
  constexpr int kCount = hn::MaxLanes(tag);
  if constexpr (kChannels > kCount) {
    return 0;
  } else {
    // Lane i of the carry is for channel i % kChannels. With three, each vector starts at another
    // channel; turning the carry itself would make each wait for the one before.
    static constexpr auto kTables = [] {
      std::array<std::array<Lane, kCount + kChannels>, 2> tables{};
      for (int i = 0; i < kCount + kChannels; ++i)
        tables[0][i] = i % kChannels, tables[1][i] = kCount - kChannels + i % kChannels;
      return tables;
    }();
    const auto pick = [&](auto v, int table, int first) HWY_ATTR {
      return hn::TableLookupLanes(v, hn::SetTableIndices(tag, kTables[table].data() + first));
    };
    auto carry = hn::Set(tag, earlier[0]);
#pragma GCC unroll 3
    for (int c = 1; c < kChannels; ++c) {
      const auto is_own = hn::Eq(hn::LoadU(tag, kTables[0].data()), hn::Set(tag, c));
      carry = hn::IfThenElse(is_own, hn::Set(tag, earlier[c]), carry);
    }
    int x = 0;
    const auto step = [&](int channel) HWY_ATTR {
      const auto own = sum_lanes<kChannels, kChannels>(load(x));
      store(hn::Add(own, channel == 0 ? carry : pick(carry, 0, channel)), x);
      carry =
          hn::Add(carry, pick(own, 1, (kChannels - (channel + kCount) % kChannels) % kChannels));
      x += kCount;
    };
    while (x + kCount <= count) {
      step(0);
      if (kChannels == 3 && x + kCount <= count) step(kCount % 3);
      if (kChannels == 3 && x + kCount <= count) step(2 * kCount % 3);
    }
    std::array<Lane, kCount> lanes;
    hn::StoreU(carry, tag, lanes.data());
    std::copy_n(lanes.data(), kChannels, earlier);
    return x;
  }
}

template <int kChannels, class Sum, class Result>
int sum_vectors_across(const Sum* sums, Result* results, int count, Sum* earlier) {
  using Lane = std::make_signed_t<Sum>;
  const hn::ScalableTag<Result> tag;
  const auto load = [=](int x) HWY_ATTR {
    return hn::LoadU(hn::ScalableTag<Lane>(), reinterpret_cast<const Lane*>(sums) + x);
  };
  return scan_vectors<kChannels>(count, earlier, load, [=](auto all, int x) HWY_ATTR {
    prefetch_ahead(results + x);
    if constexpr (std::is_integral_v<Result>) {
      hn::StoreU(hn::BitCast(tag, all), tag, results + x);
    } else {
      hn::StoreU(hn::ConvertTo(tag, all), tag, results + x);
    }
  });
}

template <class Result>
HWY_INLINE void add_to(IntVector sums, const Result* above, Result* results, int x) {
  const hn::ScalableTag<Result> tag;
  const auto add = [&](auto terms, int at) HWY_ATTR {
    prefetch_ahead(results + at);
    hn::StoreU(hn::Add(hn::LoadU(tag, above + at), terms), tag, results + at);
  };
  if constexpr (sizeof(Result) == 4) {
    add(hn::BitCast(tag, sums), x);
  } else {
    const hn::Half<IntTag> half;
    add(hn::PromoteTo(tag, hn::LowerHalf(half, sums)), x);
    add(hn::PromoteTo(tag, hn::UpperHalf(half, sums)), x + kLanes / 2);
  }
}
#endif

template <int kChannels, class Sum, class Result>
HWY_NOINLINE void sum_across(const void* from, void* to, int count, void* carried) {
  const auto* sums = static_cast<const Sum*>(from);
  auto* results = static_cast<Result*>(to);
  auto* earlier = static_cast<Sum*>(carried);
  int done = 0;
#if HWY_TARGET != HWY_SCALAR
  // The order of a sum of floats must not depend on the width of vectors.
  if constexpr (std::is_integral_v<Sum> && sizeof(Sum) == sizeof(Result))
    done = sum_vectors_across<kChannels>(sums, results, count, earlier);
#endif
  for (int first = done; first < std::min(done + kChannels, count); ++first) {
    Sum sum = earlier[first % kChannels];
    int i = first;
    // Two at a time, so that half as many additions wait for the one before.
#pragma GCC unroll 2
    for (; i + kChannels < count; i += 2 * kChannels) {
      const Sum both = sums[i] + sums[i + kChannels];
      results[i] = static_cast<Result>(sum + sums[i]);
      results[i + kChannels] = static_cast<Result>(sum += both);
    }
    if (i < count) results[i] = static_cast<Result>(sum += sums[i]);
    earlier[first % kChannels] = sum;
  }
}

template <class Sum, class Result>
void convert_sums(const void* from, void* to, int count, void* /*earlier*/) {
  const auto* HWY_RESTRICT sums = static_cast<const Sum*>(from);
  auto* HWY_RESTRICT results = static_cast<Result*>(to);
  for (int i = 0; i < count; ++i) results[i] = static_cast<Result>(sums[i]);
}

template <class Sum, class Result>
WriteSums write_sums_as(const Scan& scan, int channels) {
  if (!scan.across) return convert_sums<Sum, Result>;
  return std::array<WriteSums, 4>{sum_across<1, Sum, Result>, sum_across<2, Sum, Result>,
                                  sum_across<3, Sum, Result>,
                                  sum_across<4, Sum, Result>}[channels - 1];
}

WriteSums write_sums(const Scan& scan, DType result, int channels) {
  if (scan.sums == DType::int32) return write_sums_as<std::uint32_t, std::uint32_t>(scan, channels);
  if (scan.sums == DType::float64) {
    return result == scan.sums ? write_sums_as<double, double>(scan, channels)
                               : write_sums_as<double, float>(scan, channels);
  }
  if (result == scan.sums) return write_sums_as<std::int64_t, std::int64_t>(scan, channels);
  return result == DType::float64 ? write_sums_as<std::int64_t, double>(scan, channels)
                                  : write_sums_as<std::int64_t, float>(scan, channels);
}

template <int kChannels, class Result, bool kSquares>
HWY_INLINE void add_row_across(const std::uint8_t* bytes, const std::uint8_t* above,
                               std::uint8_t* results, int count, std::uint32_t* earlier) {
  int done = 0;
#if HWY_TARGET != HWY_SCALAR
  const auto load = [=](int x) HWY_ATTR {
    prefetch_ahead(bytes + x);
    const IntVector terms = load_widened(bytes + x);
    return kSquares ? multiply_pairs(terms, terms) : terms;
  };
  done = scan_vectors<kChannels>(count, earlier, load, [=](IntVector sums, int x) HWY_ATTR {
    add_to(sums, reinterpret_cast<const Result*>(above), reinterpret_cast<Result*>(results), x);
  });
#endif
  for (int i = done; i < count; ++i) {
    earlier[i % kChannels] += kSquares ? bytes[i] * bytes[i] : bytes[i];
    const Result sum = element<Result>(above, i) + earlier[i % kChannels];
    std::memcpy(results + i * sizeof(Result), &sum, sizeof(Result));
  }
}

template <int kChannels, class Result, bool kSquares>
void add_bytes_across(const RowsAcross& rows) {
  auto [bytes, count, height, above, results, pitch, given] = rows;
  for (; height > 0; --height, bytes += count, above = results, results += pitch) {
    std::array<std::uint32_t, kChannels> earlier{};
    if (given) std::copy_n(given, kChannels, earlier.data());
    if (!given) std::memset(results - kChannels * sizeof(Result), 0, kChannels * sizeof(Result));
    add_row_across<kChannels, Result, kSquares>(bytes, above, results, count, earlier.data());
    if (given) std::copy_n(earlier.data(), kChannels, given);
  }
}

template <class Result, bool kSquares>
AddAcross add_across_as(int channels) {
  return std::array<AddAcross, 4>{
      add_bytes_across<1, Result, kSquares>, add_bytes_across<2, Result, kSquares>,
      add_bytes_across<3, Result, kSquares>, add_bytes_across<4, Result, kSquares>}[channels - 1];
}

template <bool kSquares>
AddAcross add_across_to(DType result, int channels) {
  if (result == DType::int32) return add_across_as<std::uint32_t, kSquares>(channels);
  if (result == DType::int64) return add_across_as<std::int64_t, kSquares>(channels);
  return result == DType::float64 ? add_across_as<double, kSquares>(channels) : nullptr;
}

AddAcross add_across(const Scan& scan, DType result, int channels) {
  if (!scan.across || size_of(scan.type) != 1) return nullptr;
  return (scan.squares ? add_across_to<true> : add_across_to<false>)(result, channels);
}

template <class Level>
HWY_FLATTEN void make_levels(const Levels& how, const int* counts, void* to, int begin, int end) {
  constexpr int kLevels = 1 << 8 * sizeof(Level);
  constexpr int kPiece = std::min(kLevels, 2048);
  int total = 0;
  for (int v = begin; v < end; ++v) total += counts[v];
  const bool clips = how.levelling == dialect::kClipped;
  const int limit = clips ? dialect::clip_count(how.clip_limit, total, kLevels) : total;
  int excess = total;
  for (int v = begin; v < end; ++v) excess -= std::min(counts[v], limit);
  int lowest = 0;
  for (int v = begin; !clips && v < end && lowest == 0; ++v) lowest = counts[v];
  std::uint32_t earlier = 0;
  std::array<int, kPiece> upto;
  for (int first = begin; first < end; first += kPiece) {
    const int count = std::min(kPiece, end - first);
    auto* HWY_RESTRICT levels = static_cast<Level*>(to) + first;
    for (int i = 0; i < count; ++i) upto[i] = std::min(counts[first + i], limit);
    sum_across<1, std::uint32_t, std::uint32_t>(upto.data(), upto.data(), count, &earlier);
    if (clips) {
      for (int i = 0; i < count; ++i)
        levels[i] = dialect::clipped_level(first + i, upto[i], excess, total, kLevels);
    } else {
      for (int i = 0; i < count; ++i)
        levels[i] = dialect::equalized_level(first + i, upto[i], lowest, total, kLevels);
    }
  }
}

template <class T>
void find_bins_of(const std::uint8_t* HWY_RESTRICT elements, dialect::EvenBins bins,
                  int* HWY_RESTRICT found, int count) {
  for (int i = 0; i < count; ++i) {
    const int bin = even_bin(element<T>(elements, i), bins);
    found[i] = bin < 0 ? left_out(i) : bin;
  }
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

RunningLoops find_running_loops() {
  return {add_terms,
          write_sums,
          add_across,
          find_bins,
          {make_levels<std::uint8_t>, make_levels<std::uint16_t>},
          {blend_tiles<std::uint8_t>, blend_tiles<std::uint16_t>}};
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const foveal::cpu::RunningLoops& foveal::cpu::running_loops() {
  static const RunningLoops loops = FOVEAL_DISPATCH(find_running_loops)();
  return loops;
}
#endif
