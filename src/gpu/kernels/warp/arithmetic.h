// The arithmetic of a warp, over `Real`. The CPU includes this file once for each instruction set,
// with a vector as that type.
#ifdef FOVEAL_KERNEL
typedef float Real;
#endif

INLINE Real project_start(Real y, Real down, Real shift) { return multiply32(y, down) + shift; }

// A row of a matrix times (x, y, 1), rounded as OpenCV does.
INLINE Real project_row(Real x, Real y, Real across, Real down, Real shift) {
  return fma(x, across, project_start(y, down, shift));
}

// Tap 0 is at the floor of the position. The others are at 1, -1 and 2 from it, so that a linear
// blend is the start of a cubic one.
INLINE int tap_offset(int tap) { return tap < 2 ? tap : 3 * tap - 7; }

// Of taps 1 to 3, at a fraction `t`. The cubic is Keys', with a = -0.75.
INLINE Real tap_weight(Real t, int tap, int taps) {
  if (taps == 2) return t;
  if (tap == 1) return multiply32(t, fma(t, fma(t, -1.25f, 1.5f), 0.75f));
  const Real rest = 1.0f - t;
  return multiply32(multiply32(multiply32(t, rest), -0.75f), tap == 2 ? rest : t);
}

// Across bytes, cubic weights are multiples of 2^-14. Sums are then exact, in floats or integers.
INLINE Real weight_across(Real t, int tap, int taps, bool bytes) {
  const Real weight = tap_weight(t, tap, taps);
  return bytes && taps == 4 ? weight + 768.0f - 768.0f : weight;
}

// A blend starts as tap 0, and each other tap adds its difference from that. So a flat image stays
// flat, and two taps give OpenCV's bits.
INLINE Real add_tap(Real sum, Real weight, Real tap, Real first) {
  return fma(weight, tap - first, sum);
}
