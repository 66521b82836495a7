// The arithmetic of windows of single taps, in the three kinds of sum.

#if SAMPLING == SUMS
typedef float Sum;
#define NO_SUM (-0.0f)
#elif SAMPLE_TYPE == UINT8
typedef int Sum;
#define NO_SUM (1 << (WINDOW_BITS - 1))
#else
typedef double Sum;
#define NO_SUM 0.0
#endif

// NVIDIA's GPUs multiply subnormal floats at full speed, and the bits of a small integer are one.
// With weights scaled to match, products round as they should and the integer needs no conversion.
#define SUBNORMAL (PTX_ARCH && SAMPLING == SUMS && (SAMPLE_TYPE == UINT8 || SAMPLE_TYPE == UINT16))

// Areas follow OpenCV's rounding to the bit. Curves need not.
#define FUSED (WEIGHTING == BY_CUBIC)

// `value` is a float32, or for fixed point an integer.
INLINE Sum add_product(Sum sum, u32 value, Sum weight) {
#if SAMPLING == SUMS
  return FUSED ? fma(bits_float(value), weight, sum) : sum + multiply32(bits_float(value), weight);
#elif SAMPLE_TYPE == UINT8
  return sum + (int)value * weight;
#else
  return sum + multiply64(bits_float(value), weight);
#endif
}

INLINE u32 as_value(u32 sample) {
  if (SUBNORMAL || (SAMPLING == WINDOW && SAMPLE_TYPE == UINT8)) return sample;
  return float_bits(to_float(sample, SAMPLE_TYPE));
}

INLINE u32 as_sample(Sum sum, float scale) {
#if SAMPLING == SUMS
  const float offset = SUBNORMAL ? sum_offset(WEIGHTING) * 0x1p-23f : sum_offset(WEIGHTING);
  if (FUSED) scale = 1.0f;
  return from_float(
      multiply32(WEIGHTING == BY_HALVING ? sum + offset : sum, SUBNORMAL ? scale * 0x1p23f : scale),
      SAMPLE_TYPE);
#elif SAMPLE_TYPE == UINT8
  return from_int(sum >> WINDOW_BITS, UINT8);
#else
  return from_float((float)(SAMPLE_TYPE < FLOAT16 ? floor(sum + 0.5) : sum), SAMPLE_TYPE);
#endif
}

INLINE u32 between_passes(Sum sum) {
#if SAMPLING == SUMS
  return float_bits(sum);
#else
  return as_value(as_sample(sum, 1.0f));
#endif
}

INLINE Sum scaled_weight(Sum weight, bool across) {
#if SUBNORMAL
  if (across) return weight * 0x1p126f;
#endif
  return weight;
}

INLINE Sum weight_at(GLOBAL const Quad* entry, int tap, bool across) {
  return scaled_weight(((GLOBAL const Sum*)(entry + 1))[tap], across);
}

// Four of them.
INLINE void load_weights(GLOBAL const Quad* entry, int first, bool across, Sum* weights) {
#if SAMPLING == WINDOW && SAMPLE_TYPE != UINT8
  UNROLL
  for (int k = 0; k < 4; ++k) weights[k] = weight_at(entry, first + k, across);
#else
  u32 words[4];
  load_words(words, (GLOBAL const u8*)(entry + 1) + 4 * first, 16, 16);
  UNROLL
  for (int k = 0; k < 4; ++k) {
#if SAMPLING == SUMS
    weights[k] = scaled_weight(bits_float(words[k]), across);
#else
    weights[k] = words[k];
#endif
  }
#endif
}

// A weight of zero silences any integer, but not every float.
INLINE bool counts(Quad window, int tap) {
  return SAMPLE_TYPE < FLOAT16 || (tap >= (int)window.w && tap < (int)window.y);
}
