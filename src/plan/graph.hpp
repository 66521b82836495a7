// The values that operators compute, before any device is involved.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "foveal/dims.hpp"
#include "plan/formula.hpp"
#include "plan/resampling.hpp"

namespace foveal {

class Pattern;
struct Node;
using NodeRef = std::shared_ptr<const Node>;

/// Entry `i` of a vector that has one entry per image of a list, or one for all.
template <class Vector>
auto& item(Vector& entries, std::size_t i) {
  return entries[entries.size() == 1 ? 0 : i];
}

/// A tensor of the call.
struct InputOp {
  int index;
};

/// One number, or up to four along one axis, as int32 or float32 bits.
struct ConstantOp {
  std::array<std::uint32_t, 4> bits;
};

/// The node's elements, packed, as int32 or float32 bits. The plan keeps them on the device.
struct ArrayOp {
  std::vector<std::uint32_t> bits;
};

/// An index map: along each input axis, index = start + step * (output index >> shift).
struct ViewOp {
  struct Axis {
    int follows = -1;  ///< the output axis; with none, the index is just `start`
    std::int64_t step = 1;
    int shift = 0;
    bool operator==(const Axis&) const = default;
  };
  std::array<Axis, kMaxRank> axes{};
  std::vector<Dims> starts;
  bool operator==(const ViewOp&) const = default;
};

/// The same elements in the same order. Their bytes may be regrouped into another type.
struct ReshapeOp {};

/// One result of a formula, element by element. Inputs have the node's shape, or rank 0.
struct MapOp {
  const Formula* formula;
  int result;
};

/// Entries of a table, which is the second input, at the indices in the first.
struct LookupOp {
  /// From a position to its table's first entry.
  ViewOp first;
  /// The table's axis of entries.
  int axis;
};

/// Input c, whose last axis has length 1, becomes channel c.
struct MergeOp {};

/// An (N, H, W, C) input at another height and width.
///
/// A second input has float32 boxes, (N, K, 4), and a third perhaps how many of each image's are in
/// use, (N) in int32. The node then has N * K images, each made of the pixels that one box touches.
struct ResampleOp {
  Weighting weighting;
  /// If the result has margins: where the image lies in it, once or for each image.
  std::vector<Inset> insets{};
  /// Of the margins, and of boxes that touch no pixel.
  PixelBits fill{};
};

/// Image i of the batch is that of input `which[i]`: for lists whose images fall under
/// different rules.
struct ChoiceOp {
  std::vector<int> which;
};

/// A run of a pattern (plan/pattern.hpp) over its sources, which come first, and its tables.
/// The node has no elements of its own.
struct PatternOp {
  std::shared_ptr<const Pattern> pattern;
  int sources;
  /// For their types and shapes: these have no inputs.
  std::vector<NodeRef> results;
};

/// The one result of a pattern that later steps fuse into. Its inputs are as a PatternOp's.
struct FusingOp {
  std::shared_ptr<const Pattern> pattern;
  int sources;
  /// It walks four axes of any length: see plan/volume.hpp.
  bool volume = false;
};

/// One result of the pattern that is the node's input.
struct ResultOp {
  int index;
};

/// The order in memory of an (N, C, H, W) node. Views and formulas hand it on.
enum class Order : std::uint8_t {
  packed,
  /// It comes from a tensor whose channels are innermost, but is stored packed.
  from_channel_last,
  /// It is stored with its channels innermost.
  channel_last,
};

struct Node {
  std::variant<InputOp, ConstantOp, ViewOp, ReshapeOp, MapOp, MergeOp, ResampleOp, ChoiceOp,
               PatternOp, ResultOp, LookupOp, FusingOp, ArrayOp>
      op;
  std::vector<NodeRef> inputs;
  DType dtype = DType::uint8;
  /// One shape; for a list, each image's, of rank 4 with the list's length in front.
  std::vector<Dims> shapes;
  bool list = false;
  /// The list's images are (H, W) to the user.
  bool bare = false;
  /// The operator that made it, for the printed plan.
  mutable std::string_view origin{};
  Order order = Order::packed;

  const Dims& shape() const { return shapes.front(); }
  int rank() const { return shape().size(); }
  /// The greatest length along `axis` in any image.
  std::int64_t longest(int axis) const;
};

/// Whether a kernel can be built around the node, with the steps before and after it.
inline bool is_anchor(const Node& node) {
  return std::holds_alternative<ResampleOp>(node.op) || std::holds_alternative<FusingOp>(node.op);
}

inline bool is_volume(const Node& node) {
  const auto* op = std::get_if<FusingOp>(&node.op);
  return op != nullptr && op->volume;
}

/// Type and shape, for messages.
std::string describe(const Node& node);

NodeRef make_node(Node node);

/// `values` must fit `dtype`, which is int32 or float32.
NodeRef constant(std::span<const double> values, DType dtype);
NodeRef constant(double value, DType dtype);

/// Numbers of any shape, in row-major order. They must fit `dtype`, which is int32 or float32.
NodeRef constant_array(std::span<const double> values, const Dims& shape, DType dtype);

/// The strides of new memory for a node of this shape.
Dims new_strides(const Dims& shape, DType dtype, Order order);

/// The view that changes nothing, to build others from.
ViewOp identity_view(int rank);
/// The result is a list if `x` is one.
NodeRef view(const NodeRef& x, ViewOp map, std::vector<Dims> shapes);
NodeRef permute(const NodeRef& x, const Dims& axes);
NodeRef reshape(const NodeRef& x, const Dims& shape, DType dtype);

/// `x` stretched to the shape of `like` by NumPy's rules, or null if it does not fit.
NodeRef broadcast(const NodeRef& x, const Node& like);

/// Each result of `formula`, converted to `dtype`. Inputs have one shape, or rank 0.
std::vector<NodeRef> apply(const Formula& formula, const std::vector<NodeRef>& inputs, DType dtype);

/// The entries of `table` at the integers in `index`, which are clamped to it. They lie along its
/// `axis`. An axis before that one gives a table for each position along the first axis of `index`,
/// and one after it a table for each of up to four channels in the last; either may have length 1.
NodeRef lookup(const NodeRef& index, const NodeRef& table, int axis = 0);

/// Channel `c` of the last axis, which stays, with length 1.
NodeRef channel(const NodeRef& x, int c);
/// Channels of rank 0 fill their plane.
NodeRef merge(std::vector<NodeRef> channels, DType dtype);

/// `sizes` has the new shape, or each image's; with `list` false they are all one.
NodeRef resample(const NodeRef& x, ResampleOp op, std::vector<Dims> sizes, bool list);

/// `make(k)` gives the batch under rule k; `which` has the rule for each image, or one for all.
template <class Make>
NodeRef choose(const std::vector<int>& which, Make make) {
  std::vector<int> rules;
  ChoiceOp op;
  for (const int rule : which) {
    const auto known = std::find(rules.begin(), rules.end(), rule);
    op.which.push_back(static_cast<int>(known - rules.begin()));
    if (known == rules.end()) rules.push_back(rule);
  }
  NodeRef first = make(rules.front());
  if (rules.size() == 1) return first;
  Node node{std::move(op), {first}, first->dtype, first->shapes, first->list, first->bare};
  for (std::size_t k = 1; k < rules.size(); ++k) node.inputs.push_back(make(rules[k]));
  return make_node(std::move(node));
}

}  // namespace foveal
