// Functions for routines, with the same bits on every device. A routine that lists this file needs
// math_formulas() too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/routine/arrays.h"
#include "ops/routine/math.hpp"
namespace foveal::dialect {
#endif

#ifndef FOVEAL_KERNEL
inline float half_to_float(u32 bits) {
  const u32 size = (bits & 0x7fff) << 13;
  const u32 special = size >= 0x7c00 << 13 ? 0x7f800000 : 0;
  return bits_float(float_bits(bits_float(size) * 0x1p112F) | special | bits >> 15 << 31);
}
#endif

#define HALF_TURN 3.14159265358979f

INLINE float exponential(float x) {
  float result;
  formula_routine_exp(x, &result);
  return result;
}

// As atan2(y, x).
INLINE float angle_of(float x, float y) {
  float eighths;
  formula_routine_angle(x, y, &eighths);
  const float angle = (float_bits(x) >> 31 != 0 ? 4.0f - eighths : eighths) * (HALF_TURN / 4);
  return bits_float(float_bits(angle) ^ (float_bits(y) & 0x80000000));
}

STRUCT(Turn) { float cosine, sine; };

// Within 2e-7 for angles up to 1e5. From 2^22 on, where floats no longer resolve a turn, NaN.
INLINE Turn turn_of(float angle) {
  // Adding 1.5 * 2^23 leaves the nearest number of quarter turns in the low bits.
  const float shifted = fma(angle, 0.63661977f, 12582912.0f);
  const float quarters = fabs(angle) < 4194304.0f ? shifted - 12582912.0f : bits_float(0x7fc00000);
  const float r = fma(quarters, 4.37113883e-8f, fma(quarters, -1.57079637f, angle));
  const float z = r * r;
  const float odd = fma(fma(fma(z, 1.0f / 362880, -1.0f / 5040), z, 1.0f / 120), z, -1.0f / 6);
  const float even = fma(fma(fma(z, -1.0f / 3628800, 1.0f / 40320), z, -1.0f / 720), z, 1.0f / 24);
  const float sine = fma(odd * z, r, r);
  const float cosine = fma(fma(even, z, -0.5f), z, 1.0f);
  const u32 quarter = float_bits(shifted);
  const float sign = (quarter & 2) != 0 ? -1.0f : 1.0f;
  const Turn turn = {multiply32((quarter & 1) != 0 ? -sine : cosine, sign),
                     multiply32((quarter & 1) != 0 ? cosine : sine, sign)};
  return turn;
}

// Rounded as `a * a + b * b` is in float32.
INLINE float sum_of_squares(float a, float b) { return multiply32(a, a) + multiply32(b, b); }

// With a NaN, these give `b` on every device.
INLINE float lesser(float a, float b) { return a < b ? a : b; }
INLINE float greater(float a, float b) { return a > b ? a : b; }
INLINE float clamped(float x, float low, float high) { return lesser(greater(x, low), high); }

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
