#include "plan/pattern.hpp"

#include "core/fail.hpp"

namespace foveal {

std::vector<NodeRef> apply_pattern(std::shared_ptr<const Pattern> pattern,
                                   std::vector<NodeRef> sources, const std::vector<NodeRef>& tables,
                                   const std::vector<PatternResult>& results) {
  for (const NodeRef& source : sources) {
    if (size_of(source->dtype) > 4) {
      fail("kernels take elements of up to 32 bits, got {}; convert it first", source->dtype);
    }
    if (std::max(source->longest(1), source->longest(2)) > kMaxMapPositions) {
      fail("each side of an image is at most 2^30, got {}", describe(*source));
    }
  }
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

}  // namespace foveal
