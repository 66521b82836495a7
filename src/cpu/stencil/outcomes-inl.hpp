// One step of an extreme or a sum, and what becomes of the last.
#if defined(FOVEAL_CPU_STENCIL_OUTCOMES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_STENCIL_OUTCOMES_INL
#undef FOVEAL_CPU_STENCIL_OUTCOMES_INL
#else
#define FOVEAL_CPU_STENCIL_OUTCOMES_INL
#endif

#include <array>

#include "cpu/stencil/elements-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using Kind = stencil::Filter::Kind;

template <class T>
HWY_INLINE Vector<T> add_product(Vector<T> sum, Vector<T> value, Vector<T> weight) {
  if constexpr (std::is_same_v<T, float>) {
    return fma(Float(value), Float(weight), Float(sum)).v;
  } else {
    return hn::Add(sum, hn::Mul(value, weight));
  }
}

/// Takes one more value into a mix.
template <Kind kKind, class T>
HWY_INLINE Vector<T> mixed(Vector<T> so_far, Vector<T> value, Vector<T> weight) {
  if constexpr (kKind == Kind::minimum) return hn::Min(so_far, value);
  if constexpr (kKind == Kind::maximum) return hn::Max(so_far, value);
  if constexpr (kKind == Kind::sum) return hn::Add(so_far, value);
  if constexpr (kKind == Kind::weighted) return add_product<T>(so_far, value, weight);
}

/// The outcomes. Each puts at least kLeast vectors at `x`, and is made from the numbers that follow
/// the weights.
template <class T>
struct AsTheyAre {
  using Result = T;
  static constexpr int kLeast = 1;
  HWY_INLINE explicit AsTheyAre(const uint32_t* /*terms*/) {}
  template <std::size_t kCount>
  HWY_INLINE void put(const std::array<Vector<T>, kCount>& results, uint8_t* out, Index x) const {
    UNROLL
    for (std::size_t i = 0; i < kCount; ++i) store<T>(results[i], out, x + i * kWidth<T>);
  }
};

struct Unordered {
  using Result = float;
  static constexpr int kLeast = 1;
  HWY_INLINE explicit Unordered(const uint32_t* /*terms*/) {}
  template <std::size_t kCount>
  HWY_INLINE void put(const std::array<IntVector, kCount>& results, uint8_t* out, Index x) const {
    UNROLL
    for (std::size_t i = 0; i < kCount; ++i) {
      const Int bits = results[i];
      store<std::int32_t>((bits ^ ((bits >> 31) & 0x7fffffff)).v, out, x + i * kLanes);
    }
  }
};

template <class T>
struct Rounded {
  using Result = T;
  static constexpr int kLeast = 4 / sizeof(T);
  HWY_INLINE explicit Rounded(const uint32_t* /*terms*/) {}
  template <std::size_t kCount>
  HWY_INLINE void put(const std::array<FloatVector, kCount>& sums, uint8_t* out, Index x) const {
    UNROLL
    for (std::size_t i = 0; i < kCount; i += kLeast) {
      T* to = reinterpret_cast<T*>(out) + x + i * kLanes;
      if constexpr (sizeof(T) == 1) {
        store_bytes(round_to_byte(sums[i]), round_to_byte(sums[i + 1]), round_to_byte(sums[i + 2]),
                    round_to_byte(sums[i + 3]), to);
      } else {
        store_shorts(round_to_short<T>(sums[i]), round_to_short<T>(sums[i + 1]), to);
      }
    }
  }
};

template <class T>
class Scaled : public Rounded<T> {
 public:
  HWY_INLINE explicit Scaled(const uint32_t* terms)
      : Rounded<T>(terms), factor_(spread<float>(terms[0])), delta_(spread<float>(terms[1])) {}
  template <std::size_t kCount>
  HWY_INLINE void put(const std::array<IntVector, kCount>& sums, uint8_t* out, Index x) const {
    std::array<FloatVector, kCount> means;
    UNROLL
    for (std::size_t i = 0; i < kCount; ++i) means[i] = fma(to_float(sums[i]), factor_, delta_).v;
    Rounded<T>::put(means, out, x);
  }

 private:
  Float factor_;
  Float delta_;
};

/// Vectors of uint16 that make a whole one of bytes.
constexpr int kPair = HWY_TARGET == HWY_SCALAR ? 1 : 2;

template <std::size_t kCount>
HWY_INLINE void store_high_bytes(const std::array<Vector<uint16_t>, kCount>& values, uint8_t* to) {
  UNROLL
  for (std::size_t i = 0; i < kCount; i += kPair) {
#if HWY_TARGET == HWY_SCALAR
    to[i] = static_cast<uint8_t>(values[i].raw >> 8);
#else
    const hn::ScalableTag<uint8_t> tag;
    store<uint8_t>(hn::ConcatOdd(tag, hn::BitCast(tag, values[i + 1]), hn::BitCast(tag, values[i])),
                   to, i * kWidth<uint16_t>);
#endif
  }
}

class Fixed {
 public:
  using Result = uint8_t;
  static constexpr int kLeast = kPair;
  HWY_INLINE explicit Fixed(const uint32_t* terms)
      : low_(spread<uint16_t>(terms[0])),
        high_(spread<uint16_t>(terms[0] >> 16)),
        addend_(spread<uint16_t>(terms[1])) {}
  template <std::size_t kCount>
  HWY_INLINE void put(std::array<Vector<uint16_t>, kCount> sums, uint8_t* out, Index x) const {
    UNROLL
    for (auto& sum : sums) {
      sum = hn::Add(sum, addend_);
      sum = hn::Add(hn::Mul(sum, high_), hn::MulHigh(sum, low_));
    }
    store_high_bytes(sums, out + x);
  }

 private:
  Vector<uint16_t> low_;
  Vector<uint16_t> high_;
  Vector<uint16_t> addend_;
};

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
