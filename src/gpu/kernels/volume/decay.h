// 2^((x - top) * rate) for x up to `top`, within 2 ulp of that of the rounded exponent. It is 1
// wherever x is `top`, infinite or not, and 0 below 2^-126.5.
//
// The CPU includes this file with vectors as `Real`, so that all devices agree.
INLINE Real decay(Real x, Real top, Real rate) {
  Real t = CHOOSE(x == top, 0.0f, multiply32(x - top, rate));
  t = CHOOSE(t < -127.0f, -127.0f, t);
  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits, here with the exponent's bias.
  const Real shifted = t + 12583039.0f;
  const Real f = t - (shifted - 12583039.0f);
  Real series = fma(f, 0.00132647273f, 0.00967151299f);
  series = fma(series, f, 0.0555073358f);
  series = fma(series, f, 0.240222424f);
  series = fma(series, f, 0.693147004f);
  series = fma(series, f, 1.0f);
  return multiply32(series, bits_float(float_bits(shifted) << 23));
}
