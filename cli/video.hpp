// Raw video, as ffmpeg's `-f rawvideo` writes and reads it: packed frames, with nothing between.
#pragma once

#include <string>
#include <string_view>

#include "run.hpp"
#include "workers.hpp"

namespace foveal::cli {

/// ffmpeg's names for those that foveal takes.
std::string pixel_format_names();

/// Room for one frame. `size` is such as "1920x1080".
Tensor new_frame(const std::string& size, std::string_view pixel_format);

/// From the standard input to the standard output, in order. False if a signal stopped it.
bool run_on_video(const RunOptions& options, Workers& workers);

}  // namespace foveal::cli
