// The vector loops of the correlate pattern.
#pragma once

#include <complex>
#include <cstdint>
#include <span>

#include "gpu/kernels/search/likeness.h"

namespace foveal::cpu {

/// A complex matrix in strips of `lanes` columns. A row of a strip has the real parts of its
/// columns, and then their imaginary parts.
struct Strips2d {
  /// Strips have a spare row, or they would all fall in the same few sets of the cache.
  double* strip(std::int64_t x) const { return numbers + 2 * x * (rows + 1); }
  /// Enough for the transposed matrix too.
  static std::int64_t room(std::int64_t rows, std::int64_t columns) {
    return 2 * (rows + 8) * (columns + 8);
  }

  double* numbers;
  std::int64_t rows, columns;
};

/// The powers of exp(-2 pi i / n), for an n that every side divides.
using Twiddles = std::span<const std::complex<double>>;

/// The longest row that `finish` takes.
inline constexpr int kMaxFinishedRow = 2048;

/// A row of results, with the rows of running sums just above and below their windows.
struct LikenessRow {
  dialect::CorrelateParameters how;
  dialect::TemplateSums model;
  int channels;
  /// Whether the products are integers, and whether the running sums are 32-bit.
  bool whole, wrapping;
  const void* sums[2];
  const void* squares[2];
  std::int64_t count;
  float* results;
};

/// What becomes of a transform. Spectra are transposed, and in an order that only these loops know.
struct SpectrumStep {
  /// If given, it is multiplied by the conjugate of `by`, and `earlier` is added.
  const double* by = nullptr;
  const double* earlier = nullptr;
  /// Where it is then stored. With none, it is inverted while it is in the cache, but not divided
  /// by the size, and only for the first `columns`.
  double* to = nullptr;
  std::int64_t columns = 0;
};

struct FourierLoops {
  /// Sets the real or imaginary `part` of row `y` to `count` bytes or floats, and then zeros.
  void (*put_row)(const std::uint8_t* from, std::int64_t step, bool bytes, std::int64_t count,
                  Strips2d image, std::int64_t y, int part);
  /// From that part of a row of products.
  void (*finish)(Strips2d products, std::int64_t y, int part, const LikenessRow& row);

  int lanes;
  /// Uses `image` up, or leaves the inverse there. `room` holds one strip of the spectrum.
  void (*transform)(Strips2d image, const SpectrumStep& step, double* room, Twiddles twiddles);
};

const FourierLoops& fourier_loops();

}  // namespace foveal::cpu
