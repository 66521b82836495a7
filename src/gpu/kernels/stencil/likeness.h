// One tap of a bilateral filter. The host compiler includes this file too, once for each
// instruction set, with vectors as the Real.
#ifdef FOVEAL_KERNEL
typedef float Real;
#define ROUTINE INLINE
#endif

// 2^power to five digits, for a power that is not positive.
ROUTINE Real falloff(Real power) {
  const Real bounded = fmax(power, -100.0f);
  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
  const Real shifted = bounded + 12582912.0f;
  const Real rest = bounded - (shifted - 12582912.0f);
  const Real tail = fma(fma(rest, 0.00958287f, 0.05590648f), rest, 0.24024099f);
  const Real fraction = fma(fma(tail, rest, 0.6931242f), rest, 1.0f);
  return bits_float(float_bits(fraction) + (float_bits(shifted) << 23));
}

// `sums` has one for each channel, and then that of the weights. Both factors are negative.
ROUTINE void add_likeness(Real* sums, const Real* middle, const Real* tap, int channels, Real color,
                          Real space) {
  Real distance = fabs(tap[0] - middle[0]);
  UNROLL
  for (int c = 1; c < channels; ++c) distance = distance + fabs(tap[c] - middle[c]);
  const Real weight = falloff(fma(distance * distance, color, space));
  UNROLL
  for (int c = 0; c < channels; ++c) sums[c] = fma(tap[c], weight, sums[c]);
  sums[channels] = sums[channels] + weight;
}
