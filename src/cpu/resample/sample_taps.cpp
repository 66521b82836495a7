// Nearest resampling, and linear resampling of bytes: at most two taps along each axis.
#include <algorithm>
#include <cstring>
#include <utility>

#include "core/arithmetic.hpp"
#include "cpu/prefetch.hpp"
#include "cpu/resample/blend.hpp"
#include "cpu/resample/picks.hpp"
#include "cpu/resample/sampler.hpp"
#include "gpu/kernels/resample/weights.h"

namespace foveal::cpu {
namespace {

using dialect::Taps;

Taps taps_of(Axis axis, int i, Weighting weighting, bool across) {
  return dialect::taps_at(axis, axis.first + i, static_cast<int>(weighting), across, true);
}

template <class Column>
std::vector<int> columns_of(Axis x, Column column) {
  std::vector<int> columns(x.count);
  for (int i = 0; i < x.count; ++i) columns[i] = static_cast<int>(column(i));
  return columns;
}

/// Byte shuffles that take the pixels at some columns from a row.
class PixelPicks {
 public:
  PixelPicks(const std::vector<int>& columns, int pixel_bytes) {
    const std::int64_t count = std::ssize(columns) * pixel_bytes;
    // Each block of the source should give at least two pixels.
    const int most_blocks = 16 / pixel_bytes / 2;
    picks_.resize(round_up(count, kStageBlock));
    offsets_.resize(picks_.size() / 16);
    int reach = 0;
    for (std::int64_t i = 0, x = 0, c = 0; i < count && reach < 16 * most_blocks; ++i) {
      const int pixel = (columns[x] - columns[0]) * pixel_bytes;
      if (i % 16 == 0) offsets_[i / 16] = pixel;
      const auto pick = static_cast<int>(pixel + c - offsets_[i / 16]);
      picks_[i] = static_cast<std::uint8_t>(pick);
      reach = std::max(reach, pick);
      if (++c == pixel_bytes) c = 0, ++x;
    }
    blocks_ = reach < 16 * most_blocks ? reach / 16 + 1 : 0;
    const std::int64_t end = (columns.back() + 1L - columns.front()) * pixel_bytes;
    inner_ = static_cast<int>(count / kStageBlock * kStageBlock);
    while (inner_ > 0 && offsets_[inner_ / 16 - 1] + 16L * blocks_ > end) inner_ -= kStageBlock;
  }

  bool usable() const { return blocks_ > 0; }
  BytePicks tables() const { return {offsets_.data(), picks_.data(), blocks_}; }
  /// So many bytes are made with no load past the last column, and no store past the last pixel.
  int inner() const { return inner_; }

 private:
  std::vector<std::int32_t> offsets_;
  std::vector<std::uint8_t> picks_;
  int blocks_;
  int inner_;
};

class Nearest final : public Sampler {
 public:
  Nearest(Resize resize, Weighting weighting, int bytes)
      : rows_(columns_of(resize.y,
                         [&](int i) { return taps_of(resize.y, i, weighting, false).index; })),
        columns_(columns_of(resize.x,
                            [&](int i) { return taps_of(resize.x, i, weighting, true).index; })),
        bytes_(bytes),
        picks_(columns_, bytes) {}

  void run(RowPort& port, int first, int last) const override {
    port.only_moves() ? move_pixels(port, first, last) : make_planes(port, first, last);
  }

 private:
  void move_pixels(RowPort& port, int first, int last) const {
    const int picked = picks_.usable() ? picks_.inner() : 0;
    const int done = picked / bytes_;
    const std::int64_t left = 1L * columns_.front() * bytes_;
    for (int y = first; y < last; y += kPackedRows) {
      CopiedRows starts;
      CopiedRows ends;
      for (int r = 0; r < kPackedRows; ++r) {
        // At the end, the last row is made again.
        const int own = std::min(y + r, last - 1);
        ends.from[r] = port.plain_row(rows_[own]);
        starts.from[r] = ends.from[r] + left;
        starts.to[r] = port.output_row(own);
        ends.to[r] = starts.to[r] + 1L * done * bytes_;
      }
      starts.to_ahead = ends.to_ahead = kPackedRows * (starts.to[1] - starts.to[0]);
      for (int r = 0; r < kPackedRows; ++r)
        ends.next[r] = port.plain_row(rows_[std::min(y + kPackedRows + r, last - 1)]);
      blend().pick_bytes(starts, kPackedRows, picks_.tables(), picked);
      copy_columns(ends, std::span(columns_).subspan(done), bytes_);
    }
  }

  void make_planes(RowPort& port, int first, int last) const {
    const int length = columns_.back() + 1 - columns_.front();
    const auto count = static_cast<int>(columns_.size() * bytes_);
    const PlaneBuffer source(port.channels, picks_.usable() ? 1L * length * bytes_ : 0);
    const PlaneBuffer row(port.channels, count);
    int held = -1;
    for (int y = first; y < last; ++y) {
      const int wanted = rows_[y];
      if (wanted != held && picks_.usable()) {
        port.read(wanted, columns_.front(), length, source.planes());
        const RowPlanes& from = source.planes();
        blend().pick_bytes({{from[0], from[1], from[2], from[3]}, row.planes()}, port.channels,
                           picks_.tables(), count);
      } else if (wanted != held) {
        const int next = rows_[std::min<std::size_t>(y + 1, rows_.size() - 1)];
        port.read(wanted, {columns_, false, std::max(next - wanted, 1)}, row.planes());
      }
      held = wanted;
      port.write(y, row.planes());
    }
  }

  std::vector<int> rows_;
  std::vector<int> columns_;
  int bytes_;
  PixelPicks picks_;
};

/// It works on an array for each channel or, where pixels only move, on one of packed pixels.
class LinearFixed final : public Sampler {
 public:
  LinearFixed(Resize resize, Weighting weighting, int packed)
      : y_(resize.y), weighting_(weighting), packed_(packed), count_(resize.x.count * packed) {
    rows_.reserve(y_.count);
    for (int i = 0; i < y_.count; ++i) rows_.push_back(taps_of(y_, i, weighting, false));
    const Axis x = resize.x;
    columns_.reserve(2L * x.count);
    weights_.reserve(round_up(count_, kStageBlock));
    for (int i = 0; i < x.count; ++i) {
      const Taps taps = taps_of(x, i, weighting, true);
      columns_.insert(columns_.end(), {taps.index, std::min(taps.index + 1, x.source - 1)});
      weights_.insert(weights_.end(), packed, taps.weights);
    }
    weights_.resize(round_up(count_, kStageBlock));
    const auto pick = [&](int pixels, auto column) {
      length_ = pixels;
      std::vector<int> left(count_);
      for (int i = 0; i < x.count; ++i) {
        for (int c = 0; c < packed; ++c) left[i * packed + c] = column(i) * packed + c;
      }
      picks_ = Picks::of_bytes(std::move(left), pixels * packed, packed);
    };
    pick(columns_[2L * x.count - 2] + 2 - columns_[0],
         [&](int i) { return columns_[2L * i] - columns_[0]; });
    // Where taps lie far apart, fetching just them beats converting whole rows anyway.
    whole_rows_ = picks_.usable() && x.source > 1 && (packed == 1 || picks_.stays_inside());
    if (!whole_rows_) pick(2 * x.count, [](int i) { return 2 * i; });
  }

  void run(RowPort& port, int first, int last) const override {
    const Blend& routines = blend();
    const auto down =
        weighting_ == Weighting::linear_exact ? routines.exact_pairs_down : routines.pairs_down;
    const int arrays = port.channels / packed_;
    const std::array<PlaneBuffer, 2> sources{PlaneBuffer(arrays, 1L * length_ * packed_),
                                             PlaneBuffer(arrays, 1L * length_ * packed_)};
    const PlaneBuffer result(arrays, count_);
    // The two source rows that were last blended across, since output rows share them.
    const std::array<PlaneBuffer, 2> sums{PlaneBuffer(arrays, 4L * count_),
                                          PlaneBuffer(arrays, 4L * count_)};
    std::array<int, 2> held{-1, -1};
    const auto across = [&](int y, int next) -> const PlaneBuffer& {
      y = std::clamp(y, 0, y_.source - 1);
      if (std::exchange(held[y & 1], y) == y) return sums[y & 1];
      routines.pairs_across(read(port, y, next, sources[0]), picks_.tables(weights_.data()),
                            sums[y & 1].lines<std::int32_t>(), count_);
      return sums[y & 1];
    };
    // Two rows of one array share the loads of the tables, as channels do.
    const auto across_both = [&](int y, int next) {
      const std::uint8_t* upper = read(port, y, next, sources[0]).first;
      const std::uint8_t* lower = read(port, y + 1, next + 1, sources[1]).first;
      auto* to = sums[y & 1].plane<std::int32_t>(0);
      routines.pairs_across({upper, lower - upper, 2}, picks_.tables(weights_.data()),
                            {to, sums[~y & 1].plane<std::int32_t>(0) - to, 2}, count_);
      held[y & 1] = y;
      held[~y & 1] = y + 1;
    };
    const auto upper_row = [](Taps taps) {
      return taps.index + ((taps.weights & 0xffff) == 0 ? 1 : 0);
    };
    for (int y = first; y < last; ++y) {
      const Taps taps = rows_[y];
      const Taps next = rows_[std::min(y + 1, last - 1)];
      const int later = std::max(upper_row(next), taps.index + 2);
      if (arrays == 1 && upper_row(taps) == taps.index && taps.index > std::max(held[0], held[1]) &&
          taps.index + 1 < y_.source) {
        across_both(taps.index, later);
      }
      const PlaneBuffer& upper =
          across(upper_row(taps), upper_row(taps) == taps.index ? taps.index + 1 : later);
      const PlaneBuffer& lower = across(taps.index + 1, later);
      const auto blend_down = [&](int c, int from, int count, std::uint8_t* to) {
        down(upper.plane<std::int32_t>(c) + from, lower.plane<std::int32_t>(c) + from, taps.weights,
             to, count);
      };
      if (arrays == 1 && port.only_moves()) {
        std::uint8_t* row = port.output_row(y);
        if (count_ < kStageBlock) {
          blend_down(0, 0, count_, result.planes()[0]);
          std::memcpy(row, result.planes()[0], count_);
          continue;
        }
        // The last block overlaps the one before it.
        const int whole = (count_ - 1) / kStageBlock * kStageBlock;
        blend_down(0, 0, whole, row);
        blend_down(0, count_ - kStageBlock, kStageBlock, row + count_ - kStageBlock);
      } else {
        for (int c = 0; c < arrays; ++c) blend_down(c, 0, count_, result.planes()[c]);
        port.write(y, result.planes());
      }
    }
  }

 private:
  /// Source row `y`, perhaps in `buffer`. Row `next` will follow.
  Lines<const std::uint8_t> read(RowPort& port, int y, int next, const PlaneBuffer& buffer) const {
    const Columns taps{columns_, true, next - y};
    // Routines ask for what lies some way ahead, which in short rows is often one that is skipped.
    const std::int64_t bytes = 1L * length_ * port.channels;
    if (whole_rows_ && bytes < kPrefetchLead && y_.source > 2 * y_.target && next < y_.source) {
      if (const std::uint8_t* row = port.plain_row(next))
        prefetch_bytes(row + 1L * columns_[0] * port.channels, bytes);
    }
    if (whole_rows_ && port.channels == packed_ && picks_.stays_inside()) {
      if (const std::uint8_t* row = port.plain_row(y))
        return {row + 1L * columns_[0] * packed_, 0, 1};
    }
    if (whole_rows_) {
      port.read(y, columns_[0], length_, buffer.planes());
    } else if (port.channels == packed_ && port.only_moves()) {
      port.fetch_packed(y, taps, buffer.planes()[0]);
    } else {
      port.read(y, taps, buffer.planes());
    }
    return buffer.lines<const std::uint8_t>();
  }

  Axis y_;
  Weighting weighting_;
  int packed_;
  /// Elements in each array of an output row.
  int count_;
  std::vector<Taps> rows_;
  /// Both taps of each output.
  std::vector<int> columns_;
  std::vector<std::uint32_t> weights_;
  Picks picks_;
  /// Pixels in the row that they pick from.
  int length_ = 0;
  bool whole_rows_;
};

}  // namespace

std::unique_ptr<Sampler> make_nearest(Resize resize, Weighting weighting, int bytes) {
  return std::make_unique<Nearest>(resize, weighting, bytes);
}

std::unique_ptr<Sampler> make_linear_fixed(Resize resize, Weighting weighting, int packed) {
  return std::make_unique<LinearFixed>(resize, weighting, packed);
}

}  // namespace foveal::cpu
