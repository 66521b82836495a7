#include "plan/pattern.hpp"

#include <algorithm>

#include "core/backend.hpp"
#include "core/fail.hpp"

namespace foveal {
namespace {

void check_sources(const std::vector<NodeRef>& sources) {
  for (const NodeRef& source : sources) {
    if (size_of(source->dtype) > 4) {
      fail("kernels take elements of up to 32 bits, got {}; convert it first", source->dtype);
    }
    if (std::max(source->longest(1), source->longest(2)) > kMaxMapPositions) {
      fail("each side of an image is at most 2^30, got {}", describe(*source));
    }
  }
}

/// Each operator puts a view of its own around an image.
bool is_same(const NodeRef& a, const NodeRef& b) {
  if (a == b) return true;
  const auto* x = std::get_if<ViewOp>(&a->op);
  const auto* y = std::get_if<ViewOp>(&b->op);
  return x && y && *x == *y && a->shapes == b->shapes && is_same(a->inputs[0], b->inputs[0]);
}

}  // namespace

std::span<const std::uint32_t> live_words(const Plan& plan, std::span<const Address> addresses,
                                          int slot) {
  const Address& words = addresses[plan.buffers.back().first_address + 1 + slot];
  return {static_cast<const std::uint32_t*>(words.handle), static_cast<std::size_t>(words.offset)};
}

std::vector<NodeRef> apply_pattern(std::shared_ptr<const Pattern> pattern,
                                   std::vector<NodeRef> sources, const std::vector<NodeRef>& tables,
                                   const std::vector<PatternResult>& results) {
  check_sources(sources);
  PatternOp op{std::move(pattern), static_cast<int>(sources.size()), {}};
  op.results.reserve(results.size());
  for (const PatternResult& result : results) {
    const ResultOp which{static_cast<int>(op.results.size())};
    op.results.push_back(make_node({which, {}, result.dtype, result.shapes, result.list}));
  }
  std::vector<NodeRef> nodes = op.results;
  sources.insert(sources.end(), tables.begin(), tables.end());
  const NodeRef call = make_node({std::move(op), std::move(sources), DType::uint8, {Dims{}}});
  for (NodeRef& node : nodes) {
    Node result = *node;
    result.inputs = {call};
    node = make_node(std::move(result));
  }
  return nodes;
}

NodeRef apply_fusing(std::shared_ptr<const Pattern> pattern, std::vector<NodeRef> sources,
                     const std::vector<NodeRef>& tables, PatternResult result) {
  check_sources(sources);
  FusingOp op{std::move(pattern), static_cast<int>(sources.size())};
  sources.insert(sources.end(), tables.begin(), tables.end());
  return make_node(
      {std::move(op), std::move(sources), result.dtype, std::move(result.shapes), result.list});
}

std::shared_ptr<const Pattern> pair_patterns(const Pattern& so_far, const Node& first,
                                             const Node& next) {
  const bool alike =
      first.shapes == next.shapes && std::equal(first.inputs.begin(), first.inputs.end(),
                                                next.inputs.begin(), next.inputs.end(), is_same);
  return alike ? so_far.beside(*std::get<FusingOp>(next.op).pattern) : nullptr;
}

NodeRef pair_calls(const Node& first, const Node& second) {
  PatternOp both = std::get<PatternOp>(first.op);
  const auto& other = std::get<PatternOp>(second.op);
  both.pattern = both.pattern->beside(*other.pattern);
  if (!both.pattern || !std::equal(first.inputs.begin(), first.inputs.end(), second.inputs.begin(),
                                   second.inputs.end(), is_same)) {
    return nullptr;
  }
  both.results.insert(both.results.end(), other.results.begin(), other.results.end());
  Node call = first;
  call.op = std::move(both);
  return make_node(std::move(call));
}

}  // namespace foveal
