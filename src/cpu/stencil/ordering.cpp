#include "cpu/stencil/ordering.hpp"

#include <algorithm>

namespace foveal::cpu {
namespace {

/// Whether all the program's results came from `formula`, whose inputs now take their places.
bool drop_last(Program& program, const Formula* formula) {
  Program rest = program;
  for (int& result : rest.results) {
    const auto step = std::ranges::find_if(program.steps, [&](const Step& one) {
      return one.formula == formula && one.results[0] == result;
    });
    if (step == program.steps.end()) return false;
    result = step->inputs[0];
  }
  const auto is_read = [&](int value) {
    return std::ranges::any_of(program.steps, [&](const Step& step) {
      return std::ranges::count(step.inputs, value) != 0;
    });
  };
  std::erase_if(rest.steps, [&](const Step& step) {
    return step.formula == formula && !is_read(step.results[0]);
  });
  program = std::move(rest);
  return true;
}

/// Whether all its samples went to `formula`, whose results they now are.
bool drop_first(Program& program, const Formula* formula) {
  const auto is_sample = [&](int value) {
    return program.values[value].kind == Value::Kind::sample;
  };
  if (std::ranges::any_of(program.results, is_sample)) return false;
  Program rest = program;
  rest.steps.clear();
  for (const Step& step : program.steps) {
    if (std::ranges::none_of(step.inputs, is_sample)) {
      rest.steps.push_back(step);
      continue;
    }
    if (step.formula != formula) return false;
    const int channel = program.values[step.inputs[0]].channel;
    rest.values[step.results[0]] = {Value::Kind::sample, DType::float32, 0, channel};
    rest.values[step.inputs[0]].kind = Value::Kind::computed;
  }
  program = std::move(rest);
  return true;
}

}  // namespace

OrderedKernel take_over_ordering(Kernel kernel, const stencil::Chain& chain) {
  const Formula* to = chain.filters.front().to_ordered;
  const Formula* from = chain.filters.back().from_ordered;
  const bool reads = to && drop_last(kernel.before, to);
  const bool writes = from && (!chain.sibling || chain.sibling->from_ordered == from) &&
                      drop_first(kernel.after, from);
  for (Operand& sample : kernel.samples) {
    if (writes) sample.type = DType::float32;
  }
  return {std::move(kernel), reads, writes};
}

}  // namespace foveal::cpu
