// The 3x3 matrices of warps, in float64. The host compiler includes this file too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
using std::fmod;
#endif

// What the caller gave.
#define FORM_INVERSE 0  // a matrix from result to source
#define FORM_FORWARD 1  // one from source to result
#define FORM_ANGLE 2    // degrees, in the first entry

INLINE double cofactor(const double* m, int row, int column) {
  const int upper = (row + 1) % 3 * 3;
  const int lower = (row + 2) % 3 * 3;
  const int left = (column + 1) % 3;
  const int right = (column + 2) % 3;
  return multiply64(m[upper + left], m[lower + right]) -
         multiply64(m[upper + right], m[lower + left]);
}

INLINE double determinant(const double* m) {
  return multiply64(m[0], cofactor(m, 0, 0)) + multiply64(m[1], cofactor(m, 0, 1)) +
         multiply64(m[2], cofactor(m, 0, 2));
}

// A singular matrix gives no finite entry.
INLINE void invert_matrix(const double* m, double* inverse) {
  const double scale = 1.0 / determinant(m);
  for (int i = 0; i < 9; ++i) inverse[i] = multiply64(cofactor(m, i % 3, i / 3), scale);
}

// Exact at multiples of 90 degrees, and the same on every device, which a library's sine is not.
INLINE void sine_and_cosine(double degrees, double* sine, double* cosine) {
  const double turn = fmod(degrees, 360.0);
  const double quarters = rint(turn / 90.0);
  const double angle = multiply64(turn - multiply64(quarters, 90.0), 0.017453292519943295);
  const double square = multiply64(angle, angle);
  double s = 1.0;
  double c = 1.0;
  for (int n = 18; n > 0; n -= 2) {
    s = 1.0 - multiply64(s, square) / (n * (n + 1));
    c = 1.0 - multiply64(c, square) / (n * (n - 1));
  }
  s = multiply64(s, angle);
  const int quarter = quarters == quarters ? (int)quarters & 3 : 0;
  *sine = quarter == 0 ? s : quarter == 1 ? c : quarter == 2 ? -s : -c;
  *cosine = quarter == 0 ? c : quarter == 1 ? -s : quarter == 2 ? -c : s;
}

// The matrix from result to source. For an angle, `pivot` has the centre and then the shift.
INLINE void source_matrix(int form, const double* given, const double* pivot, float* result) {
  double m[9];
  for (int i = 0; i < 9; ++i) m[i] = given[i];
  if (form == FORM_FORWARD) invert_matrix(given, m);
  if (form == FORM_ANGLE) {
    sine_and_cosine(given[0], m + 3, m);
    m[1] = -m[3];
    m[4] = m[0];
    const double x = pivot[0] + pivot[2];
    const double y = pivot[1] + pivot[3];
    m[2] = pivot[0] - multiply64(m[0], x) - multiply64(m[1], y);
    m[5] = pivot[1] - multiply64(m[3], x) - multiply64(m[4], y);
  }
  for (int i = 0; i < 9; ++i) result[i] = (float)m[i];
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
