// Choosing a kernel's loops from the axes of the node that it writes.
#pragma once

#include <vector>

#include "plan/planner.hpp"

namespace foveal {

struct Nest {
  /// The axis that each loop walks, outermost first; -1 for a loop of length 1.
  std::vector<int> loops;
  /// The axis of up to four channels that is unrolled instead, if any.
  int channel_axis = -1;
  /// Loop 0 counts the images of a list.
  bool ragged = false;
  /// The resampling or pattern that the kernel is built around. The loops are then its N, H and W.
  const Node* anchor = nullptr;

  bool operator==(const Nest&) const = default;
};

/// `by_image` asks for a ragged kernel over axis 0 even if no list is involved.
Nest choose_nest(const Planner& planner, const Node& root, const Location& target, bool by_image);

/// Whether the node turns a list into one batch. Only a loop over the list can see through it.
bool gathers_list(const Node& node);

}  // namespace foveal
