#include "cpu/resample/windows.hpp"

namespace foveal::cpu {

AxisWindows::AxisWindows(Axis axis, Weighting weighting, bool bytes, bool across) {
  const auto rule = static_cast<int>(weighting);
  for (int position = axis.first; position < axis.first + axis.count; ++position) {
    if (weighting < Weighting::cubic) {
      const dialect::Taps taps = dialect::taps_at(axis, position, rule, across, bytes);
      const float fraction = dialect::bits_float(taps.weights);
      const auto left = static_cast<int>(taps.weights & 0xffff);
      const bool one_row = bytes && !across && left == 0;
      first.push_back(taps.index + (one_row ? 1 : 0));
      if (!one_row) weights.push_back(bytes ? static_cast<float>(left) : 1.0F - fraction);
      weights.push_back(bytes ? static_cast<float>(taps.weights >> 16) : fraction);
    } else {
      const dialect::Window window = dialect::window_at(axis, position, rule, bytes);
      // As weigh_window() and window_weight(), but with each height worked out once.
      double total = 0;
      for (int tap = 0; tap < window.count; ++tap)
        total += weights.emplace_back(dialect::window_height(window, tap));
      if (!dialect::is_curve(window)) total = window.total;
      for (double& weight : std::span(weights).last(window.count))
        weight = dialect::coarse_weight(weight / total, rule, bytes);
      first.push_back(window.first);
    }
    starts.push_back(static_cast<int>(weights.size()));
  }
}

FloatPairs::FloatPairs(ListedWindows<float>& windows)
    : picks(Picks::of_floats(windows.first, windows.length())),
      weights(round_up(std::ssize(windows.first), kStageBlock)) {
  if (!picks.usable()) {
    windows.list_all_taps();
    picks = Picks::of_floats(windows.first, windows.length());
  }
  for (std::size_t x = 0; x < windows.first.size(); ++x) weights[x] = windows.weights[2 * x + 1];
}

}  // namespace foveal::cpu
