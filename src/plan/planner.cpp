#include "plan/planner.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"
#include "core/tensor_data.hpp"
#include "plan/locations.hpp"
#include "plan/lowering.hpp"
#include "plan/pattern.hpp"

namespace foveal {
namespace {

/// More results in one kernel would leave a GPU's threads short of registers.
constexpr std::size_t kMaxSharedResults = 4;

Location location_of(int buffer, const TensorLayout& layout) {
  Location location{buffer, {}};
  location.items.reserve(layout.strides.size());
  for (const Dims& strides : layout.strides) location.items.push_back({0, strides});
  return location;
}

/// The shape of the whole node or, in a list, of image `i` alone.
Dims stored_shape(const Node& node, std::size_t i) {
  Dims shape = node.shapes[i];
  if (node.list) shape[0] = 1;
  return shape;
}

bool holds_packed(const Location& location, const Node& node) {
  for (std::size_t i = 0; i < node.shapes.size(); ++i) {
    if (!is_packed(stored_shape(node, i), item(location.items, i).strides, node.dtype))
      return false;
  }
  return true;
}

/// The packed bytes at `location`, read as `node`.
Location reinterpret(const Location& location, const Node& node) {
  Location result{location.buffer, {}};
  for (std::size_t i = 0; i < node.shapes.size(); ++i) {
    result.items.push_back(
        {item(location.items, i).offset, packed_strides(stored_shape(node, i), node.dtype)});
    if (node.list) result.items.back().strides[0] = 0;
  }
  return result;
}

/// The same memory, with each 64-bit element as two words along a new last axis.
Location in_words(Location location) {
  for (Location::Item& one : location.items) one.strides.push_back(4);
  return location;
}

bool can_share(const Nest& nest, std::optional<Nest> other) {
  if (other && nest.anchor && other->anchor &&
      pair_patterns(*std::get<FusingOp>(nest.anchor->op).pattern, *nest.anchor, *other->anchor)) {
    other->anchor = nest.anchor;
  }
  return other == nest;
}

}  // namespace

Planner::Planner(const PlanRequest& request, bool copies, std::span<const Scratch> earlier)
    : request_(request), copies_(copies), earlier_(earlier) {
  int address = 0;
  for (const auto* layouts : {&request.inputs, &request.outputs}) {
    for (const TensorLayout& layout : *layouts) {
      const int count = static_cast<int>(layout.strides.size());
      plan_.buffers.push_back({address, count, layout.misalignment});
      address += count;
    }
  }
  plan_.buffers.push_back({address, 1, 0});
  plan_.buffers.push_back({address + 1, 1, 0});
  plan_.input_count = static_cast<int>(request.inputs.size());
  for (const NodeRef& result : request.results) {
    std::vector<const Node*> seen;
    visit(*result, seen);
  }
}

/// Locates the inputs and counts the readers of each anchor; `seen` belongs to one reader.
void Planner::visit(const Node& node, std::vector<const Node*>& seen) {
  if (std::ranges::count(seen, &node) != 0 || std::ranges::count(steps_, &node) != 0) return;
  seen.push_back(&node);
  if (const auto* input = std::get_if<InputOp>(&node.op)) {
    if (!find(node)) stored_[&node] = location_of(input->index, request_.inputs[input->index]);
  } else if (const auto* array = std::get_if<ArrayOp>(&node.op)) {
    if (find(node)) return;
    std::vector<std::uint32_t>& words = plan_.constants;
    stored_[&node] = {plan_.constant_buffer(),
                      {{4 * std::ssize(words), packed_strides(node.shape(), node.dtype)}}};
    words.insert(words.end(), array->bits.begin(), array->bits.end());
    words.resize(round_up(std::ssize(words), 4));
  } else if (const auto* call = std::get_if<PatternOp>(&node.op)) {
    std::vector<const Node*> seen_by_pattern;
    for (int k = 0; k < std::ssize(node.inputs); ++k) {
      const Node& input = *node.inputs[k];
      visit(input, seen_by_pattern);
      // A table is stored in any case, so its other readers need not compute it again.
      const bool computed = k >= call->sources && std::holds_alternative<MapOp>(input.op);
      if (computed && std::ranges::count(steps_, &input) == 0) steps_.push_back(&input);
    }
    steps_.push_back(&node);
  } else if (!is_anchor(node)) {
    for (const NodeRef& source : node.inputs) visit(*source, seen);
  } else if (++readers_[&node] == 1) {
    std::vector<const Node*> seen_by_anchor;
    for (const NodeRef& source : node.inputs) visit(*source, seen_by_anchor);
  }
}

Plan Planner::finish() {
  const auto output = [&](int i) {
    return location_of(plan_.input_count + i, request_.outputs[i]);
  };
  std::vector<bool> aimed(request_.results.size());
  for (int i = 0; i < std::ssize(aimed); ++i) {
    aimed[i] = !copies_ && aim(*request_.results[i], output(i));
  }
  for (auto step = steps_.begin(); step != steps_.end(); ++step) {
    if (!std::holds_alternative<PatternOp>((*step)->op)) {
      store(**step);
      continue;
    }
    NodeRef both;
    const auto pairs = [&](const Node* later) {
      return std::holds_alternative<PatternOp>(later->op) &&
             (both = pair_calls(**step, *later)) != nullptr;
    };
    const auto second = std::find_if(step + 1, steps_.end(), pairs);
    both ? run_pattern(*made_.emplace_back(both), std::array{*step, *second})
         : run_pattern(**step, std::span(step, 1));
    if (both) steps_.erase(second);
  }

  if (copies_) {
    // A view of an input counts as stored, but the outputs may overwrite it.
    std::vector<Result> copies;
    copies.reserve(request_.results.size());
    for (const NodeRef& result : request_.results)
      copies.push_back({result.get(), new_scratch(*result)});
    write_all(copies);
    for (const auto& [node, copy] : copies) stored_[node] = copy;
  }
  std::vector<Result> results;
  for (int i = 0; i < std::ssize(request_.results); ++i) {
    if (aimed[i]) {
      stored_.emplace(request_.results[i].get(), output(i));
    } else {
      results.push_back({request_.results[i].get(), output(i)});
    }
  }
  write_all(std::move(results));
  place_scratch();
  return std::move(plan_);
}

void Planner::write_all(std::vector<Result> results) {
  while (!results.empty()) {
    for (const auto& [node, target] : write_group(results)) stored_.emplace(node, target);
  }
}

/// Writes the first result, and those that can share its kernel, and takes them out of `results`.
std::vector<Result> Planner::write_group(std::vector<Result>& results) {
  const Result first = results.front();
  const auto shared_nest = [&](const Result& result) -> std::optional<Nest> {
    const Node& node = *result.node;
    if (results.size() == 1 || node.shapes != first.node->shapes || node.shape().product() == 0 ||
        size_of(node.dtype) > 4 || find(node) || std::holds_alternative<ReshapeOp>(node.op) ||
        std::holds_alternative<ChoiceOp>(node.op)) {
      return std::nullopt;
    }
    Nest nest = choose_nest(*this, node, result.target, false);
    if (nest.anchor && !std::holds_alternative<FusingOp>(nest.anchor->op)) return std::nullopt;
    return nest;
  };
  std::vector<Result> group;
  std::vector<Result> rest;
  const std::optional<Nest> nest = shared_nest(first);
  for (const Result& result : results) {
    const bool joins =
        nest && group.size() < kMaxSharedResults && can_share(*nest, shared_nest(result));
    (joins ? group : rest).push_back(result);
  }
  std::vector<Kernel> kernels;
  if (nest && group.size() > 1) kernels = lower_together(*this, group, *nest);
  if (kernels.empty()) {
    write(*first.node, first.target);
    results.erase(results.begin());
    return {first};
  }
  for (Kernel& kernel : kernels) plan_.kernels.push_back(std::move(kernel));
  results = std::move(rest);
  return group;
}

/// Has a pattern write `node` at `target`, if the node is a result of one under other axes.
bool Planner::aim(const Node& node, const Location& target) {
  if (const auto* result = std::get_if<ResultOp>(&node.op)) {
    return has_whole_pixels(plan_, node, target) &&
           pattern_results_.emplace(std::pair(node.inputs[0].get(), result->index), target).second;
  }
  if (std::holds_alternative<ReshapeOp>(node.op)) {
    return holds_packed(target, node) && aim(*node.inputs[0], reinterpret(target, *node.inputs[0]));
  }
  if (steps_.empty() || !std::holds_alternative<ViewOp>(node.op)) return false;
  const std::optional<Location> under = location_under_view(node, target);
  return under && aim(*node.inputs[0], *under);
}

Location Planner::reach_pixels(const Node& table, bool by_image) {
  std::optional<Location> location = locate(table);
  // A later table may be made from this one, as a pyramid's levels are.
  if (!location) return store(table);
  if (!has_whole_pixels(plan_, table, *location) || (!by_image && location->items.size() > 1)) {
    location = new_scratch(table);
    write(table, *location);
  }
  return std::move(*location);
}

Location Planner::reach_array(const Node& table) {
  std::optional<Location> location = locate(table);
  if (!location || !has_aligned_elements(plan_, table, *location)) {
    location = new_scratch(table);
    write(table, *location);
  }
  return std::move(*location);
}

/// `call` gives the results of each of `parts` in turn.
void Planner::run_pattern(const Node& call, std::span<const Node* const> parts) {
  const auto& op = std::get<PatternOp>(call.op);
  std::vector<Location> tables;
  for (const NodeRef& table : std::span(call.inputs).subspan(op.sources)) {
    tables.push_back(op.pattern->takes_arrays() ? reach_array(*table) : reach_pixels(*table, true));
  }
  std::vector<Location> results;
  for (const Node* part : parts) {
    const std::vector<NodeRef>& own = std::get<PatternOp>(part->op).results;
    for (int k = 0; k < std::ssize(own); ++k) {
      const auto [result, missing] = pattern_results_.try_emplace({part, k});
      if (missing) result->second = new_scratch(*own[k]);
      results.push_back(result->second);
    }
  }
  for (Kernel& kernel : lower_pattern(*this, call, tables, results)) {
    if (parts.size() > 1) kernel.origins.push_back(parts.back()->origin);
    plan_.kernels.push_back(std::move(kernel));
  }
}

/// Where a node lies that is in memory, or is a view of one that is.
std::optional<Location> Planner::locate(const Node& node) {
  if (const Location* known = find(node)) return *known;
  if (std::holds_alternative<ReshapeOp>(node.op)) return store(node);
  if (!std::holds_alternative<ViewOp>(node.op)) return std::nullopt;
  const std::optional<Location> input = locate(*node.inputs[0]);
  return input ? location_of_view(node, *input) : std::nullopt;
}

/// A 64-bit node as in_words() has it. Maps can copy that.
NodeRef Planner::as_words(const Node& node) {
  const std::optional<Location> location = locate(node);
  if (!location || node.rank() == kMaxRank) {
    fail("{}: kernels take elements of up to 32 bits, got {}; convert it first", node.origin,
         node.dtype);
  }
  std::vector<Dims> shapes = node.shapes;
  for (Dims& shape : shapes) shape.push_back(2);
  if (shapes.size() == 1) shapes.resize(location->items.size(), Dims(shapes.front()));
  const bool list = shapes.size() > 1;
  made_.push_back(make_node({InputOp{}, {}, DType::int32, std::move(shapes), list}));
  stored_[made_.back().get()] = in_words(*location);
  return made_.back();
}

const Location* Planner::find(const Node& node) const {
  if (const auto* result = std::get_if<ResultOp>(&node.op); result && !stored_.contains(&node)) {
    return &pattern_results_.at({node.inputs[0].get(), result->index});
  }
  const auto found = stored_.find(&node);
  return found == stored_.end() ? nullptr : &found->second;
}

bool Planner::is_shared(const Node& node) const { return readers_.at(&node) > 1; }

const Location& Planner::store(const Node& node) {
  if (const Location* known = find(node)) return *known;
  if (std::holds_alternative<ReshapeOp>(node.op)) {
    const Node& source = *node.inputs.front();
    const Node* base = &source;
    while (!find(*base) && std::holds_alternative<ViewOp>(base->op)) base = base->inputs[0].get();
    std::optional<Location> from = find(*base) ? locate(source) : std::nullopt;
    if (node.list) {
      if (from && holds_packed(*from, source)) return stored_[&node] = reinterpret(*from, node);
    } else {
      if (from && from->items.size() == 1) from = location_of_reshape(node, *from);
      if (from && from->items.size() == 1) return stored_[&node] = std::move(*from);
    }
  }
  Location target = new_scratch(node);
  write(node, target);
  return stored_[&node] = std::move(target);
}

Location Planner::reach(const Node& node) {
  std::optional<Location> location = locate(node);
  if (location && location->items.size() == 1) return std::move(*location);
  return store(node);
}

/// Writes the images of `node` that are `wanted`, or all of it.
void Planner::write(const Node& node, const Location& target, const std::vector<bool>& wanted) {
  const bool computed = find(node) == nullptr;
  const auto* choice = std::get_if<ChoiceOp>(&node.op);
  if (computed && choice) {
    for (int k = 0; k < std::ssize(node.inputs); ++k) {
      std::vector<bool> chosen;
      chosen.reserve(choice->which.size());
      for (std::size_t i = 0; i < choice->which.size(); ++i) {
        chosen.push_back(choice->which[i] == k && (wanted.empty() || wanted[i]));
      }
      write(*node.inputs[k], target, chosen);
    }
  } else if (computed && std::holds_alternative<ReshapeOp>(node.op) && wanted.empty() &&
             holds_packed(target, node)) {
    write(*node.inputs.front(), reinterpret(target, *node.inputs.front()));
  } else if (size_of(node.dtype) == 8) {
    write(*as_words(node), in_words(target), wanted);
  } else {
    for (Kernel& kernel : lower(*this, node, target, wanted)) {
      plan_.kernels.push_back(std::move(kernel));
    }
  }
}

}  // namespace foveal
