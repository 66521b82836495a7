// What large medians and the bilateral filter keep of a row, and how they make a result from those.
#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/stencil/filter_rows.hpp"

namespace foveal::cpu {
namespace {

using stencil::Filter;

/// The weights of a larger disc would not stay in the cache.
constexpr int kMaxKeptRadius = 3;

class LargeMedian final : public FilterRows {
 public:
  explicit LargeMedian(const Setup& setup)
      : FilterRows(setup, DType::uint8, true),
        columns_(1L * (setup.capacity + window_.width) * channels_) {}

 private:
  void give(int y, bool fresh, Rows out) override {
    const Rows rows = padded(y);
    const int above = window_.height - 1;
    if (fresh) std::fill_n(columns_.begin(), padded_count_, ColumnCounts{});
    for (int row = 0; fresh && row < above; ++row)
      routines_.count(rows[row], true, columns_.data(), padded_count_);
    for (int row = 0; row < height_; ++row) {
      routines_.count(rows[row + above], true, columns_.data(), padded_count_);
      routines_.pick(columns_.data(), window_.width, channels_, out[row], count_);
      routines_.count(rows[row], false, columns_.data(), padded_count_);
    }
  }

  Ranking routines_ = ranking();
  std::vector<ColumnCounts> columns_;
};

/// Of a bilateral filter's taps, those below the middle row, if it is worth keeping their weights.
int kept_taps(const Filter& filter) {
  const int radius = filter.window.top;
  return radius <= kMaxKeptRadius ? static_cast<int>(taps_of(filter).size()) / 2 - radius : 0;
}

/// Channels are parted into planes. Two pixels weigh each other alike, so a tap's weights are
/// kept for the opposite tap of a later row.
class Bilateral final : public FilterRows {
 public:
  explicit Bilateral(const Setup& setup)
      : FilterRows(setup, DType::float32, setup.channels == 1),
        disc_(taps_of(filter_)),
        numbers_{static_cast<std::uint32_t>(pitch_), std::bit_cast<std::uint32_t>(filter_.color),
                 0},
        made_(1, channels_ * pitch_),
        kept_(kept_taps(filter_)),
        weights_(window_.top + 1, kept_ * pitch_) {
    if (channels_ > 1) planes_.emplace(make_ring(channels_));
    for (const auto [x, y] : disc_) {
      const int square =
          (x - window_.left) * (x - window_.left) + (y - window_.top) * (y - window_.top);
      numbers_.push_back(std::bit_cast<std::uint32_t>(static_cast<float>(square) * filter_.space));
    }
  }

 private:
  /// Those that row `y` keeps for tap number `k` of the ones below it.
  Rows weights_at(int y, std::int64_t k) const { return weights_.at(y).right(k * pitch_); }

  std::array<void*, 4> planes_at(std::uint8_t* first) const {
    std::array<void*, 4> planes{};
    for (int c = 0; c < channels_; ++c) planes[c] = first + c * pitch_;
    return planes;
  }

  void take(int y, bool /*is_last*/) override {
    for (int row = 0; planes_ && row < height_; ++row) {
      splitter(4, channels_, false)(padded(y)[row], planes_at(planes_->at(y)[row]).data(),
                                    padded_count_ / channels_);
    }
  }

  void give(int y, bool fresh, Rows out) override {
    if (fresh) first_row_ = y;
    numbers_[2] = std::max(count_ / channels_ - window_.left, 0);
    const int height = std::exchange(height_, 1);
    for (int row = 0; row < height; ++row) give_row(y + row, out.below(row));
  }

  void give_row(int y, Rows out) {
    const Rows window = planes_ ? planes_->at(y) : padded(y);
    taps_.assign(1, window.below(window_.top).right(4L * window_.left));
    static constexpr std::uint8_t* kNoRow = nullptr;
    const Rows none{&kNoRow};
    // Opposite taps come in the opposite order.
    int below = 0;
    int above = kept_;
    for (const auto [column, row] : disc_) {
      const int other = y + row - window_.top;
      Rows known = none;
      if (other < y && --above >= 0 && other >= first_row_)
        known = weights_at(other, above).right(4L * (column - window_.left));
      taps_.insert(taps_.end(), {window.below(row).right(4L * column), known,
                                 other > y && kept_ > 0 ? weights_at(y, below++) : none});
    }
    const Mix routine = bilateral_mixer(channels_, filter_.of_bytes);
    if (!planes_) return mix_results(routine, numbers_.data(), out);
    mix(routine, numbers_.data(), made_.at(0), count_ / channels_);
    joiner(4, channels_)(planes_at(made_.at(0)[0]).data(), out[0], count_ / channels_);
  }

  std::vector<stencil::Tap> disc_;
  std::vector<std::uint32_t> numbers_;
  /// Absent for one channel.
  std::optional<Ring> planes_;
  Ring made_;
  int kept_;
  Ring weights_;
  int first_row_ = 0;
};

}  // namespace

std::unique_ptr<FilterRows> make_nonlinear_rows(const FilterRows::Setup& setup) {
  if (setup.filter.kind == Filter::Kind::bilateral) return std::make_unique<Bilateral>(setup);
  return std::make_unique<LargeMedian>(setup);
}

int nonlinear_ring_bytes(const Filter& filter) {
  const stencil::Window& window = filter.window;
  const int rows = window.height * size_of(filter.input);
  if (filter.kind == Filter::Kind::bilateral)
    return rows + 4 * kept_taps(filter) * (window.top + 1);
  if (window.width == 3) return 2 * rows;
  return rows + (window.width == 5 ? 2 * kMedianRows * size_of(filter.input) : 64);
}

}  // namespace foveal::cpu
