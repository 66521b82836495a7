#pragma once

#include <cstdio>
#include <exception>

namespace foveal::cli {

inline void report(const std::exception& error) {
  std::fprintf(stderr, "foveal: %s\n", error.what());
}

}  // namespace foveal::cli
