#include "cpu/tabulate.hpp"

#include <algorithm>

#include "cpu/lookups.hpp"
#include "cpu/rewrites.hpp"

namespace foveal::cpu {
namespace {

/// Stand in for the byte that a value depends on: none at all, or more than one byte.
constexpr int kNumber = -1;
constexpr int kMore = -2;
/// A lookup takes about as long as so many operations, if vectors do it and if not.
constexpr int kVectorLookupCost = 20;
constexpr int kScalarLookupCost = 40;

/// For each value, the earliest byte that decides it.
std::vector<int> find_roots(const Program& program, std::span<const Uniform> uniforms) {
  const auto by_itself = [&](int i) { return size_of(program.values[i].type) == 1 ? i : kMore; };
  std::vector<int> roots;
  for (const Value& value : program.values) {
    const int i = static_cast<int>(roots.size());
    roots.push_back(value.kind != Value::Kind::uniform  ? by_itself(i)
                    : uniforms[value.index].period == 1 ? kNumber
                                                        : kMore);
  }
  for (const Step& step : program.steps) {
    int root = step.formula ? kNumber : kMore;
    for (const int i : step.inputs) {
      if (roots[i] != kNumber) root = root == kNumber || root == roots[i] ? roots[i] : kMore;
    }
    for (const int i : step.results) roots[i] = root == kMore ? by_itself(i) : root;
  }
  return roots;
}

Program entry_program(Program program, int root, int value) {
  std::erase_if(program.steps,
                [&](const Step& step) { return std::ranges::count(step.results, root) != 0; });
  const DType type = program.values[root].type;
  program.values[root] = {Value::Kind::load, type};
  program.inputs = {Operand{0, type, 1, 0, 0, {}}};
  program.results = {value};
  return pruned(std::move(program));
}

/// A formula's text has a line for each operation.
std::int64_t cost_of(const Step& step) {
  return std::ranges::count(step.formula->text(), '\n') - 2;
}

}  // namespace

std::optional<Tabulated> tabulate(const Program& program, std::span<const Uniform> uniforms) {
  const std::vector<int> roots = find_roots(program, uniforms);
  // Most programs are too short, and are not worth copying to find that out.
  std::int64_t most = 0;
  for (const Step& step : program.steps) {
    if (step.formula && roots[step.results.front()] >= 0) most += cost_of(step);
  }
  if (most < kVectorLookupCost) return std::nullopt;
  // The last values that a byte decides by itself.
  std::vector<int> ends = program.results;
  for (const Step& step : program.steps) {
    for (const int i : step.inputs) {
      if (roots[i] != roots[step.results.front()]) ends.push_back(i);
    }
  }
  Tabulated tabulated{program, {}};
  std::vector<Step>& steps = tabulated.program.steps;
  for (int end = 0; end < std::ssize(roots); ++end) {
    const int root = roots[end];
    if (root < 0 || root == end || std::ranges::count(ends, end) == 0) continue;
    Program entry = entry_program(program, root, end);
    std::int64_t cost = 0;
    for (const Step& step : entry.steps) {
      // Other results of a step share its work.
      if (roots[step.results.front()] == root) cost += cost_of(step) / std::ssize(step.results);
    }
    const int size = size_of(program.values[end].type);
    const auto makes_it = [&](const Step& step) { return step.results == std::vector{end}; };
    const auto last = std::ranges::find_if(steps, makes_it);
    if (last == steps.end() || cost < (byte_lookup(size) ? kVectorLookupCost : kScalarLookupCost))
      continue;
    *last = {nullptr, {root}, {end}, {~static_cast<int>(tabulated.entries.size()), -1, -1, -1}};
    tabulated.entries.push_back(std::move(entry));
  }
  if (tabulated.entries.empty()) return std::nullopt;
  tabulated.program = pruned(std::move(tabulated.program));
  return tabulated;
}

}  // namespace foveal::cpu
