// One tap of a bilateral filter. The host compiler includes this file too, once for each
// instruction set, with vectors as the Real.
#ifdef FOVEAL_KERNEL
typedef float Real;
#define ROUTINE INLINE
#endif

// 2^-depth, for a depth that is not negative: to five digits, or to four for `bytes`.
ROUTINE Real falloff(Real depth, bool bytes) {
  const Real bounded = fmin(depth, 100.0f);
#ifdef SPLITS_POWERS
  const Real rest = past_nearest(bounded);
#else
  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
  const Real shifted = 12582912.0f - bounded;
  const Real rest = bounded + (shifted - 12582912.0f);
#endif
  const Real tail = bytes ? fma(rest, -0.05500893f, 0.24221097f)
                          : fma(fma(rest, 0.00958287f, -0.05590648f), rest, 0.24024099f);
  const Real fraction = fma(fma(tail, rest, bytes ? -0.6932829f : -0.6931242f), rest, 1.0f);
#ifdef SPLITS_POWERS
  return times_power_of_two(fraction, rest - bounded);
#else
  return bits_float(float_bits(fraction) + (float_bits(shifted) << 23));
#endif
}

// It is the same either way round.
ROUTINE Real likeness(const Real* middle, const Real* tap, int channels, bool bytes, Real color,
                      Real space) {
  Real distance = channels == 1 ? tap[0] - middle[0] : fabs(tap[0] - middle[0]);
  UNROLL
  for (int c = 1; c < channels; ++c) distance = distance + fabs(tap[c] - middle[c]);
  // Products with bytes are exact, so the middle's can serve all taps.
  distance =
      bytes && channels == 1 ? fma(tap[0], color, middle[0] * (0.0f - color)) : distance * color;
  return falloff(fma(distance, distance, space), bytes);
}

// `sums` has one for each channel, and then that of the weights.
ROUTINE void add_tap(Real* sums, const Real* tap, int channels, Real weight) {
  UNROLL
  for (int c = 0; c < channels; ++c) sums[c] = fma(tap[c], weight, sums[c]);
  sums[channels] = sums[channels] + weight;
}
