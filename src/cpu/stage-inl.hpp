// Runs a formula over arrays, once per instruction set.
#if defined(FOVEAL_CPU_STAGE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FOVEAL_CPU_STAGE_INL
#undef FOVEAL_CPU_STAGE_INL
#else
#define FOVEAL_CPU_STAGE_INL
#endif

#include <array>
#include <type_traits>
#include <utility>

#include "cpu/narrow-inl.hpp"
#include "cpu/prefetch.hpp"
#include "cpu/vectors-inl.hpp"
#include "ops/signature.hpp"
#include "plan/formula.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
inline Int short_product(Int a, Int b) { return multiply_pairs(a.v, (b & 0xffff).v); }

/// Saturates lane i of each to the bytes from 4 * i on.
HWY_INLINE void store_fours(IntVector a, IntVector b, IntVector c, IntVector d, std::uint8_t* to) {
  const hn::ScalableTag<std::uint8_t> tag;
  alignas(16) static constexpr std::array<std::uint8_t, 16> kOrder{0, 4, 8,  12, 1, 5, 9,  13,
                                                                   2, 6, 10, 14, 3, 7, 11, 15};
#if HWY_TARGET == HWY_AVX3
  const hn::Vec<decltype(tag)> bytes{
      _mm512_packus_epi16(_mm512_packs_epi32(a.raw, b.raw), _mm512_packs_epi32(c.raw, d.raw))};
#else
  const hn::Vec<decltype(tag)> bytes{
      _mm256_packus_epi16(_mm256_packs_epi32(a.raw, b.raw), _mm256_packs_epi32(c.raw, d.raw))};
#endif
  hn::StoreU(hn::TableLookupBytes(bytes, hn::LoadDup128(tag, kOrder.data())), tag, to);
}
#else
inline Int short_product(Int a, Int b) { return a * b; }
#endif

/// Stands for the formula's own int32 or float32.
using AsComputed = std::int32_t;

/// `Pixel` and `Stored` are the types in which pixels are read and results are written.
template <class F, class Pixel, class Stored, bool kStreams = false>
class StageOf {
  using Shape = Signature<F, Int, Float>;
  using Inputs = std::array<const void*, Shape::kInputs>;
  using Outputs = std::array<void*, Shape::kResults>;
  using Results = std::array<typename Shape::Result, Shape::kResults>;

  /// Parameters that are one number, where the compiler can see that they never change.
  using Numbers = std::array<IntVector, Shape::kInputs>;

  template <std::size_t I>
  static HWY_INLINE auto load(const Inputs& inputs, const Numbers& numbers, std::ptrdiff_t at) {
    using T = typename Shape::template Input<I>;
    constexpr bool kPixel = I < F::kPixelInputs;
    const hn::DFromV<decltype(T::v)> tag;
    if constexpr (!kPixel && Shape::kNumbersOnly) {
      return T(hn::BitCast(tag, numbers[I]));
    } else if constexpr (kPixel && sizeof(Pixel) < 4) {
      const Int pixels = load_widened(static_cast<const Pixel*>(inputs[I]) + at);
      if constexpr (std::is_same_v<T, Int>) {
        return pixels;
      } else {
        return to_float(pixels);
      }
    } else {
      return T(hn::LoadU(tag, static_cast<const hn::TFromV<decltype(T::v)>*>(inputs[I]) + at));
    }
  }

  template <std::size_t... I>
  static HWY_INLINE Results evaluate(const Inputs& inputs, const Numbers& numbers,
                                     std::ptrdiff_t at, std::index_sequence<I...>) {
    return {F::template apply<Int, Float>(load<I>(inputs, numbers, at)...)};
  }

  static HWY_INLINE IntVector whole(Int value) { return value.v; }
  static HWY_INLINE IntVector whole(Float value) {
    if constexpr (sizeof(Stored) == 1) {
      return round_to_byte(value.v);
    } else {
      return round_to_short<Stored>(value.v);
    }
  }

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  /// If neighbours do share all but their first input, what depends on those is computed once.
  template <std::size_t... I>
  static HWY_INLINE bool run_pairs(const Inputs& inputs, Numbers words, const Outputs& outputs,
                                   std::ptrdiff_t at, std::index_sequence<I...> /*each*/) {
    const IntTag tag;
    IntVector changes = hn::Zero(tag);
#pragma GCC unroll 4
    for (int i = 0; i < F::kPixelInputs; ++i) {
      const auto* bytes = static_cast<const std::uint8_t*>(inputs[i]) + at;
      words[i] = hn::LoadU(tag, reinterpret_cast<const std::int32_t*>(bytes));
      if (i > 0) changes = hn::Or(changes, hn::Xor(words[i], hn::ShiftRight<8>(words[i])));
    }
    if (!hn::AllTrue(tag, hn::Eq(hn::And(changes, hn::Set(tag, 0x00ff00ff)), hn::Zero(tag))))
      return false;
    std::array<Results, 4> four{of_byte<0, I...>(words), of_byte<1, I...>(words),
                                of_byte<2, I...>(words), of_byte<3, I...>(words)};
#pragma GCC unroll 4
    for (std::size_t k = 0; k < Shape::kResults; ++k) {
      store_fours(four[0][k].v, four[1][k].v, four[2][k].v, four[3][k].v,
                  static_cast<std::uint8_t*>(outputs[k]) + at);
    }
    return true;
  }

  template <int kByte, std::size_t... I>
  static HWY_INLINE Results of_byte(const Numbers& words) {
    return F::template apply<Int, Float>(
        (I < F::kPixelInputs ? Int(words[I]) >> 8 * (I == 0 ? kByte : kByte & 2) & 255
                             : Int(words[I]))...);
  }
#endif

 public:
  static HWY_FLATTEN void run(const void* const* input_arrays, void* const* result_arrays,
                              int count) {
    const Inputs inputs = pointers_at<const void, Shape::kInputs>(input_arrays);
    const Outputs outputs = pointers_at<void, Shape::kResults>(result_arrays);
    Numbers numbers;
#pragma GCC unroll 12
    for (int i = 0; i < static_cast<int>(Shape::kInputs); ++i) {
      numbers[i] = Shape::kNumbersOnly && i >= F::kPixelInputs
                       ? hn::LoadU(IntTag(), static_cast<const std::int32_t*>(inputs[i]))
                       : hn::Zero(IntTag());
    }
    const std::make_index_sequence<Shape::kInputs> each;
    constexpr int kPixelSize = sizeof(Pixel);
    constexpr int kResultSize = sizeof(Stored);
    constexpr int kStep = 4 / kResultSize * kLanes;
    for (std::ptrdiff_t at = 0; at < count; at += kStep) {
      if constexpr (kLanes > 1) {
#pragma GCC unroll 4
        for (int i = 0; i < F::kPixelInputs; ++i)
          prefetch_ahead(static_cast<const char*>(inputs[i]) + at * kPixelSize, kStep * kPixelSize);
        // Several results are channels, which nearly always go to strips.
        if constexpr (Shape::kResults == 1 && !kStreams)
          prefetch_ahead(static_cast<const char*>(outputs[0]) + at * kResultSize,
                         kStep * kResultSize);
      }
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
      if constexpr (Shape::kOftenPaired) {
        if (run_pairs(inputs, numbers, outputs, at, each)) continue;
      }
#endif
      const Results a = evaluate(inputs, numbers, at, each);
      if constexpr (kResultSize == 1) {
        const Results b = evaluate(inputs, numbers, at + kLanes, each);
        const Results c = evaluate(inputs, numbers, at + 2 * kLanes, each);
        const Results d = evaluate(inputs, numbers, at + 3 * kLanes, each);
#pragma GCC unroll 4
        for (std::size_t k = 0; k < Shape::kResults; ++k) {
          store_bytes(whole(a[k]), whole(b[k]), whole(c[k]), whole(d[k]),
                      static_cast<std::uint8_t*>(outputs[k]) + at);
        }
      } else if constexpr (kResultSize == 2) {
        const Results b = evaluate(inputs, numbers, at + kLanes, each);
#pragma GCC unroll 4
        for (std::size_t k = 0; k < Shape::kResults; ++k)
          store_shorts(whole(a[k]), whole(b[k]), static_cast<Stored*>(outputs[k]) + at);
      } else {
        using Vector = decltype(Shape::Result::v);
#pragma GCC unroll 4
        for (std::size_t k = 0; k < Shape::kResults; ++k) {
          auto* to = static_cast<hn::TFromV<Vector>*>(outputs[k]) + at;
          if constexpr (kStreams) {
            hn::Stream(a[k].v, hn::DFromV<Vector>(), to);
          } else {
            hn::StoreU(a[k].v, hn::DFromV<Vector>(), to);
          }
        }
      }
    }
  }
};

template <class F>
Stage stage_of(bool byte_pixels, bool byte_results) {
  using Byte = std::uint8_t;
  if constexpr (Signature<F, Int, Float>::kBytesOnly) {
    return &StageOf<F, Byte, Byte>::run;
  } else if constexpr (Signature<F, Int, Float>::kWideOnly) {
    return byte_pixels || byte_results ? nullptr : &StageOf<F, AsComputed, AsComputed>::run;
  } else if (byte_pixels) {
    return byte_results ? &StageOf<F, Byte, Byte>::run : &StageOf<F, Byte, AsComputed>::run;
  } else {
    return byte_results ? &StageOf<F, AsComputed, Byte>::run
                        : &StageOf<F, AsComputed, AsComputed>::run;
  }
}

template <class F>
Stage short_stage_of(DType type) {
  if constexpr (Signature<F, Int, Float>::kOftenShort) {
    if (type == DType::uint16) return &StageOf<F, std::uint16_t, std::uint16_t>::run;
    if (type == DType::int16) return &StageOf<F, std::int16_t, std::int16_t>::run;
  }
  return nullptr;
}

/// Long formulas gain from it: a copy after them would take turns with their arithmetic.
template <class F>
Stage streaming_stage_of() {
  using Shape = Signature<F, Int, Float>;
  if constexpr ((HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2) && Shape::kWideOnly &&
                Shape::kResults == 1) {
    return &StageOf<F, AsComputed, AsComputed, true>::run;
  } else {
    return nullptr;
  }
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
