// What each kind of filter keeps of a row, and how it makes a result from those.
#include <algorithm>
#include <bit>
#include <cstring>

#include "cpu/stencil/filter_rows.hpp"

namespace foveal::cpu {
namespace {

using stencil::Arithmetic;
using stencil::Filter;

/// Windows up to this long are mixed in one go.
constexpr int kMaxDirect = 6;
/// The weights of a larger disc would not stay in the cache.
constexpr int kMaxKeptRadius = 3;

/// Whether the sums down are taken in halves, which keeps them as narrow as those across.
bool sums_halves(const Filter& filter) {
  return filter.kind == Filter::Kind::weighted &&
         filter.finish.kind == stencil::Finish::Kind::fixed &&
         filter.finish.shift == 16 * size_of(filter.result);
}

bool makes_bytes(const Filter& filter, stencil::Finish::Kind finish) {
  return filter.result == DType::uint8 && filter.finish.kind == finish;
}

DType working_type(const Filter& filter) {
  if (filter.compares()) return filter.input;
  const Arithmetic arithmetic = arithmetic_of(filter);
  if (arithmetic == Arithmetic::floats) return DType::float32;
  if (sums_halves(filter)) return filter.result == DType::uint8 ? DType::uint16 : DType::int32;
  if (arithmetic == Arithmetic::pairs) return DType::uint16;
  if (filter.is_rectangle() && filter.window.height > kMaxDirect && filter.input != DType::int16 &&
      filter.exact->high * filter.window.width < 65536 && filter.exact->low == 0) {
    return DType::uint16;
  }
  // Floats multiply faster, and are as exact for sums that fit them.
  const bool small = std::max(-sum_range(filter).low, sum_range(filter).high) < 0x1p24;
  const bool fixed = filter.finish.kind == stencil::Finish::Kind::fixed;
  return filter.kind == Filter::Kind::weighted && small && !fixed ? DType::float32 : DType::int32;
}

/// Across, windows of 4, 16, 64 pixels add up to any other. Down, integer sums run on; for the
/// rest, blocks as tall as the window are scanned from both ends, as van Herk does.
class Rectangle final : public FilterRows {
 public:
  explicit Rectangle(const Setup& setup)
      : FilterRows(setup, working_type(setup.filter), 1),
        mix_(mixer(filter_.kind, type_)),
        prefix_(2 * pitch_) {
    keeps_rows_ = window_.width == 1;
    if (filter_.exact && arithmetic_of(filter_) != Arithmetic::pairs) sum_type_ = DType::int32;
  }

 private:
  void take(const std::uint8_t* row, std::uint8_t* slot) override {
    if (keeps_rows_) return;
    const int most = filter_.compares() ? 4 : kMaxDirect;
    std::array<const std::uint8_t*, 4> levels{row};
    int level = 0;
    for (; window_.width > (level == 0 ? kMaxDirect : most) << 2 * level; ++level) {
      aim_across(levels[level], 4, 1 << 2 * level);
      mix(mix_, nullptr, spare(level), padded_count_ - ((4 << 2 * level) - 1) * channels_);
      levels[level + 1] = spare(level);
    }
    rows_.clear();
    for (int x = 0; x < window_.width; x += 1 << 2 * level) {
      // The last window of a minimum or maximum may overlap the one before it.
      if (filter_.compares()) x = std::min(x, window_.width - (1 << 2 * level));
      while (x + (1 << 2 * level) > window_.width) --level;
      rows_.push_back(levels[level] + 1L * x * pixel_bytes_);
    }
    mix(mix_, nullptr, slot, count_);
  }

  void give(int y, bool fresh, std::uint8_t* out) override {
    const int height = window_.height;
    if (height <= kMaxDirect) {
      aim_down();
      return mix_sums(mix_, nullptr, out);
    }
    if (filter_.exact) return give_running_sum(fresh, out);
    // Blocks start at multiples of the height, so that a float sum does not depend on the bands.
    const int next_block = height - y % height;
    const auto join = [&](const std::uint8_t* a, const std::uint8_t* b, std::uint8_t* to) {
      rows_ = {a, b};
      mix(mix_, nullptr, to, count_);
    };
    if (fresh || next_block == height) {
      for (int row = next_block - 2; row >= 0; --row) join(slot(row), slot(row + 1), slot(row));
    }
    const auto prefix = [&](int end) {
      return end == next_block + 1 ? slot(next_block) : prefix_.data();
    };
    for (int row = std::max(next_block + 1, fresh ? 0 : height - 1); row < height; ++row) {
      join(prefix(row), slot(row), prefix_.data());
    }
    rows_.assign(1, slot(0));
    if (next_block < height) rows_.push_back(prefix(height));
    mix_sums(mix_, nullptr, out);
  }

  void give_running_sum(bool fresh, std::uint8_t* out) {
    const Mix slide = slider(type_, sum_type_);
    if (fresh) {
      const std::int64_t count = round_up(count_, kStageBlock);
      std::memset(prefix_.data(), 0, count * size_of(sum_type_));
      std::memset(spare(1), 0, count * size_of(type_));
      for (int row = 0; row < window_.height - 1; ++row) {
        rows_ = {prefix_.data(), slot(row), spare(1)};
        mix(slide, nullptr, spare(0), count_);
      }
    }
    rows_ = {prefix_.data(), slot(window_.height - 1), slot(0)};
    if (type_ == DType::uint16 && sum_type_ == DType::int32 &&
        makes_bytes(filter_, stencil::Finish::Kind::scaled)) {
      return mix_results(byte_slider(), terms_.data(), out);
    }
    mix_sums(slide, nullptr, out);
  }

  Mix mix_;
  Workspace prefix_;
};

/// A slot has the extremes of 1, 2, 4, ... pixels, so that each chord of the mask is two taps.
class Masked final : public FilterRows {
  struct Tap {
    int level;
    int x;
    int y;
  };

 public:
  explicit Masked(const Setup& setup) : Masked(setup, taps_for(setup.filter)) {}

 private:
  Masked(const Setup& setup, std::vector<Tap> taps)
      : FilterRows(setup, setup.filter.input, levels_of(taps)),
        mix_(mixer(filter_.kind, type_)),
        levels_(levels_of(taps)),
        taps_(std::move(taps)) {
    keeps_rows_ = true;
  }

  static std::vector<Tap> taps_for(const Filter& filter) {
    const int width = filter.window.width;
    std::vector<Tap> taps;
    for (int y = 0; y < filter.window.height; ++y) {
      const auto is_set = [&](int x) { return filter.mask[y * width + x]; };
      stencil::for_each_chord(0, width, is_set, [&](int x, int length) {
        const int level = width <= 3 ? 0 : stencil::chord_level(length);
        for (int i = 0; i < length; i += 1 << level)
          taps.push_back({level, x + std::min(i, length - (1 << level)), y});
      });
    }
    return taps;
  }

  static int levels_of(const std::vector<Tap>& taps) {
    return std::ranges::max(taps, {}, &Tap::level).level + 1;
  }

  void take(const std::uint8_t* row, std::uint8_t* slot) override {
    skipped_ = row - slot;
    for (int level = 1; level < levels_; ++level) {
      aim_across(row + (level - 1) * pitch_, 2, 1 << (level - 1));
      mix(mix_, nullptr, slot + skipped_ + level * pitch_,
          padded_count_ - ((1 << level) - 1) * channels_);
    }
  }

  void give(int /*y*/, bool /*fresh*/, std::uint8_t* out) override {
    rows_.clear();
    for (const auto [level, x, y] : taps_)
      rows_.push_back(slot(y) + skipped_ + level * pitch_ + 1L * x * pixel_bytes_);
    mix_results(mix_, nullptr, out);
  }

  Mix mix_;
  int levels_;
  std::vector<Tap> taps_;
  std::ptrdiff_t skipped_ = 0;
};

class Weighted final : public FilterRows {
 public:
  explicit Weighted(const Setup& setup)
      : FilterRows(setup, working_type(setup.filter), 1),
        across_(mixer(filter_.kind, type_)),
        down_(across_) {
    keeps_rows_ = !filter_.separable;
    if (!filter_.has_tables())
      set_weights(
          weight_bits(filter_, type_ == DType::float32 ? Arithmetic::floats : Arithmetic::words));
    if (!sums_halves(filter_)) return;
    down_ = halves_mixer(type_);
    finishing_.finish.shift /= 2;
    finishing_.finish.addend = 1U << (finishing_.finish.shift - 1);
  }

  void set_weights(const std::vector<std::uint32_t>& weights) override {
    std::array<std::vector<stencil::Tap>, 2> all{};
    if (filter_.separable) {
      for (int x = 0; x < window_.width; ++x) all[0].push_back({x, 0});
      for (int y = 0; y < window_.height; ++y) all[1].push_back({0, y});
    } else {
      all[1] = taps_of(filter_);
    }
    passes_ = {};
    for (int pass = 0; pass < 2; ++pass) {
      for (const auto [x, y] : all[pass]) {
        const std::uint32_t weight =
            weights[filter_.separable ? pass * window_.width + x + y : y * window_.width + x];
        // Zero times a float may be NaN.
        if (weight == 0 && filter_.input != DType::float32) continue;
        passes_[pass].taps.push_back({x, y});
        passes_[pass].weights.push_back(weight);
      }
    }
    joined_ = to_bytes_ && filter_.separable && !passes_[0].taps.empty() &&
              !passes_[1].taps.empty() && passes_[1].taps.back().y == window_.height - 1;
    numbers_.assign(1, joined_ ? passes_[0].taps.size() : 0);
    for (int pass = joined_ ? 0 : 1; pass < 2; ++pass)
      numbers_.insert(numbers_.end(), passes_[pass].weights.begin(), passes_[pass].weights.end());
  }

 private:
  struct Pass {
    std::vector<stencil::Tap> taps;
    std::vector<std::uint32_t> weights;
  };

  void take(const std::uint8_t* row, std::uint8_t* slot) override {
    if (keeps_rows_) {
      skipped_ = row - slot;
      return;
    }
    rows_.clear();
    for (const stencil::Tap tap : passes_[0].taps) rows_.push_back(row + 1L * tap.x * pixel_bytes_);
    if (joined_ && slot == this->slot(window_.height - 1)) return;
    mix(across_, passes_[0].weights.data(), slot, count_);
  }

  void give(int /*y*/, bool /*fresh*/, std::uint8_t* out) override {
    if (!joined_) rows_.clear();
    for (const auto [x, y] : passes_[1].taps)
      rows_.push_back(slot(y) + skipped_ + 1L * x * pixel_bytes_);
    if (to_bytes_) return mix_results(byte_mixer(), numbers_.data(), out);
    mix_sums(down_, passes_[1].weights.data(), out);
  }

  Mix across_;
  Mix down_;
  std::array<Pass, 2> passes_;
  bool to_bytes_ = type_ == DType::float32 && makes_bytes(filter_, stencil::Finish::Kind::as_it_is);
  /// The last row goes across in the pass down, so that the two wait for the cache together.
  bool joined_ = false;
  /// Of byte_mixer().
  std::vector<std::uint32_t> numbers_;
  std::ptrdiff_t skipped_ = 0;
};

/// The ring has plain rows, since sorted ones would not fit the nearest cache.
class SmallMedian final : public FilterRows {
 public:
  explicit SmallMedian(const Setup& setup)
      : FilterRows(setup, setup.filter.input, 1), sorted_(window_.height * pitch_) {
    keeps_rows_ = true;
    borrows_rows_ = window_.width == 3;
  }

 private:
  void give(int /*y*/, bool /*fresh*/, std::uint8_t* out) override {
    const std::uint32_t apart = window_.width == 3 ? pixel_bytes_ : pitch_;
    aim_down();
    if (window_.width == 3) return give_three(&apart, out);
    mix(networks_.sort_five, &apart, sorted_.data(), padded_count_);
    aim_across(sorted_.data(), window_.width);
    mix_results(networks_.median_of_five, &apart, out);
  }

  /// It is so near the speed of a copy that the ends of the rows alone come from the ring.
  void give_three(const std::uint32_t* step, std::uint8_t* out) {
    const Mix median = networks_.median_of_three;
    const int inner = std::max(count_ - channels_, 0) / kStageBlock * kStageBlock;
    if (inner > 0) {
      median(rows_, step, out, {0, kStageBlock, out, 0});
      median(std::array{middle(0), middle(1), middle(2)}, step,
             out + 1L * kStageBlock * size_of(type_), stretch_to(inner - kStageBlock, out));
    }
    mix_results(median, step, out, inner);
  }

  Networks networks_ = networks(type_);
  Workspace sorted_;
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

std::unique_ptr<FilterRows> make_filter_rows(const FilterRows::Setup& setup) {
  const Filter& filter = setup.filter;
  if (filter.is_rectangle()) return std::make_unique<Rectangle>(setup);
  if (filter.kind == Filter::Kind::weighted) return std::make_unique<Weighted>(setup);
  if (filter.kind == Filter::Kind::bilateral) return std::make_unique<Bilateral>(setup);
  if (filter.kind != Filter::Kind::median) return std::make_unique<Masked>(setup);
  if (filter.window.width <= 5) return std::make_unique<SmallMedian>(setup);
  return std::make_unique<LargeMedian>(setup);
}

int ring_bytes(const Filter& filter) {
  const stencil::Window& window = filter.window;
  const int rows = window.height * size_of(working_type(filter));
  if (filter.kind == Filter::Kind::median) return window.width <= 5 ? 2 * rows : rows + 64;
  if (filter.kind == Filter::Kind::bilateral)
    return rows + 4 * kept_taps(filter) * (window.top + 1);
  return filter.mask.empty() ? rows
                             : rows * static_cast<int>(std::bit_width<unsigned>(window.width));
}

}  // namespace foveal::cpu
