// foveal run and foveal ops.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "foveal/io.hpp"

namespace foveal::cli {

/// In place of a file, it stands for raw video on the standard input or output.
inline constexpr std::string_view kPipe = "-";

struct RunOptions {
  /// Its text, or a saved file.
  std::string pipeline;
  std::vector<std::string> inputs;
  std::string output;
  /// None means the fastest.
  std::vector<std::string> devices;
  std::optional<int> threads;
  bool explain = false;

  // For files.
  /// An extension, with or without its dot.
  std::string format;
  ReadMode mode = ReadMode::unchanged;
  std::optional<int> quality;
  bool resume = false;

  // For raw video.
  std::string size;
  std::string pixel_format = "rgb24";
};

/// False unless all of the input was done.
bool run_pipeline(const RunOptions& options);

/// Lists all operators briefly, or the named ones in full.
void print_operators(const std::vector<std::string>& names);

}  // namespace foveal::cli
