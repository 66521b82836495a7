// What the launch shapes of the patterns in plan/volume.hpp share.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "gpu/kernels/volume/work.h"
#include "plan/volume.hpp"

namespace foveal::gpu::volumes {

using dialect::Division;
using volume::inner_axis;
using volume::strides_of;

// Measured on an H100.
/// Threads walk fewer rows until each compute unit has this many of them.
inline constexpr std::int64_t kThreadsPerUnit = 2048;

/// The axis of each digit of a thread's number, from the lowest.
using Order = std::array<int, 4>;

inline dialect::Divisor divisor_of(std::int64_t value) {
  const dialect::Tiling tiling = tiling_of({}, value);
  return {static_cast<std::uint32_t>(tiling.columns), tiling.reciprocal, tiling.shift};
}

/// Puts a launch together. See kernels/volume/volume.h.
class Launch {
 public:
  explicit Launch(const VolumeRequest& request) : request_(request), kernel_(request.kernel) {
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

  /// Whether the operand has `shape` without gaps, in aligned elements.
  bool is_packed(const Operand& one, const Dims& shape) const {
    std::int64_t bytes = size_of(one.type);
    for (int axis = 3; axis >= 0; bytes *= shape[axis--]) {
      if (shape[axis] != 1 && strides_of(one)[axis] != bytes) return false;
    }
    return alignment(one) >= size_of(one.type);
  }

  /// For kernels/volume/pieces.h.
  void define_pieces() {
    define("TILED_SOURCE", static_cast<int>(operand(0).type));
    define("TILED_RESULT", static_cast<int>(kernel_.outputs.front().type));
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
  int rows_for(const Dims& counts, int least, int most,
               std::int64_t unit_threads = kThreadsPerUnit) const {
    const std::int64_t wanted = counts.product() / (unit_threads * request_.traits.compute_units);
    const std::int64_t rows = std::clamp<std::int64_t>(wanted, least, most);
    return static_cast<int>(divide_up(counts[2], divide_up(counts[2], rows)));
  }

  /// For `counts` threads along the axes.
  Division divide(const Dims& counts, const Order& order, int rows) {
    if (counts.product() > std::numeric_limits<int>::max() - kThreads) {
      fail("this tensor is too large for one GPU kernel; pass its batch in parts");
    }
    Division division{{}, static_cast<std::uint32_t>(counts.product()), rows, {}};
    for (int i = 0; i < 3; ++i) division.bases[i] = divisor_of(counts[order[i]]);
    define("ORDER", fmt::format("0x{}{}{}{}", order[3], order[2], order[1], order[0]));
    return division;
  }

  /// For a first source of `shape` that all `groups` read in equal shares. They read and write
  /// `bytes` between asking for a share and using it; much more would push it out of the cache.
  dialect::Lead lead(const Dims& shape, std::int64_t groups, std::int64_t bytes) const {
    const std::vector<int> sources = operands_of(0);
    if (sources.empty() || sources.front() != 0 || groups == 0) return {};
    const Dims strides = strides_of(operand(0));
    const std::int64_t total = shape.product() * size_of(operand(0).type);
    std::int64_t reach = size_of(operand(0).type);
    for (int axis = 0; axis < 4; ++axis) {
      if (strides[axis] < 0) return {};
      reach += (shape[axis] - 1) * strides[axis];
    }
    const std::int64_t share = total / groups;
    const std::int64_t written = request_.shape.product() * size_of(kernel_.outputs[0].type);
    const std::int64_t later = bytes / divide_up(total + written, groups);
    if (reach != total || share == 0 || later == 0) return {};
    return {static_cast<int>(share), static_cast<int>(groups), static_cast<int>(later)};
  }

  /// A work-group takes `members` of the work's threads; by default, one for each of its own.
  template <class Work>
  PatternWork finish(std::string entry, std::vector<std::string_view> files, const Work& work,
                     int members = 0) {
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
    files.insert(files.begin(), {"kernels/local.h", "kernels/volume/axes.h",
                                 "kernels/volume/work.h", "kernels/volume/volume.h"});
    result.launches.push_back({std::move(entry), std::move(files), options_,
                               divide_up(work.division.threads, members == 0 ? threads : members),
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
  std::vector<const Operand*> operands_ = kernel_.operands();
  std::vector<bool> packed_;
  std::string options_;
};

inline int plane_run(const VolumeRequest& request) {
  return inner_axis(request.kernel.outputs.front()) == 1 ? 1 : 3;
}

}  // namespace foveal::gpu::volumes
