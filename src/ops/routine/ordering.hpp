// Ordered compaction and a stable sort, for each item of a batch, with counts on the device.
#pragma once

#include "ops/routine/routine.hpp"

namespace foveal {

/// For steps whose count is usually far below their capacity: starting idle work-groups takes time.
inline constexpr std::int64_t kFewGroups = 256;

struct Compacted {
  /// int32 (capacity), ascending.
  NodeRef positions;
  /// int32 (capacity): the bits of the elements there.
  NodeRef values;
  NodeRef count;
  NodeRef found;
};

/// The first `capacity` elements of `values`, a row of elements of up to 32 bits, whose bits are
/// not all 0. Only the first `count` are read. Results past their own count are not set.
Compacted compact(Batch batch, const NodeRef& values, std::int64_t capacity,
                  const RoutineInput& count = {});

/// Each is int32, as long as the keys, and not set past the count.
struct Sorted {
  /// The position of the first key in order, of the second, and so on.
  NodeRef order;
  /// Where in that order each position comes.
  NodeRef ranks;
  NodeRef keys;
};

struct SortOptions {
  /// Favours counts far below the row's length.
  bool mostly_unused = false;
  /// Keys are in the order of so many of their low bits.
  int key_bits = 32;
};

/// Sorts the first `count` of `keys`, a row of words, as unsigned numbers going up. Equal keys keep
/// their order. descending_key() makes a key of a score.
Sorted sort_by_key(Batch batch, const NodeRef& keys, const RoutineInput& count = {},
                   SortOptions options = {});

}  // namespace foveal
