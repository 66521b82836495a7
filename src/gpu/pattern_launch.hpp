// What a Pattern (plan/pattern.hpp) asks a GPU to run.
//
// Its kernel files follow kernels/memory.h and kernels/frame.h. A kernel is
// `KERNEL void entry(KERNEL_PARAMETERS) { OPEN_FRAME ... }`, on a grid of `groups` x images, and
// has:
//   read_source(), or EACH_SOURCE(LOAD_SPAN), EACH_SOURCE(GET_SPAN_PIXEL) and before(), which give
//     SAMPLES channels; those of the first source have SAMPLE_TYPE;
//   frame.views[FIRST_INPUT + k] in INPUT_FORMAT_k for table k, and frame.views[FIRST_OUTPUT + k]
//     in OUTPUT_FORMAT_k for result k. A 64-bit element is two INT32 channels;
//   frame.tiling, IMAGE, and the launch's `arguments.parameters`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gpu/launch_shape.hpp"

namespace foveal::gpu {

struct PatternLaunch {
  std::string entry;
  /// Paths under src/gpu.
  std::vector<std::string_view> files;
  /// Lines of #define. Each distinct text is compiled, so sizes and values go in `parameters`.
  std::string options;
  std::int64_t groups = 0;
  std::vector<int> parameters;
};

struct PatternWork {
  /// Its `groups` is unused. Quads of `tables` past the descriptors start as zeros, and keep what
  /// kernels write to them from one call to the next.
  LaunchShape shape;
  std::vector<PatternLaunch> launches;
};

/// The span, alignments and tilings of a map that reads the kernel's sources and, if
/// `writes_spans`, writes its first result. Other operands are aligned for single pixels. A pattern
/// may change any of it.
LaunchShape span_shape(const Plan& plan, const Kernel& kernel, const Traits& traits,
                       bool writes_spans = false);

}  // namespace foveal::gpu
