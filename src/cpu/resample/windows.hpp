// The weights of windows, as the CPU's samplers keep them.
#pragma once

#include <algorithm>
#include <vector>

#include "core/arithmetic.hpp"
#include "cpu/resample/picks.hpp"
#include "cpu/resample/sampler.hpp"

namespace foveal::cpu {

/// The windows along an axis: see Windows. The linear weights of bytes are integers.
struct AxisWindows {
  AxisWindows(Axis axis, Weighting weighting, bool bytes, bool across);
  int taps(std::size_t i) const { return starts[i + 1] - starts[i]; }

  std::vector<int> first;
  std::vector<int> starts{0};
  std::vector<double> weights;
};

/// The windows along an axis, over only those source positions that are worth reading.
template <class Weight>
struct ListedWindows {
  ListedWindows(Axis axis, Weighting weighting, DType type, bool across) : source(axis.source) {
    AxisWindows all(axis, weighting, type == DType::uint8, across);
    const int origin = all.first.front();
    const int span = all.first.back() + all.taps(axis.count - 1) - origin;
    // Fetching single columns costs several times as much as converting whole rows.
    contiguous = across && span <= 3 * std::ssize(all.weights);
    for (int i = 0; i < axis.count; ++i) {
      const int end = all.first[i] + all.taps(i);
      int next = positions.empty() ? origin : positions.back() + 1;
      if (!contiguous) next = std::max(next, all.first[i]);
      for (; next < end; ++next) positions.push_back(next);
      first.push_back(static_cast<int>(positions.size()) - (next - all.first[i]));
      most_taps = std::max(most_taps, all.taps(i));
    }
    starts = std::move(all.starts);
    weights.assign(all.weights.begin(), all.weights.end());
  }

  /// For windows of two taps: each has positions of its own.
  void list_all_taps() {
    std::vector<int> pairs;
    for (int& at : first) {
      pairs.insert(pairs.end(), {positions[at], positions[at + 1]});
      at = static_cast<int>(pairs.size()) - 2;
    }
    positions = std::move(pairs);
    contiguous = false;
    in_pairs = true;
  }

  int length() const { return static_cast<int>(positions.size()); }
  /// The source row that is listed at `ordinal`, or last. Linear taps may lie outside the image.
  int row(int ordinal) const {
    return std::clamp(positions[std::min(ordinal, length() - 1)], 0, source - 1);
  }
  int taps(int i) const { return starts[i + 1] - starts[i]; }
  Windows<Weight> from(int i) const { return {&first[i], &starts[i], weights.data()}; }

  int source;
  std::vector<int> positions;
  bool contiguous;
  bool in_pairs = false;
  /// Counted in `positions`.
  std::vector<int> first;
  std::vector<int> starts;
  std::vector<Weight> weights;
  int most_taps = 0;
};

/// Whole blocks, so perhaps more than `count`.
inline void convert(Stage stage, const void* from, void* to, std::int64_t count) {
  stage(&from, &to, static_cast<int>(round_up(count, kStageBlock)));
}

/// For linear windows: the picks of their taps, and the weight of each right one. Taps too far
/// apart for that are first listed one by one.
struct FloatPairs {
  explicit FloatPairs(ListedWindows<float>& windows);
  PairTables tables() const { return picks.tables(weights.data()); }

  Picks picks;
  std::vector<float> weights;
};

inline bool is_curve(Weighting weighting) {
  return weighting == Weighting::cubic || weighting == Weighting::lanczos4;
}

inline Ending ending_of(const Resize& resize, Weighting weighting, DType type) {
  return {dialect::sum_offset(static_cast<int>(weighting)),
          dialect::sum_scale(resize.x, resize.y, static_cast<int>(weighting)), !is_float(type)};
}

}  // namespace foveal::cpu
