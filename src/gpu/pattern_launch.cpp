#include "gpu/pattern_launch.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"

namespace foveal::gpu {

int row_alignment(const Plan& plan, const Operand& operand) {
  std::int64_t bits = plan.buffers[operand.buffer].misalignment | sizeof(dialect::Quad);
  const bool strided = stepping_of(operand) == Stepping::strided;
  for (const Place& place : operand.places) {
    bits |= place.offset | place.batch | place.row | (strided ? place.step : 0);
  }
  return static_cast<int>(bits & -bits);
}

LaunchShape span_shape(const Plan& plan, const Kernel& kernel, const Traits& traits,
                       bool writes_spans) {
  Kernel map;
  map.after.inputs = kernel.before.inputs;
  if (writes_spans) map.outputs = {kernel.outputs.front()};
  map.batch = kernel.batch;
  map.extents = kernel.extents;
  LaunchShape shape = choose_launch_shape(plan, map, traits);

  const std::vector<int> of_spans = shape.alignments;
  shape.alignments.resize(kernel.before.inputs.size());
  for (const auto* operands : {&kernel.after.inputs, &kernel.outputs}) {
    for (const Operand& operand : *operands) {
      const int bytes = operand.pixel_bytes();
      const bool spans = writes_spans && &operand == &kernel.outputs.front();
      shape.alignments.push_back(spans ? of_spans.back()
                                       : std::min(row_alignment(plan, operand), bytes & -bytes));
    }
  }
  if (kernel.ragged) {
    const auto bytes = sizeof(dialect::Tiling) + shape.alignments.size() * sizeof(Place);
    shape.descriptor_quads =
        divide_up(kernel.batch * static_cast<std::int64_t>(bytes), sizeof(dialect::Quad));
    shape.table_quads = shape.descriptor_quads;
  }
  return shape;
}

}  // namespace foveal::gpu
