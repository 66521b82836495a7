// What morphology has besides its operators.
#include <fmt/ranges.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <array>

#include "arrays.hpp"
#include "ops/morphology/element_shapes.hpp"
#include "python.hpp"

namespace foveal::python {

void bind_morphology(nb::module_& module) {
  using namespace nb::literals;
  module.def(
      "structuring_element",
      [](std::string_view shape, nb::handle size, nb::handle anchor) {
        const auto* known = std::ranges::find(kElementShapes, shape);
        if (known == kElementShapes.end()) {
          fail("structuring_element: shape must be one of {}, got '{}'",
               fmt::join(kElementShapes, ", "), shape);
        }
        std::array<Values, 2> numbers;
        if (!to_host_numbers(size, numbers[0]) ||
            !(anchor.is_none() || to_host_numbers(anchor, numbers[1]))) {
          fail<BadCall>("structuring_element: size and anchor must be numbers, or pairs of them");
        }
        const Values element = structuring_element(
            static_cast<ElementShape>(known - kElementShapes.begin()), numbers[0], numbers[1]);
        const Tensor tensor = Tensor::empty(*element.shape(), DType::uint8);
        std::ranges::transform(element.numbers(), static_cast<std::uint8_t*>(tensor.data()),
                               [](Number number) { return number.value() != 0; });
        return numpy::view(tensor);
      },
      "shape"_a, "size"_a, "anchor"_a = nb::none(),
      "An element for morphology, as OpenCV's `getStructuringElement` makes it: a NumPy array of "
      "uint8.\n\n`shape` is 'rect', 'cross', 'ellipse' or 'diamond', and `size` one number or "
      "(width, height). A cross meets at `anchor`.");
}

}  // namespace foveal::python
