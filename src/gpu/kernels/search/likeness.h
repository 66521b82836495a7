// How alike a window and a template are, from their sums. The host compiler includes this file too.
#ifndef FOVEAL_KERNEL
#pragma once
#include "gpu/kernels/host.h"
namespace foveal::dialect {
#endif

// A measure is one of these, plus 1 if it is divided by the two norms.
#define SQUARED_DIFFERENCE 0
#define PRODUCT 2
#define CENTRED_PRODUCT 4

STRUCT(CorrelateParameters) {
  int width, height;  // of the template
  int measure;
};

INLINE bool needs_sums(int measure) { return measure >= CENTRED_PRODUCT; }
INLINE bool needs_squares(int measure) { return measure % 2 != 0 || measure < PRODUCT; }

STRUCT(TemplateSums) {
  double means[4];
  double per_pixel;
  double squares;
  double norm;
};

// `whole` says that its pixels are integers.
INLINE TemplateSums template_sums(CorrelateParameters how, int channels, GLOBAL const double* means,
                                  GLOBAL const double* deviations, bool whole) {
  const double area = (double)how.width * how.height;
  TemplateSums sums = {{0, 0, 0, 0}, 1 / area, 0, 0};
  double variance = 0;
  for (int c = 0; c < channels; ++c) {
    sums.means[c] = means[c];
    variance += multiply64(deviations[c], deviations[c]);
    sums.squares += multiply64(means[c], means[c]);
  }
  sums.squares = multiply64(sums.squares + variance, area);
  if (whole) sums.squares = rint(sums.squares);
  sums.norm = sqrt(needs_sums(how.measure) ? multiply64(variance, area) : sums.squares);
  return sums;
}

// A measure before it is normalised, and the square of the window's norm.
STRUCT(Likeness) {
  double plain;
  double spread;
};

// `product` is summed over the window and its channels, as `squares` is; `sums` is per channel.
INLINE Likeness plain_likeness(int measure, TemplateSums model, int channels, double product,
                               const double* sums, double squares) {
  double mean_squares = 0;
  for (int c = 0; needs_sums(measure) && c < channels; ++c) {
    product -= multiply64(sums[c], model.means[c]);
    mean_squares += multiply64(sums[c], sums[c]);
  }
  const double difference = squares - product - product + model.squares;
  // Rounding may leave a flat window a little spread.
  const double spread = squares - multiply64(mean_squares, model.per_pixel);
  const double noise = multiply64(squares, 1.2e-6);
  const Likeness likeness = {measure >= PRODUCT ? product
                             : difference < 0   ? 0
                                                : difference,
                             spread <= (noise < 0.5 ? noise : 0.5) ? 0 : spread};
  return likeness;
}

// It may also take the ratio a little past 1.
INLINE float normalised(int measure, TemplateSums model, double plain, double norm) {
  const float ratio = (float)(plain / multiply64(norm, model.norm));
  const float bounded = ratio > 1 ? 1 : ratio < -1 ? -1 : ratio;
  const float undefined = measure < PRODUCT || (needs_sums(measure) && model.norm == 0) ? 1 : 0;
  return fabs(ratio) < 1.125f ? bounded : undefined;
}

#ifndef FOVEAL_KERNEL
}  // namespace foveal::dialect
#endif
