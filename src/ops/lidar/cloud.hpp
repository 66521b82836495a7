// The arguments that lidar operators share: points and a grid.
#pragma once

#include "foveal/lidar.hpp"
#include "gpu/kernels/lidar/cloud.h"
#include "ops/routine/rows.hpp"

namespace foveal::ops::clouds {

/// A parameter of Kind::points, which fields_parameter() follows.
struct CloudRows : Rows {
  CloudRows(const Call& call, std::string_view name);
  RoutineInput points() const { return layout.packed != 0 ? RoutineInput{node, 2} : input(); }

  dialect::Layout layout{};
};

inline Parameter fields_parameter() { return {"fields", Kind::fields}; }
inline Parameter optional_array(std::string_view name) {
  return Parameter{name, Kind::array}.optional({});
}

/// The parameter "grid". Its edges are clamped.
dialect::Cells grid_of(const Call& call);
Values grid_values(const lidar::Grid& grid);
inline std::int64_t cell_count(const dialect::Cells& grid) {
  return std::int64_t{grid.sizes[0]} * grid.sizes[1] * grid.sizes[2];
}

template <class Numbers>
Routine cloud_routine(std::string_view name, std::string_view file, const Numbers& numbers) {
  Routine routine(name, {"kernels/routine/math.h", "kernels/lidar/cloud.h", file}, numbers);
  routine.formulas = math_formulas();
  return routine;
}

/// Rows of a routine that a CPU takes together, after the work that they share.
inline constexpr int kRun = 1024;
inline constexpr RowOptions kRuns{.grain = 16};

}  // namespace foveal::ops::clouds
