// Rows as vectors of their own elements, for mix.cpp.
#if defined(FOVEAL_CPU_STENCIL_ELEMENTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_STENCIL_ELEMENTS_INL
#undef FOVEAL_CPU_STENCIL_ELEMENTS_INL
#else
#define FOVEAL_CPU_STENCIL_ELEMENTS_INL
#endif

#include <bit>
#include <type_traits>

#include "cpu/stencil/mix.hpp"
#include "cpu/vectors-inl.hpp"

#define UNROLL _Pragma("GCC unroll 20")

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using Index = std::ptrdiff_t;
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

/// Left alone, GCC keeps an index register for each vector from there on.
template <class T>
HWY_INLINE const uint8_t* place_in(const uint8_t* row, Index x) {
  row += x * sizeof(T);
  asm("" : "+r"(row));
  return row;
}

/// Left alone, GCC loads a value again for each of its uses.
template <class V>
HWY_INLINE V held(V value) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm("" : "+v"(value.raw));
#endif
  return value;
}

template <class T>
HWY_INLINE Vector<T> load_once(const uint8_t* row, Index x) {
  return held(load<T>(row, x));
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
HWY_INLINE void fetch_ahead(const Wanted& row, Index x, int vectors) {
  const uint8_t* at = row.start + x * row.element_size;
  if (vectors == 1) return __builtin_prefetch(at, 0, 2);
  for (Index i = 0; i < vectors * kWidth<T> * row.element_size; i += 64)
    __builtin_prefetch(at + i, 0, 2);
}

/// For a loop's step of `vectors` of T at `x`.
template <class T>
HWY_INLINE void fetch_ahead(const Stretch& stretch, Index x, int vectors = 1) {
  fetch_ahead<T>(stretch.source, x, vectors);
  fetch_ahead<T>(stretch.target, x, vectors);
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
