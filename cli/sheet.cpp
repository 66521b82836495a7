#include "sheet.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "foveal/geometry.hpp"

namespace foveal::cli {
namespace {

constexpr double kMargin = 16;
constexpr int kBackground = 32;

double length(const Tensor& image, int axis) { return static_cast<double>(image.shape()[axis]); }

void paste(const Tensor& image, const Tensor& sheet, double x, double y) {
  sheet.slice(0, {y, y + length(image, 0)}).slice(1, {x, x + length(image, 1)}).copy_from(image);
}

Tensor scaled_to_fit(const Tensor& image, double width, double height) {
  const double scale = std::min(width / length(image, 1), height / length(image, 0));
  const auto scaled = [&](int axis) {
    return std::max(1.0, std::round(length(image, axis) * scale));
  };
  return resize(image, {.width = scaled(1), .height = scaled(0), .antialias = true});
}

}  // namespace

Tensor side_by_side(const std::vector<BeforeAfter>& rows) {
  const double height = length(rows.front().after, 0);
  const double left_width = std::round(height * 16 / 9);
  const double width = left_width + length(rows.front().after, 1) + 3 * kMargin;
  const double full_height = static_cast<double>(rows.size()) * (height + kMargin) + kMargin;
  Tensor sheet = Tensor::empty({std::lround(full_height), std::lround(width), 3}, DType::uint8);
  std::memset(sheet.data(), kBackground, sheet.shape().product());
  double top = kMargin;
  for (const BeforeAfter& row : rows) {
    const Tensor before = scaled_to_fit(row.before, left_width, height);
    paste(before, sheet, kMargin + std::floor((left_width - length(before, 1)) / 2),
          top + std::floor((height - length(before, 0)) / 2));
    paste(row.after, sheet, left_width + 2 * kMargin, top);
    top += height + kMargin;
  }
  return sheet;
}

}  // namespace foveal::cli
