#include "plan/mosaic.hpp"

#include "plan/pattern.hpp"

namespace foveal {
namespace {

/// On a GPU, a pixel read in place costs about as much as one that is stored, and a launch as
/// much as this many.
constexpr double kPixelsPerLaunch = 1 << 18;

double pixels_in(const Node& node) {
  double pixels = 0;
  for (const Dims& shape : node.shapes)
    pixels += static_cast<double>(shape[1] * shape[2]) * static_cast<double>(shape[0]);
  return pixels / static_cast<double>(node.shapes.size());
}

/// About how many source pixels the kernel of `anchor` reads, if it can read a mosaic.
std::optional<double> pixels_read(const Node& anchor) {
  if (const auto* op = std::get_if<FusingOp>(&anchor.op)) {
    const std::optional<int> each = op->pattern->reads_per_pixel();
    return each ? std::optional(*each * pixels_in(anchor)) : std::nullopt;
  }
  if (const auto* op = std::get_if<PatternOp>(&anchor.op)) {
    const std::optional<int> each = op->pattern->reads_per_pixel();
    return each ? std::optional(*each * pixels_in(*anchor.inputs[0])) : std::nullopt;
  }
  const auto* op = std::get_if<ResampleOp>(&anchor.op);
  if (op == nullptr) return std::nullopt;
  const Weighting weighting = op->weighting;
  // These windows cover the source, and overlap.
  if (weighting >= Weighting::area) return 2 * pixels_in(*anchor.inputs[0]) + 4 * pixels_in(anchor);
  const int taps = weighting < Weighting::linear   ? 1
                   : weighting < Weighting::cubic  ? 2
                   : weighting == Weighting::cubic ? 4
                                                   : 8;
  return taps * taps * pixels_in(anchor);
}

}  // namespace

std::optional<std::array<int, 2>> cell_to_read(const Planner& planner, const Node& node,
                                               const Node* anchor) {
  const auto cell = std::get<FusingOp>(node.op).pattern->mosaic_cell();
  if (!cell || anchor == nullptr || planner.is_shared(node)) return std::nullopt;
  const std::optional<double> read = pixels_read(*anchor);
  return read && *read <= pixels_in(node) + kPixelsPerLaunch ? cell : std::nullopt;
}

}  // namespace foveal
