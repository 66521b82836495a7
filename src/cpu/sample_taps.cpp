// Nearest and linear resampling: at most two taps along each axis.
#include <algorithm>

#include "core/arithmetic.hpp"
#include "cpu/blend.hpp"
#include "cpu/sampler.hpp"
#include "gpu/kernels/weights.h"

namespace foveal::cpu {
namespace {

using dialect::Quad;

/// Where each output's taps lie in a source row of bytes, for fetching them by byte shuffles.
class Picks {
 public:
  /// `left` has each output's left tap.
  explicit Picks(std::vector<int> left) : first_(left.front()), count_(left.back() + 2 - first_) {
    left.resize(round_up(std::ssize(left), kStageBlock), left.back());
    for (std::size_t i = 0; i < left.size(); ++i) {
      if (i % 4 == 0) offsets_.push_back(left[i] - first_);
      const std::uint32_t tap = left[i] - left[i / 4 * 4];
      usable_ = usable_ && tap < 15;
      picks_.push_back(0x80008000 | tap | (tap + 1) << 16);
    }
  }

  /// False if some four outputs reach over more than 16 bytes. Then fetching just the taps beats
  /// converting whole rows anyway.
  bool usable() const { return usable_; }
  /// The source columns that the taps span.
  int first() const { return first_; }
  int count() const { return count_; }
  PairTables tables(const std::uint32_t* weights = nullptr) const {
    return {offsets_.data(), picks_.data(), weights};
  }

 private:
  int first_;
  int count_;
  bool usable_ = true;
  std::vector<std::int32_t> offsets_;
  std::vector<std::uint32_t> picks_;
};

template <class Column>
std::vector<int> columns_of(Axis x, Column column) {
  std::vector<int> columns(x.count);
  for (int i = 0; i < x.count; ++i) columns[i] = static_cast<int>(column(i));
  return columns;
}

class Nearest final : public Sampler {
 public:
  Nearest(Axis x, Axis y)
      : y_(y),
        columns_(columns_of(x, [&](int i) { return dialect::nearest_index(x, x.first + i); })),
        picks_(columns_) {}

  void run(RowPort& port, int first, int last) const override {
    const bool shuffled = picks_.usable() && size_of(port.type) == 1;
    const PlaneBuffer source(port.channels, shuffled ? picks_.count() : 0);
    const PlaneBuffer row(port.channels, std::ssize(columns_) * size_of(port.type));
    int held = -1;
    for (int y = first; y < last; ++y) {
      const int wanted = dialect::nearest_index(y_, y_.first + y);
      if (wanted != held && shuffled) {
        port.read(wanted, picks_.first(), picks_.count() - 1, source.planes());
        for (int c = 0; c < port.channels; ++c) {
          blend().pick_left(source.planes()[c], picks_.tables(), row.planes()[c],
                            static_cast<int>(columns_.size()));
        }
      } else if (wanted != held) {
        port.read(wanted, {columns_}, row.planes());
      }
      held = wanted;
      port.write(y, row.planes());
    }
  }

 private:
  Axis y_;
  std::vector<int> columns_;
  Picks picks_;
};

/// Both taps of each output across, and their weights.
struct TapsAcross {
  TapsAcross(Axis x, bool fixed) {
    for (int i = 0; i < x.count; ++i) {
      const Quad taps = dialect::linear_taps(x, x.first + i, true, fixed);
      columns.insert(columns.end(), {static_cast<int>(taps.x), static_cast<int>(taps.y)});
      if (fixed) {
        weights.push_back(taps.z | taps.w << 16);
      } else {
        weights.insert(weights.end(), {taps.z, taps.w});
      }
    }
    weights.resize(round_up(std::ssize(weights), kStageBlock));
  }

  std::vector<int> columns;
  /// Two int16 per output, or the bits of two floats.
  std::vector<std::uint32_t> weights;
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
  LinearFixed(Axis x, Axis y)
      : x_(x),
        y_(y),
        taps_(x, true),
        picks_(columns_of(x, [&](int i) { return taps_.columns[2L * i]; })),
        whole_rows_(picks_.usable()) {
    if (!whole_rows_) picks_ = Picks(columns_of(x, [](int i) { return 2 * i; }));
  }

  void run(RowPort& port, int first, int last) const override {
    const Blend& routines = blend();
    const PlaneBuffer source(port.channels, picks_.count());
    const PlaneBuffer result(port.channels, x_.count);
    const auto across = [&](int y, const PlaneBuffer& sums) {
      if (whole_rows_) {
        port.read(y, picks_.first(), picks_.count(), source.planes());
      } else {
        port.read(y, {taps_.columns, true}, source.planes());
      }
      routines.pairs_across(source.lines<const std::uint8_t>(), picks_.tables(taps_.weights.data()),
                            sums.lines<std::int32_t>(), x_.count);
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
  Axis x_;
  Axis y_;
  TapsAcross taps_;
  Picks picks_;
  bool whole_rows_;
};

class LinearFloat final : public Sampler {
 public:
  LinearFloat(Axis x, Axis y) : x_(x), y_(y), taps_(x, false) {}

  void run(RowPort& port, int first, int last) const override {
    const Blend& routines = blend();
    FloatRows source(port, 2 * x_.count);
    FloatRows result(port, x_.count);
    const auto across = [&](int y, const PlaneBuffer& sums) {
      port.read(y, {taps_.columns, true}, source.planes());
      source.widen();
      for (int c = 0; c < port.channels; ++c) {
        routines.floats_across(source.floats(c), taps_.weights.data(), sums.plane<float>(c),
                               x_.count);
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
  TapsAcross taps_;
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
