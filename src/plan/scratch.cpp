// Where the nodes that a plan stores lie: in shared scratch memory, or in its output.
#include <algorithm>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/tensor_data.hpp"
#include "plan/planner.hpp"

namespace foveal {
namespace {

constexpr std::int64_t kScratchAlignment = 256;

/// The first and the last kernel that use a buffer.
struct Life {
  int first = -1;
  int last = -1;
};

std::vector<Life> lives_of(const Plan& plan, std::size_t buffers) {
  std::vector<Life> lives(buffers);
  for (int k = 0; k < std::ssize(plan.kernels); ++k) {
    Kernel::for_each_operand(plan.kernels[k], [&](const Operand& operand) {
      Life& life = lives[operand.buffer];
      if (life.first < 0) life.first = k;
      life.last = k;
    });
  }
  return lives;
}

int last_read(const Plan& plan, const std::vector<Life>& lives) {
  int last = -1;
  for (int i = 0; i < plan.input_count; ++i) last = std::max(last, lives[i].last);
  return last;
}

/// The only output's memory as `node`, if their shapes differ just in axes of length 1.
std::optional<Location> output_as(const PlanRequest& request, const Node& node) {
  const Node& result = *request.results.front();
  const std::vector<Dims>& strides = request.outputs.front().strides;
  if (request.results.size() != 1 || size_of(node.dtype) != size_of(result.dtype) ||
      node.list != result.list || node.shapes.size() != result.shapes.size() ||
      node.shapes.size() != strides.size()) {
    return std::nullopt;
  }
  Location location{static_cast<int>(request.inputs.size()), {}};
  for (std::size_t i = 0; i < strides.size(); ++i) {
    const Dims& shape = node.shapes[i];
    const Dims& other = result.shapes[i];
    if (shape.product() != other.product() || shape.product() == 0) return std::nullopt;
    Dims own = packed_strides(shape, node.dtype);
    for (int axis = 0, same = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) continue;
      while (other[same] == 1) ++same;
      if (other[same] != shape[axis]) return std::nullopt;
      own[axis] = strides[i][same++];
    }
    if (node.list) own[0] = 0;
    location.items.push_back({0, own});
  }
  return location;
}

/// The output's strides decide its readers' loops, so a plan that would borrow it is made again.
Plan plan_with_loans(const PlanRequest& request, bool copies) {
  Planner first(request, copies);
  Plan plan = first.finish();
  if (std::ranges::none_of(first.scratch(), &Scratch::borrows)) return plan;
  Planner second(request, copies, first.scratch());
  Plan smaller = second.finish();
  // The output is known to be free only if the same nodes were stored in the same order.
  const bool is_alike =
      std::ranges::equal(first.scratch(), second.scratch(), {}, &Scratch::node, &Scratch::node);
  return is_alike ? std::move(smaller) : std::move(plan);
}

}  // namespace

Plan make_plan(const PlanRequest& request) {
  Plan plan = plan_with_loans(request, request.staged);
  if (!request.staged || request.results.size() != 1 || plan.kernels.size() <= 2) return plan;
  // Several kernels may have done with the inputs before one writes the output.
  Plan direct = plan_with_loans(request, false);
  const std::vector<Life> lives = lives_of(direct, direct.buffers.size());
  const bool is_safe = last_read(direct, lives) < lives[direct.input_count].first;
  return is_safe && direct.scratch_bytes <= plan.scratch_bytes ? std::move(direct)
                                                               : std::move(plan);
}

Location Planner::new_scratch(const Node& node) {
  const std::size_t index = scratch_.size();
  Scratch& scratch = scratch_.emplace_back(Scratch{&node});
  if (index < earlier_.size() && earlier_[index].borrows && earlier_[index].node == &node) {
    if (std::optional<Location> output = output_as(request_, node)) return std::move(*output);
  }
  Location location{plan_.scratch_buffer() + static_cast<int>(index), {}};
  for (Dims shape : node.shapes) {
    if (node.list) shape[0] = 1;
    scratch.bytes = round_up(scratch.bytes, kScratchAlignment);
    location.items.push_back({scratch.bytes, new_strides(shape, node.dtype, node.order)});
    if (node.list) location.items.back().strides[0] = 0;
    scratch.bytes += checked_bytes(shape, node.dtype);
    if (scratch.bytes % 4 != 0) plan_.loose_ends.emplace_back(location.buffer, scratch.bytes);
  }
  return location;
}

/// Gives scratch tensors that are never needed at the same time the same bytes. It marks those that
/// lie above two more of their size, and could borrow the output instead.
void Planner::place_scratch() {
  const int base = plan_.scratch_buffer();
  const std::vector<Life> lives = lives_of(plan_, base + scratch_.size());
  const auto bytes = [&](int k) { return round_up(scratch_[k].bytes, kScratchAlignment); };
  const auto earlier_that_meets = [&](int i, auto wanted) {
    for (int k = 0; k < i; ++k) {
      const Life& other = lives[base + k];
      if (other.first <= lives[base + i].last && lives[base + i].first <= other.last && wanted(k))
        return k;
    }
    return -1;
  };
  const auto find_offsets = [&](bool lends) {
    std::vector<std::int64_t> offsets(scratch_.size());
    for (int i = 0; i < std::ssize(scratch_); ++i) {
      const auto is_lent = [&](int k) { return scratch_[k].borrows; };
      const auto is_in_the_way = [&](int k) {
        return !is_lent(k) && offsets[i] < offsets[k] + bytes(k) &&
               offsets[k] < offsets[i] + bytes(i);
      };
      for (int k = 0; (k = earlier_that_meets(i, is_in_the_way)) >= 0;)
        offsets[i] = offsets[k] + bytes(k);
      const Life& life = lives[base + i];
      scratch_[i].borrows = lends && offsets[i] >= 2 * bytes(i) && bytes(i) > 0 &&
                            life.first > (request_.staged ? last_read(plan_, lives) : -1) &&
                            life.last < lives[plan_.input_count].first &&
                            earlier_that_meets(i, is_lent) < 0 &&
                            output_as(request_, *scratch_[i].node);
    }
    return offsets;
  };
  const std::vector<std::int64_t> offsets = find_offsets(false);
  for (int i = 0; i < std::ssize(scratch_); ++i)
    plan_.scratch_bytes = std::max(plan_.scratch_bytes, offsets[i] + bytes(i));
  if (earlier_.empty()) find_offsets(true);
  for (auto& [buffer, offset] : plan_.loose_ends)
    offset += offsets[std::exchange(buffer, base) - base];
  for (Kernel& kernel : plan_.kernels) {
    Kernel::for_each_operand(kernel, [&](Operand& operand) {
      if (operand.buffer < base) return;
      for (Place& place : operand.places) place.offset += offsets[operand.buffer - base];
      operand.buffer = base;
    });
  }
}

}  // namespace foveal
