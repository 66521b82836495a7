// The kernels of patterns other than map and resample.
#include <algorithm>

#include "core/fail.hpp"
#include "plan/locations.hpp"
#include "plan/loops.hpp"
#include "plan/lowering.hpp"
#include "plan/pattern.hpp"

namespace foveal {
namespace {

/// Whether a kernel that fuses `node` must find each image by itself.
bool reads_list(const Planner& planner, const Node& node, std::vector<const Node*>& seen) {
  if (node.shapes.size() > 1) return true;
  if (std::find(seen.begin(), seen.end(), &node) != seen.end()) return false;
  seen.push_back(&node);
  if (planner.find(node) || is_anchor(node)) return false;
  return std::any_of(node.inputs.begin(), node.inputs.end(),
                     [&](const NodeRef& input) { return reads_list(planner, *input, seen); });
}

/// Makes each image one row, if its rows are adjacent in every source.
void join_rows(Kernel& kernel) {
  for (std::size_t i = 0; i < kernel.extents.size(); ++i) {
    const Extent& size = kernel.extents[i];
    if (size.width * size.height > kMaxMapPositions) return;
    for (const Operand& source : kernel.before.inputs) {
      const Place& place = source.places[i];
      if (source.shift_x + source.shift_y != 0) return;
      if (size.height > 1 && place.row != place.step * size.width) return;
    }
  }
  for (Extent& size : kernel.extents) size = {size.width * size.height, 1};
  for (Operand& source : kernel.before.inputs) {
    for (Place& place : source.places) place.row = 0;
  }
}

}  // namespace

std::vector<Kernel> lower_pattern(Planner& planner, const Node& call,
                                  std::span<const Location> tables,
                                  std::span<const Location> results) {
  const auto& op = std::get<PatternOp>(call.op);
  if (op.results.front()->shape()[0] == 0) return {};
  const auto by_image = [](const Location& location) { return location.items.size() > 1; };
  std::vector<const Node*> seen;
  const bool ragged =
      op.results.front()->shape()[0] > 1 &&
      (reads_list(planner, call, seen) || std::any_of(results.begin(), results.end(), by_image));

  Kernel kernel = lower_sources(planner, call, ragged);
  if (op.pattern->joins_rows()) join_rows(kernel);
  const auto operand = [&](const Node& node, const Location& location) {
    return op.pattern->takes_arrays() ? array_operand(node, location, ragged ? kernel.batch : 1)
                                      : image_operand(node, location, ragged);
  };
  for (std::size_t k = 0; k < tables.size(); ++k) {
    kernel.after.inputs.push_back(operand(*call.inputs[op.sources + k], tables[k]));
  }
  for (std::size_t k = 0; k < results.size(); ++k) {
    kernel.outputs.push_back(operand(*op.results[k], results[k]));
  }
  if (ragged && kernel.batch > kMaxKernelBatch)
    fail("a list has at most {} images", kMaxKernelBatch);
  std::vector<Kernel> kernels;
  split_to_limits(std::move(kernel), kernels);
  return kernels;
}

}  // namespace foveal
