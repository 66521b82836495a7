#pragma once

#include <cstdint>

namespace foveal {

/// What lies outside an image. To the left of `abcd` are, in order: a value, `aaa`, `cba`, `dcb`
/// and `bcd`.
enum class Border : std::uint8_t { constant, replicate, reflect, reflect101, wrap };

}  // namespace foveal
