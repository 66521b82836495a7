// Patterns other than map and resample. A new one is new files only:
//
// 1. Derive from Pattern, with whatever numbers it needs as members.
// 2. In the operator's build function, call apply_pattern().
// 3. on_cpu() returns a cpu::Pattern. cpu/source_rows.hpp runs the fused inputs along a row, and
//    Memory::seek() finds the other operands.
// 4. on_gpu() names a file in gpu/kernels and its launches; see gpu/pattern_launch.hpp.
//
// In the Kernel that these two get:
//   before        gives each channel of each source, in order, at any position of `extents`;
//   after.inputs  are the tables, and `outputs` the results, an operand each, with adjacent
//                 channels and aligned elements, at any pitch and step. `after` has no values or
//                 steps;
//   extents       are the sources' sizes or, with no source, the first result's. They may be empty,
//                 and each side is at most 2^30;
//   batch         is at most kMaxKernelBatch, so a long batch is several kernels.
// No result overlaps a source or a table.
//
// A pattern with one result that it makes position by position should use apply_fusing() instead,
// so that element-wise steps and changes of layout fuse after it too. It then hands its `samples`
// to the program `after`, through gpu/kernels/result_span.h and cpu/after_rows.hpp, at each
// position of `result_extents`. The first `tables` of `after.inputs` are its own.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "plan/graph.hpp"
#include "plan/plan.hpp"

namespace foveal {
struct Address;
namespace cpu {
class Pattern;
}
namespace gpu {
struct Traits;
struct PatternWork;
}  // namespace gpu

class Pattern {
 public:
  virtual ~Pattern() = default;

  /// For the printed plan.
  virtual std::string_view name() const = 0;
  /// Whether it may walk an image whose rows are adjacent in memory as one long row.
  virtual bool joins_rows() const { return false; }
  /// Whether its operands are arrays, of any shape and strides: see array_operand().
  virtual bool takes_arrays() const { return false; }
  /// A pattern that gives this one's results and then those of `other`, from one read of
  /// the same sources. Null if there is none.
  virtual std::shared_ptr<const Pattern> beside(const Pattern& /*other*/) const { return nullptr; }
  /// If its result is the colours of a mosaic: the column and row, in a cell, of the first channel.
  virtual std::optional<std::array<int, 2>> mosaic_cell() const { return std::nullopt; }
  /// If it can read a mosaic in place: about how many source pixels it reads for each that it
  /// makes.
  virtual std::optional<int> reads_per_pixel() const { return std::nullopt; }
  /// The kernel, which owns this pattern, outlives the result.
  virtual std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const = 0;
  virtual gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                                  const gpu::Traits& traits) const = 0;
};

/// The words from Operator::live_words, whose host addresses follow those of the plan's buffers.
std::span<const std::uint32_t> live_words(const Plan& plan, std::span<const Address> addresses,
                                          int slot);
/// Up to this many live words reach a GPU with the launch. More are uploaded by each call.
inline constexpr std::size_t kMaxLiveParameters = 16;

/// A result's type, which may have 64 bits, and its shape, or each image's if it is a list.
struct PatternResult {
  DType dtype;
  std::vector<Dims> shapes;
  bool list = false;
};

/// The nodes of `results`. All shapes are (N, H, W, C), with one N and at most 4 channels.
///
/// Element-wise steps and views fuse into the `sources`, which share H and W. The `tables` are read
/// from memory. A result that nothing reads serves as scratch. A result goes straight to the
/// caller's tensor through views that only rename axes, such as Images::restore() and permute().
std::vector<NodeRef> apply_pattern(std::shared_ptr<const Pattern> pattern,
                                   std::vector<NodeRef> sources, const std::vector<NodeRef>& tables,
                                   const std::vector<PatternResult>& results);

/// The same for one result, of up to 32 bits, that later steps fuse into. It needs a source.
NodeRef apply_fusing(std::shared_ptr<const Pattern> pattern, std::vector<NodeRef> sources,
                     const std::vector<NodeRef>& tables, PatternResult result);

/// The pattern that gives the results of `so_far`, whose first is the node `first`, and then that
/// of `next`; or null. Both nodes come from apply_fusing().
std::shared_ptr<const Pattern> pair_patterns(const Pattern& so_far, const Node& first,
                                             const Node& next);

/// The same for two PatternOp nodes: one that has the results of both, or null.
NodeRef pair_calls(const Node& first, const Node& second);

}  // namespace foveal
