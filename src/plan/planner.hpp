// Decides which nodes are stored, and where. Everything else is fused into its consumers.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "plan/graph.hpp"
#include "plan/plan.hpp"

namespace foveal {

/// Where a stored node's elements lie in a buffer.
struct Location {
  struct Item {
    std::int64_t offset;
    Dims strides;
  };
  int buffer = 0;
  /// One, or one per image of a list, whose stride along the list is then 0.
  std::vector<Item> items;
};

/// A node, and where it is wanted.
struct Result {
  const Node* node;
  Location target;
};

/// The layout of one of the call's tensors. For a list, each image has its own address.
struct TensorLayout {
  std::vector<Dims> strides;
  unsigned misalignment = 0;
};

struct PlanRequest {
  std::vector<TensorLayout> inputs;
  std::vector<NodeRef> results;
  std::vector<TensorLayout> outputs;
  /// An output overlaps an input, so no output may be written until all inputs have been read.
  bool staged = false;
};

Plan make_plan(const PlanRequest& request);

/// For each scratch tensor, in the order in which they are asked for.
struct Scratch {
  const Node* node;
  std::int64_t bytes = 0;
  /// It lies in the output, which is free for as long.
  bool borrows = false;
};

/// What lowering needs from the planner.
class Planner {
 public:
  /// With `copies`, the results are made in scratch first. `earlier` is the scratch() of another
  /// plan with the same arguments, whose tensors that borrow now do so.
  Planner(const PlanRequest& request, bool copies, std::span<const Scratch> earlier = {});
  Plan finish();
  const std::vector<Scratch>& scratch() const { return scratch_; }

  /// Null unless the node is in memory already.
  const Location* find(const Node& node) const;
  /// Puts the node in scratch memory, unless it is in memory already.
  const Location& store(const Node& node);
  /// As store(), but a view of something in memory is read where it lies.
  Location reach(const Node& node);
  /// The same for a pattern's table, which must have whole pixels. With `by_image`, each image may
  /// lie anywhere.
  Location reach_pixels(const Node& table, bool by_image);
  /// Whether several kernels need the node, so that fusing it would repeat its work.
  bool is_shared(const Node& node) const;

 private:
  void visit(const Node& node, std::vector<const Node*>& seen);
  Location new_scratch(const Node& node);
  void write(const Node& node, const Location& target, const std::vector<bool>& wanted = {});
  void write_all(std::vector<Result> results);
  std::vector<Result> write_group(std::vector<Result>& results);
  bool aim(const Node& node, const Location& target);
  Location reach_array(const Node& table);
  void run_pattern(const Node& call, std::span<const Node* const> parts);
  std::optional<Location> locate(const Node& node);
  NodeRef as_words(const Node& node);
  void place_scratch();

  const PlanRequest& request_;
  bool copies_;
  std::span<const Scratch> earlier_;
  Plan plan_;
  std::unordered_map<const Node*, Location> stored_;
  /// For each anchor, how many results and patterns read it.
  std::unordered_map<const Node*, int> readers_;
  /// The PatternOp nodes and the tables that formulas make for them, producers first.
  std::vector<const Node*> steps_;
  /// Where each result of each pattern is written.
  std::map<std::pair<const Node*, int>, Location> pattern_results_;
  /// Nodes made while planning. `stored_` knows them by address.
  std::vector<NodeRef> made_;
  /// Until place_scratch(), scratch tensor k is buffer `scratch_buffer() + k`.
  std::vector<Scratch> scratch_;
};

}  // namespace foveal
