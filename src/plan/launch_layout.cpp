#include "plan/launch_layout.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "plan/locations.hpp"
#include "plan/pattern.hpp"

namespace foveal {
namespace {

/// The loops that are a kernel's batch, rows and columns, with -1 for none, and the rest, which
/// take a launch for each position.
struct Roles {
  std::array<int, 3> chosen;
  std::vector<int> outer{};
};

Roles assign_loops(const Draft& draft) {
  const Loops& loops = draft.loops;
  const int first = loops.ragged || (draft.table_per_image && loops.count() < 3) ? 1 : 0;
  std::vector<int> inner;
  for (int loop = first; loop < loops.count(); ++loop) inner.push_back(loop);
  Roles roles{{first - 1, -1, -1}};
  // Loops beyond three are left only by odd views, of tensors of high rank or of 64-bit elements.
  while (std::ssize(inner) > 3 - first) {
    const auto is_even = [&](int loop) {
      return std::ranges::all_of(
          loops.lengths, [&](const Dims& own) { return own[loop] == loops.lengths[0][loop]; });
    };
    const auto cost = [&](int loop) { return std::pair(!is_even(loop), loops.lengths[0][loop]); };
    const auto loop = loops.ragged ? std::ranges::min_element(inner, {}, cost) : inner.begin();
    if (!is_even(*loop)) fail("the images of a list must have the same number of channels");
    roles.outer.push_back(*loop);
    inner.erase(loop);
  }
  std::ranges::copy_backward(inner, roles.chosen.end());
  return roles;
}

void set_extents(Draft& draft, const Roles& roles, const std::vector<bool>& wanted = {}) {
  const auto length = [&](std::size_t image, int k) {
    return roles.chosen[k] < 0 ? 1 : item(draft.loops.lengths, image)[roles.chosen[k]];
  };
  Kernel& kernel = draft.kernel;
  kernel.ragged = draft.loops.ragged;
  kernel.batch = length(0, 0);
  for (std::int64_t i = 0; i < (kernel.ragged ? kernel.batch : 1); ++i) {
    const bool skipped = !wanted.empty() && !wanted[i];
    kernel.extents.push_back(skipped ? Extent{0, 0} : Extent{length(i, 2), length(i, 1)});
  }
}

/// The operands at position `n` of the outer loops.
std::vector<Operand> operands_at(const Walks& walks, const Loops& loops, const Roles& roles,
                                 std::int64_t n = 0) {
  std::vector<Operand> result;
  result.reserve(walks.list.size());
  for (const Walk& walk : walks.list) {
    Operand& operand = result.emplace_back(to_operand(walk, loops, roles.chosen));
    std::int64_t rest = n;
    for (const int loop : roles.outer) {
      const std::int64_t length = loops.lengths[0][loop];
      for (std::size_t i = 0; i < operand.places.size(); ++i)
        operand.places[i].offset += rest % length * item(walk.items, i).strides[loop];
      rest /= length;
    }
  }
  return result;
}

/// Kernels read taps in adjacent pairs, so a source one pixel wide must be its own neighbour.
void pin_single_columns(Kernel& kernel) {
  const std::vector<ResampledAxis>& axes = kernel.resampling->x;
  for (Operand& operand : kernel.before.inputs) {
    for (std::size_t i = 0; i < operand.places.size(); ++i) {
      if (axes[i * axes.size() / operand.places.size()].source == 1 && !operand.mosaic)
        operand.places[i].step = 0;
    }
  }
}

/// Adds what plan/pattern.hpp promises to the patterns that steps fuse after.
void finish_pattern(Planner& planner, Kernel& kernel, std::span<const Node* const> made) {
  const Node& first = *made.front();
  for (const Node* result : made) {
    kernel.samples.push_back({0, result->dtype, static_cast<int>(result->shape()[3]), 0, 0, {}});
  }
  kernel.result_extents = kernel.extents;
  for (std::size_t i = 0; i < kernel.extents.size(); ++i) {
    const Dims& source = item(first.inputs[0]->shapes, i);
    if (kernel.extents[i].width != 0) kernel.extents[i] = {source[2], source[1]};
  }
  for (const NodeRef& table :
       std::span(first.inputs).subspan(std::get<FusingOp>(first.op).sources)) {
    const Location location = planner.reach_pixels(*table, kernel.ragged);
    kernel.after.inputs.insert(kernel.after.inputs.begin() + kernel.tables++,
                               image_operand(*table, location, kernel.ragged));
  }
  for (Value& value : kernel.after.values) {
    if (value.kind == Value::Kind::load) value.index += kernel.tables;
  }
  for (Step& step : kernel.after.steps) step.table.input += kernel.tables;
}

}  // namespace

std::vector<Kernel> lay_out(Planner& planner, Draft draft, std::span<const Node* const> made,
                            const std::vector<bool>& wanted) {
  const std::optional<Resampling>& resampling = draft.kernel.resampling;
  if (!resampling && !draft.kernel.pattern) {
    std::vector<Walk*> walks;
    walks.reserve(draft.after.list.size() + draft.outputs.list.size());
    for (Walk& walk : draft.after.list) walks.push_back(&walk);
    for (Walk& walk : draft.outputs.list) walks.push_back(&walk);
    join_loops(draft.loops, walks);
  }
  const Roles roles = assign_loops(draft);
  set_extents(draft, roles, wanted);
  // The program `before` has one image for all of that image's boxes.
  std::optional<Loops> boxed;
  if (resampling && resampling->boxes)
    boxed.emplace(draft.loops).lengths[0][0] /= resampling->boxes->per_image;

  std::int64_t launches = 1;
  for (const int loop : roles.outer) launches *= draft.loops.lengths[0][loop];
  std::vector<Kernel> kernels;
  for (std::int64_t n = 0; n < launches; ++n) {
    Kernel kernel = n + 1 == launches ? std::move(draft.kernel) : draft.kernel;
    kernel.before.inputs = operands_at(draft.before, boxed ? *boxed : draft.loops, roles, n);
    kernel.after.inputs = operands_at(draft.after, draft.loops, roles, n);
    kernel.outputs = operands_at(draft.outputs, draft.loops, roles, n);
    if (kernel.resampling) pin_single_columns(kernel);
    if (kernel.pattern) finish_pattern(planner, kernel, made);
    split_to_limits(std::move(kernel), kernels);
  }
  if (!roles.outer.empty() && std::ssize(kernels) == launches) {
    const std::int64_t layers = draft.loops.lengths[0][roles.outer.front()];
    for (std::int64_t n = 0; n < launches; ++n) kernels[n].later_layers = layers - 1 - n % layers;
  }
  return kernels;
}

Kernel lay_out_volume(Draft draft, DType type) {
  const Roles roles{{0, 2, 3}};
  const auto with_planes = [&](const Walks& walks) {
    std::vector<Operand> result = operands_at(walks, draft.loops, roles);
    for (std::size_t i = 0; i < result.size(); ++i)
      result[i].plane = walks.list[i].items[0].strides[1];
    return result;
  };
  set_extents(draft, roles);
  Kernel& kernel = draft.kernel;
  kernel.extents[0].height *= std::exchange(kernel.batch, 1) * draft.loops.lengths[0][1];
  kernel.result_extents = kernel.extents;
  kernel.samples = {{0, type, 1, 0, 0, {}}};
  kernel.before.inputs = with_planes(draft.before);
  kernel.after.inputs = with_planes(draft.after);
  kernel.outputs = with_planes(draft.outputs);
  return std::move(kernel);
}

Kernel lay_out_sources(Draft draft) {
  const Roles roles{{0, 1, 2}};
  set_extents(draft, roles);
  draft.kernel.before.inputs = operands_at(draft.before, draft.loops, roles);
  return std::move(draft.kernel);
}

}  // namespace foveal
