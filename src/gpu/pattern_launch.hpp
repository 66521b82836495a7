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

#include <span>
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
  /// Of a work-group. More than kThreads need Traits::large_groups.
  int threads = kThreads;
  /// The text of formulas that its files call.
  std::vector<const std::string*> formulas{};
  /// Programs of samples alone. Number k is `u32 program_k(const u32* samples)`.
  std::vector<Program> programs{};
  /// If not 0, it has a LARGE_ARENA of so many bytes: see Traits.
  int large_arena_bytes = 0;
};

struct PatternWork {
  /// Its `groups` is unused. Quads of `tables` past the descriptors start as zeros, and keep what
  /// kernels write to them from one call to the next.
  LaunchShape shape;
  std::vector<PatternLaunch> launches;
  /// Words for the tables, from quad `shape.descriptor_quads` on. The tables grow to hold them.
  std::vector<std::uint32_t> constants{};
  /// If set, up to kMaxLiveParameters live words replace each launch's first parameters. More
  /// replace the first constants.
  int live_slot = -1;
  /// If set, kernels get just these operands, each with a buffer of its own, and no generated text.
  std::vector<Operand> arrays{};
};

/// The span, alignments and tilings of a map that reads the kernel's sources and, if
/// `writes_spans`, writes its first result. Other operands are aligned for single pixels. A pattern
/// may change any of it.
LaunchShape span_shape(const Plan& plan, const Kernel& kernel, const Traits& traits,
                       bool writes_spans = false);

/// For a pattern that steps fuse after: the alignments with which it reads `source_span` pixels and
/// writes `span` at a time, from multiples of those; 1 stands for single pixels. A span must fill
/// whole words, and at most 64 bytes, in each operand: see result_spans(). It has no tilings yet.
LaunchShape fusing_shape(const Plan& plan, const Kernel& kernel, int source_span, int span);

/// The shortest and the longest span, powers of two up to 16, that `operands` allow.
struct SpanRange {
  int least, most;
};
SpanRange span_range(std::span<const Operand> operands);
/// That of the program `after` and the outputs.
SpanRange result_spans(const Kernel& kernel);

}  // namespace foveal::gpu
