#include "cpu/tiles/fourier_loops.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "cpu/highway.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/tiles/fourier_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<double>;
constexpr std::int64_t kWidth = hn::MaxLanes(Tag());
constexpr std::int64_t kRow = 2 * kWidth;

struct Complex {
  hn::Vec<Tag> re, im;
};

HWY_INLINE Complex load(const double* from) {
  return {hn::LoadU(Tag(), from), hn::LoadU(Tag(), from + kWidth)};
}

HWY_INLINE void store(Complex value, double* to) {
  hn::StoreU(value.re, Tag(), to);
  hn::StoreU(value.im, Tag(), to + kWidth);
}

HWY_INLINE Complex plus(Complex a, Complex b) { return {hn::Add(a.re, b.re), hn::Add(a.im, b.im)}; }
HWY_INLINE Complex minus(Complex a, Complex b) {
  return {hn::Sub(a.re, b.re), hn::Sub(a.im, b.im)};
}
/// a + i b and a - i b.
HWY_INLINE Complex plus_turned(Complex a, Complex b) {
  return {hn::Sub(a.re, b.im), hn::Add(a.im, b.re)};
}
HWY_INLINE Complex minus_turned(Complex a, Complex b) {
  return {hn::Add(a.re, b.im), hn::Sub(a.im, b.re)};
}

HWY_INLINE Complex times(Complex a, Complex b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
          hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}
HWY_INLINE Complex times_conjugate(Complex a, Complex b) {
  return {hn::MulAdd(a.im, b.im, hn::Mul(a.re, b.re)),
          hn::NegMulAdd(a.re, b.im, hn::Mul(a.im, b.re))};
}

HWY_INLINE Complex spread(const std::complex<double>& value) {
  return {hn::Set(Tag(), value.real()), hn::Set(Tag(), value.imag())};
}

/// The radix-4 step that splits each run of `length` rows of a strip, or with kInverse joins it.
template <bool kInverse>
void butterflies(double* strip, std::int64_t rows, std::int64_t length, Twiddles twiddles) {
  const std::int64_t apart = length / 4 * kRow;
  const std::int64_t turn = std::ssize(twiddles) / length;
  for (std::int64_t k = 0; k < length / 4; ++k) {
    const std::array<Complex, 3> w{spread(twiddles[k * turn]), spread(twiddles[2 * k * turn]),
                                   spread(twiddles[3 * k * turn])};
    for (double* at = strip + k * kRow; at < strip + rows * kRow; at += length * kRow) {
      std::array<Complex, 4> v{load(at), load(at + apart), load(at + 2 * apart),
                               load(at + 3 * apart)};
      if (kInverse && k > 0) {
        v = {v[0], times_conjugate(v[1], w[0]), times_conjugate(v[2], w[1]),
             times_conjugate(v[3], w[2])};
      }
      const std::array<Complex, 4> t{plus(v[0], v[2]), minus(v[0], v[2]), plus(v[1], v[3]),
                                     minus(v[1], v[3])};
      v = {plus(t[0], t[2]), minus_turned(t[1], t[3]), minus(t[0], t[2]), plus_turned(t[1], t[3])};
      if (!kInverse && k > 0) v = {v[0], times(v[1], w[0]), times(v[2], w[1]), times(v[3], w[2])};
      store(v[0], at);
      store(v[kInverse ? 3 : 1], at + apart);
      store(v[2], at + 2 * apart);
      store(v[kInverse ? 1 : 3], at + 3 * apart);
    }
  }
}

void pair_rows(double* strip, std::int64_t rows) {
  for (double* at = strip; at < strip + rows * kRow; at += 2 * kRow) {
    const Complex a = load(at);
    const Complex b = load(at + kRow);
    store(plus(a, b), at);
    store(minus(a, b), at + kRow);
  }
}

void forward(double* strip, std::int64_t rows, Twiddles twiddles) {
  std::int64_t length = rows;
  for (; length >= 4; length /= 4) butterflies<false>(strip, rows, length, twiddles);
  if (length == 2) pair_rows(strip, rows);
}

void backward(double* strip, std::int64_t rows, Twiddles twiddles) {
  const bool odd = std::countr_zero<std::uint64_t>(rows) % 2 != 0;
  if (odd) pair_rows(strip, rows);
  for (std::int64_t length = odd ? 8 : 4; length <= rows; length *= 4) {
    butterflies<true>(strip, rows, length, twiddles);
  }
}

/// Exchanges the rows and columns of a square of kWidth rows, kRow apart.
HWY_INLINE void turn_square(const double* from, double* to) {
  std::array<hn::Vec<Tag>, kWidth> v;
#pragma GCC unroll 8
  for (int i = 0; i < kWidth; ++i) v[i] = hn::LoadU(Tag(), from + i * kRow);
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 3
  for (int bit = 1; bit < kWidth; bit *= 2) {
    const auto old = v;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kWidth / 2; ++i) {
      v[i] = hn::ConcatEven(Tag(), old[2 * i + 1], old[2 * i]);
      v[i + kWidth / 2] = hn::ConcatOdd(Tag(), old[2 * i + 1], old[2 * i]);
    }
  }
#endif
#pragma GCC unroll 8
  for (int i = 0; i < kWidth; ++i) hn::StoreU(v[i], Tag(), to + i * kRow);
}

/// The strip of the transposed matrix that starts at row `first` of `from`.
void turn_strip(Strips2d from, std::int64_t first, double* to) {
  for (std::int64_t x = 0; x < from.columns; x += kWidth) {
    const double* square = from.strip(x) + first * kRow;
    // The next strip is too far away for the hardware to see it coming.
    const double* next = from.strip(std::min(x + 2 * kWidth, from.columns - kWidth)) + first * kRow;
    for (int i = 0; i < kWidth * kRow; i += 8) __builtin_prefetch(next + i);
    turn_square(square, to + x * kRow);
    turn_square(square + kWidth, to + x * kRow + kWidth);
  }
}

void transform(Strips2d image, const SpectrumStep& given, double* room, Twiddles twiddles) {
  const SpectrumStep step = given;
  for (std::int64_t x = 0; x < image.columns; x += kWidth) {
    forward(image.strip(x), image.rows, twiddles);
  }
  for (std::int64_t y = 0; y < image.rows; y += kWidth) {
    turn_strip(image, y, room);
    forward(room, image.columns, twiddles);
    const std::int64_t first = 2 * y * (image.columns + 1);
    double* to = step.to ? step.to + first : room;
    for (std::int64_t at = 0; at < image.columns * kRow; at += kRow) {
      Complex value = load(room + at);
      if (step.by) value = times_conjugate(value, load(step.by + first + at));
      store(step.earlier ? plus(value, load(step.earlier + first + at)) : value, to + at);
    }
    if (step.to) continue;
    backward(room, image.columns, twiddles);
    for (std::int64_t x = 0; x < step.columns; x += kWidth) {
      double* square = image.strip(x) + y * kRow;
      turn_square(room + x * kRow, square);
      turn_square(room + x * kRow + kWidth, square + kWidth);
    }
  }
  for (std::int64_t x = 0; x < step.columns; x += kWidth) {
    backward(image.strip(x), image.rows, twiddles);
  }
}

HWY_INLINE double* place_in(Strips2d image, std::int64_t x, std::int64_t y, int part) {
  return image.strip(x) + y * kRow + part * kWidth;
}

void put_row(const std::uint8_t* from, std::int64_t step, bool bytes, std::int64_t count,
             Strips2d image, std::int64_t y, int part) {
  const hn::Rebind<std::int32_t, Tag> ints;
  std::int64_t x = 0;
  for (; bytes && step == 1 && kWidth >= 4 && x + kWidth <= count; x += kWidth) {
    const auto pixels = hn::PromoteTo(ints, hn::LoadU(hn::Rebind<std::uint8_t, Tag>(), from + x));
    hn::StoreU(hn::PromoteTo(Tag(), pixels), Tag(), place_in(image, x, y, part));
  }
  for (; x < image.columns; x += kWidth) {
    double* to = place_in(image, x, y, part);
    hn::StoreU(hn::Zero(Tag()), Tag(), to);
    for (std::int64_t i = 0; i < kWidth && x + i < count; ++i) {
      float number = from[(x + i) * step];
      if (!bytes) std::memcpy(&number, from + (x + i) * step, sizeof(number));
      to[i] = number;
    }
  }
}

/// With kChannels 0, the row says how many there are.
template <int kMeasure, int kChannels, class Sum>
void compare_row(const LikenessRow& given, double* HWY_RESTRICT plain,
                 double* HWY_RESTRICT spreads) {
  const LikenessRow row = given;
  const int measure = kChannels == 0 ? row.how.measure : kMeasure;
  const int channels = kChannels == 0 ? row.channels : kChannels;
  const int squared = row.whole ? 1 : channels;
  const auto window = [&](const void* const* running, std::int64_t x, int c, std::int64_t step) {
    const Sum* upper = static_cast<const Sum*>(running[0]) + x * step + c;
    const Sum* lower = static_cast<const Sum*>(running[1]) + x * step + c;
    const std::int64_t across = row.how.width * step;
    return static_cast<double>(lower[across] - *lower - (upper[across] - *upper));
  };
  for (std::int64_t x = 0; x < row.count; ++x) {
    std::array<double, 4> sums{};
    double squares = 0;
    for (int c = 0; c < channels && dialect::needs_sums(measure); ++c)
      sums[c] = window(row.sums, x, c, channels);
    for (int c = 0; c < squared && dialect::needs_squares(measure); ++c)
      squares += window(row.squares, x, c, squared);
    const dialect::Likeness own =
        plain_likeness(measure, row.model, channels, plain[x], sums.data(), squares);
    plain[x] = own.plain;
    spreads[x] = own.spread;
  }
}

template <class Sum>
void compare(const LikenessRow& row, double* plain, double* spreads) {
  static constexpr std::array kByMeasure{compare_row<0, 1, Sum>, compare_row<1, 1, Sum>,
                                         compare_row<2, 1, Sum>, compare_row<3, 1, Sum>,
                                         compare_row<4, 1, Sum>, compare_row<5, 1, Sum>};
  (row.channels == 1 ? kByMeasure[row.how.measure] : compare_row<0, 0, Sum>)(row, plain, spreads);
}

void finish(Strips2d products, std::int64_t y, int part, const LikenessRow& row) {
  std::array<double, kMaxFinishedRow> plain;
  std::array<double, kMaxFinishedRow> norms;
  const std::int64_t count = row.count;
  const auto scale = hn::Set(Tag(), 1.0 / static_cast<double>(products.rows * products.columns));
  // Adding this and taking it away rounds to an integer.
  const auto rounder = hn::Set(Tag(), row.whole ? 0x1.8p52 : 0);
  for (std::int64_t x = 0; x < count; x += kWidth) {
    const auto sums = hn::MulAdd(hn::LoadU(Tag(), place_in(products, x, y, part)), scale, rounder);
    hn::StoreU(hn::Sub(sums, rounder), Tag(), plain.data() + x);
    hn::StoreU(hn::Zero(Tag()), Tag(), norms.data() + x);
  }
  (row.wrapping ? compare<std::uint32_t> : compare<double>)(row, plain.data(), norms.data());
  const int measure = row.how.measure;
  float* results = row.results;
  if (measure % 2 == 0) {
    for (std::int64_t x = 0; x < count; ++x) results[x] = static_cast<float>(plain[x]);
    return;
  }
  for (std::int64_t x = 0; x < count; x += kWidth) {
#if HWY_TARGET == HWY_SCALAR
    norms[x] = std::sqrt(norms[x]);
#else
    hn::StoreU(hn::Sqrt(hn::LoadU(Tag(), norms.data() + x)), Tag(), norms.data() + x);
#endif
  }
  const dialect::TemplateSums model = row.model;
  for (std::int64_t x = 0; x < count; ++x)
    results[x] = normalised(measure, model, plain[x], norms[x]);
}

}  // namespace

const FourierLoops& own_fourier_loops() {
  static constexpr FourierLoops kLoops{put_row, finish, kWidth, transform};
  return kLoops;
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {

const FourierLoops& fourier_loops() { return FOVEAL_DISPATCH(own_fourier_loops)(); }

}  // namespace foveal::cpu
#endif
