// Nearest and linear resampling: at most two taps along each axis.
#include <algorithm>

#include "core/arithmetic.hpp"
#include "cpu/blend.hpp"
#include "cpu/sampler.hpp"
#include "gpu/kernels/weights.h"

namespace foveal::cpu {
namespace {

using dialect::Quad;

class Nearest final : public Sampler {
 public:
  Nearest(Axis x, Axis y) : y_(y) {
    for (int i = 0; i < x.count; ++i) columns_.push_back(dialect::nearest_index(x, x.first + i));
  }

  void run(RowPort& port, int first, int last) const override {
    const PlaneBuffer row(port.channels, std::ssize(columns_) * size_of(port.type));
    int held = -1;
    for (int y = first; y < last; ++y) {
      const int source = dialect::nearest_index(y_, y_.first + y);
      if (source != held) port.read(source, columns_, row.planes());
      held = source;
      port.write(y, row.planes());
    }
  }

 private:
  Axis y_;
  std::vector<int> columns_;
};

/// Keeps the two source rows that were last blended across, since output rows share them.
/// `across(y, sums)` makes one; `down(y, taps, upper, lower)` uses two.
template <class Across, class Down>
void blend_rows(int channels, Axis x, Axis y, bool fixed, int first, int last, Across across,
                Down down) {
  const std::array<PlaneBuffer, 2> sums{PlaneBuffer(channels, 4L * x.count),
                                        PlaneBuffer(channels, 4L * x.count)};
  std::array<int, 2> held{-1, -1};
  for (int row = first; row < last; ++row) {
    const Quad taps = dialect::linear_taps(y, y.first + row, false, fixed);
    // In fixed point, a row of no weight adds nothing.
    const std::uint32_t lower = fixed && taps.w == 0 ? taps.x : taps.y;
    for (const std::uint32_t source : {taps.x, lower}) {
      if (held[source & 1] == static_cast<int>(source)) continue;
      held[source & 1] = static_cast<int>(source);
      across(source, sums[source & 1]);
    }
    down(row, taps, sums[taps.x & 1], sums[lower & 1]);
  }
}

class LinearFixed final : public Sampler {
 public:
  LinearFixed(Axis x, Axis y) : x_(x), y_(y) {
    std::vector<int> left;
    for (int i = 0; i < round_up(x.count, kStageBlock); ++i) {
      const Quad taps = dialect::linear_taps(x, x.first + std::min(i, x.count - 1), true, true);
      left.push_back(static_cast<int>(taps.x));
      weights_.push_back(taps.z | taps.w << 16);
    }
    first_column_ = left.front();
    column_count_ = left.back() + 2 - first_column_;
    if (!make_picks(left)) {
      // The taps lie far apart, so fetching just them beats converting whole rows.
      for (int i = 0; i < std::ssize(left); ++i) {
        if (i < x.count) columns_.insert(columns_.end(), {left[i], left[i] + 1});
        left[i] = 2 * i;
      }
      column_count_ = 2 * static_cast<int>(left.size());
      make_picks(left);
    }
  }

  void run(RowPort& port, int first, int last) const override {
    const Blend& routines = blend();
    const PlaneBuffer source(port.channels, column_count_);
    const PlaneBuffer result(port.channels, x_.count);
    const PairTables tables{offsets_.data(), picks_.data(), weights_.data()};
    const auto across = [&](int y, const PlaneBuffer& sums) {
      if (columns_.empty()) {
        port.read(y, first_column_, column_count_, source.planes());
      } else {
        port.read(y, columns_, source.planes());
      }
      for (int c = 0; c < port.channels; ++c) {
        routines.pairs_across(source.planes()[c], tables, sums.plane<std::int32_t>(c), x_.count);
      }
    };
    const auto down = [&](int y, Quad taps, const PlaneBuffer& upper, const PlaneBuffer& lower) {
      for (int c = 0; c < port.channels; ++c) {
        routines.pairs_down(upper.plane<std::int32_t>(c), lower.plane<std::int32_t>(c),
                            static_cast<int>(taps.z), static_cast<int>(taps.w), result.planes()[c],
                            x_.count);
      }
      port.write(y, result.planes());
    };
    blend_rows(port.channels, x_, y_, true, first, last, across, down);
  }

 private:
  /// False if some four outputs reach over more than 16 bytes.
  bool make_picks(const std::vector<int>& left) {
    offsets_.clear();
    picks_.clear();
    for (std::size_t i = 0; i < left.size(); ++i) {
      if (i % 4 == 0) offsets_.push_back(left[i] - left.front());
      const std::uint32_t tap = left[i] - left[i / 4 * 4];
      if (tap > 14) return false;
      picks_.push_back(0x80008000 | tap | (tap + 1) << 16);
    }
    return true;
  }

  Axis x_;
  Axis y_;
  int first_column_;
  int column_count_;
  std::vector<int> columns_;
  std::vector<std::int32_t> offsets_;
  std::vector<std::uint32_t> picks_;
  std::vector<std::uint32_t> weights_;
};

class LinearFloat final : public Sampler {
 public:
  LinearFloat(Axis x, Axis y) : x_(x), y_(y) {
    for (int i = 0; i < x.count; ++i) {
      const Quad taps = dialect::linear_taps(x, x.first + i, true, false);
      columns_.insert(columns_.end(), {static_cast<int>(taps.x), static_cast<int>(taps.y)});
      weights_.insert(weights_.end(), {dialect::bits_float(taps.z), dialect::bits_float(taps.w)});
    }
    weights_.resize(round_up(std::ssize(weights_), kStageBlock));
  }

  void run(RowPort& port, int first, int last) const override {
    const Blend& routines = blend();
    FloatRows source(port, 2 * x_.count);
    FloatRows result(port, x_.count);
    const auto across = [&](int y, const PlaneBuffer& sums) {
      port.read(y, columns_, source.planes());
      source.widen();
      for (int c = 0; c < port.channels; ++c) {
        routines.floats_across(source.floats(c), weights_.data(), sums.plane<float>(c), x_.count);
      }
    };
    const auto down = [&](int y, Quad taps, const PlaneBuffer& upper, const PlaneBuffer& lower) {
      for (int c = 0; c < port.channels; ++c) {
        routines.floats_down(upper.plane<float>(c), lower.plane<float>(c),
                             dialect::bits_float(taps.z), dialect::bits_float(taps.w),
                             result.floats(c), x_.count);
      }
      result.narrow();
      port.write(y, result.planes());
    };
    blend_rows(port.channels, x_, y_, false, first, last, across, down);
  }

 private:
  Axis x_;
  Axis y_;
  std::vector<int> columns_;
  std::vector<float> weights_;
};

}  // namespace

std::unique_ptr<Sampler> make_nearest(Axis x, Axis y) { return std::make_unique<Nearest>(x, y); }

std::unique_ptr<Sampler> make_linear_fixed(Axis x, Axis y) {
  return std::make_unique<LinearFixed>(x, y);
}

std::unique_ptr<Sampler> make_linear_float(Axis x, Axis y) {
  return std::make_unique<LinearFloat>(x, y);
}

}  // namespace foveal::cpu
