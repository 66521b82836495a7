#include "cpu/rewrites.hpp"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "plan/volume.hpp"

namespace foveal::cpu {
namespace {

/// Pairs the values of one channel with those of the first.
class Twins {
 public:
  Twins(const Program& program, std::span<const Uniform> uniforms, int channel)
      : program_(program),
        uniforms_(uniforms),
        channel_(channel),
        twins_(program.values.size(), -1) {}

  bool match(int first, int other) {
    if (std::exchange(twins_[first], other) == other) return true;
    const Value& a = program_.values[first];
    const Value& b = program_.values[other];
    if (a.kind != b.kind || a.type != b.type || a.kind == Value::Kind::sample) return false;
    if (a.kind == Value::Kind::load)
      return a.index == b.index && a.channel == 0 && b.channel == channel_;
    if (a.kind == Value::Kind::uniform) {
      return uniforms_[a.index].period == 1 && uniforms_[b.index].period == 1 &&
             uniforms_[a.index].bits[0] == uniforms_[b.index].bits[0];
    }
    const auto [step, place] = origin_of(first);
    const auto [twin, twins_place] = origin_of(other);
    return step->formula != nullptr && step->formula == twin->formula && place == twins_place &&
           std::ranges::equal(step->inputs, twin->inputs,
                              [this](int x, int y) { return match(x, y); });
  }

 private:
  /// The step that computes a value, and which of its results that is.
  std::pair<const Step*, std::ptrdiff_t> origin_of(int value) const {
    for (const Step& step : program_.steps) {
      const auto found = std::ranges::find(step.results, value);
      if (found != step.results.end()) return {&step, found - step.results.begin()};
    }
    return {};
  }

  const Program& program_;
  std::span<const Uniform> uniforms_;
  int channel_;
  std::vector<int> twins_;
};

}  // namespace

Program pruned(Program program) {
  std::vector<bool> needed(program.values.size());
  for (int k = 0; k < std::ssize(program.results); ++k) {
    const std::vector<bool> own = volume::values_behind(program, k);
    std::transform(own.begin(), own.end(), needed.begin(), needed.begin(), std::logical_or());
  }
  std::erase_if(program.steps, [&](const Step& step) {
    return std::ranges::none_of(step.results, [&](int value) -> bool { return needed[value]; });
  });
  for (std::size_t i = 0; i < needed.size(); ++i) {
    if (!needed[i]) program.values[i].kind = Value::Kind::computed;
  }
  return program;
}

std::optional<Program> by_element(const Program& program, std::span<const Uniform> uniforms) {
  const auto channels = static_cast<int>(program.results.size());
  const auto has_those = [&](const Operand& input) {
    return input.channels == channels && input.shift_x == 0 && !input.mosaic && input.is_dense();
  };
  if (channels == 1 || !std::ranges::all_of(program.inputs, has_those)) return std::nullopt;
  for (int c = 1; c < channels; ++c) {
    if (!Twins(program, uniforms, c).match(program.results[0], program.results[c]))
      return std::nullopt;
  }
  Program single = program;
  single.results.resize(1);
  for (Operand& input : single.inputs) input.channels = 1;
  return pruned(std::move(single));
}

}  // namespace foveal::cpu
