// Messages go to the standard error, since the standard output may carry video.
#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <string>
#include <system_error>

namespace foveal::cli {

/// A line that cannot be written does not stop the work.
template <class... Args>
void say(fmt::format_string<Args...> line, Args&&... args) {
  std::fputs((fmt::format(line, std::forward<Args>(args)...) + '\n').c_str(), stderr);
}

inline void report(const std::exception& error) {
  std::fprintf(stderr, "foveal: %s\n", error.what());
}

/// What errno says.
inline std::string last_error() { return std::generic_category().message(errno); }

/// "1 file", "2 files".
inline std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace foveal::cli
