// Highway vectors as formulas see them, and the instructions that Highway 1.0.3 lacks.
#if defined(FOVEAL_CPU_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_VECTORS_INL
#undef FOVEAL_CPU_VECTORS_INL
#else
#define FOVEAL_CPU_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using IntTag = hn::ScalableTag<std::int32_t>;
using FloatTag = hn::ScalableTag<float>;
using IntVector = hn::Vec<IntTag>;
using FloatVector = hn::Vec<FloatTag>;
inline constexpr int kLanes = hn::MaxLanes(IntTag());

struct Int {
  Int(IntVector vector) : v(vector) {}
  template <std::same_as<int> T>
  Int(T value) : v(hn::Set(IntTag(), value)) {}
  IntVector v;
};

struct Float {
  Float(FloatVector vector) : v(vector) {}
  template <std::same_as<float> T>
  Float(T value) : v(hn::Set(FloatTag(), value)) {}
  FloatVector v;
};

struct Mask {
  hn::Mask<IntTag> m;
};

// These are plain inline functions: a formula is compiled for no target, so only once it has been
// inlined into a stage can they be inlined into it.
// ops/formula.hpp says what each one means.
inline Int operator+(Int a, Int b) { return hn::Add(a.v, b.v); }
inline Int operator-(Int a, Int b) { return hn::Sub(a.v, b.v); }
inline Int operator*(Int a, Int b) { return hn::Mul(a.v, b.v); }
inline Int operator&(Int a, Int b) { return hn::And(a.v, b.v); }
inline Int operator|(Int a, Int b) { return hn::Or(a.v, b.v); }
inline Int operator^(Int a, Int b) { return hn::Xor(a.v, b.v); }
inline Int operator<<(Int a, int bits) { return hn::ShiftLeftSame(a.v, bits); }
inline Int operator>>(Int a, int bits) { return hn::ShiftRightSame(a.v, bits); }
inline Int min(Int a, Int b) { return hn::Min(a.v, b.v); }
inline Int max(Int a, Int b) { return hn::Max(a.v, b.v); }
inline Mask operator==(Int a, Int b) { return {hn::Eq(a.v, b.v)}; }
inline Mask operator<(Int a, Int b) { return {hn::Lt(a.v, b.v)}; }
inline Int select(Mask mask, Int a, Int b) { return hn::IfThenElse(mask.m, a.v, b.v); }

inline Float operator+(Float a, Float b) { return hn::Add(a.v, b.v); }
inline Float operator-(Float a, Float b) { return hn::Sub(a.v, b.v); }
inline Float operator*(Float a, Float b) { return hn::Mul(a.v, b.v); }
inline Float operator/(Float a, Float b) { return hn::Div(a.v, b.v); }
inline Mask operator==(Float a, Float b) { return {hn::RebindMask(IntTag(), hn::Eq(a.v, b.v))}; }
inline Mask operator<(Float a, Float b) { return {hn::RebindMask(IntTag(), hn::Lt(a.v, b.v))}; }
inline Mask operator<=(Float a, Float b) { return {hn::RebindMask(IntTag(), hn::Le(a.v, b.v))}; }
inline Float select(Mask mask, Float a, Float b) {
  return hn::IfThenElse(hn::RebindMask(FloatTag(), mask.m), a.v, b.v);
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
// These instructions give their second operand unless the first one wins the comparison.
inline Float lesser(Float a, Float b) { return hn::Min(a.v, b.v); }
inline Float greater(Float a, Float b) { return hn::Max(b.v, a.v); }
#endif

inline bool in_all_lanes(Mask mask) { return hn::AllTrue(IntTag(), mask.m); }
inline Int entry_of(const std::int32_t* table, Int index) {
  return hn::GatherIndex(IntTag(), table, index.v);
}

inline Mask operator&(Mask a, Mask b) { return {hn::And(a.m, b.m)}; }
inline Mask operator|(Mask a, Mask b) { return {hn::Or(a.m, b.m)}; }
inline Mask operator!(Mask a) { return {hn::Not(a.m)}; }

inline Float to_float(Int a) { return hn::ConvertTo(FloatTag(), a.v); }
inline Int truncate(Float a) { return hn::ConvertTo(IntTag(), a.v); }
inline Int float_bits(Float a) { return hn::BitCast(IntTag(), a.v); }
inline Float bits_float(Int a) { return hn::BitCast(FloatTag(), a.v); }

#if HWY_TARGET == HWY_SCALAR
inline Float sqrt(Float a) { return std::sqrt(a.v.raw); }
inline Float fma(Float a, Float b, Float c) { return std::fma(a.v.raw, b.v.raw, c.v.raw); }
#else
inline Float sqrt(Float a) { return hn::Sqrt(a.v); }
inline Float fma(Float a, Float b, Float c) { return hn::MulAdd(a.v, b.v, c.v); }
#endif

/// Half to even, saturated to the range of T; NaN gives 0.
template <class T>
HWY_INLINE IntVector round_to(FloatVector v) {
  const FloatTag f;
  using Limits = std::numeric_limits<T>;
  if (Limits::is_signed) v = hn::IfThenElseZero(hn::Eq(v, v), v);
  if constexpr (sizeof(T) == 4) {
#if HWY_TARGET == HWY_SCALAR
    const double bounded = std::fmin(std::fmax(v.raw, -0x1p31), 0x1p31 - 1);
    return hn::Set(IntTag(), static_cast<std::int32_t>(std::nearbyint(bounded)));
#else
    return hn::NearestInt(v);
#endif
  } else {
    // Adding 1.5 * 2^23 leaves the rounded integer in the low bits.
    const FloatVector magic = hn::Set(f, 0x1.8p23F);
    v = hn::Min(hn::Max(v, hn::Set(f, Limits::min())), hn::Set(f, Limits::max()));
    return hn::Sub(hn::BitCast(IntTag(), hn::Add(v, magic)), hn::BitCast(IntTag(), magic));
  }
}

/// As round_to<std::uint8_t>(), but for what store_bytes() does anyway: a NaN and all that is too
/// low come out negative.
HWY_INLINE IntVector round_to_byte(FloatVector v) {
#if HWY_TARGET == HWY_AVX3
  return IntVector{_mm512_cvtps_epi32(_mm512_min_ps(_mm512_set1_ps(255), v.raw))};
#elif HWY_TARGET == HWY_AVX2
  return IntVector{_mm256_cvtps_epi32(_mm256_min_ps(_mm256_set1_ps(255), v.raw))};
#else
  return round_to<std::uint8_t>(v);
#endif
}

/// The same for store_shorts().
template <class T>
HWY_INLINE IntVector round_to_short(FloatVector v) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  if constexpr (std::is_signed_v<T>) v = hn::IfThenElseZero(hn::Eq(v, v), v);
#endif
#if HWY_TARGET == HWY_AVX3
  return IntVector{_mm512_cvtps_epi32(_mm512_min_ps(_mm512_set1_ps(65535), v.raw))};
#elif HWY_TARGET == HWY_AVX2
  return IntVector{_mm256_cvtps_epi32(_mm256_min_ps(_mm256_set1_ps(65535), v.raw))};
#else
  return round_to<T>(v);
#endif
}

inline Int round_to_int(Float a) { return round_to<std::int32_t>(a.v); }

/// A local copy of pointers, which a loop's stores cannot alias. They are loaded one by one: the
/// caller has just stored them so, and a wider load would wait for all its earlier stores to end.
template <class T, std::size_t kCount, class Pointer>
HWY_INLINE std::array<T*, kCount> pointers_at(const volatile Pointer* given) {
  return [=]<std::size_t... I>(std::index_sequence<I...> /*each*/) {
    return std::array<T*, kCount>{static_cast<T*>(given[I])...};
  }(std::make_index_sequence<kCount>());
}

template <class T>
HWY_INLINE IntVector load_widened(const T* from) {
  if constexpr (sizeof(T) == 4) {
    return hn::LoadU(IntTag(), from);
  } else {
    return hn::PromoteTo(IntTag(), hn::LoadU(hn::Rebind<T, IntTag>(), from));
  }
}

/// Saturates.
template <class T>
HWY_INLINE void store_narrowed(IntVector v, T* to) {
  const hn::Rebind<T, IntTag> narrow;
  if constexpr (sizeof(T) == 4) {
    hn::StoreU(v, narrow, to);
  } else {
    // With AVX2 and AVX-512, Highway 1.0.3 turns 32,768 and the next 254 into their low bytes.
    if constexpr (std::is_same_v<T, std::uint8_t>) v = hn::Min(v, hn::Set(IntTag(), 255));
    hn::StoreU(hn::DemoteTo(narrow, v), narrow, to);
  }
}

/// Two vectors as 16-bit integers, saturated.
template <class T>
HWY_INLINE void store_shorts(IntVector a, IntVector b, T* to) {
#if HWY_TARGET == HWY_AVX3
  const __m512i shorts =
      std::is_signed_v<T> ? _mm512_packs_epi32(a.raw, b.raw) : _mm512_packus_epi32(a.raw, b.raw);
  _mm512_storeu_si512(to,
                      _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), shorts));
#elif HWY_TARGET == HWY_AVX2
  const __m256i shorts =
      std::is_signed_v<T> ? _mm256_packs_epi32(a.raw, b.raw) : _mm256_packus_epi32(a.raw, b.raw);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_permute4x64_epi64(shorts, 0xd8));
#else
  store_narrowed(a, to);
  store_narrowed(b, to + kLanes);
#endif
}

/// Four vectors as 4 * kLanes bytes, saturated.
HWY_INLINE void store_bytes(IntVector a, IntVector b, IntVector c, IntVector d, std::uint8_t* to) {
#if HWY_TARGET == HWY_AVX3
  const __m512i bytes =
      _mm512_packus_epi16(_mm512_packs_epi32(a.raw, b.raw), _mm512_packs_epi32(c.raw, d.raw));
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  _mm512_storeu_si512(to, _mm512_permutexvar_epi32(order, bytes));
#elif HWY_TARGET == HWY_AVX2
  const __m256i bytes =
      _mm256_packus_epi16(_mm256_packs_epi32(a.raw, b.raw), _mm256_packs_epi32(c.raw, d.raw));
  const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_permutevar8x32_epi32(bytes, order));
#else
  for (const IntVector v : {a, b, c, d}) {
    store_narrowed(v, to);
    to += kLanes;
  }
#endif
}

/// Per lane, with its halves as int16: a.low * b.low + a.high * b.high.
HWY_INLINE IntVector multiply_pairs(IntVector a, IntVector b) {
#if HWY_TARGET == HWY_AVX3
  return IntVector{_mm512_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_AVX2
  return IntVector{_mm256_madd_epi16(a.raw, b.raw)};
#else
  const auto low = [](IntVector v) HWY_ATTR { return hn::ShiftRight<16>(hn::ShiftLeft<16>(v)); };
  return hn::Add(hn::Mul(low(a), low(b)), hn::Mul(hn::ShiftRight<16>(a), hn::ShiftRight<16>(b)));
#endif
}

/// (a * b) >> 16, for lanes in [0, 2^15).
HWY_INLINE IntVector multiply_high(IntVector a, IntVector b) {
#if HWY_TARGET == HWY_SCALAR
  return hn::ShiftRight<16>(hn::Mul(a, b));
#else
  const hn::ScalableTag<std::int16_t> halves;
  return hn::BitCast(IntTag(), hn::MulHigh(hn::BitCast(halves, a), hn::BitCast(halves, b)));
#endif
}

/// Bytes 1 and 3 of each lane, as its two halves.
HWY_INLINE IntVector odd_bytes(IntVector v) {
#if HWY_TARGET == HWY_SCALAR
  return hn::And(hn::ShiftRight<8>(v), hn::Set(IntTag(), 0x00ff00ff));
#else
  return hn::BitCast(IntTag(), hn::ShiftRight<8>(hn::BitCast(hn::ScalableTag<std::uint16_t>(), v)));
#endif
}

#if HWY_TARGET != HWY_SCALAR
// Picks among the bytes of one vector, or of two. Only if permutes_bytes(). As assembly, these need
// no target of their own, which would build all other code once more.
template <class V>
HWY_INLINE V permute_bytes(V bytes, V indices) {
  asm("vpermb %1, %2, %0" : "=v"(bytes.raw) : "v"(bytes.raw), "v"(indices.raw));
  return bytes;
}
template <class V>
HWY_INLINE V permute_bytes(V first, V second, V indices) {
  asm("vpermt2b %1, %2, %0" : "+v"(first.raw) : "v"(second.raw), "v"(indices.raw));
  return first;
}

/// A vector whose 16-byte block j comes from `base + offsets[j]`.
template <class Tag = IntTag>
HWY_INLINE hn::Vec<Tag> load_blocks(const std::uint8_t* base, const std::int32_t* offsets) {
  constexpr int kBlocks = hn::MaxLanes(Tag()) / 4;
  if constexpr (kBlocks == 1) {
    return hn::BitCast(Tag(), hn::LoadU(hn::Full128<std::uint8_t>(), base + offsets[0]));
  } else {
    return hn::Combine(Tag(), load_blocks<hn::Half<Tag>>(base, offsets + kBlocks / 2),
                       load_blocks<hn::Half<Tag>>(base, offsets));
  }
}
#endif

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
