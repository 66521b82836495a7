#include <algorithm>
#include <cmath>

#include "foveal/morphology.hpp"
#include "ops/filters/windows.hpp"

namespace foveal {
namespace {

/// The first column of row `y`, and its end.
std::pair<int, int> element_row(ElementShape shape, const stencil::Window& window, int y) {
  if (shape == ElementShape::rect || (shape == ElementShape::cross && y == window.top))
    return {0, window.width};
  if (shape == ElementShape::cross) return {window.left, window.left + 1};
  const int middle = window.width / 2;
  const int radius = window.height / 2;
  const int down = std::abs(y - radius);
  int half = radius - down;
  if (shape == ElementShape::ellipse) {
    const double inverse = radius == 0 ? 0 : 1.0 / (radius * radius);
    half = static_cast<int>(
        std::nearbyint(middle * std::sqrt((radius * radius - down * down) * inverse)));
  }
  return {middle - half, middle + half + 1};
}

}  // namespace

Values structuring_element(ElementShape shape, const Values& size, const Values& anchor) try {
  const auto numbers_of = [](const Values& values) {
    Given given;
    for (const Number number : values.numbers()) given.numbers.push_back(number.value());
    return given;
  };
  if (shape > ElementShape::diamond) fail("shape must be rect, cross, ellipse or diamond");
  const stencil::Window window = ops::filters::anchored(
      ops::filters::size_of_window(numbers_of(size), "size"), numbers_of(anchor));
  std::vector<Number> element;
  for (int y = 0; y < window.height; ++y) {
    const auto [first, end] = element_row(shape, window, y);
    for (int x = 0; x < window.width; ++x) element.emplace_back(x >= first && x < end ? 1 : 0);
  }
  return {std::move(element), {window.height, window.width}};
} catch (const InvalidArgument& error) {
  fail("structuring_element: {}", error.what());
}

}  // namespace foveal
