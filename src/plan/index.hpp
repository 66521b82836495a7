// Which element of a node a kernel wants at each position of its loops.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "plan/graph.hpp"

namespace foveal {

/// Along each axis of a node: index = start + step * ((position + phase) >> shift).
struct Index {
  struct Axis {
    int loop = -1;  ///< with none, the index is just `start`
    std::int64_t step = 0;
    int shift = 0;
    bool operator==(const Axis&) const = default;
  };
  struct Origin {
    std::array<std::int64_t, kMaxRank> start{};
    unsigned phases = 0;  ///< a bit per axis
    bool operator==(const Origin&) const = default;
  };

  std::array<Axis, kMaxRank> axes{};
  /// One, or one per image of a list.
  std::vector<Origin> origins = {Origin{}};

  bool operator==(const Index&) const = default;

  /// Whether `axis` advances with `loop`, one element at a time.
  bool follows(int axis, int loop) const { return axes[axis] == Axis{loop, 1, 0}; }
  /// The start along `axis`, if all images share it.
  std::optional<std::int64_t> common_start(int axis) const;
  /// The index along `axis`, if it is the same everywhere.
  std::optional<std::int64_t> fixed(int axis) const {
    return axes[axis].loop < 0 ? common_start(axis) : std::nullopt;
  }
  Index with_fixed(int axis, std::int64_t value) const;
  /// The index into the input of a view of `rank` input axes, if it has this form too.
  std::optional<Index> through(const ViewOp& view, int rank) const;
};

}  // namespace foveal
