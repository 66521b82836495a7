// Pillow's resampling of bytes, whose window widens as the image shrinks.
#include <algorithm>
#include <cstring>

#include "core/arithmetic.hpp"
#include "cpu/resample/blend.hpp"
#include "cpu/resample/sampler.hpp"
#include "cpu/resample/windows.hpp"
#include "gpu/kernels/resample/weights.h"

namespace foveal::cpu {
namespace {

/// Weights for words of four pixels. Each window starts on a word, and is padded with zeros.
struct WordWeights {
  WordWeights(Axis axis, Weighting weighting) {
    const AxisWindows windows(axis, weighting, true, false);
    for (int i = 0; i < axis.count; ++i)
      groups = std::max(groups, (windows.first[i] % 4 + windows.taps(i) + 3) / 4);
    origin = windows.first.front() / 4 * 4;
    // A pass across makes up to four outputs at once.
    for (int output = 0; output < round_up(axis.count, 4); ++output) {
      const int i = std::min(output, axis.count - 1);
      const auto weight = [&](int tap) {
        const bool inside = tap >= 0 && tap < windows.taps(i);
        return inside ? dialect::fixed_weight(windows.weights[windows.starts[i] + tap]) : 0;
      };
      first.push_back((windows.first[i] - origin) / 4);
      for (int tap = -(windows.first[i] % 4), k = 0; k < groups; ++k, tap += 4) {
        for (const int even : {tap, tap + 1}) {
          const int a = weight(even);
          const int b = weight(even + 2);
          const auto pair = [](int low, int high) { return (low & 0xffff) | high << 16; };
          constexpr int kLow = (1 << kWeightSplit) - 1;
          weights.push_back(pair(a & kLow, b & kLow));
          weights.push_back(pair(a >> kWeightSplit, b >> kWeightSplit));
        }
      }
    }
  }

  /// The source position of word 0.
  int origin = 0;
  int groups = 0;
  std::vector<int> first;
  std::vector<std::int32_t> weights;
};

class Windowed final : public Sampler {
 public:
  Windowed(Resize resize, Weighting weighting)
      : x_(resize.x), y_(resize.y), across_(x_, weighting), down_(y_, weighting) {}

  void run(RowPort& port, int first, int last) const override {
    constexpr int kBatchGroups = kWindowRows / 4;
    const Blend& routines = blend();
    const int words = across_.first.back() + across_.groups;
    const int columns = std::min(4 * words, x_.source - across_.origin);
    const int pitch = static_cast<int>(round_up(4L * words, 128)) + 64;
    const std::int64_t width = round_up(x_.count, kStageBlock);
    const int capacity = 4 * (down_.groups + kBatchGroups);

    const PlaneBuffer source(port.channels, 1L * kWindowRows * pitch);
    const Workspace transposed(1L * kWindowRows * pitch);
    const Workspace narrowed(width * kWindowRows);
    // Rows after the first pass, as words of four rows: groups `base` up to `made`.
    const PlaneBuffer between(port.channels, 4 * width * capacity);
    const PlaneBuffer result(port.channels, width);

    const auto pass_across = [&](int group, int slot) {
      const int top = down_.origin + 4 * group;
      for (int r = 0; r < std::min(kWindowRows, y_.source - top); ++r) {
        RowPlanes planes = source.planes();
        for (int c = 0; c < port.channels; ++c) planes[c] += 1L * r * pitch;
        port.read(top + r, across_.origin, columns, planes);
      }
      for (int c = 0; c < port.channels; ++c) {
        routines.transpose_words(source.planes()[c], pitch, transposed.data(), kWindowRows, words);
        routines.window_across(transposed.data<std::int32_t>(), across_.first.data(),
                               across_.weights.data(), across_.groups, narrowed.data(), x_.count);
        std::int32_t* to = between.plane<std::int32_t>(c) + slot * width;
        const auto* from = narrowed.data<std::int32_t>();
        for (std::ptrdiff_t x = 0, count = x_.count; x < count; ++x) {
          for (int k = 0; k < kBatchGroups; ++k) to[k * width + x] = from[x * kBatchGroups + k];
        }
      }
    };

    int base = down_.first[first];
    int made = base;
    for (int y = first; y < last; ++y) {
      const int needed = down_.first[y];
      for (; made < needed + down_.groups; made += kBatchGroups) {
        if (made + kBatchGroups > base + capacity) {
          for (int c = 0; c < port.channels; ++c) {
            auto* rows = between.plane<std::int32_t>(c);
            std::memmove(rows, rows + (needed - base) * width, 4 * width * (made - needed));
          }
          base = needed;
        }
        pass_across(made, made - base);
      }
      for (int c = 0; c < port.channels; ++c) {
        routines.window_down(between.plane<std::int32_t>(c) + (needed - base) * width, width,
                             &down_.weights[4L * y * down_.groups], down_.groups,
                             result.planes()[c], x_.count);
      }
      port.write(y, result.planes());
    }
  }

 private:
  Axis x_;
  Axis y_;
  WordWeights across_;
  WordWeights down_;
};

}  // namespace

std::unique_ptr<Sampler> make_window(Resize resize, Weighting weighting) {
  return std::make_unique<Windowed>(resize, weighting);
}

}  // namespace foveal::cpu
