// Launch shapes of the slide pattern.
#include <optional>

#include "gpu/volume/launch.hpp"

namespace foveal::gpu {
namespace volumes {
namespace {

// Measured on an H100.
/// The longest side of a window whose weights a thread keeps.
constexpr int kMaxKeptTaps = 7;
constexpr int kAnyRows = 4;
constexpr int kSlideThreads = 128;
/// What a thread of the staged kernel makes. Odd widths spread over the banks of local memory.
constexpr std::array kStagedColumns{7, 5, 3};
constexpr int kStagedRows = 7;
constexpr int kFewStagedRows = 5;
/// Of each of a work-group's two tiles, and more for the rows around those of its source.
constexpr int kStagedBytes = 13 << 10;
constexpr int kStagedSpareBytes = 768;
/// How far ahead it asks for its source.
constexpr int kStagedLeadBytes = 9 << 20;
/// It does so if there are this many times more work-groups than local memory has room for.
constexpr double kStagedWaves = 1.5;
constexpr int kUnitLocalBytes = 220 << 10;

/// Has a thread load its channels' weights as one piece, if they lie so.
bool pack_weights(Launch& launch, const volume::Slide& how) {
  if (launch.run != 1 || launch.span == 1) return false;
  std::vector<int> moving = launch.operands_of(1);
  std::erase_if(moving, [&](int i) { return Launch::is_steady(launch.operand(i)); });
  const std::vector<int> samples = launch.operands_of(0);
  for (const int i : moving) {
    const Operand& weights = launch.operand(i);
    const std::int64_t size = size_of(weights.type);
    const Dims packed{0, size * how.x.count * how.y.count, size * how.x.count, size};
    if (strides_of(weights) != packed || launch.span * size < 4 ||
        launch.alignment(weights, 0b1110) < std::min<std::int64_t>(launch.span * size, 16) ||
        std::count(samples.begin(), samples.end(), i) != 0) {
      return false;
    }
  }
  for (const int i : moving) launch.mark_packed(i);
  return !moving.empty();
}

/// What the walks of both kernels need.
void define_walk(Launch& launch, const Kernel& kernel, const volume::Slide& how, int columns,
                 bool staged) {
  // Loads from outside give zeros, which need no mask if the steps before keep them.
  const Program& before = kernel.before;
  const bool plain = before.values[before.results[0]].kind == Value::Kind::load ||
                     (how.keeps_zero && before.steps.size() == 1);
  launch.define("KEEPS_ZERO", plain && !Launch::is_steady(before.inputs.front()));
  launch.define("PACKED_WEIGHTS", pack_weights(launch, how));
  launch.define("TAPS_X", how.x.count);
  launch.define("TAPS_Y", how.y.count);
  launch.define("STRIDE_X", how.x.stride);
  launch.define("STRIDE_Y", how.y.stride);
  launch.define("DILATED", how.x.dilation * how.y.dilation != 1);
  launch.define("COLUMNS", columns);
  const bool whole = how.x.dilation == 1 && how.x.before < how.x.count &&
                     how.x.result % columns == 0 && how.x.result * how.x.stride <= how.x.source;
  launch.define("WHOLE", whole);
  launch.define("STAGED", staged);
  launch.define("PAIRED", staged && whole && how.x.stride == 2 &&
                              size_of(launch.operand(0).type) == 2 &&
                              launch.alignment(launch.operand(0)) >= 4);
  launch.define("LEFT", whole || (launch.run == 3 && launch.span > 1) ? how.x.before : 0);
}

/// Whether each window has a row in the source.
bool stays_near(const dialect::Taps& y) {
  return y.before < y.count && (y.result - 1) * y.stride - y.before < y.source;
}

/// Has the steps after a window read its source from local memory too, if they read it at all.
void define_echo(Launch& launch, const Kernel& kernel, const volume::Slide& how) {
  const auto keeps_places = [](const dialect::Taps& taps) {
    return taps.stride == 1 && taps.source == taps.result && taps.before < taps.count;
  };
  const Operand& source = launch.operand(0);
  const auto echo = std::ranges::find_if(kernel.after.inputs, [&](const Operand& input) {
    return input.buffer == source.buffer && input.type == source.type &&
           input.places == source.places && input.plane == source.plane;
  });
  if (echo != kernel.after.inputs.end() && keeps_places(how.x) && keeps_places(how.y))
    launch.define("ECHO", std::ssize(kernel.before.inputs) + (echo - kernel.after.inputs.begin()));
}

std::optional<PatternWork> shape_staged(const VolumeRequest& request, const volume::Slide& how) {
  Launch launch(request);
  launch.keeps_steady = true;
  const Kernel& kernel = request.kernel;
  const Dims& shape = request.shape;
  std::vector<int> moving = launch.operands_of(0);
  std::erase_if(moving, [&](int i) { return Launch::is_steady(launch.operand(i)); });
  if (moving != std::vector{0} || kernel.outputs.size() != 1 ||
      how.x.dilation * how.y.dilation != 1 || how.x.stride * how.y.stride > 4 || shape[2] == 1 ||
      !stays_near(how.y) ||
      !launch.is_packed(launch.operand(0), {shape[0], shape[1], how.y.source, how.x.source}) ||
      !launch.is_packed(kernel.outputs[0], shape)) {
    return std::nullopt;
  }
  const int source_size = size_of(launch.operand(0).type);
  const int result_size = size_of(kernel.outputs[0].type);
  const auto cost = [&](int columns) { return divide_up(shape[3], columns) * (columns + 1); };
  const int columns = *std::ranges::min_element(kStagedColumns, {}, cost);
  const std::int64_t across = divide_up(shape[3], columns);
  const bool few = shape[0] * shape[1] * divide_up(shape[2], kStagedRows) * across <
                   request.traits.compute_units * kThreadsPerUnit / 6;
  const int most_rows = few ? kFewStagedRows : kStagedRows;
  const int most_outputs = kStagedColumns[0] * most_rows;
  const int each_source = most_outputs * source_size * how.x.stride * how.y.stride;
  launch.threads = std::clamp<int>(
      std::bit_floor<unsigned>(kStagedBytes / std::max(each_source, most_outputs * result_size)),
      32, kSlideThreads);
  const int result_capacity = launch.threads * most_outputs * result_size;
  const int capacity = std::min(launch.threads * each_source + kStagedSpareBytes,
                                request.traits.local_bytes - result_capacity - 256);

  // A band is the rows of one thread. Take fewer bands until they fit.
  const std::int64_t rows = divide_up(shape[2], divide_up(shape[2], most_rows));
  std::int64_t bands = launch.threads / across;
  const auto fits = [&] {
    const std::int64_t each = divide_up(shape[2], rows);
    const std::int64_t skipped =
        std::max<std::int64_t>(how.y.source - each * rows * how.y.stride, 0);
    const std::int64_t source_rows =
        std::min(bands * rows * how.y.stride + divide_up(bands, each) * skipped + how.y.count,
                 (divide_up(bands - 1, each) + 1) * how.y.source);
    return source_rows * how.x.source * source_size <= capacity &&
           bands * rows * shape[3] * result_size <= result_capacity;
  };
  while (bands > 0 && !fits()) --bands;
  if (2 * bands * across < launch.threads) return std::nullopt;

  define_walk(launch, kernel, how, columns, true);
  define_echo(launch, kernel, how);
  launch.define_pieces();
  launch.define("SOURCE_QUADS", capacity / 16 + 1);
  launch.define("RESULT_QUADS", result_capacity / 16 + 2);
  const auto members = static_cast<int>(bands * across);
  Division division = launch.divide({shape[0], shape[1], divide_up(shape[2], rows), across},
                                    {3, 2, 1, 0}, static_cast<int>(rows));
  division.lead = launch.lead({shape[0], shape[1], how.y.source, how.x.source},
                              divide_up(division.threads, members), kStagedLeadBytes);
  // Work-groups that run at once load in order, so the first can compute while the last still wait.
  // Fetching for one another would have them all wait until the end.
  const int wave = request.traits.compute_units * (kUnitLocalBytes / (capacity + result_capacity));
  if (division.lead.groups < kStagedWaves * wave) division.lead.groups = 0;
  return launch.finish(
      "slide_staged",
      {"kernels/volume/pieces.h", "kernels/volume/slide.h", "kernels/volume/slide_staged.h"},
      dialect::WindowWork{division, how.y, how.x, 0, members}, members);
}

PatternWork shape_direct(const VolumeRequest& request, const volume::Slide& how) {
  Launch launch(request);
  launch.keeps_steady = true;
  launch.run = plane_run(request);
  Dims counts = request.shape;
  if (std::max(how.x.count, how.y.count) > kMaxKeptTaps) {
    counts[2] = divide_up(counts[2], kAnyRows);
    launch.define("ROWS", kAnyRows);
    const Division division = launch.divide(counts, launch.memory_order(), kAnyRows);
    return launch.finish("slide_any", {"kernels/volume/slide_any.h"},
                         dialect::WindowWork{division, how.y, how.x, 0, 0});
  }

  launch.threads = launch.run == 1 ? kSlideThreads / 2 : kThreads;
  const int taps = how.x.count * how.y.count;
  const bool joins_columns = how.x.dilation == 1;
  int columns = 1;
  if (launch.run == 1) {
    launch.choose_runs(1, taps <= 9 ? 4 : taps <= 25 ? 2 : 1, counts[1]);
    // With short runs, a second column splits the stores for little gain in a small window.
    if (joins_columns && how.x.stride == 1 && (launch.span == 4 || taps > 9)) columns = 2;
    counts[1] /= launch.span;
  } else if (joins_columns && how.x.before < how.x.count) {
    const int most = std::min(16 / size_of(request.kernel.outputs[0].type), taps <= 9 ? 8 : 4);
    launch.choose_runs(3, most, how.x.source | how.x.result);
    columns = launch.span;
  }
  counts[3] = divide_up(counts[3], columns);
  const int gap = how.y.dilation;
  counts[2] = divide_up(counts[2], gap);
  const bool overlaps = how.y.count > how.y.stride;
  const int rows = overlaps
                       ? launch.rows_for(counts, 4, launch.run == 1 && counts[2] <= 28 ? 28 : 16,
                                         kThreadsPerUnit / 5)
                       : launch.rows_for(counts, 4, 8);
  counts[2] = divide_up(counts[2], rows) * gap;

  define_walk(launch, request.kernel, how, columns, false);
  launch.define("AHEAD", overlaps ? 3 : 0);
  const Division division = launch.divide(counts, launch.memory_order(), rows);
  return launch.finish("slide", {"kernels/volume/slide.h"},
                       dialect::WindowWork{division, how.y, how.x, 0, 0});
}

}  // namespace
}  // namespace volumes

PatternWork shape_volume(const VolumeRequest& request, const volume::Slide& how) {
  const bool small = std::max(how.x.count, how.y.count) <= volumes::kMaxKeptTaps;
  // A window of one row reads each element once, which long, aligned rows need no staging for.
  const bool streams = how.y.count == 1 && how.x.source % 4 == 0 && how.x.source >= 16;
  auto staged = small && !streams ? volumes::shape_staged(request, how) : std::nullopt;
  return staged ? std::move(*staged) : volumes::shape_direct(request, how);
}

}  // namespace foveal::gpu
