// Non-maximum suppression, which all operators that drop boxes share.
#pragma once

#include "gpu/kernels/boxes/conflict.h"
#include "ops/routine/routine.hpp"

namespace foveal::ops {

struct Suppression {
  Batch batch;
  /// A word for each row: its descending_key(), or 0 if it is no candidate.
  NodeRef keys;
  RoutineInput boxes;
  RoutineInput threshold;
  dialect::SuppressNumbers how;
  RoutineInput labels{};
  RoutineInput search_distance{};
};

/// The rows that stay, best first; their count; and how many were found.
std::vector<NodeRef> suppress(Suppression work);

/// A routine that may use kernels/routine/math.h and kernels/boxes/overlap.h.
template <class Numbers>
Routine box_routine(std::string_view name, std::vector<std::string_view> files,
                    const Numbers& numbers) {
  files.insert(files.begin(), {"kernels/routine/math.h", "kernels/boxes/overlap.h"});
  Routine routine(name, std::move(files), numbers);
  routine.formulas = math_formulas();
  return routine;
}

}  // namespace foveal::ops
