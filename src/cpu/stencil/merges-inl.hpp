// Batcher's sorting networks over lists of vectors, for any lengths, and cut down to the ranks that
// are wanted.
#if defined(FOVEAL_CPU_STENCIL_MERGES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_STENCIL_MERGES_INL
#undef FOVEAL_CPU_STENCIL_MERGES_INL
#else
#define FOVEAL_CPU_STENCIL_MERGES_INL
#endif

#include <algorithm>
#include <array>

#include "cpu/stencil/elements-inl.hpp"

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

/// Longer merges would not stay in registers, so they lose little as functions that others share.
constexpr int kLongestInlined = 32;

/// Puts the ranks from `kFirst` up to `kEnd` of two sorted lists at `out`. The lists have `kA` and
/// `kB` elements, which lie `step` apart.
template <int kA, int kB, int kFirst = 0, int kEnd = kA + kB>
struct Merge {
  template <class V>
  static HWY_INLINE void run(const V* a, const V* b, V* HWY_RESTRICT out, Index step = 1) {
    if constexpr (kA + kB > kLongestInlined) {
      call(a, b, out, step);
    } else {
      expand(a, b, out, step);
    }
  }

 private:
  template <class V>
  static HWY_NOINLINE void call(const V* a, const V* b, V* HWY_RESTRICT out, Index step) {
    expand(a, b, out, step);
  }

  template <class V>
  static HWY_INLINE void expand(const V* a, const V* b, V* HWY_RESTRICT out, Index step) {
    if constexpr (kA == 0 || kB == 0 || kFirst == kEnd) {
      UNROLL
      for (int i = kFirst; i < kEnd; ++i) out[i - kFirst] = (kA == 0 ? b : a)[i * step];
    } else if constexpr (kA + kB == 2) {
      put(*a, *b, 0, out);
    } else {
      // Ranks 2i - 1 and 2i are those of the evens' rank i and the odds' rank i - 1.
      constexpr int kEvens = (kA + 1) / 2 + (kB + 1) / 2;
      constexpr int kOdds = kA + kB - kEvens;
      constexpr int kLow = (kFirst + 1) / 2;
      constexpr int kHigh = kEnd / 2 + 1;
      constexpr int kLowOdd = std::max(kLow - 1, 0);
      std::array<V, kHigh - kLow> evens;
      std::array<V, kHigh - kLow> odds;
      Merge<(kA + 1) / 2, (kB + 1) / 2, kLow, std::min(kHigh, kEvens)>::run(a, b, evens.data(),
                                                                            2 * step);
      Merge<kA / 2, kB / 2, kLowOdd, std::min(kHigh - 1, kOdds)>::run(a + step, b + step,
                                                                      odds.data(), 2 * step);
      UNROLL
      for (int i = kLow; i < kHigh; ++i) {
        if (i == 0) {
          out[0] = evens[0];
        } else if (i == kEvens) {
          out[2 * i - 1 - kFirst] = odds[i - 1 - kLowOdd];
        } else if (i > kOdds) {
          out[2 * i - 1 - kFirst] = evens[i - kLow];
        } else {
          put(evens[i - kLow], odds[i - 1 - kLowOdd], 2 * i - 1, out);
        }
      }
    }
  }

  /// The two have this rank and the next.
  template <class V>
  static HWY_INLINE void put(V a, V b, int rank, V* out) {
    if (rank < kFirst) {
      out[0] = hn::Max(a, b);
    } else if (rank + 1 == kEnd) {
      out[rank - kFirst] = hn::Min(a, b);
    } else {
      std::array two{held(a), held(b)};
      order(two.data(), 0, 1, 0);
      out[rank - kFirst] = two[0];
      out[rank + 1 - kFirst] = two[1];
    }
  }
};

/// Sorts `kCount` vectors from `row` on, which lie `step` bytes apart.
template <class T, int kCount>
HWY_INLINE void sort_across(const uint8_t* row, Index step, Vector<T>* out) {
  if constexpr (kCount == 1) {
    *out = load<T>(row, 0);
  } else {
    constexpr int kHalf = kCount / 2;
    std::array<Vector<T>, kCount> halves;
    sort_across<T, kHalf>(row, step, halves.data());
    sort_across<T, kCount - kHalf>(row + kHalf * step, step, halves.data() + kHalf);
    Merge<kHalf, kCount - kHalf>::run(halves.data(), halves.data() + kHalf, out);
  }
}

}  // namespace
}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
