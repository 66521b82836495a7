#include <numbers>

#include "foveal/elementwise.hpp"
#include "ops/elementwise/operands.hpp"
#include "ops/math.hpp"

namespace foveal {
namespace ops::polar {
namespace {

constexpr std::array<std::string_view, 2> kNorms{"l2", "l1"};

struct Length {
  static constexpr std::string_view kName = "length";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float y) {
    return sqrt(fma(x, x, y * y));
  }
};

/// The nearest integer, which a float's root misses when it is close to a tie.
struct RoundedLength {
  static constexpr std::string_view kName = "rounded_length";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Int x, Int y) {
    const Int n = round_to_int(Length::apply<Int, Float>(to_float(x), to_float(y)));
    // The squares may wrap, but their difference is small.
    const Int excess = x * x + y * y - n * n;
    const Int step = select(n < excess, 1, select((0 < n) & (excess + n < 1), -1, 0));
    return select(n < (1 << 22), n + step, n);
  }
};

template <bool kFloat>
struct BlockLength {
  static constexpr std::string_view kName = kFloat ? "block_length_float" : "block_length_int";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float, class T = Either<kFloat, Int, Float>>
  FOVEAL_FORMULA T apply(T x, T y) {
    if constexpr (kFloat) {
      return math::absolute(x) + math::absolute(y);
    } else {
      const Int a = max(x, 0 - x);
      const Int b = max(y, 0 - y);
      return select((a | b | (a + b)) < 0, math::kIntMax, a + b);
    }
  }
};

/// `period`, which negative angles gain, and `unit` are in and per eighths of a turn.
struct Angle {
  static constexpr std::string_view kName = "angle";
  static constexpr int kPixelInputs = 2;
  static constexpr bool kNumbersOnly = true;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Float apply(Float x, Float y, Float period, Float unit) {
    const Float acute = math::acute_angle(x, y);
    const Float upper = select(x < 0.0F, 4.0F - acute, acute);
    const Float angle = select(y < 0.0F, period - upper, upper);
    return select(angle == 8.0F, 0.0F, angle) * unit;
  }
};

struct AngleByte {
  static constexpr std::string_view kName = "angle_byte";
  static constexpr int kPixelInputs = 1;
  static constexpr bool kNumbersOnly = true;
  static constexpr bool kWideOnly = true;
  template <class Int, class Float>
  FOVEAL_FORMULA Int apply(Float angle, Int is_signed) {
    return select(is_signed == 0, truncate(select(0.0F < angle, angle, 0.0F)),
                  round_to_int(angle) & 255);
  }
};

NodeRef build_magnitude(const Call& call) {
  const Operands operands(call, {"x", "y"});
  const DType dtype = operands.real_type();
  const bool floats = operands.needs_floats(dtype);
  if (call.choice<MagnitudeNorm>("norm") == MagnitudeNorm::l1)
    return operands.apply(either<BlockLength>(floats), dtype);
  return operands.apply(floats ? formula<Length>() : formula<RoundedLength>(), dtype);
}

NodeRef build_phase(const Call& call) {
  const Operands operands(call, {"x", "y"});
  const DType dtype = operands.real_type();
  require_type("dtype", dtype,
               std::array{DType::float32, DType::float16, DType::bfloat16, DType::uint8});
  const bool is_signed = call.flag("signed");
  const bool degrees = call.flag("angle_in_degrees");
  const auto angle = [&](double turn, DType type) {
    return operands.apply(
        formula<Angle>(), type,
        {constant(is_signed ? 8 : 4, DType::float32), constant(turn / 8, DType::float32)});
  };
  if (dtype != DType::uint8) return angle(degrees ? 360 : 2 * std::numbers::pi, dtype);
  if (is_signed && degrees)
    fail("360 degrees do not fit uint8; leave out angle_in_degrees for 256 steps a turn");
  return apply(formula<AngleByte>(),
               {angle(is_signed ? 256 : 360, DType::float32), integer(is_signed)}, dtype)[0];
}

const Operator& magnitude_definition() {
  static const Operator op{
      "magnitude",
      "The length of the vector `(x, y)`. Integers give float32, unless `dtype` is given.",
      {{"x", Kind::operand},
       {"y", Kind::operand},
       Parameter{"norm", Kind::choice, kNorms}.optional(MagnitudeOptions().norm),
       dtype_parameter()},
      build_magnitude};
  return op;
}

const Operator& phase_definition() {
  static const PhaseOptions defaults;
  static const Operator op{
      "phase",
      "The angle of the vector `(x, y)`: 0 to a turn, or with `signed=False` to half a "
      "turn.\n\nWith `dtype='uint8'` a signed angle has 256 steps a turn, and an unsigned one is "
      "whole degrees.",
      {{"x", Kind::operand},
       {"y", Kind::operand},
       Parameter{"angle_in_degrees", Kind::flag}.optional(defaults.angle_in_degrees),
       Parameter{"signed", Kind::flag}.optional(defaults.is_signed),
       dtype_parameter()},
      build_phase};
  return op;
}

const std::array kListings{Listing(magnitude_definition), Listing(phase_definition)};

}  // namespace
}  // namespace ops::polar

Tensor magnitude(const Values& x, const Values& y, const MagnitudeOptions& options,
                 const Tensor& out) {
  return invoke(ops::polar::magnitude_definition(), {x, y, options.norm, options.dtype}, out);
}

Tensor phase(const Values& x, const Values& y, const PhaseOptions& options, const Tensor& out) {
  return invoke(ops::polar::phase_definition(),
                {x, y, options.angle_in_degrees, options.is_signed, options.dtype}, out);
}

}  // namespace foveal
