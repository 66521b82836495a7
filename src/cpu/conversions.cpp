// The stages of rows.hpp that convert between element types. For bytes, the wide type may also be
// int16, or uint16 when widening.
#include <bit>

#include "cpu/highway.hpp"
#include "cpu/prefetch.hpp"
#include "cpu/rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conversions.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

// How each element type is loaded as, and stored from, a vector of its own kind.

template <class T>
struct IntegerElements {
  using Stored = T;
  static IntVector load(const T* from) { return load_widened(from); }
  static void store(IntVector v, T* to) { store_narrowed(v, to); }
  static void store(FloatVector v, T* to) { store_narrowed(round_to<T>(v), to); }
};

struct Float32Elements {
  using Stored = float;
  static FloatVector load(const float* from) { return hn::LoadU(FloatTag(), from); }
  static void store(FloatVector v, float* to) { hn::StoreU(v, FloatTag(), to); }
};

struct BFloat16Elements {
  using Stored = std::uint16_t;
  static FloatVector load(const Stored* from) {
    return hn::BitCast(FloatTag(), hn::ShiftLeft<16>(load_widened(from)));
  }
  static void store(FloatVector v, Stored* to) {
    const hn::RebindToUnsigned<IntTag> u;
    const auto bits = hn::BitCast(u, v);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(u, 1));
    const auto rounded = hn::ShiftRight<16>(hn::Add(bits, hn::Add(odd, hn::Set(u, 0x7fff))));
    const auto is_number = hn::RebindMask(u, hn::Eq(v, v));
    store_narrowed(hn::BitCast(IntTag(), hn::IfThenElse(is_number, rounded, hn::Set(u, 0x7fff))),
                   to);
  }
};

struct Float16Elements {
#if HWY_TARGET == HWY_SCALAR
  using Stored = std::uint16_t;
  static FloatVector load(const Stored* from) {
    const std::uint32_t bits = hn::GetLane(load_widened(from));
    const std::uint32_t shifted = (bits & 0x7fff) << 13;
    const float size = shifted >= 0x0f800000 ? std::bit_cast<float>(shifted | 0x7f800000)
                                             : std::bit_cast<float>(shifted) * 0x1p112F;
    return hn::Set(FloatTag(), (bits & 0x8000) != 0 ? -size : size);
  }
  static void store(FloatVector v, Stored* to) {
    const float size = std::fabs(v.raw);
    int bits = std::isnan(size) ? 0x7fff : 0x7c00;
    if (size < 65520.0F) {
      // Counting in units of the last place carries into the exponent by itself.
      const int exponent = std::ilogb(std::fmax(size, 0x1p-14F));
      bits = ((exponent + 14) << 10) +
             static_cast<int>(std::nearbyint(std::ldexp(size, 10 - exponent)));
    }
    store_narrowed(hn::Set(IntTag(), bits | (std::signbit(v.raw) ? 0x8000 : 0)), to);
  }
#else
  using Stored = hwy::float16_t;
  using Tag = hn::Rebind<Stored, FloatTag>;
  static FloatVector load(const Stored* from) {
    return hn::PromoteTo(FloatTag(), hn::LoadU(Tag(), from));
  }
  static void store(FloatVector v, Stored* to) { hn::StoreU(hn::DemoteTo(Tag(), v), Tag(), to); }
#endif
};

using Int32Elements = IntegerElements<std::int32_t>;

template <class From, class To>
HWY_FLATTEN void convert(const void* const* inputs, void* const* results, int count) {
  const auto* from = static_cast<const typename From::Stored*>(inputs[0]);
  auto* to = static_cast<typename To::Stored*>(results[0]);
  constexpr int kStep = kLanes == 1 ? 1 : 32;
  for (int first = 0; first < count; first += kStep) {
    if constexpr (kLanes > 1) {
      prefetch_ahead(from + first, kStep * sizeof(*from));
      prefetch_ahead(to + first, kStep * sizeof(*to));
    }
    if constexpr (kLanes > 1 && std::is_same_v<From, Float32Elements> &&
                  requires { To::store(hn::Zero(IntTag()), to); } && sizeof(*to) == 2) {
      const auto load = [&](int k) HWY_ATTR {
        return round_to_short<typename To::Stored>(From::load(from + first + k));
      };
#pragma GCC unroll 4
      for (int k = 0; k < kStep; k += 2 * kLanes)
        store_shorts(load(k), load(k + kLanes), to + first + k);
      continue;
    }
#pragma GCC unroll 4
    for (int k = 0; k < kStep; k += kLanes) {
      const auto v = From::load(from + first + k);
      if constexpr (requires { To::store(v, to); }) {
        To::store(v, to + first + k);
      } else {
        To::store(hn::ConvertTo(FloatTag(), v), to + first + k);
      }
    }
  }
}

/// Between bytes and int16.
template <class From, class To>
void convert_short(const void* const* inputs, void* const* results, int count) {
  const auto* from = static_cast<const From*>(inputs[0]);
  auto* to = static_cast<To*>(results[0]);
  const hn::ScalableTag<std::int16_t> shorts;
  const hn::Rebind<To, decltype(shorts)> tag;
  for (std::ptrdiff_t at = 0; at < count; at += hn::MaxLanes(shorts)) {
    if constexpr (kLanes > 1) prefetch_ahead(from + at);
    const auto v = hn::LoadU(hn::Rebind<From, decltype(shorts)>(), from + at);
    if constexpr (sizeof(To) == 2) {
      hn::StoreU(hn::PromoteTo(tag, v), tag, to + at);
    } else {
      hn::StoreU(hn::DemoteTo(tag, v), tag, to + at);
    }
  }
}

template <class Byte>
Stage short_conversion_of(bool widening) {
  return widening ? convert_short<Byte, std::int16_t> : convert_short<std::int16_t, Byte>;
}

template <class Elements>
Stage conversion_of(bool widening, bool wide_float) {
  if (widening) {
    return wide_float ? convert<Elements, Float32Elements> : convert<Elements, Int32Elements>;
  }
  return wide_float ? convert<Float32Elements, Elements> : convert<Int32Elements, Elements>;
}

}  // namespace

Stage find_conversion(DType type, bool widening, DType wide) {
  if (size_of(wide) == 2) {
    return type == DType::int8 ? short_conversion_of<std::int8_t>(widening)
                               : short_conversion_of<std::uint8_t>(widening);
  }
  const bool wide_float = wide == DType::float32;
  switch (type) {
    case DType::int8:
      return conversion_of<IntegerElements<std::int8_t>>(widening, wide_float);
    case DType::uint16:
      return conversion_of<IntegerElements<std::uint16_t>>(widening, wide_float);
    case DType::int16:
      return conversion_of<IntegerElements<std::int16_t>>(widening, wide_float);
    case DType::int32:
      return conversion_of<Int32Elements>(widening, wide_float);
    case DType::float16:
      return conversion_of<Float16Elements>(widening, wide_float);
    case DType::bfloat16:
      return conversion_of<BFloat16Elements>(widening, wide_float);
    case DType::float32:
      return conversion_of<Float32Elements>(widening, wide_float);
    default:
      return conversion_of<IntegerElements<std::uint8_t>>(widening, wide_float);
  }
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

Stage widener(DType type, DType wide) { return FOVEAL_DISPATCH(find_conversion)(type, true, wide); }

Stage narrower(DType wide, DType type) {
  return FOVEAL_DISPATCH(find_conversion)(type, false, wide);
}

}  // namespace foveal::cpu
#endif
