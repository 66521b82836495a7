#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace foveal {

enum class DType : std::uint8_t {
  uint8,
  int8,
  uint16,
  int16,
  int32,
  float16,
  bfloat16,
  float32,
  boolean,
  int64,
  uint64,
  float64,
};

/// NumPy's names, in the order of DType.
inline constexpr std::array<std::string_view, 12> kDTypeNames{
    "uint8",    "int8",    "uint16", "int16", "int32",  "float16",
    "bfloat16", "float32", "bool",   "int64", "uint64", "float64"};

constexpr std::string_view to_string(DType type) {
  return kDTypeNames[static_cast<std::size_t>(type)];
}

/// Bytes per element.
constexpr int size_of(DType type) {
  constexpr std::array<int, 12> kSizes{1, 1, 2, 2, 4, 2, 2, 4, 1, 8, 8, 8};
  return kSizes[static_cast<std::size_t>(type)];
}

constexpr bool is_float(DType type) {
  return type == DType::float16 || type == DType::bfloat16 || type == DType::float32 ||
         type == DType::float64;
}

}  // namespace foveal
