#pragma once

#include <string>

namespace foveal::cli {

struct DemoOptions {
  /// Empty for the drawn scene.
  std::string input;
  /// Empty for the fastest.
  std::string device;
  std::string output = "out";
};

/// False if it had to skip a file that it could not read.
bool run_demo(const DemoOptions& options);

}  // namespace foveal::cli
