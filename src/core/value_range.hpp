// The least and greatest of some values.
#pragma once

#include <cmath>

#include "foveal/dtype.hpp"

namespace foveal {

struct ValueRange {
  double low;
  double high;
  bool operator==(const ValueRange&) const = default;
};

/// Of an integer type, or bool.
inline ValueRange range_of(DType type) {
  if (type == DType::boolean) return {0, 1};
  const double count = std::ldexp(1.0, 8 * size_of(type));
  if (type == DType::uint8 || type == DType::uint16) return {0, count - 1};
  return {-count / 2, count / 2 - 1};
}

}  // namespace foveal
