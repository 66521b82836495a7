#include <algorithm>
#include <cmath>

#include "cpu/rows.hpp"
#include "foveal/layout.hpp"
#include "ops/arguments.hpp"
#include "ops/moves.hpp"

namespace foveal {
namespace ops::pad {
namespace {

constexpr std::array<std::string_view, 5> kBorders{"constant", "replicate", "reflect", "reflect101",
                                                   "wrap"};

int margin(const Call& call, std::string_view name) {
  const std::int64_t pixels = call.integer(name);
  if (pixels < 0 || pixels > kMaxImageSide)
    fail("{} must be 0 to {}, got {}", name, kMaxImageSide, pixels);
  return static_cast<int>(pixels);
}

/// The bits of `number` as `dtype`: half to even, saturated.
std::uint32_t element_bits(double number, DType dtype) {
  if (dtype == DType::boolean) return number != 0 ? 1 : 0;
  const DType wide = is_float(dtype) ? DType::float32 : DType::int32;
  if (!is_float(dtype)) {
    if (std::isnan(number)) fail("value must be a number for {}, got {}", dtype, number);
    number = std::nearbyint(std::clamp(number, -0x1p31, 0x1p31 - 1));
  }
  std::array<std::uint32_t, kStageBlock> from{
      std::get<ConstantOp>(constant(number, wide)->op).bits[0]};
  std::array<std::uint32_t, kStageBlock> to{};
  const std::array<void*, 2> arrays{from.data(), to.data()};
  cpu::narrower(wide, dtype)(arrays.data(), arrays.data() + 1, kStageBlock);
  return to[0];
}

NodeRef build(const Call& call) {
  const Images x("x", call.tensor("x"));
  moves::Extend how{margin(call, "top"),   margin(call, "bottom"),        margin(call, "left"),
                    margin(call, "right"), call.choice<Border>("border"), {}};
  const Given& value = call["value"];
  const auto count = std::ssize(value.numbers);
  if (count != 1 && count != x.channels()) {
    fail("value must be one number, or one for each of {} channels, got {}", x.channels(),
         value.node ? describe(*value.node) : fmt::format("{} numbers", count));
  }
  for (int c = 0; c < x.channels(); ++c)
    how.value[c] = element_bits(item(value.numbers, c), x.node()->dtype);

  std::vector<Dims> shapes = x.node()->shapes;
  for (Dims& shape : shapes) {
    if (std::min(shape[1], shape[2]) < 1 || std::max(shape[1], shape[2]) > kMaxImageSide) {
      fail("each side of x must be 1 to {}, got {}x{}", kMaxImageSide, shape[2], shape[1]);
    }
    shape[1] += how.top + how.bottom;
    shape[2] += how.left + how.right;
  }
  return x.restore(moves::apply(how, {x.node()}, std::move(shapes)));
}

const Operator& definition() {
  static const PadOptions defaults;
  static const Operator op{"pad",
                           "Puts a border around each image, as OpenCV's copyMakeBorder does.\n\n"
                           "A border may be wider than the image. `value`, one number or one per "
                           "channel, fills the constant border.",
                           {{"x", Kind::tensor},
                            {"top", Kind::integer},
                            {"bottom", Kind::integer},
                            {"left", Kind::integer},
                            {"right", Kind::integer},
                            Parameter{"border", Kind::choice, kBorders}.optional(defaults.border),
                            Parameter{"value", Kind::values}.optional(defaults.value)},
                           build};
  return op;
}

const Listing kListing(definition);

}  // namespace
}  // namespace ops::pad

Tensor pad(const Tensor& x, Number top, Number bottom, Number left, Number right,
           const PadOptions& options, const Tensor& out) {
  return invoke(ops::pad::definition(),
                {x, top, bottom, left, right, options.border, options.value}, out);
}

}  // namespace foveal
