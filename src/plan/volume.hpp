// Patterns over four axes of any length, for tensors with many channels.
//
// Their sources have rank 4 or 0, and need not share a shape: result k of the program `before` is
// source k, at a position of its own. Element-wise steps and views fuse on both sides. Each operand
// is single elements, with a stride per axis. Patterns compute in float32, and round once to their
// result's type.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "cpu/pattern.hpp"
#include "gpu/kernels/volume/axes.h"
#include "gpu/pattern_launch.hpp"
#include "plan/pattern.hpp"

namespace foveal {
namespace volume {

/// Positions along an axis are exact in float32.
inline constexpr std::int64_t kMaxLength = 1 << 24;

/// Weighted sums over a window of each plane, with zeros around it. The sources are (N, C, H, W),
/// the weights (1, C, h, w) and the first term (1, C, 1, 1). Taps are added in row-major order,
/// each in one rounding.
struct Slide {
  static constexpr std::string_view kName = "slide";
  dialect::Taps y, x;
  /// The last step of the first source keeps zeros.
  bool keeps_zero = false;
};

/// Of equal elements the first counts, and NaN is greater than all.
enum class Greatest : std::uint8_t { value, position };

/// Along the last axis, of `length` elements: the greatest, or else each element's share of the sum
/// of 2^(rate * x).
struct Lines {
  static constexpr std::string_view kName = "lines";
  int length;
  std::optional<Greatest> greatest;
  float rate = 0;

  /// The order of sums is fixed, so that the bits depend on neither the device nor the layout. A
  /// line has parts, each with its own greatest element and its sum relative to that. Element i of
  /// a part goes into partial sum i % lanes(). Then the upper half of those is added to the lower,
  /// until one is left. The parts' sums, relative to the line's greatest, are added in the same
  /// way.
  int lanes() const;
  int part_length() const;
  int parts() const;
};

/// Each plane at another size. A spread result has the second source, a number, in its gaps.
struct Stretch {
  static constexpr std::string_view kName = "stretch";
  dialect::Scaling y, x;
  bool linear;
  int channels;
  /// Of the stretched channels, rounded to the source's type, keep only this.
  std::optional<Greatest> greatest{};

  bool spread() const { return x.period != 0; }
};

/// The windows of (N, C, H, W) as the last axis of (N, rows, columns, C * h * w). The second source
/// is a number for taps outside. A third, (N, 1, 1, 1), is one more element after each window.
struct Unfold {
  static constexpr std::string_view kName = "unfold";
  dialect::Taps y, x;
  int channels;
};

/// How many source positions lie under the windows of `count` results.
inline std::int64_t reach_of(const dialect::Taps& taps, std::int64_t count) {
  return (count - 1) * taps.stride + (taps.count - 1L) * taps.dilation + 1;
}

Dims strides_of(const Operand& operand);

/// The axis along which the elements lie closest, of those with several.
int inner_axis(const Operand& operand);

/// Which of the program's values one of its results needs.
std::vector<bool> values_behind(const Program& program, int result);

/// `shape`, with the first three axes joined into the third as far as all operands walk them so.
Dims join_positions(const Kernel& kernel, Dims shape);

}  // namespace volume

namespace cpu {
std::unique_ptr<Pattern> make_volume(const Kernel&, const Dims& shape, const volume::Slide&);
std::unique_ptr<Pattern> make_volume(const Kernel&, const Dims& shape, const volume::Lines&);
std::unique_ptr<Pattern> make_volume(const Kernel&, const Dims& shape, const volume::Stretch&);
std::unique_ptr<Pattern> make_volume(const Kernel&, const Dims& shape, const volume::Unfold&);
}  // namespace cpu

namespace gpu {
struct VolumeRequest {
  const Plan& plan;
  const Kernel& kernel;
  const Traits& traits;
  /// The result's.
  Dims shape;
};
PatternWork shape_volume(const VolumeRequest& request, const volume::Slide& how);
PatternWork shape_volume(const VolumeRequest& request, const volume::Lines& how);
PatternWork shape_volume(const VolumeRequest& request, const volume::Stretch& how);
PatternWork shape_volume(const VolumeRequest& request, const volume::Unfold& how);
}  // namespace gpu

namespace volume {

template <class How>
struct Walk final : Pattern {
  Walk(const How& own, const Dims& result) : how(own), shape(result) {}

  std::string_view name() const override { return How::kName; }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override {
    return cpu::make_volume(kernel, shape, how);
  }
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override {
    return gpu::shape_volume({plan, kernel, traits, shape}, how);
  }

  How how;
  Dims shape;
};

template <class How>
NodeRef apply(const How& how, std::vector<NodeRef> sources, DType dtype, const Dims& shape) {
  FusingOp op{std::make_shared<Walk<How>>(how, shape), static_cast<int>(sources.size()), true};
  return make_node({std::move(op), std::move(sources), dtype, {shape}});
}

/// What makes `node`, if that is this pattern.
template <class How>
const How* made_by(const Node& node) {
  const auto* op = std::get_if<FusingOp>(&node.op);
  const auto* walk = op ? dynamic_cast<const Walk<How>*>(op->pattern.get()) : nullptr;
  return walk ? &walk->how : nullptr;
}

}  // namespace volume
}  // namespace foveal
