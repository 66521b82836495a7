// Nearest resampling, and linear resampling of bytes: at most two taps along each axis.
#include <algorithm>
#include <utility>

#include "core/arithmetic.hpp"
#include "cpu/resample/blend.hpp"
#include "cpu/resample/sampler.hpp"
#include "gpu/kernels/resample/weights.h"

namespace foveal::cpu {
namespace {

using dialect::Taps;

Taps taps_of(Axis axis, int i, Weighting weighting, bool across) {
  return dialect::taps_at(axis, axis.first + i, static_cast<int>(weighting), across, true);
}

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
  Nearest(Resize resize, Weighting weighting)
      : rows_(columns_of(resize.y,
                         [&](int i) { return taps_of(resize.y, i, weighting, false).index; })),
        columns_(columns_of(resize.x,
                            [&](int i) { return taps_of(resize.x, i, weighting, true).index; })),
        picks_(columns_) {}

  void run(RowPort& port, int first, int last) const override {
    const bool shuffled = picks_.usable() && size_of(port.type) == 1;
    if (port.only_moves() && (!shuffled || port.channels > 2)) {
      for (int y = first; y < last; ++y) {
        y > first&& rows_[y] == rows_[y - 1] ? port.repeat(y) : port.move(rows_[y], columns(y), y);
      }
      return;
    }
    const PlaneBuffer source(port.channels, shuffled ? picks_.count() : 0);
    const PlaneBuffer row(port.channels, std::ssize(columns_) * size_of(port.type));
    int held = -1;
    for (int y = first; y < last; ++y) {
      const int wanted = rows_[y];
      if (wanted != held && shuffled) {
        port.read(wanted, picks_.first(), picks_.count() - 1, source.planes());
        for (int c = 0; c < port.channels; ++c) {
          blend().pick_left(source.planes()[c], picks_.tables(), row.planes()[c],
                            static_cast<int>(columns_.size()));
        }
      } else if (wanted != held) {
        port.read(wanted, columns(y), row.planes());
      }
      held = wanted;
      port.write(y, row.planes());
    }
  }

 private:
  Columns columns(std::size_t y) const {
    return {columns_, false, std::max(rows_[std::min(y + 1, rows_.size() - 1)] - rows_[y], 1)};
  }

  std::vector<int> rows_;
  std::vector<int> columns_;
  Picks picks_;
};

/// Both taps of each output across, and their weights.
struct TapsAcross {
  TapsAcross(Axis x, Weighting weighting) {
    columns.reserve(2L * x.count);
    weights.resize(round_up(x.count, kStageBlock));
    for (int i = 0; i < x.count; ++i) {
      const Taps taps = taps_of(x, i, weighting, true);
      columns.insert(columns.end(), {taps.index, std::min(taps.index + 1, x.source - 1)});
      weights[i] = taps.weights;
    }
  }

  std::vector<int> columns;
  std::vector<std::uint32_t> weights;
};

class LinearFixed final : public Sampler {
 public:
  LinearFixed(Resize resize, Weighting weighting)
      : x_(resize.x),
        y_(resize.y),
        weighting_(weighting),
        taps_(x_, weighting),
        picks_(columns_of(x_, [&](int i) { return taps_.columns[2L * i]; })),
        whole_rows_(picks_.usable()) {
    if (!whole_rows_) picks_ = Picks(columns_of(x_, [](int i) { return 2 * i; }));
  }

  void run(RowPort& port, int first, int last) const override {
    const Blend& routines = blend();
    const auto down =
        weighting_ == Weighting::linear_exact ? routines.exact_pairs_down : routines.pairs_down;
    const PlaneBuffer source(port.channels, picks_.count());
    const PlaneBuffer result(port.channels, x_.count);
    // The two source rows that were last blended across, since output rows share them.
    const std::array<PlaneBuffer, 2> sums{PlaneBuffer(port.channels, 4L * x_.count),
                                          PlaneBuffer(port.channels, 4L * x_.count)};
    std::array<int, 2> held{-1, -1};
    const auto across = [&](int y, int next) -> const PlaneBuffer& {
      y = std::clamp(y, 0, y_.source - 1);
      if (std::exchange(held[y & 1], y) == y) return sums[y & 1];
      if (whole_rows_) {
        port.read(y, picks_.first(), picks_.count(), source.planes());
      } else {
        port.read(y, {taps_.columns, true, next - y}, source.planes());
      }
      routines.pairs_across(source.lines<const std::uint8_t>(), picks_.tables(taps_.weights.data()),
                            sums[y & 1].lines<std::int32_t>(), x_.count);
      return sums[y & 1];
    };
    const auto upper_row = [](Taps taps) {
      return taps.index + ((taps.weights & 0xffff) == 0 ? 1 : 0);
    };
    Taps next = taps_of(y_, first, weighting_, false);
    for (int y = first; y < last; ++y) {
      const Taps taps =
          std::exchange(next, taps_of(y_, std::min(y + 1, last - 1), weighting_, false));
      const PlaneBuffer& upper =
          across(upper_row(taps), upper_row(taps) == taps.index ? taps.index + 1 : upper_row(next));
      const PlaneBuffer& lower = across(taps.index + 1, std::max(upper_row(next), taps.index + 2));
      for (int c = 0; c < port.channels; ++c) {
        down(upper.plane<std::int32_t>(c), lower.plane<std::int32_t>(c), taps.weights,
             result.planes()[c], x_.count);
      }
      port.write(y, result.planes());
    }
  }

 private:
  Axis x_;
  Axis y_;
  Weighting weighting_;
  TapsAcross taps_;
  Picks picks_;
  bool whole_rows_;
};

}  // namespace

std::unique_ptr<Sampler> make_nearest(Resize resize, Weighting weighting) {
  return std::make_unique<Nearest>(resize, weighting);
}

std::unique_ptr<Sampler> make_linear_fixed(Resize resize, Weighting weighting) {
  return std::make_unique<LinearFixed>(resize, weighting);
}

}  // namespace foveal::cpu
