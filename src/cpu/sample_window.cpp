// Pillow's resampling, whose window widens as the image shrinks.
#include <algorithm>
#include <cstring>

#include "core/arithmetic.hpp"
#include "cpu/blend.hpp"
#include "cpu/sampler.hpp"
#include "gpu/kernels/weights.h"

namespace foveal::cpu {
namespace {

using dialect::Window;

/// Weights for words of four pixels. Each window starts on a word, and is padded with zeros.
struct WordWeights {
  WordWeights(Axis axis, WindowShape shape) {
    std::vector<Window> windows;
    // A pass across makes up to four outputs at once.
    for (int i = 0; i < round_up(axis.count, 4); ++i) {
      const Window& window = windows.emplace_back(dialect::window_at(
          axis, axis.first + std::min(i, axis.count - 1), static_cast<int>(shape)));
      groups = std::max(groups, (window.first % 4 + window.count + 3) / 4);
    }
    origin = windows.front().first / 4 * 4;
    for (const Window& window : windows) {
      first.push_back((window.first - origin) / 4);
      for (int tap = -(window.first % 4), k = 0; k < groups; ++k, tap += 4) {
        for (const int even : {tap, tap + 1}) {
          const int a = dialect::fixed_window_weight(window, even);
          const int b = dialect::fixed_window_weight(window, even + 2);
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
  Windowed(Axis x, Axis y, WindowShape shape) : x_(x), y_(y), across_(x, shape), down_(y, shape) {}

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
        routines.transpose_words(source.planes()[c], pitch, transposed.data<std::int32_t>(), words);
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

/// One pass in float64. With uint8's weights rounded as Pillow's are, its sums are exact.
class WindowPass final : public Sampler {
 public:
  WindowPass(Axis x, Axis y, WindowShape shape, bool across, DType type)
      : x_(x), y_(y), across_(across) {
    const Axis axis = across ? x : y;
    starts_.push_back(0);
    for (int i = 0; i < axis.count; ++i) {
      const Window window = dialect::window_at(axis, axis.first + i, static_cast<int>(shape));
      for (int tap = 0; tap < window.count; ++tap) {
        weights_.push_back(type == DType::uint8
                               ? std::ldexp(dialect::fixed_window_weight(window, tap), -WINDOW_BITS)
                               : dialect::window_weight(window, tap));
      }
      first_.push_back(window.first);
      starts_.push_back(static_cast<int>(weights_.size()));
    }
  }

  void run(RowPort& port, int first, int last) const override {
    across_ ? run_across(port, first, last) : run_down(port, first, last);
  }

 private:
  int taps(int i) const { return starts_[i + 1] - starts_[i]; }

  /// The lanes are lines: the channels of as many rows as fit.
  void run_across(RowPort& port, int first, int last) const {
    constexpr int kLines = 16;
    const int rows = kLines / port.channels;
    const int columns = first_.back() + taps(x_.count - 1) - first_.front();
    FloatRows source(port, columns);
    FloatRows result(port, x_.count);
    std::vector<float> lines(1L * kLines * columns);
    std::vector<double> sums(1L * kLines * x_.count);
    const Workspace finished(4 * std::ssize(sums));
    for (int top = first; top < last; top += rows) {
      const int count = std::min(rows, last - top);
      for (int r = 0; r < count; ++r) {
        port.read(y_.first + top + r, first_.front(), columns, source.planes());
        source.widen();
        for (int c = 0; c < port.channels; ++c) {
          copy_strided(source.floats(c), 1, &lines[r * port.channels + c], kLines, columns);
        }
      }
      std::fill(sums.begin(), sums.end(), 0.0);
      for (int x = 0; x < x_.count; ++x) {
        blend().accumulate(&lines[1L * kLines * (first_[x] - first_.front())], kLines,
                           &weights_[starts_[x]], taps(x), &sums[1L * kLines * x], kLines);
      }
      blend().finish_sums(sums.data(), !is_float(port.type), finished.data<float>(),
                          kLines * x_.count);
      for (int r = 0; r < count; ++r) {
        for (int c = 0; c < port.channels; ++c) {
          copy_strided(finished.data<float>() + 1L * r * port.channels + c, kLines,
                       result.floats(c), 1, x_.count);
        }
        result.narrow();
        port.write(top + r, result.planes());
      }
    }
  }

  void run_down(RowPort& port, int first, int last) const {
    const int width = static_cast<int>(round_up(x_.count, kStageBlock));
    FloatRows row(port, width);
    std::vector<double> sums(1L * port.channels * width);
    for (int y = first; y < last; ++y) {
      std::fill(sums.begin(), sums.end(), 0.0);
      for (int tap = 0; tap < taps(y); ++tap) {
        port.read(first_[y] + tap, x_.first, x_.count, row.planes());
        row.widen();
        for (int c = 0; c < port.channels; ++c) {
          blend().accumulate(row.floats(c), 0, &weights_[starts_[y] + tap], 1,
                             &sums[1L * c * width], width);
        }
      }
      for (int c = 0; c < port.channels; ++c) {
        blend().finish_sums(&sums[1L * c * width], !is_float(port.type), row.floats(c), width);
      }
      row.narrow();
      port.write(y, row.planes());
    }
  }

  static void copy_strided(const float* from, std::ptrdiff_t from_step, float* to,
                           std::ptrdiff_t to_step, int count) {
    for (std::ptrdiff_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }

  Axis x_;
  Axis y_;
  bool across_;
  std::vector<int> first_;
  std::vector<int> starts_;
  std::vector<double> weights_;
};

}  // namespace

std::unique_ptr<Sampler> make_window(Axis x, Axis y, WindowShape shape) {
  return std::make_unique<Windowed>(x, y, shape);
}

std::unique_ptr<Sampler> make_window_pass(Axis x, Axis y, WindowShape shape, bool across,
                                          DType type) {
  return std::make_unique<WindowPass>(x, y, shape, across, type);
}

}  // namespace foveal::cpu
