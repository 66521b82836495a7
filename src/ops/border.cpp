#include "ops/border.hpp"

#include <algorithm>
#include <cmath>

#include "cpu/rows.hpp"

namespace foveal::ops {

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

std::array<std::uint32_t, 4> border_value(const Call& call, const Node& x) {
  const std::int64_t channels = x.shape()[3];
  std::array<std::uint32_t, 4> bits{};
  const Given& value = call["value"];
  const auto count = std::ssize(value.numbers);
  if (count != 1 && count != channels) {
    fail("value must be one number, or one for each of {} channels, got {}", channels,
         value.node ? describe(*value.node) : fmt::format("{} numbers", count));
  }
  for (int c = 0; c < channels; ++c) bits[c] = element_bits(item(value.numbers, c), x.dtype);
  return bits;
}

}  // namespace foveal::ops
