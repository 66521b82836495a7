// Checks that the warps and pyramids share.
#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>
#include <vector>

#include "ops/arguments.hpp"

namespace foveal::ops {

/// The parameter `x`, of a type that can be sampled, with sides from 1 to `longest`.
inline Images sampled_source(const Call& call, std::int64_t longest) {
  Images x("x", call.tensor("x"));
  require_type(
      "the type of x", x.node()->dtype,
      std::array{DType::uint8, DType::uint16, DType::int16, DType::float16, DType::float32});
  for (const Dims& shape : x.node()->shapes) {
    if (std::min(shape[1], shape[2]) < 1 || std::max(shape[1], shape[2]) > longest)
      fail("each side of x must be 1 to {} pixels, got {}x{}", longest, shape[2], shape[1]);
  }
  return x;
}

/// A side of the result: none, one, or one for each image of the list `x`.
inline std::vector<std::int64_t> lengths_of(const Call& call, std::string_view name,
                                            const Node& x) {
  const Given& given = call[name];
  const std::int64_t count = std::ssize(given.numbers);
  if (given.node || (count > 1 && (count != x.shape()[0] || !x.list)))
    fail("{} must be one number from the host, or one for each image of a list", name);
  std::vector<std::int64_t> lengths;
  for (const double length : given.numbers) {
    if (length != std::floor(length) || length < 1 || length > kMaxImageSide)
      fail("{} must be a whole number from 1 to {}, got {}", name, kMaxImageSide, length);
    lengths.push_back(static_cast<std::int64_t>(length));
  }
  return lengths;
}

}  // namespace foveal::ops
