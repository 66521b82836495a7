// What the lidar package needs besides its operators.
#include "foveal/lidar.hpp"

#include <nanobind/stl/array.h>

#include "python.hpp"

namespace foveal::python {

void bind_lidar(nb::module_& module) {
  using Vector = std::array<double, 3>;
  module.def("grid_cells", [](Vector lo, Vector hi, Vector voxel) {
    return lidar::Grid{lo, hi, voxel}.cells();
  });
}

}  // namespace foveal::python
