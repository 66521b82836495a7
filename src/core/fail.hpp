// Throwing errors with formatted messages.
#pragma once

#include <fmt/ranges.h>

#include <utility>

#include "foveal/dims.hpp"
#include "foveal/dtype.hpp"
#include "foveal/error.hpp"

namespace foveal {

template <class E = InvalidArgument, class... Args>
[[noreturn, gnu::cold]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw E(fmt::format(message, std::forward<Args>(args)...));
}

struct FormatAsString {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <class T>
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};

}  // namespace foveal

template <>
struct fmt::formatter<foveal::Dims> : foveal::FormatAsString {};
template <>
struct fmt::formatter<foveal::DType> : foveal::FormatAsString {};
