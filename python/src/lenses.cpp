// undistort_maps, which takes no tensor and so is not a listed operator.
#include <array>

#include "core/fail.hpp"
#include "python.hpp"

namespace foveal::python {

void bind_lenses(nb::module_& module) {
  module.def("undistort_maps", [](const nb::tuple& arrays, std::int64_t width, std::int64_t height,
                                  bool fisheye, nb::handle device) {
    constexpr std::array kNames{"camera_matrix", "distortion", "rotation", "new_camera_matrix"};
    std::array<Values, kNames.size()> values;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const nb::object array = arrays[i];
      if (array.is_none() || to_host_numbers(array, values[i])) continue;
      fail<BadCall>("undistort_maps: {} must be numbers on the host, got {}", kNames[i],
                    name_of_type(array));
    }
    const UndistortOptions options{width,     height,    fisheye ? Lens::fisheye : Lens::pinhole,
                                   values[2], values[3], to_device(device)};
    std::array<Tensor, 2> maps;
    {
      const nb::gil_scoped_release unlocked;
      maps = undistort_maps(values[0], values[1], options);
    }
    return nb::make_tuple(maps[0], maps[1]);
  });
}

}  // namespace foveal::python
