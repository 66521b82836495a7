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

LaunchShape fusing_shape(const Plan& plan, const Kernel& kernel, int source_span, int span) {
  LaunchShape shape;
  shape.span = span;
  const std::span inputs = kernel.after.inputs;
  align(plan, kernel.before.inputs, source_span, true, shape.alignments);
  align(plan, inputs.first(kernel.tables), 1, true, shape.alignments);
  align(plan, inputs.subspan(kernel.tables), span, true, shape.alignments);
  shape.aligned = align(plan, kernel.outputs, span, true, shape.alignments);
  reserve_descriptors(kernel, shape);
  return shape;
}

SpanRange span_range(std::span<const Operand> operands) {
  SpanRange range{word_span(operands), 16};
  for (const Operand& operand : operands) {
    while (range.most * operand.pixel_bytes() > 64) range.most /= 2;
  }
  return range;
}

SpanRange result_spans(const Kernel& kernel) {
  const SpanRange inputs = span_range(std::span(kernel.after.inputs).subspan(kernel.tables));
  const SpanRange outputs = span_range(kernel.outputs);
  return {std::max(inputs.least, outputs.least), std::min(inputs.most, outputs.most)};
}

}  // namespace foveal::gpu
