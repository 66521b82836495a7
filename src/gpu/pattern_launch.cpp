#include "gpu/pattern_launch.hpp"

#include <algorithm>

namespace foveal::gpu {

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
  reserve_descriptors(kernel, shape);
  return shape;
}

}  // namespace foveal::gpu
