#include "plan/plan.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "plan/pattern.hpp"

namespace foveal {
namespace {

std::string buffer_name(const Plan& plan, int buffer) {
  if (buffer == plan.scratch_buffer()) return "scratch";
  if (buffer == plan.constant_buffer()) return "constants";
  return buffer < plan.input_count ? fmt::format("input {}", buffer)
                                   : fmt::format("output {}", buffer - plan.input_count);
}

/// Such as "input 0 (uint8 x1, uint8 x2)".
std::string list_operands(const Plan& plan, const std::vector<const Operand*>& operands) {
  std::vector<std::string> buffers;
  for (int buffer = 0; buffer < std::ssize(plan.buffers); ++buffer) {
    std::vector<std::string> planes;
    for (const Operand* operand : operands) {
      if (operand->buffer != buffer) continue;
      planes.push_back(fmt::format("{} x{}", operand->type, operand->channels));
    }
    if (planes.empty()) continue;
    buffers.push_back(fmt::format("{} ({})", buffer_name(plan, buffer), fmt::join(planes, ", ")));
  }
  return fmt::to_string(fmt::join(buffers, ", "));
}

std::string describe_work(const Kernel& kernel) {
  constexpr std::array kWeightings{"nearest", "centred",  "linear", "exact linear", "cover",
                                   "cubic",   "lanczos4", "area",   "whole area",   "halving",
                                   "box",     "triangle", "keys",   "lanczos3"};
  const Extent& size = kernel.extents.front();
  if (!kernel.resampling) {
    const std::string_view name = kernel.pattern ? kernel.pattern->name() : "map";
    if (kernel.ragged) return fmt::format("{} over {} images of mixed sizes", name, kernel.batch);
    return fmt::format("{} over {} x {} x {}", name, kernel.batch, size.height, size.width);
  }
  const Resampling& resampling = *kernel.resampling;
  const std::string sizes = kernel.ragged || resampling.boxes
                                ? "mixed sizes"
                                : fmt::format("{}x{} to {}x{}", resampling.x[0].source,
                                              resampling.y[0].source, size.width, size.height);
  return fmt::format("resample ({}), {} x {}", kWeightings[static_cast<int>(resampling.weighting)],
                     kernel.batch, sizes);
}

}  // namespace

bool Operand::is_dense() const {
  return std::ranges::all_of(places, [&](const Place& one) { return one.step == pixel_bytes(); });
}

int Program::input_holding(std::span<const int> wanted) const {
  const int index = values[wanted.front()].index;
  for (int c = 0; c < std::ssize(wanted); ++c) {
    const Value& value = values[wanted[c]];
    if (value.kind != Value::Kind::load || value.index != index || value.channel != c) return -1;
  }
  const Operand& input = inputs[index];
  return input.channels == std::ssize(wanted) && input.shift_x == 0 && input.is_dense() ? index
                                                                                        : -1;
}

bool Kernel::reads_plainly() const {
  return before.inputs.size() == 1 && before.inputs[0].shift_y == 0 && !before.results.empty() &&
         before.input_holding(before.results) == 0;
}

bool Kernel::writes_plainly() const {
  if (outputs.size() != samples.size()) return false;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k].channels != samples[k].channels || !outputs[k].is_dense()) return false;
  }
  for (int c = 0; c < std::ssize(after.results); ++c) {
    const Value& value = after.values[after.results[c]];
    if (value.kind != Value::Kind::sample || value.channel != c) return false;
  }
  return true;
}

bool Plan::ragged() const {
  return std::any_of(kernels.begin(), kernels.end(), [](const Kernel& k) { return k.ragged; });
}

bool Plan::allows_in_place(int input) const {
  if (kernels.size() != 1) return false;
  const Kernel& kernel = kernels.front();
  if (kernel.resampling || kernel.pattern || kernel.ragged || kernel.outputs.size() != 1)
    return false;
  const Operand& output = kernel.outputs.front();
  return std::all_of(
      kernel.after.inputs.begin(), kernel.after.inputs.end(), [&](const Operand& in) {
        return in.buffer != input || (in.places == output.places && in.shift_x + in.shift_y == 0 &&
                                      in.pixel_bytes() == output.pixel_bytes());
      });
}

std::vector<const Operand*> Kernel::operands() const {
  std::vector<const Operand*> all;
  for_each_operand(*this, [&](const Operand& operand) { all.push_back(&operand); });
  return all;
}

Extent Kernel::largest() const {
  Extent most{0, 0};
  for (const Extent& size : extents)
    most = {std::max(most.width, size.width), std::max(most.height, size.height)};
  return most;
}

PlanSummary summarize(const Plan& plan) {
  const std::size_t count = plan.kernels.size();
  std::string text = fmt::format("{} kernel{}, {} bytes of scratch", count, count == 1 ? "" : "s",
                                 plan.scratch_bytes);
  for (std::size_t i = 0; i < count; ++i) {
    const Kernel& kernel = plan.kernels[i];
    const std::vector<const Operand*> operands = kernel.operands();
    const auto outputs = operands.end() - std::ssize(kernel.outputs);
    text += fmt::format(
        "\n  {}. {}\n     runs   {}\n     reads  {}\n     writes {}", i + 1, describe_work(kernel),
        kernel.origins.empty() ? "a copy" : fmt::to_string(fmt::join(kernel.origins, " > ")),
        list_operands(plan, {operands.begin(), outputs}),
        list_operands(plan, {outputs, operands.end()}));
  }
  return {static_cast<int>(count), plan.scratch_bytes, text};
}

}  // namespace foveal
