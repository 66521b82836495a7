#include "plan/nest.hpp"

#include <algorithm>
#include <cstdlib>

#include "plan/index.hpp"

namespace foveal {
namespace {

/// Walks the nodes that would be fused, with one loop per axis of the root, and notes their needs.
class Survey {
 public:
  Survey(const Planner& planner, const Node& root) : planner_(planner), root_(root) {}

  void visit(const Node& node, const Index& index) {
    // Each view of a tensor has a layout of its own.
    if (const Location* location = planner_.find(node)) {
      note_layout(node, *location, index);
      return;
    }
    if (std::find(seen_.begin(), seen_.end(), &node) != seen_.end()) return;
    seen_.push_back(&node);
    if (gathers_list(node) && !use_list_axis(node, index)) return;
    if (const auto* view = std::get_if<ViewOp>(&node.op)) {
      const auto inner = index.through(*view, node.inputs[0]->rank());
      if (!inner) return;
      for (const Index::Axis& axis : inner->axes) {
        if (axis.shift != 0) shifted |= 1U << axis.loop;
      }
      visit(*node.inputs[0], *inner);
    } else if (is_anchor(node)) {
      if (!anchor && (is_root(node) || !planner_.is_shared(node))) try_anchor(node, index);
    } else if (std::holds_alternative<ConstantOp>(node.op)) {
      if (node.rank() != 0 && is_small(index.axes[0].loop)) periodic = index.axes[0].loop;
    } else if (std::holds_alternative<MergeOp>(node.op)) {
      const int last = node.rank() - 1;
      if (channel < 0 && is_small(index.axes[last].loop)) channel = index.axes[last].loop;
      for (const NodeRef& input : node.inputs) visit(*input, index.with_fixed(last, 0));
    } else if (std::holds_alternative<MapOp>(node.op)) {
      for (const NodeRef& input : node.inputs) visit(*input, index);
    } else if (const auto* lookup = std::get_if<LookupOp>(&node.op)) {
      const auto first = index.through(lookup->first, node.inputs[1]->rank());
      for (int axis = 0; first && axis < node.inputs[1]->rank(); ++axis) {
        const int loop = first->axes[axis].loop;
        if (axis < lookup->axis && batch < 0) batch = loop;
        if (axis > lookup->axis && channel < 0 && is_small(loop)) channel = loop;
      }
      visit(*node.inputs[0], index);
    }
  }

  /// Notes the root axes along which a stored node moves, as (axis, stride) in its first image.
  void note_layout(const Node& node, const Location& location, const Index& index) {
    Dims& strides = layouts.emplace_back(Dims::filled(root_.rank(), 0));
    for (int axis = 0; axis < node.rank(); ++axis) {
      const Index::Axis& along = index.axes[axis];
      if (along.loop < 0) continue;
      strides[along.loop] = along.step * location.items.front().strides[axis];
      if (interleaved < 0 && std::abs(strides[along.loop]) == size_of(node.dtype) &&
          is_small(along.loop)) {
        interleaved = along.loop;
      }
    }
  }

  /// Whether the root has the same two to four elements along `axis` in every image.
  bool is_small(int axis) const {
    if (axis < 0 || axis == list_axis) return false;
    const std::int64_t length = root_.shape()[axis];
    return length >= 2 && length <= 4 &&
           std::all_of(root_.shapes.begin(), root_.shapes.end(),
                       [&](const Dims& shape) { return shape[axis] == length; });
  }

  int list_axis = -1;
  int channel = -1;      ///< must be unrolled: its elements have different formulas
  int batch = -1;        ///< must be outermost: its elements have different tables
  int periodic = -1;     ///< numbers vary along it
  int interleaved = -1;  ///< some operand is packed along it
  unsigned shifted = 0;
  std::vector<Dims> layouts;
  const Node* anchor = nullptr;
  std::vector<int> anchor_loops;

 private:
  /// Whether the root is the node, perhaps without its axes of length 1. Other readers then find
  /// the root in memory.
  bool is_root(const Node& node) const {
    return &node == &root_ ||
           (std::holds_alternative<ViewOp>(root_.op) && root_.inputs[0].get() == &node &&
            (root_.rank() < node.rank() || root_.bare != node.bare) &&
            root_.shape().product() == node.shape().product());
  }

  bool use_list_axis(const Node& node, const Index& index) {
    const int axis = index.axes[0].loop;
    if (axis < 0 || !index.follows(0, axis) || root_.shape()[axis] != node.shape()[0]) return false;
    if (batch >= 0 && axis != batch) return false;
    if (list_axis < 0 && !anchor && axis != channel) list_axis = axis;
    return list_axis == axis;
  }

  /// Whether the root has every position of the node's images.
  bool is_whole(const Node& node, const Index& index) const {
    for (std::size_t i = 0; i < std::max(node.shapes.size(), root_.shapes.size()); ++i) {
      for (int axis = 0; axis < 3; ++axis) {
        const int loop = index.axes[axis].loop;
        if (loop >= 0 && !index.follows(axis, loop)) return false;
        if (item(node.shapes, i)[axis] != (loop < 0 ? 1 : item(root_.shapes, i)[loop]))
          return false;
      }
    }
    return true;
  }

  /// A pattern over four axes unrolls none, and needs a root that has just its positions.
  void try_volume(const Node& node, const Index& index) {
    if (list_axis >= 0 || batch >= 0 || channel >= 0) return;
    if (node.shape().product() != root_.shape().product()) return;
    std::vector<int> loops;
    for (int axis = 0; axis < 4; ++axis) {
      const int loop = index.axes[axis].loop;
      if (loop >= 0 && !index.follows(axis, loop)) return;
      if (node.shape()[axis] != (loop < 0 ? 1 : root_.shape()[loop])) return;
      loops.push_back(loop);
    }
    anchor = &node;
    anchor_loops = std::move(loops);
  }

  void try_anchor(const Node& node, const Index& index) {
    if (is_volume(node)) return try_volume(node, index);
    const std::vector loops{index.axes[0].loop, index.axes[1].loop, index.axes[2].loop};
    if (list_axis >= 0 && loops[0] != list_axis) return;
    if (batch >= 0 && loops[0] != batch) return;
    if (channel >= 0 && std::count(loops.begin(), loops.end(), channel) != 0) return;
    if (index.axes[0].shift != 0) return;
    for (const int axis : {1, 2}) {
      if (loops[axis] >= 0 && !index.follows(axis, loops[axis])) return;
    }
    if (std::holds_alternative<FusingOp>(node.op) && !is_whole(node, index)) return;
    // An image's number tells which box it is.
    if (node.inputs.size() > 1 && std::holds_alternative<ResampleOp>(node.op) &&
        !is_whole(node, index)) {
      return;
    }
    int unrolled = -1;
    for (int axis = 0; axis < root_.rank(); ++axis) {
      if (root_.longest(axis) == 1 || std::count(loops.begin(), loops.end(), axis) != 0) continue;
      if (unrolled >= 0 || !is_small(axis)) return;
      unrolled = axis;
    }
    anchor = &node;
    anchor_loops = loops;
    channel = unrolled;
  }

  const Planner& planner_;
  const Node& root_;
  std::vector<const Node*> seen_;
};

/// Whether channels can be walked as part of the row: every operand has them packed inside it.
bool channels_join_row(const Survey& survey, const Node& root, const std::vector<int>& loops,
                       int axis) {
  const std::size_t count = loops.size();
  if (count < 2 || loops.back() != axis || loops[count - 2] == survey.list_axis) return false;
  if (survey.periodic >= 0 && survey.periodic != axis) return false;
  return std::all_of(survey.layouts.begin(), survey.layouts.end(), [&](const Dims& strides) {
    return strides[loops[count - 2]] == strides[axis] * root.shape()[axis];
  });
}

}  // namespace

bool gathers_list(const Node& node) {
  const bool reads_list = !node.inputs.empty() && node.inputs.front()->shapes.size() > 1;
  return reads_list && !node.list;
}

Nest choose_nest(const Planner& planner, const Node& root, const Location& target, bool by_image) {
  Survey survey(planner, root);
  Index index;
  std::vector<int> loops;
  for (int axis = 0; axis < root.rank(); ++axis) {
    if (root.longest(axis) == 1) continue;
    index.axes[axis] = {axis, 1, 0};
    loops.push_back(axis);
  }
  if (by_image || root.shapes.size() > 1) survey.list_axis = 0;
  survey.note_layout(root, target, index);
  survey.visit(root, index);
  const bool ragged = survey.list_axis >= 0;

  if (survey.anchor) {
    int channel = -1;
    for (const int axis : loops) {
      const auto& taken = survey.anchor_loops;
      if (std::find(taken.begin(), taken.end(), axis) == taken.end()) channel = axis;
    }
    return {survey.anchor_loops, channel, ragged, survey.anchor};
  }

  // Follow the output's memory order. Only rows and columns can be subsampled.
  const Dims& strides = target.items.front().strides;
  const auto rank = [&](int axis) {
    return std::tuple(axis != survey.list_axis, axis != survey.batch, survey.shifted >> axis & 1,
                      -std::abs(strides[axis]));
  };
  std::stable_sort(loops.begin(), loops.end(), [&](int a, int b) { return rank(a) < rank(b); });

  int channel = survey.channel;
  if (channel < 0) {
    channel = survey.periodic >= 0 ? survey.periodic : survey.interleaved;
    for (auto axis = loops.rbegin(); channel < 0 && axis != loops.rend(); ++axis) {
      // A short inner loop wastes lanes, and a ragged kernel has no loop to spare.
      if ((ragged || axis == loops.rbegin()) && survey.is_small(*axis)) channel = *axis;
    }
    // The survey saw only the first image of a list.
    if (channel >= 0 && !ragged && channels_join_row(survey, root, loops, channel)) channel = -1;
  }
  if (channel == survey.list_axis || channel == survey.batch) channel = -1;
  std::erase(loops, channel);
  return {loops, channel, ragged, nullptr};
}

}  // namespace foveal
