// What the lidar package needs besides its operators.
#include "foveal/lidar.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>

#include "foveal/io.hpp"
#include "python.hpp"

namespace foveal::python {

void bind_lidar(nb::module_& module) {
  using namespace nb::literals;
  module.def(
      "read_points",
      [](const std::filesystem::path& path, std::optional<int> columns, nb::handle device) {
        const Device where = device.is_none() ? Device() : to_device(device);
        const nb::gil_scoped_release unlocked;
        return read_points(path, {columns, where});
      },
      "path"_a, nb::kw_only(), "columns"_a = nb::none(), "device"_a = nb::none(),
      "Reads a .bin or PCD file as float32 rows: x, y, z, and then the file's other fields.\n\n"
      "A .bin file has `columns` numbers a point: by default 5 for nuScenes' .pcd.bin, else 4.");

  using Vector = std::array<double, 3>;
  module.def("grid_cells", [](Vector lo, Vector hi, Vector voxel) {
    return lidar::Grid{lo, hi, voxel}.cells();
  });
}

}  // namespace foveal::python
