// The parameters `border` and `value`, for the operators that read outside an image.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "foveal/border.hpp"
#include "plan/operator.hpp"

namespace foveal::ops {

inline constexpr std::array<std::string_view, 5> kBorders{"constant", "replicate", "reflect",
                                                          "reflect101", "wrap"};

/// The bits of `number` as `dtype`: half to even, saturated.
std::uint32_t element_bits(double number, DType dtype);

/// The bits of `value` for each channel of `x`, which is (N, H, W, C).
std::array<std::uint32_t, 4> border_value(const Call& call, const Node& x);

}  // namespace foveal::ops
