// Operands broadcast and promote as in NumPy, but never to 64 bits. Integer results saturate.
#pragma once

#include <cstdint>
#include <optional>

#include "foveal/tensor.hpp"
#include "foveal/values.hpp"

namespace foveal {

struct ConvertOptions {
  Values scale{};
  Values shift{};
};

/// `x * scale + shift` as `dtype`. Integer results round half to even and saturate.
Tensor convert(const Tensor& x, DType dtype, const ConvertOptions& options = {},
               const Tensor& out = {});

struct NormalizeOptions {
  Values mean{};
  /// Either `std`, which divides, or `scale`, which multiplies.
  Values std{};
  Values scale{};
  /// Added to the square of `std`.
  Values epsilon = 0.0;
  Values global_scale = 1.0;
  Values global_shift = 0.0;
  Values input_scale = 1.0;
  DType dtype = DType::float32;
};

/// `(x * input_scale - mean) * scale * global_scale + global_shift`, in float32.
Tensor normalize(const Tensor& x, const NormalizeOptions& options, const Tensor& out = {});

struct ResultOptions {
  /// The result's type, in place of the promoted one.
  std::optional<DType> dtype{};
};

Tensor add(const Values& a, const Values& b, const ResultOptions& options = {},
           const Tensor& out = {});
Tensor subtract(const Values& a, const Values& b, const ResultOptions& options = {},
                const Tensor& out = {});
Tensor absdiff(const Values& a, const Values& b, const ResultOptions& options = {},
               const Tensor& out = {});
Tensor minimum(const Values& a, const Values& b, const ResultOptions& options = {},
               const Tensor& out = {});
Tensor maximum(const Values& a, const Values& b, const ResultOptions& options = {},
               const Tensor& out = {});
/// `a * alpha + b * beta + gamma`, in float32.
Tensor add_weighted(const Values& a, const Values& alpha, const Values& b, const Values& beta,
                    const Values& gamma = 0, const ResultOptions& options = {},
                    const Tensor& out = {});

enum class Rounding : std::uint8_t { half_even, half_up, toward_zero };
enum class Overflow : std::uint8_t { saturate, wrap };

struct MultiplyOptions {
  Values scale{};
  Rounding rounding = Rounding::half_even;
  Overflow overflow = Overflow::saturate;
  std::optional<DType> dtype{};
};

/// `a * b * scale`.
Tensor multiply(const Values& a, const Values& b, const MultiplyOptions& options = {},
                const Tensor& out = {});

struct DivideOptions {
  Values scale{};
  std::optional<DType> dtype{};
};

/// `a * scale / b`. Integers give float32; with an integer `dtype`, dividing by 0 gives 0.
Tensor divide(const Values& a, const Values& b, const DivideOptions& options = {},
              const Tensor& out = {});

Tensor abs(const Tensor& x, const ResultOptions& options = {}, const Tensor& out = {});
Tensor pow(const Values& x, const Values& power, const ResultOptions& options = {},
           const Tensor& out = {});

// These give float32 for integers.
Tensor sqrt(const Tensor& x, const ResultOptions& options = {}, const Tensor& out = {});
Tensor exp(const Tensor& x, const ResultOptions& options = {}, const Tensor& out = {});
Tensor log(const Tensor& x, const ResultOptions& options = {}, const Tensor& out = {});
Tensor sigmoid(const Tensor& x, const ResultOptions& options = {}, const Tensor& out = {});

Tensor bitwise_and(const Values& a, const Values& b, const Tensor& out = {});
Tensor bitwise_or(const Values& a, const Values& b, const Tensor& out = {});
Tensor bitwise_xor(const Values& a, const Values& b, const Tensor& out = {});
Tensor bitwise_not(const Tensor& x, const Tensor& out = {});

enum class Comparison : std::uint8_t { eq, ne, lt, le, gt, ge };

struct MaskOptions {
  /// bool, or uint8 for 255 and 0.
  DType dtype = DType::boolean;
};

Tensor compare(const Values& a, const Values& b, Comparison op, const MaskOptions& options = {},
               const Tensor& out = {});
/// Whether `lower <= x <= upper` in all of a pixel's channels.
Tensor in_range(const Tensor& x, const Values& lower, const Values& upper,
                const MaskOptions& options = {}, const Tensor& out = {});
/// `a` where `mask` is not zero, and `b` elsewhere.
Tensor select(const Tensor& mask, const Values& a, const Values& b,
              const ResultOptions& options = {}, const Tensor& out = {});
/// `a` over `b`, as opaque as `alpha` says. All are uint8.
Tensor composite(const Values& a, const Values& b, const Tensor& alpha, const Tensor& out = {});

enum class MagnitudeNorm : std::uint8_t { l2, l1 };

struct MagnitudeOptions {
  MagnitudeNorm norm = MagnitudeNorm::l2;
  std::optional<DType> dtype{};
};

/// The length of the vector (x, y).
Tensor magnitude(const Values& x, const Values& y, const MagnitudeOptions& options = {},
                 const Tensor& out = {});

struct PhaseOptions {
  bool angle_in_degrees = false;
  /// Whether opposite directions have different angles.
  bool is_signed = true;
  /// As uint8, a signed angle has 256 steps a turn, and an unsigned one is whole degrees.
  std::optional<DType> dtype{};
};

/// The angle of the vector (x, y).
Tensor phase(const Values& x, const Values& y, const PhaseOptions& options = {},
             const Tensor& out = {});

enum class ThresholdMode : std::uint8_t { binary, binary_inv, trunc, tozero, tozero_inv };

struct ThresholdOptions {
  ThresholdMode mode = ThresholdMode::binary;
};

/// Replaces elements by whether they are above `thresh`. Only the binary modes use `max_value`.
Tensor threshold(const Tensor& x, const Values& thresh, const Values& max_value = {},
                 const ThresholdOptions& options = {}, const Tensor& out = {});

/// `table[x]`. The table is (L), or (L, C) with one for each channel, or (N, L, C) for a batch.
Tensor lut(const Tensor& x, const Tensor& table, const Tensor& out = {});

}  // namespace foveal
