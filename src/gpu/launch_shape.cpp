#include "gpu/launch_shape.hpp"

#include <algorithm>
#include <bit>

#include "core/arithmetic.hpp"

namespace foveal::gpu {
namespace {

using dialect::Tiling;

// Measured on an H100.
/// Neighbouring threads' stores interleave poorly once a span is longer than this.
constexpr int kMapSpanBytes = 32;
/// What a thread loads from the rows of a stack.
constexpr int kStackBytes = 64;
constexpr int kMaxStackedSpans = 8;

constexpr int kVectorBytes = 16;

int unit_of(std::int64_t bytes) {
  return static_cast<int>(std::min<std::int64_t>(bytes & -bytes, kVectorBytes));
}

int span_bytes(const Operand& operand, int span) {
  return span * operand.pixel_bytes() >> operand.shift_x;
}

/// Whether several steps need nothing but numbers and inputs that are the same all along a row. One
/// costs less than a stack.
bool has_steps_per_row(const Program& program) {
  const auto is_still = [&](int index) {
    const Value& value = program.values[index];
    return value.kind == Value::Kind::uniform ||
           (value.kind == Value::Kind::load &&
            stepping_of(program.inputs[value.index]) == Stepping::still);
  };
  std::vector<bool> still(program.values.size());
  int steps = 0;
  for (const Step& step : program.steps) {
    const auto stays = [&](int index) { return still[index] || is_still(index); };
    if (step.formula == nullptr || !std::ranges::all_of(step.inputs, stays)) continue;
    for (const int result : step.results) still[result] = true;
    ++steps;
  }
  return steps > 1;
}

/// Whether a stack's spans lie in different rows. See kernels/map_stack.h.
bool stacks_rows(const Kernel& kernel) {
  const auto serves_all_rows = [](const Operand& input) {
    return input.places[0].row == 0 && stepping_of(input) == Stepping::dense;
  };
  return kernel.extents[0].height >= kLanes &&
         std::ranges::any_of(kernel.after.inputs, serves_all_rows);
}

/// How many spans a thread of a map takes.
int stacked_spans(const Kernel& kernel, const LaunchShape& shape) {
  const Extent& size = kernel.extents.front();
  const auto is_periodic = [](const Uniform& uniform) { return uniform.period != 1; };
  if (kernel.after.steps.empty() || kernel.ragged || !shape.aligned ||
      size.width % shape.span != 0 ||
      std::any_of(kernel.uniforms.begin(), kernel.uniforms.end(), is_periodic)) {
    return 1;
  }
  for (const Operand& output : kernel.outputs) {
    if (stepping_of(output) != Stepping::dense) return 1;
  }
  const bool rows = stacks_rows(kernel);
  int moving_bytes = 0;
  for (const Operand& input : kernel.after.inputs) {
    if ((rows ? input.places[0].row : input.places[0].step) != 0)
      moving_bytes += span_bytes(input, shape.span);
  }
  const int spans = std::clamp(kStackBytes / std::max(moving_bytes, 1), 1, kMaxStackedSpans);
  const bool long_rows = size.width >= 1L * kLanes * shape.span * spans;
  return rows || (long_rows && has_steps_per_row(kernel.after)) ? spans : 1;
}

void set_span(const Plan& plan, const Kernel& kernel, int span, LaunchShape& shape) {
  const std::vector<Operand>& inputs = kernel.after.inputs;
  shape.span = span;
  shape.alignments.clear();
  std::vector<int> outputs;
  shape.aligned = align(plan, kernel.outputs, shape.span, true, outputs);
  align(plan, inputs, shape.span, shape.aligned, shape.alignments);
  shape.alignments.insert(shape.alignments.end(), outputs.begin(), outputs.end());
  shape.spans = stacked_spans(kernel, shape);
}

void shape_map(const Plan& plan, const Kernel& kernel, LaunchShape& shape) {
  const int span = vector_span(kernel.after.inputs, kernel.outputs, kMapSpanBytes);
  // A stack gains more than half a span loses.
  if (!kernel.ragged && kernel.extents[0].width % span == span / 2 &&
      span > std::max(word_span(kernel.after.inputs), word_span(kernel.outputs))) {
    set_span(plan, kernel, span / 2, shape);
  }
  if (shape.spans == 1) set_span(plan, kernel, span, shape);

  const int rows = shape.spans > 1 && stacks_rows(kernel) ? shape.spans : 1;
  for (const Extent& size : kernel.extents) {
    const std::int64_t columns = divide_up(size.width / shape.span, shape.spans / rows);
    Tiling& tiling = shape.tilings.emplace_back(tiling_of(size, columns));
    if (!shape.aligned || size.width % shape.span != 0) {
      tiling.edge_groups = static_cast<int>(divide_up(size.height, kThreads / (2 * shape.span)));
    }
    shape.groups =
        std::max(shape.groups,
                 tiling.edge_groups + divide_up(columns * divide_up(size.height, rows), kThreads));
  }
}

}  // namespace

int word_span(std::span<const Operand> operands) {
  int span = 1;
  for (const Operand& operand : operands) {
    while (span_bytes(operand, span) % 4 != 0 || span <= operand.shift_x) span *= 2;
  }
  return span;
}

int vector_span(std::span<const Operand> inputs, std::span<const Operand> outputs, int most_bytes) {
  int span = kVectorBytes;
  for (const auto operands : {inputs, outputs}) {
    for (const Operand& operand : operands) {
      span = std::min(
          span, most_bytes / static_cast<int>(std::bit_ceil<unsigned>(operand.pixel_bytes())));
      if (stepping_of(operand) == Stepping::still) continue;
      span = std::min(span, kVectorBytes / unit_of(operand.pixel_bytes()));
    }
  }
  return std::max({span, word_span(inputs), word_span(outputs)});
}

bool align(const Plan& plan, std::span<const Operand> operands, int pixels, bool allowed,
           std::vector<int>& alignments) {
  std::vector<int> found;
  const auto wanted = [&](const Operand& operand) {
    const bool spans = pixels > 1 && stepping_of(operand) == Stepping::dense;
    return unit_of(spans ? span_bytes(operand, pixels) : operand.pixel_bytes());
  };
  for (const Operand& operand : operands) {
    for (const Place& place : operand.places)
      allowed = allowed && (pixels == 1 || place.phase_x == 0);
    found.push_back(row_alignment(plan, operand));
    allowed = allowed && found.back() >= wanted(operand);
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const int size = size_of(operands[i].type);
    alignments.push_back(allowed ? wanted(operands[i]) : found[i] >= size ? size : 1);
  }
  return allowed;
}

Tiling tiling_of(const Extent& size, std::int64_t columns) {
  Tiling tiling{};
  tiling.width = static_cast<int>(size.width);
  tiling.height = static_cast<int>(size.height);
  tiling.columns = static_cast<int>(std::max<std::int64_t>(columns, 1));
  // Exact for every index below 2^31: index / columns = (index * (2^32 + reciprocal)) >> (32 +
  // shift).
  tiling.shift = static_cast<int>(std::bit_width<unsigned>(tiling.columns - 1));
  tiling.reciprocal = static_cast<std::uint32_t>(
      (((std::uint64_t{1} << tiling.shift) - tiling.columns) << 32) / tiling.columns + 1);
  return tiling;
}

Stepping stepping_of(const Operand& operand) {
  if (operand.mosaic) return Stepping::mosaic;
  const auto all_step = [&](std::int64_t bytes) {
    return std::all_of(operand.places.begin(), operand.places.end(),
                       [&](const Place& place) { return place.step == bytes; });
  };
  if (all_step(operand.pixel_bytes())) return Stepping::dense;
  return all_step(0) ? Stepping::still : Stepping::strided;
}

int row_alignment(const Plan& plan, const Operand& operand) {
  std::int64_t bits = plan.buffers[operand.buffer].misalignment | kVectorBytes;
  const bool strided = stepping_of(operand) == Stepping::strided;
  for (const Place& place : operand.places) {
    bits |= place.offset | place.batch | place.row | (strided ? place.step : 0);
  }
  return unit_of(bits);
}

void reserve_descriptors(const Kernel& kernel, LaunchShape& shape) {
  if (!kernel.ragged) return;
  std::size_t bytes = sizeof(Tiling);
  Kernel::for_each_operand(kernel, [&](const Operand& /*operand*/) { bytes += sizeof(Place); });
  shape.descriptor_quads =
      divide_up(kernel.batch * static_cast<std::int64_t>(bytes), sizeof(dialect::Quad));
  shape.table_quads = shape.descriptor_quads;
}

LaunchShape choose_launch_shape(const Plan& plan, const Kernel& kernel, const Traits& /*traits*/) {
  LaunchShape shape;
  reserve_descriptors(kernel, shape);
  shape_map(plan, kernel, shape);
  return shape;
}

}  // namespace foveal::gpu
