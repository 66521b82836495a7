// Launch shapes of the patterns in plan/volume.hpp.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "plan/volume.hpp"

namespace foveal::gpu {
namespace {

using dialect::Division;
using volume::inner_axis;
using volume::strides_of;

// Measured on an H100.
/// Threads walk fewer rows until each compute unit has this many of them.
constexpr std::int64_t kThreadsPerUnit = 2048;
/// The longest side of a window whose weights a thread keeps.
constexpr int kMaxKeptTaps = 7;
/// The most elements of a line that a thread keeps.
constexpr int kMaxKeptElements = 32;

/// The axis of each digit of a thread's number, from the lowest.
using Order = std::array<int, 4>;

/// Puts a launch together. See kernels/volume/volume.h.
class Launch {
 public:
  explicit Launch(const VolumeRequest& request) : request_(request), kernel_(request.kernel) {
    Kernel::for_each_operand(kernel_, [&](const Operand& one) { operands_.push_back(&one); });
    packed_.resize(operands_.size());
  }

  /// The operands that a source reads.
  std::vector<int> operands_of(int source) const {
    std::vector<int> found;
    const std::vector<bool> needed = volume::values_behind(kernel_.before, source);
    for (std::size_t i = 0; i < needed.size(); ++i) {
      const Value& value = kernel_.before.values[i];
      if (needed[i] && value.kind == Value::Kind::load) found.push_back(value.index);
    }
    return found;
  }
  const Operand& operand(int i) const { return *operands_[i]; }
  int operand_count() const { return static_cast<int>(operands_.size()); }

  /// Makes runs lie along the channels if those are innermost in the output, and else along rows.
  /// They get the greatest length up to `most` that divides `length` and keeps the output aligned.
  void choose_runs(int axis, int most, std::int64_t length) {
    run = axis;
    const Operand& output = kernel_.outputs.front();
    const int size = size_of(output.type);
    span = strides_of(output)[axis] == size ? most : 1;
    while (span > 1 && (length % span != 0 || alignment(output) < std::min(span * size, 16)))
      span /= 2;
  }

  /// The power of two, up to 16, that the start of each row of runs is a multiple of.
  int alignment(const Operand& one, unsigned ignored_axes = 0) const {
    std::int64_t bits = request_.plan.buffers[one.buffer].misalignment | one.places[0].offset | 16;
    for (int axis = 0; axis < 4; ++axis) {
      const std::int64_t stride = strides_of(one)[axis];
      const bool dense = axis == run && stride == size_of(one.type);
      if (!dense && (ignored_axes >> axis & 1) == 0) bits |= stride;
    }
    return static_cast<int>(bits & -bits);
  }

  void mark_packed(int i) { packed_[i] = true; }

  template <class T>
  void define(std::string_view name, const T& value) {
    options_ += fmt::format("#define {} {}\n", name, value);
  }
  void define(std::string_view name, bool value) { define(name, value ? 1 : 0); }

  /// Neighbouring threads take neighbouring memory in the output.
  Order memory_order() const {
    if (run == 1) return {1, 3, 2, 0};
    const Dims strides = strides_of(kernel_.outputs.front());
    const bool planes_inside = strides[1] != 0 && std::abs(strides[1]) < std::abs(strides[2]);
    return planes_inside ? Order{3, 1, 2, 0} : Order{3, 2, 1, 0};
  }

  /// How many of the `counts[2]` rows a thread walks.
  int rows_for(const Dims& counts, int least, int most) const {
    const std::int64_t wanted =
        counts.product() / (kThreadsPerUnit * request_.traits.compute_units);
    const std::int64_t rows = std::clamp<std::int64_t>(wanted, least, most);
    return static_cast<int>(divide_up(counts[2], divide_up(counts[2], rows)));
  }

  /// For `counts` threads along the axes.
  Division divide(const Dims& counts, const Order& order, int rows) {
    if (counts.product() > std::numeric_limits<int>::max() - kThreads) {
      fail("this tensor is too large for one GPU kernel; pass its batch in parts");
    }
    Division division{{}, static_cast<std::uint32_t>(counts.product()), rows};
    for (int i = 0; i < 3; ++i) {
      const dialect::Tiling tiling = tiling_of({}, counts[order[i]]);
      division.bases[i] = {static_cast<std::uint32_t>(tiling.columns), tiling.reciprocal,
                           tiling.shift};
    }
    define("ORDER", fmt::format("0x{}{}{}{}", order[3], order[2], order[1], order[0]));
    return division;
  }

  /// Each of the work's `threads` is `team` threads of the launch.
  template <class Work>
  PatternWork finish(std::string entry, std::vector<std::string_view> files, const Work& work,
                     int team = 1) {
    PatternWork result;
    result.shape.span = span;
    result.shape.tilings.resize(1);
    std::vector<int> parameters;
    for (const Operand* one : operands_) {
      parameters.push_back(static_cast<int>(one->plane));
      parameters.push_back(static_cast<int>(one->plane >> 32));
    }
    for (const int word : std::bit_cast<std::array<int, sizeof(Work) / 4>>(work))
      parameters.push_back(word);
    describe_operands(result.shape.alignments);
    files.insert(files.begin(), {"kernels/volume/axes.h", "kernels/volume/volume.h"});
    result.launches.push_back({std::move(entry), std::move(files), options_,
                               divide_up(work.division.threads, threads / team),
                               std::move(parameters)});
    result.launches.back().threads = threads;
    return result;
  }

  static bool is_steady(const Operand& one) {
    return one.places[0].row == 0 && one.places[0].step == 0;
  }

  int run = 3;
  int span = 1;
  int threads = kThreads;
  /// Whether threads stay in their channels, and so read steady operands once.
  bool keeps_steady = false;

 private:
  void describe_operands(std::vector<int>& alignments) {
    const std::vector<int> streams = operands_of(0);
    std::string accesses;
    bool near = true;
    for (int i = 0; i < operand_count(); ++i) {
      const Operand& one = operand(i);
      const int size = size_of(one.type);
      const std::int64_t stride = strides_of(one)[run];
      const int access = packed_[i] ? 3 : stride == size ? 0 : stride == 0 ? 1 : 2;
      const bool is_input = i < operand_count() - std::ssize(kernel_.outputs);
      const bool steady = keeps_steady && is_input && is_steady(one);
      const bool stream = !steady && std::count(streams.begin(), streams.end(), i) != 0;
      accesses = fmt::format("{:x}{}", access + (steady ? 4 : 0) + (stream ? 8 : 0), accesses);
      for (int axis = 1; axis < 4; ++axis) near = near && std::in_range<int>(strides_of(one)[axis]);
      const int vector = std::min(span * size, 16);
      const bool words =
          vector >= 4 && (packed_[i] || (stride == size && alignment(one) >= vector));
      alignments.push_back(alignment(one) < size ? 1 : words ? vector : size);
    }
    if (accesses.size() > 16) fail("one step has too many operands for a kernel");
    define("ACCESSES", fmt::format("0x{}UL", accesses));
    std::string types;
    for (const int source : kernel_.before.results)
      types = fmt::format("{}{}", static_cast<int>(kernel_.before.values[source].type), types);
    define("SOURCE_TYPES", "0x" + types);
    define("RUN", run);
    define("STRIDE", near ? "int" : "i64");
  }

  const VolumeRequest& request_;
  const Kernel& kernel_;
  std::vector<const Operand*> operands_;
  std::vector<bool> packed_;
  std::string options_;
};

int plane_run(const VolumeRequest& request) {
  return inner_axis(request.kernel.outputs.front()) == 1 ? 1 : 3;
}

/// The elements of a vector, in the wider of the first source and the output.
int vector_elements(const Kernel& kernel) {
  int size = size_of(kernel.outputs.front().type);
  if (!kernel.before.inputs.empty()) size = std::max(size, size_of(kernel.before.inputs[0].type));
  return std::min(16 / size, 8);
}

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

}  // namespace

PatternWork shape_volume(const VolumeRequest& request, const volume::Slide& how) {
  Launch launch(request);
  launch.keeps_steady = true;
  launch.run = plane_run(request);
  Dims counts = request.shape;
  if (std::max(how.x.count, how.y.count) > kMaxKeptTaps) {
    const Division division = launch.divide(counts, launch.memory_order(), 1);
    return launch.finish("slide_any", {"kernels/volume/slide_any.h"},
                         dialect::WindowWork{division, how.y, how.x, 0});
  }

  launch.threads = 128;
  const int taps = how.x.count * how.y.count;
  const bool joins_columns = how.x.dilation == 1;
  int columns = 1;
  if (launch.run == 1) {
    launch.choose_runs(1, taps <= 9 ? 4 : taps <= 25 ? 2 : 1, counts[1]);
    if (joins_columns) columns = how.x.stride == 1 ? 2 : 1;
  } else if (joins_columns && how.x.before < how.x.count) {
    const int most = std::min(vector_elements(request.kernel), taps <= 9 ? 8 : 4);
    launch.choose_runs(3, most, how.x.source | how.x.result);
    columns = launch.span > 1 ? launch.span : 1;
  }
  if (launch.run == 1) counts[1] /= launch.span;
  counts[3] = divide_up(counts[3], columns);
  const int gap = how.y.dilation;
  counts[2] = divide_up(counts[2], gap);
  const bool overlaps = how.y.count > how.y.stride;
  const int rows = launch.rows_for(counts, overlaps ? 7 : 4, overlaps ? 28 : 8);
  counts[2] = divide_up(counts[2], rows) * gap;

  // Loads from outside give zeros, which need no mask if the steps before keep them.
  const Program& before = request.kernel.before;
  const bool plain = before.values[before.results[0]].kind == Value::Kind::load ||
                     (how.keeps_zero && before.steps.size() == 1);
  launch.define("KEEPS_ZERO", plain && !Launch::is_steady(before.inputs.front()));
  launch.define("PACKED_WEIGHTS", pack_weights(launch, how));
  launch.define("TAPS_X", how.x.count);
  launch.define("TAPS_Y", how.y.count);
  launch.define("STRIDE_X", how.x.stride);
  launch.define("STRIDE_Y", how.y.stride);
  launch.define("LEFT", launch.run == 3 && launch.span > 1 ? how.x.before : 0);
  launch.define("COLUMNS", columns);
  launch.define("AHEAD", 3 * how.y.stride);
  const Division division = launch.divide(counts, launch.memory_order(), rows);
  return launch.finish("slide", {"kernels/volume/slide.h"},
                       dialect::WindowWork{division, how.y, how.x, 0});
}

PatternWork shape_volume(const VolumeRequest& request, const volume::Lines& how) {
  Launch launch(request);
  const int team = how.lanes();
  launch.threads = std::max(256, team);
  const int each = static_cast<int>(round_up(divide_up(how.length, team), 4));
  const int keep = each <= kMaxKeptElements ? each : 0;
  Dims counts = volume::join_positions(request.kernel, request.shape);
  counts[3] = 1;

  // Eight threads of a team take a whole sector of memory between them.
  const std::vector<int> sources = launch.operands_of(0);
  const bool adjacent = !sources.empty() && inner_axis(launch.operand(sources.front())) == 3;
  const bool can_stage = 1 && team < 8 && how.length > 1 && counts[0] * counts[1] == 1;
  const bool stage_source = can_stage && adjacent;
  const bool stage_result =
      can_stage && !how.greatest && inner_axis(request.kernel.outputs.front()) == 3;
  for (int i = 0; (stage_source || stage_result) && i < launch.operand_count(); ++i) {
    const Place& place = launch.operand(i).places[0];
    const int size = size_of(launch.operand(i).type);
    if (place.step == size && place.row == 1L * size * how.length) launch.mark_packed(i);
  }
  launch.define("TEAM", team);
  launch.define("KEEP", keep);
  launch.define("ADJACENT", adjacent);
  launch.define("STAGE_SOURCE", stage_source);
  launch.define("STAGE_RESULT", stage_result);
  launch.define("SHARES", !how.greatest);
  launch.define("POSITION", how.greatest == volume::Greatest::position);
  const auto reciprocal = static_cast<std::uint32_t>(divide_up(1L << 32, how.length));
  const Division division = launch.divide(counts, {3, 2, 1, 0}, 1);
  return launch.finish(
      "lines", {"kernels/volume/scalars.h", "kernels/volume/decay.h", "kernels/volume/lines.h"},
      dialect::LineWork{division, how.length, reciprocal, how.rate}, team);
}

PatternWork shape_volume(const VolumeRequest& request, const volume::Stretch& how) {
  Launch launch(request);
  launch.threads = 256;
  Dims counts = request.shape;
  int rows = 0;
  if (how.greatest) {
    const int shared = how.y.result >= 6L * how.y.source   ? 8
                       : how.y.result >= 3L * how.y.source ? 4
                                                           : 2;
    launch.define("POSITION", how.greatest == volume::Greatest::position);
    launch.define("ROWS", shared);
    rows = launch.rows_for(counts, 4, 32);
  } else {
    const int axis = plane_run(request);
    const int most = std::min(16 / size_of(request.kernel.outputs.front().type), 8);
    launch.keeps_steady = true;
    launch.choose_runs(axis, most, counts[axis]);
    counts[axis] /= launch.span;
    rows = launch.rows_for(counts, 2, 8);
  }
  counts[2] = divide_up(counts[2], rows);
  launch.define("LINEAR", how.linear);
  launch.define("SPREAD", how.spread());
  const Division division = launch.divide(counts, launch.memory_order(), rows);
  return launch.finish("stretch", {"kernels/volume/stretch.h"},
                       dialect::StretchWork{division, how.y, how.x, how.channels});
}

PatternWork shape_volume(const VolumeRequest& request, const volume::Unfold& how) {
  Launch launch(request);
  Dims counts = request.shape;
  launch.choose_runs(3, 4 / size_of(request.kernel.outputs.front().type), counts[3]);
  counts[3] /= launch.span;
  const int rows = launch.rows_for(counts, 4, 32);
  counts[2] = divide_up(counts[2], rows);
  const Division division = launch.divide(counts, {3, 2, 1, 0}, rows);
  return launch.finish("unfold", {"kernels/volume/unfold.h"},
                       dialect::WindowWork{division, how.y, how.x, how.channels});
}

}  // namespace foveal::gpu
