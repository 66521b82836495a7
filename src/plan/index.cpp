#include "plan/index.hpp"

#include <algorithm>

namespace foveal {

std::optional<std::int64_t> Index::common_start(int axis) const {
  const std::int64_t start = origins.front().start[axis];
  const auto same = [&](const Origin& origin) { return origin.start[axis] == start; };
  return std::all_of(origins.begin(), origins.end(), same) ? std::optional(start) : std::nullopt;
}

Index Index::with_fixed(int axis, std::int64_t value) const {
  Index index = *this;
  index.axes[axis] = {};
  for (Origin& origin : index.origins) origin.start[axis] = value;
  return index;
}

std::optional<Index> Index::through(const ViewOp& view, int rank) const {
  Index inner;
  inner.origins.resize(std::max(origins.size(), view.starts.size()));
  for (int axis = 0; axis < rank; ++axis) {
    const ViewOp::Axis& map = view.axes[axis];
    const Axis outer = map.follows < 0 ? Axis{} : axes[map.follows];
    if (outer.loop >= 0) {
      if (map.shift != 0 && (outer.shift != 0 || outer.step != 1)) return std::nullopt;
      inner.axes[axis] = {outer.loop, outer.step * map.step, outer.shift + map.shift};
    }
    for (std::size_t i = 0; i < inner.origins.size(); ++i) {
      Origin& origin = inner.origins[i];
      origin.start[axis] = item(view.starts, i)[axis];
      if (map.follows < 0) continue;
      const Origin& from = item(origins, i);
      const std::int64_t start = from.start[map.follows];
      origin.start[axis] += map.step * (start >> map.shift);
      const auto phase = map.shift != 0 ? start : from.phases >> map.follows;
      if (outer.loop >= 0) origin.phases |= static_cast<unsigned>(phase & 1) << axis;
    }
  }
  return inner;
}

}  // namespace foveal
