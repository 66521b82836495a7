#include "plan/lowering.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

#include "core/fail.hpp"
#include "plan/launch_layout.hpp"
#include "plan/mosaic.hpp"
#include "plan/nest.hpp"
#include "plan/pattern.hpp"

namespace foveal {
namespace {

/// A program under construction.
struct Side {
  struct Known {
    const Node* node;
    Index index;
    int value;
  };
  Program program;
  Walks walks;
  std::vector<Known> known;

  int add(const Value& value) {
    program.values.push_back(value);
    return static_cast<int>(program.values.size()) - 1;
  }
};

/// Turns a node and all that fuses into it into one kernel, by following indices down the graph.
class Lowering {
 public:
  Lowering(Planner& planner, std::span<const Result> results, Nest nest)
      : planner_(planner), nest_(std::move(nest)) {
    const Node& root = *results.front().node;
    Index index;
    loops_.ragged = nest_.ragged;
    loops_.lengths.resize(root.shapes.size());
    for (int loop = 0; loop < std::ssize(nest_.loops); ++loop) {
      const int axis = nest_.loops[loop];
      if (axis >= 0) index.axes[axis] = {loop, 1, 0};
      for (std::size_t i = 0; i < root.shapes.size(); ++i) {
        loops_.lengths[i].push_back(axis < 0 ? 1 : root.shapes[i][axis]);
      }
    }

    // Results go in the order of the outputs' channels, which a reversed view changes.
    std::vector<std::pair<std::pair<int, int>, int>> stores;
    const std::int64_t channels = nest_.channel_axis < 0 ? 1 : root.shape()[nest_.channel_axis];
    for (int c = 0; c < channels; ++c) {
      const Index at = nest_.channel_axis < 0 ? index : index.with_fixed(nest_.channel_axis, c);
      for (const auto& [node, target] : results) {
        const Walks::Element element = outputs_.add(*node, target, at, pixel_loop());
        stores.push_back({{element.operand, element.channel}, evaluate(after_, *node, at)});
      }
    }
    std::sort(stores.begin(), stores.end());
    for (const auto& store : stores) after_.program.results.push_back(store.second);
    if (made_.empty()) return;

    // Last, so that what they store need not be kept while other scratch is made.
    const Node& anchor = *made_.front();
    const std::vector<std::string_view> later = std::exchange(kernel_.origins, {});
    add_sources(*anchor.inputs[0],
                std::span(anchor.inputs).first(std::get<FusingOp>(anchor.op).sources));
    for (const std::string_view name : later) add_origin(name);
  }

  /// For the sources of a PatternOp node.
  Lowering(Planner& planner, const Node& call, bool ragged)
      : planner_(planner), nest_{{0, 1, 2}, 3, ragged, &call} {
    const auto& op = std::get<PatternOp>(call.op);
    loops_.ragged = ragged;
    const Node& first = op.sources == 0 ? *op.results.front() : *call.inputs.front();
    for (const Dims& shape : first.shapes) loops_.lengths.push_back({shape[0], shape[1], shape[2]});
    add_sources(first, std::span(call.inputs).first(op.sources));
    note_origin(call);
    kernel_.pattern = op.pattern;
  }

  /// A node to store first, if the kernel has more arguments than a launch takes.
  const Node* excess(const Node& root) const {
    const bool fits = before_.walks.list.size() + after_.walks.list.size() <= kMaxKernelInputs &&
                      kernel_.uniforms.size() <= kMaxKernelUniforms;
    if (fits || computed_.size() < 2) return nullptr;
    const std::size_t middle = (computed_.size() - 1) / 2;
    return computed_[computed_[middle] == &root ? middle + 1 : middle];
  }

  std::vector<Kernel> finish(const std::vector<bool>& wanted) {
    if (in_volume() && kernel_.pattern) return {lay_out_volume(take_draft(), nest_.anchor->dtype)};
    return lay_out(planner_, take_draft(), made_, wanted);
  }

  Draft take_draft() {
    kernel_.before = std::move(before_.program);
    kernel_.after = std::move(after_.program);
    return {std::move(kernel_),      std::move(loops_),   std::move(before_.walks),
            std::move(after_.walks), std::move(outputs_), table_per_image_};
  }

 private:
  /// Whether the node is steps after a pattern that make its elements no wider. They cost less
  /// there, where no halo repeats them.
  bool follows_anchor(const Node& node) const {
    const Node* at = &node;
    bool computes = false;
    while (!planner_.find(*at) &&
           (std::holds_alternative<MapOp>(at->op) || std::holds_alternative<ViewOp>(at->op))) {
      computes = computes || std::holds_alternative<MapOp>(at->op);
      at = at->inputs[0].get();
    }
    return computes && std::holds_alternative<FusingOp>(at->op) && !planner_.find(*at) &&
           !planner_.is_shared(*at) && at->shapes == node.shapes &&
           size_of(node.dtype) <= size_of(at->dtype) && !cell_to_read(planner_, *at, nest_.anchor);
  }

  /// Evaluates a pattern's sources, whose sizes are those of `first`.
  void add_sources(const Node& first, std::span<const NodeRef> sources) {
    Index index;
    for (int axis = 0; axis < 3; ++axis) {
      if (axis == 2 || first.longest(axis) > 1) index.axes[axis] = {axis, 1, 0};
    }
    for (const NodeRef& source : sources) {
      if (nest_.anchor != nullptr && follows_anchor(*source)) planner_.store(*source);
      for (int c = 0; c < source->shape()[3]; ++c) {
        before_.program.results.push_back(evaluate(before_, *source, index.with_fixed(3, c)));
      }
    }
  }

  int inner_loop() const { return loops_.count() - 1; }
  /// Each operand of a pattern over four axes is single elements, with a stride per axis.
  bool in_volume() const { return nest_.anchor != nullptr && is_volume(*nest_.anchor); }
  int pixel_loop() const { return in_volume() ? -1 : inner_loop(); }

  int evaluate(Side& side, const Node& node, const Index& index) {
    for (const Side::Known& known : side.known) {
      if (known.node == &node && known.index == index) return known.value;
    }
    std::optional<int> value;
    if (!planner_.find(node) && (!gathers_list(node) || follows_list(side, node, index))) {
      value = std::visit([&](const auto& op) { return fuse(side, node, op, index); }, node.op);
    }
    if (value) {
      note_origin(node);
    } else {
      value = load(side, node, index);
    }
    side.known.push_back({&node, index, *value});
    return *value;
  }

  bool follows_list(const Side& side, const Node& node, const Index& index) const {
    const bool boxed = &side == &before_ && kernel_.resampling && kernel_.resampling->boxes;
    const std::int64_t per_image = boxed ? kernel_.resampling->boxes->per_image : 1;
    return loops_.ragged && index.follows(0, 0) &&
           loops_.lengths[0][0] == node.shape()[0] * per_image;
  }

  int load(Side& side, const Node& node, const Index& index) {
    const auto [operand, channel] = side.walks.add(node, planner_.store(node), index, pixel_loop());
    for (int known = 0; known < std::ssize(side.program.values); ++known) {
      const Value& value = side.program.values[known];
      if (value.kind == Value::Kind::load && value.index == operand && value.channel == channel) {
        return known;
      }
    }
    return side.add({Value::Kind::load, node.dtype, operand, channel});
  }

  void note_origin(const Node& node) {
    if (std::holds_alternative<ConstantOp>(node.op) || node.origin.empty()) return;
    if (std::holds_alternative<ViewOp>(node.op) && node.inputs[0]->inputs.empty() &&
        !planner_.find(*node.inputs[0])) {
      return;  // stretched numbers
    }
    add_origin(node.origin);
  }

  void add_origin(std::string_view name) {
    if (std::ranges::count(kernel_.origins, name) == 0) kernel_.origins.push_back(name);
  }

  // Each fuse() gives the node's value at `index`, or nothing if the node must be stored.

  template <class Op>
  std::optional<int> fuse(Side& /*side*/, const Node& /*node*/, const Op& /*op*/,
                          const Index& /*index*/) {
    return std::nullopt;
  }

  std::optional<int> fuse(Side& side, const Node& node, const ConstantOp& op, const Index& index) {
    Uniform uniform{op.bits, 1};
    if (node.rank() != 0) {
      const std::int64_t period = node.shape()[0];
      if (const auto fixed = index.fixed(0)) {
        uniform.bits[0] = op.bits[*fixed];
      } else if (!nest_.anchor && nest_.channel_axis < 0 && index.follows(0, inner_loop()) &&
                 loops_.lengths.size() == 1 && loops_.lengths[0].back() == period) {
        uniform.period = static_cast<int>(period);
      } else {
        return std::nullopt;
      }
    } else if (index != Index{}) {
      return evaluate(side, node, Index{});  // one argument serves all channels
    }
    return side.add({Value::Kind::uniform, node.dtype, add_uniform(uniform)});
  }

  int add_uniform(const Uniform& uniform) {
    kernel_.uniforms.push_back(uniform);
    return static_cast<int>(kernel_.uniforms.size()) - 1;
  }

  std::optional<int> fuse(Side& side, const Node& node, const LookupOp& op, const Index& index) {
    const Node& entries = *node.inputs[1];
    const auto first = index.through(op.first, entries.rank());
    if (!first) return std::nullopt;
    // A table stays in place throughout an image, so only the outermost loop may move it.
    for (const Index::Axis& axis : first->axes) {
      if (axis.loop > (in_volume() ? -1 : 0) || axis.shift != 0) return std::nullopt;
      table_per_image_ = table_per_image_ || axis.loop == 0;
    }
    const Location location = planner_.reach(entries);
    const std::int64_t stride = location.items.front().strides[op.axis];
    if (std::abs(stride) > std::numeric_limits<int>::max())
      fail("{}: the entries of a table lie too far apart; pack it first", node.origin);
    const auto number = [&](std::int64_t value) {
      return add_uniform({{static_cast<std::uint32_t>(value)}, 1});
    };
    const std::int64_t length = entries.shape()[op.axis];
    const DType type = node.inputs[0]->dtype;
    const bool covered =
        (type == DType::uint8 || type == DType::uint16) && length >> 8 * size_of(type) != 0;
    const Table table{side.walks.add(entries, location, *first, -1).operand, number(stride),
                      covered ? -1 : number(length - 1), number(0)};
    number(0);
    Step step{nullptr, {evaluate(side, *node.inputs[0], index)}, {}, table};
    step.results = {side.add({Value::Kind::computed, node.dtype})};
    note_computed(node);
    return side.program.steps.emplace_back(std::move(step)).results[0];
  }

  void note_computed(const Node& node) {
    if (std::find(computed_.begin(), computed_.end(), &node) == computed_.end())
      computed_.push_back(&node);
  }

  std::optional<int> fuse(Side& side, const Node& node, const ViewOp& op, const Index& index) {
    const auto inner = index.through(op, node.inputs[0]->rank());
    if (!inner) return std::nullopt;
    for (const Index::Axis& axis : inner->axes) {
      const int first_row_loop = std::max(inner_loop() - 1, loops_.ragged ? 1 : 0);
      if (axis.shift != 0 && (axis.loop < first_row_loop || in_volume())) return std::nullopt;
    }
    return evaluate(side, *node.inputs[0], *inner);
  }

  std::optional<int> fuse(Side& side, const Node& node, const MergeOp& /*op*/, const Index& index) {
    const int last = node.rank() - 1;
    const auto channel = index.fixed(last);
    if (!channel) return std::nullopt;
    return evaluate(side, *node.inputs[*channel], index.with_fixed(last, 0));
  }

  std::optional<int> fuse(Side& side, const Node& node, const MapOp& op, const Index& index) {
    Step step{op.formula, {}, {}};
    for (const NodeRef& input : node.inputs) step.inputs.push_back(evaluate(side, *input, index));
    for (const Step& known : side.program.steps) {
      if (known.formula == step.formula && known.inputs == step.inputs &&
          side.program.values[known.results[0]].type == node.dtype) {
        return known.results[op.result];
      }
    }
    for (std::size_t i = 0; i < op.formula->results.size(); ++i) {
      step.results.push_back(side.add({Value::Kind::computed, node.dtype}));
    }
    note_computed(node);
    return side.program.steps.emplace_back(std::move(step)).results[op.result];
  }

  /// Whether the loops walk this view of the anchor as they do the one that they were chosen for.
  bool fits_nest(const Index& window, bool images_in_order) const {
    for (int axis = 0; axis < 3; ++axis) {
      Index::Axis along = window.axes[axis];
      if (axis == 0 && !images_in_order) along.step = 1;
      if (nest_.loops[axis] < 0 ? along.loop >= 0 : along != Index::Axis{axis, 1, 0}) return false;
    }
    return true;
  }

  std::optional<int> fuse(Side& side, const Node& node, const ResampleOp& op, const Index& index) {
    const auto channel = index.fixed(3);
    if (&node != nest_.anchor || &side != &after_ || !channel) return std::nullopt;
    const Index window = index.with_fixed(3, 0);
    if (!fits_nest(window, node.inputs.size() > 1)) return std::nullopt;
    if (!kernel_.resampling) begin_resampling(node, op, window);
    if (window != window_) return std::nullopt;
    Resampling& resampling = *kernel_.resampling;

    Index source;
    source.axes = {index.axes[0], {1, 1, 0}, {2, 1, 0}};
    source.origins[0].start = {index.origins[0].start[0], 0, 0, *channel};
    if (resampling.boxes && node.inputs[0]->shape()[0] == 1) source.axes[0] = {};
    const int value = evaluate(before_, *node.inputs[0], source);

    // Equal channels are resampled once.
    std::vector<int>& sampled = before_.program.results;
    const auto is_same = [&](int k) {
      return sampled[k] == value &&
             (!resampling.fill || (*resampling.fill)[k] == op.fill[*channel]);
    };
    int position = 0;
    while (position < std::ssize(sampled) && !is_same(position)) ++position;
    if (position == std::ssize(sampled)) sampled.push_back(value);
    if (resampling.fill) (*resampling.fill)[position] = op.fill[*channel];
    return after_.add({Value::Kind::sample, node.dtype, 0, position});
  }

  std::optional<int> fuse(Side& side, const Node& node, const FusingOp& op, const Index& index) {
    if (op.volume || in_volume()) return fuse_volume(side, node, index);
    if (&side == &before_) return read_mosaic(node, index);
    const auto channel = index.fixed(3);
    if (&side != &after_ || !channel) return std::nullopt;
    const Index window = index.with_fixed(3, 0);
    if (made_.empty()) {
      if (&node != nest_.anchor || !fits_nest(window, true)) return std::nullopt;
      window_ = window;
      kernel_.pattern = op.pattern;
      made_.push_back(&node);
    }
    if (window != window_) return std::nullopt;
    const auto position = std::find(made_.begin(), made_.end(), &node) - made_.begin();
    if (position == std::ssize(made_)) {
      auto both = pair_patterns(*kernel_.pattern, *made_.front(), node);
      if (!both || planner_.is_shared(node)) return std::nullopt;
      kernel_.pattern = std::move(both);
      made_.push_back(&node);
    }
    const auto sample = static_cast<int>(position * node.shape()[3] + *channel);
    return after_.add({Value::Kind::sample, node.dtype, static_cast<int>(position), sample});
  }

  /// The colours of a mosaic, straight from its samples.
  std::optional<int> read_mosaic(const Node& node, const Index& index) {
    const auto channel = index.fixed(3);
    const auto cell = cell_to_read(planner_, node, nest_.anchor);
    if (!cell || !channel) return std::nullopt;
    for (const int axis : {1, 2}) {
      if (!index.follows(axis, axis) || index.common_start(axis) != 0) return std::nullopt;
    }
    const Node& samples = *node.inputs[0];
    planner_.reach(samples);  // so that samples that are computed are stored only once
    const Location location = planner_.reach_pixels(samples, loops_.ragged);
    for (const Location::Item& one : location.items) {
      if (one.strides[2] != size_of(node.dtype)) return std::nullopt;
    }
    const int operand = before_.walks.add_mosaic(node, samples, location, index, *cell);
    return before_.add({Value::Kind::load, node.dtype, operand, static_cast<int>(*channel)});
  }

  std::optional<int> fuse_volume(const Side& side, const Node& node, const Index& index) {
    if (&node != nest_.anchor || &side != &after_ || index != whole_of(node)) return std::nullopt;
    kernel_.pattern = std::get<FusingOp>(node.op).pattern;
    for (const NodeRef& source : node.inputs) {
      before_.program.results.push_back(evaluate(before_, *source, whole_of(*source)));
    }
    return after_.add({Value::Kind::sample, node.dtype});
  }

  /// The index at which each of the node's axes follows the loop of its number.
  static Index whole_of(const Node& node) {
    Index index;
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (node.shape()[axis] != 1) index.axes[axis] = {axis, 1, 0};
    }
    return index;
  }

  void begin_resampling(const Node& node, const ResampleOp& op, const Index& window) {
    window_ = window;
    Resampling& resampling = kernel_.resampling.emplace(Resampling{op.weighting, node.dtype});
    if (!op.insets.empty() || node.inputs.size() > 1) resampling.fill.emplace();
    if (node.inputs.size() > 1) resampling.boxes = add_boxes(node);
    const std::int64_t images = loops_.ragged ? loops_.lengths[0][0] : 1;
    const std::int64_t per_source = resampling.boxes ? resampling.boxes->per_image : 1;
    for (std::int64_t i = 0; i < images; ++i) {
      const Dims& source = item(node.inputs[0]->shapes, i / per_source);
      const Dims& whole = item(node.shapes, i);
      const Inset inset = op.insets.empty()
                              ? Inset{0, 0, static_cast<int>(whole[2]), static_cast<int>(whole[1])}
                              : item(op.insets, i);
      const auto along = [&](int axis, int margin, int target) {
        return ResampledAxis{static_cast<int>(source[axis]), target,
                             static_cast<int>(item(window.origins, i).start[axis]) - margin,
                             static_cast<int>(item(loops_.lengths, i)[axis])};
      };
      resampling.y.push_back(along(1, inset.top, inset.height));
      resampling.x.push_back(along(2, inset.left, inset.width));
    }
  }

  BoxInputs add_boxes(const Node& node) {
    const auto add = [&](const Node& table, const Index& index) {
      return before_.walks.add(table, planner_.reach(table), index, -1).operand;
    };
    const Node& boxes = *node.inputs[1];
    Index index;
    if (boxes.shape()[0] > 1) index.axes[0] = {0, 1, 0};
    BoxInputs inputs{static_cast<int>(boxes.shape()[1]), {}, -1};
    if (node.inputs.size() > 2) inputs.count = add(*node.inputs[2], index);
    index.axes[1] = {1, 1, 0};
    for (int side = 0; side < 4; ++side) inputs.sides[side] = add(boxes, index.with_fixed(2, side));
    return inputs;
  }

  Planner& planner_;
  Nest nest_;
  Loops loops_;
  Kernel kernel_;
  Side before_;
  Side after_;
  Walks outputs_;
  /// The part of the anchor that the kernel computes.
  Index window_;
  /// The results of the pattern that is the anchor.
  std::vector<const Node*> made_;
  bool table_per_image_ = false;
  /// The fused formulas: those after a pattern, and then those before it, each with producers
  /// first.
  std::vector<const Node*> computed_;
};

}  // namespace

Kernel lower_sources(Planner& planner, const Node& call, bool ragged) {
  while (true) {
    Lowering lowering(planner, call, ragged);
    const Node* excess = lowering.excess(call);
    if (excess == nullptr) return lay_out_sources(lowering.take_draft());
    planner.store(*excess);
  }
}

std::vector<Kernel> lower_together(Planner& planner, std::span<const Result> results,
                                   const Nest& nest) {
  Lowering lowering(planner, results, nest);
  return lowering.excess(*results.front().node) ? std::vector<Kernel>() : lowering.finish({});
}

std::vector<Kernel> lower(Planner& planner, const Node& root, const Location& target,
                          const std::vector<bool>& wanted) {
  const auto is_empty = [](const Dims& shape) { return shape.product() == 0; };
  if (std::all_of(root.shapes.begin(), root.shapes.end(), is_empty)) return {};
  while (true) {
    Lowering lowering(planner, std::array{Result{&root, target}},
                      choose_nest(planner, root, target, !wanted.empty()));
    const Node* excess = lowering.excess(root);
    if (excess == nullptr) return lowering.finish(wanted);
    planner.store(*excess);
  }
}

}  // namespace foveal
