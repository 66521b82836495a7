#include "plan/stencil/stencil.hpp"

#include <algorithm>

namespace foveal::stencil {
namespace {

// Measured on an H100. Halos that are any larger cost more than a trip through memory.
constexpr int kMaxChainReach = 4;
constexpr int kMaxChainReachBytes = 64;
constexpr std::size_t kMaxChainLength = 3;
constexpr std::size_t kMaxSteps = 3;

class Stencil final : public Pattern {
 public:
  explicit Stencil(Chain chain) : chain_(std::move(chain)) {}

  const Chain& chain() const { return chain_; }
  std::string_view name() const override { return "stencil"; }

  std::shared_ptr<const Pattern> beside(const Pattern& other) const override {
    const auto* stencil = dynamic_cast<const Stencil*>(&other);
    if (!stencil || chain_.sibling || chain_.filters.size() != stencil->chain_.filters.size())
      return nullptr;
    const std::vector<Filter>& others = stencil->chain_.filters;
    const Filter& own = chain_.filters.back();
    const Filter& next = others.back();
    const bool alike = is_small(own) && is_small(next) && own.result == next.result &&
                       own.kind != Filter::Kind::median && next.kind != Filter::Kind::median &&
                       own.window.border == next.window.border &&
                       own.window.value == next.window.value &&
                       std::equal(others.begin(), others.end() - 1, chain_.filters.begin());
    return alike ? std::make_shared<Stencil>(Chain{chain_.filters, next}) : nullptr;
  }
  std::unique_ptr<cpu::Pattern> on_cpu(const Kernel& kernel) const override {
    return cpu::make_stencil(kernel, chain_);
  }
  gpu::PatternWork on_gpu(const Plan& plan, const Kernel& kernel,
                          const gpu::Traits& traits) const override {
    return gpu::shape_stencil(plan, kernel, traits, chain_);
  }

 private:
  Chain chain_;
};

/// Whether the node only adds and drops axes of length 1.
bool only_renames(const Node& node, const ViewOp& map) {
  const Node& input = *node.inputs[0];
  int last = -1;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const auto [follows, step, shift] = map.axes[axis];
    if (input.longest(axis) == 1) continue;
    if (follows <= last || step != 1 || shift != 0) return false;
    for (std::size_t i = 0; i < std::max(input.shapes.size(), node.shapes.size()); ++i) {
      if (item(node.shapes, i)[follows] != item(input.shapes, i)[axis]) return false;
    }
    last = follows;
  }
  return node.shape().product() == input.shape().product();
}

std::optional<Pointwise> as_pointwise(const Node& node) {
  const auto* map = std::get_if<MapOp>(&node.op);
  if (!map || map->formula->results.size() != 1) return std::nullopt;
  Pointwise step{map->formula, {}, node.dtype};
  for (const NodeRef& input : std::span(node.inputs).subspan(1)) {
    const auto* number = std::get_if<ConstantOp>(&input->op);
    if (!number || input->rank() != 0 ||
        input->dtype != map->formula->inputs[step.numbers.size() + 1])
      return std::nullopt;
    step.numbers.push_back(number->bits[0]);
  }
  return step;
}

/// The stencil node of which `x` is the result after `steps`; or null.
const Node* stencil_behind(const Node& x, std::vector<Pointwise>& steps) {
  const Node* node = &x;
  for (;; node = node->inputs[0].get()) {
    if (const std::optional<Pointwise> step = as_pointwise(*node);
        step && steps.size() < kMaxSteps) {
      steps.insert(steps.begin(), *step);
    } else if (const auto* map = std::get_if<ViewOp>(&node->op);
               !map || !only_renames(*node, *map)) {
      break;
    }
  }
  const auto* op = std::get_if<FusingOp>(&node->op);
  const bool is_stencil = op && dynamic_cast<const Stencil*>(op->pattern.get());
  return is_stencil && node->shapes == x.shapes && node->dtype == x.dtype ? node : nullptr;
}

bool stays_on_chip(const std::vector<Filter>& filters, std::int64_t channels) {
  int reach_x = 0;
  int reach_y = 0;
  int size = 1;
  for (const Filter& filter : filters) {
    // A wrapped border would need the far side of the image.
    if (!is_small(filter) || (&filter != filters.data() && filter.window.border == Border::wrap))
      return false;
    reach_x += filter.window.reach_x();
    reach_y += filter.window.reach_y();
    size = std::max(size, size_of(filter.input));
  }
  return filters.size() <= kMaxChainLength && std::max(reach_x, reach_y) <= kMaxChainReach &&
         reach_x * channels * size <= kMaxChainReachBytes;
}

/// The rows that neighbouring tiles share would cost a taller window more than a second pass.
int tallest_in_one_pass(const Filter& filter, std::int64_t channels) {
  // Exact sums run on from row to row.
  if (filter.kind == Filter::Kind::sum) return filter.exact ? kMaxWindow : 47;
  if (filter.kind != Filter::Kind::weighted) return size_of(filter.input) == 1 ? 31 : 33;
  // A matrix instruction takes bytes through both passes in its registers, if a tile has room
  // for their rows.
  if (filter.exact && filter.input == DType::uint8 && filter.window.width * channels <= 460)
    return kMaxWindow;
  return channels * size_of(filter.input) > 4 ? 15 : 21;
}

NodeRef make(std::vector<Filter> filters, const NodeRef& x, const std::vector<NodeRef>& tables) {
  const DType type = filters.back().result;
  return apply_fusing(std::make_shared<Stencil>(Chain{std::move(filters)}), {x}, tables,
                      {type, x->shapes, x->list});
}

}  // namespace

NodeRef apply(const Filter& filter, const NodeRef& x, const std::vector<NodeRef>& tables) {
  std::vector<Pointwise> steps;
  if (const Node* earlier = stencil_behind(*x, steps)) {
    const auto& stencil = static_cast<const Stencil&>(*std::get<FusingOp>(earlier->op).pattern);
    std::vector<Filter> filters = stencil.chain().filters;
    filters.back().steps = std::move(steps);
    filters.push_back(filter);
    if (stays_on_chip(filters, x->shape()[3]))
      return make(std::move(filters), earlier->inputs[0], {});
  }
  const int size = size_of(filter.input);
  if (filter.window.height > tallest_in_one_pass(filter, x->shape()[3])) {
    // Scratch stays within two images.
    if (const auto parts = split(filter); parts && size_of(parts->first.result) <= 2 * size) {
      return make({parts->second}, make({parts->first}, x, {}), {});
    }
  }
  return make({filter}, x, tables);
}

}  // namespace foveal::stencil
