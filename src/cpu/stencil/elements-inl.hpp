// Rows as vectors of their own elements, for mix.cpp.
#if defined(FOVEAL_CPU_STENCIL_ELEMENTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_STENCIL_ELEMENTS_INL
#undef FOVEAL_CPU_STENCIL_ELEMENTS_INL
#else
#define FOVEAL_CPU_STENCIL_ELEMENTS_INL
#endif

#include <algorithm>
#include <bit>
#include <type_traits>

#include "cpu/stencil/mix.hpp"
#include "cpu/vectors-inl.hpp"

#define UNROLL _Pragma("GCC unroll 20")
/// For a lambda.
#define INLINED HWY_ATTR __attribute__((always_inline))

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

/// Elements of `From` in the lanes of T, which may be wider.
template <class From, class T>
HWY_INLINE Vector<T> load_as(const uint8_t* row, Index x) {
  if constexpr (std::is_same_v<From, T>) {
    return load<T>(row, x);
  } else if constexpr (std::is_same_v<T, float>) {
    return hn::ConvertTo(FloatTag(), load_as<From, std::int32_t>(row, x));
  } else {
    const hn::ScalableTag<T> tag;
    const hn::Rebind<From, decltype(tag)> narrow;
    return hn::PromoteTo(tag, hn::LoadU(narrow, reinterpret_cast<const From*>(row) + x));
  }
}

/// Asks for what is wanted on the way along one row.
class RowAhead {
 public:
  HWY_INLINE RowAhead(GivenStretch stretch, Index y)
      : source_(stretch.source.start + y * stretch.source.pitch),
        target_(stretch.target.start + y * stretch.target.pitch),
        source_size_(stretch.source.element_size),
        target_size_(stretch.target.element_size) {}

  /// For a loop's step over kCount positions.
  template <Index kCount>
  HWY_INLINE void fetch(Index x) const {
    if ((source_size_ | target_size_) == 0) return;
    fetch<kCount>(source_ + x * source_size_, source_size_);
    fetch<kCount>(target_ + x * target_size_, target_size_);
  }

 private:
  template <Index kCount>
  static HWY_INLINE void fetch(const uint8_t* at, Index size) {
    for (Index part = 0; part < size; ++part) {
      UNROLL
      for (Index i = 0; i < kCount; i += 64) __builtin_prefetch(at + part * kCount + i, 0, 2);
    }
  }

  const uint8_t* source_;
  const uint8_t* target_;
  Index source_size_;
  Index target_size_;
};

/// Covers the positions from `x` up to `end` with `make<count>(x)`, for kLeast to kMost vectors of
/// T.
template <class T, int kLeast, int kMost, class Make>
HWY_INLINE void each_run(Index x, Index end, Make make) {
  if constexpr (kMost > kLeast) {
    for (; x + kMost * kWidth<T> <= end; x += kMost * kWidth<T>) make.template operator()<kMost>(x);
    each_run<T, kLeast, kMost / 4>(x, end, make);
  } else {
    for (; x < end; x += kLeast * kWidth<T>)
      make.template operator()<kLeast>(std::min(x, end - kLeast * kWidth<T>));
  }
}

/// In vectors, if `each` takes so many registers and they have others `in_common`. Narrower columns
/// split more cache lines among them.
constexpr int widest_column(int each, int in_common) {
  if (HWY_TARGET == HWY_SCALAR) return 1;
  return 4 * each + in_common <= (HWY_TARGET == HWY_AVX2 ? 16 : 32) ? 4 : 2;
}

/// On the way down a column of so many bytes, asks for a later one. The hardware cannot follow that
/// many rows.
template <Index kBytes>
HWY_INLINE void fetch_beside(const uint8_t* at) {
  constexpr Index kDistance = 256;
  UNROLL
  for (Index i = 0; i < kBytes; i += 64) __builtin_prefetch(at + kDistance + i);
}

/// On the way down a column of so many bytes, asks for its share of the wanted source. That goes
/// in the order of memory, which the hardware can follow.
template <class T, Index kBytes>
class ColumnAhead {
 public:
  HWY_INLINE ColumnAhead(GivenStretch stretch, Index x)
      : share_(stretch.source.adjacent && stretch.source.element_size == sizeof(T)
                   ? stretch.source.start + x * stretch.height * sizeof(T)
                   : nullptr) {}

  HWY_INLINE void fetch(Index y) const {
    if (share_ == nullptr) return;
    UNROLL
    for (Index i = 0; i < kBytes; i += 64) __builtin_prefetch(share_ + y * kBytes + i, 0, 2);
  }

 private:
  const uint8_t* share_;
};

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
