// What the medians and the bilateral filter keep of a row, and how they make a result from those.
#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/stencil/filter_rows.hpp"

namespace foveal::cpu {
namespace {

using stencil::Filter;

/// The weights of a larger disc would not stay in the cache.
constexpr int kMaxKeptRadius = 3;

class MedianOfThree final : public FilterRows {
 public:
  explicit MedianOfThree(const Setup& setup)
      : FilterRows(setup, setup.filter.input, 1), paired_(4 * pitch_) {
    keeps_rows_ = true;
    borrows_rows_ = true;
  }

 private:
  void give(int /*y*/, bool fresh, std::uint8_t* out) override {
    is_next_ = !fresh && !is_next_;
    if (is_next_) {
      rows_ = {slot(2), paired_.data()};
    } else {
      rows_ = {slot(0), slot(1), slot(2), paired_.data()};
    }
    const std::uint32_t step = pixel_bytes_;
    mix_results(is_next_ ? networks_.next_of_three : networks_.median_of_three, &step, out);
  }

  Networks networks_ = networks(type_, 3);
  Workspace paired_;
  bool is_next_ = false;
};

/// Makes several rows at once, so that what their windows share stays in the nearest cache.
class MergedMedian final : public FilterRows {
 public:
  MergedMedian(const Setup& setup, Mix medians)
      : FilterRows(setup, setup.filter.input, 1, kMedianRows - 1),
        medians_(medians),
        made_(kMedianRows * pitch_) {
    keeps_rows_ = true;
    borrows_rows_ = true;
  }

 private:
  void give(int y, bool fresh, std::uint8_t* out) override {
    if (fresh || y == first_made_ + kMedianRows) {
      first_made_ = y;
      aim_down();
      const std::array numbers{static_cast<std::uint32_t>(pixel_bytes_),
                               static_cast<std::uint32_t>(pitch_)};
      mix(medians_, numbers.data(), made_.data(), count_);
    }
    std::memcpy(out, made_.data() + (y - first_made_) * pitch_, 1L * count_ * size_of(type_));
  }

  Mix medians_;
  Workspace made_;
  int first_made_ = 0;
};

class LargeMedian final : public FilterRows {
 public:
  explicit LargeMedian(const Setup& setup)
      : FilterRows(setup, DType::uint8, 1),
        columns_(1L * (setup.capacity + window_.width) * channels_) {
    keeps_rows_ = true;
  }

 private:
  void give(int /*y*/, bool fresh, std::uint8_t* out) override {
    if (fresh) std::fill_n(columns_.begin(), padded_count_, ColumnCounts{});
    for (int row = fresh ? 0 : window_.height - 1; row < window_.height; ++row) {
      routines_.count(slot(row), true, columns_.data(), padded_count_);
    }
    routines_.pick(columns_.data(), window_.width, channels_, out, count_);
    routines_.count(slot(0), false, columns_.data(), padded_count_);
  }

  Ranking routines_ = ranking();
  std::vector<ColumnCounts> columns_;
};

/// Of a bilateral filter's taps, those below the middle row, if it is worth keeping their weights.
int kept_taps(const Filter& filter) {
  const int radius = filter.window.top;
  return radius <= kMaxKeptRadius ? static_cast<int>(taps_of(filter).size()) / 2 - radius : 0;
}

/// A slot has a plane for each channel. Two pixels weigh each other alike, so a tap's weights are
/// kept for the opposite tap of a later row.
class Bilateral final : public FilterRows {
 public:
  explicit Bilateral(const Setup& setup)
      : FilterRows(setup, DType::float32, setup.channels),
        taps_(taps_of(filter_)),
        numbers_{static_cast<std::uint32_t>(pitch_), std::bit_cast<std::uint32_t>(filter_.color),
                 0},
        planes_(channels_ * pitch_),
        kept_(kept_taps(filter_)),
        weights_(kept_ * (window_.top + 1L) * pitch_) {
    keeps_rows_ = channels_ == 1;
    for (const auto [x, y] : taps_) {
      const int square =
          (x - window_.left) * (x - window_.left) + (y - window_.top) * (y - window_.top);
      numbers_.push_back(std::bit_cast<std::uint32_t>(static_cast<float>(square) * filter_.space));
    }
  }

 private:
  /// Those that row `y` keeps for tap number `k` of the ones below it.
  const std::uint8_t* weights_at(int y, std::int64_t k) const {
    return weights_.data() + (1L * y % (window_.top + 1) * kept_ + k) * pitch_;
  }

  std::array<void*, 4> planes_at(std::uint8_t* first) const {
    std::array<void*, 4> planes{};
    for (int c = 0; c < channels_; ++c) planes[c] = first + c * pitch_;
    return planes;
  }

  void take(const std::uint8_t* row, std::uint8_t* slot) override {
    if (!keeps_rows_)
      splitter(4, channels_, false)(row, planes_at(slot).data(), padded_count_ / channels_);
  }

  void give(int y, bool fresh, std::uint8_t* out) override {
    if (fresh) first_row_ = y;
    numbers_[2] = std::max(count_ / channels_ - window_.left, 0);
    rows_.assign(1, slot(window_.top) + 4L * window_.left);
    // Opposite taps come in the opposite order.
    int below = 0;
    int above = kept_;
    for (const auto [column, row] : taps_) {
      const int other = y + row - window_.top;
      const std::uint8_t* known = nullptr;
      if (other < y && --above >= 0 && other >= first_row_)
        known = weights_at(other, above) + 4L * (column - window_.left);
      rows_.insert(rows_.end(), {slot(row) + 4L * column, known,
                                 other > y && kept_ > 0 ? weights_at(y, below++) : nullptr});
    }
    const Mix routine = bilateral_mixer(channels_, filter_.of_bytes);
    if (keeps_rows_) return mix_results(routine, numbers_.data(), out);
    mix(routine, numbers_.data(), planes_.data(), count_ / channels_);
    joiner(4, channels_)(planes_at(planes_.data()).data(), out, count_ / channels_);
  }

  std::vector<stencil::Tap> taps_;
  std::vector<std::uint32_t> numbers_;
  Workspace planes_;
  int kept_;
  Workspace weights_;
  int first_row_ = 0;
};

}  // namespace

std::unique_ptr<FilterRows> make_nonlinear_rows(const FilterRows::Setup& setup) {
  const int size = setup.filter.window.width;
  if (setup.filter.kind == Filter::Kind::bilateral) return std::make_unique<Bilateral>(setup);
  if (size == 3) return std::make_unique<MedianOfThree>(setup);
  if (const Mix medians = networks(setup.filter.input, size).medians)
    return std::make_unique<MergedMedian>(setup, medians);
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
