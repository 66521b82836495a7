// What the extremes and sums keep of a row, and how they make a result from those.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/arithmetic.hpp"
#include "cpu/pixels.hpp"
#include "cpu/stencil/filter_rows.hpp"
#include "cpu/stencil/walk.hpp"

namespace foveal::cpu {
namespace {

using stencil::Arithmetic;
using stencil::Filter;

/// Windows up to this long are mixed in one go.
constexpr int kMaxDirect = 6;
/// Fewer bytes are copied sooner than a pass along rows is split in three.
constexpr int kLeastBorrowed = 1024;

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

/// Of the last pass, if it mixes `type`.
Outcome outcome_of(const Filter& filter, DType type, bool writes_floats) {
  using Finish = stencil::Finish::Kind;
  if (writes_floats) return Outcome::unordered;
  if (type == DType::uint16 && makes_bytes(filter, Finish::fixed)) return Outcome::fixed;
  const bool rounds = filter.kind == Filter::Kind::weighted && type == DType::float32;
  const bool is_narrow = filter.result == DType::uint8 || filter.result == DType::uint16 ||
                         filter.result == DType::int16;
  return rounds && is_narrow && filter.finish.kind == Finish::as_it_is ? Outcome::rounded
                                                                       : Outcome::as_they_are;
}

/// Whether its exact sums are scaled, and fit int32.
bool scales_words(const Filter& filter) {
  return filter.kind == Filter::Kind::sum && filter.exact &&
         filter.finish.kind == stencil::Finish::Kind::scaled && sum_range(filter).high < 0x1p31;
}

/// Walks round their sums to the input's type if that has 16 bits, and otherwise only to bytes.
Outcome walked_outcome(const Filter& filter, DType type, bool writes_floats) {
  const bool is_short = size_of(filter.input) == 2;
  const bool can_round = filter.result == (is_short ? filter.input : DType::uint8);
  if (is_short && can_round && size_of(type) == 4 && scales_words(filter)) return Outcome::scaled;
  const Outcome outcome = outcome_of(filter, type, writes_floats);
  return outcome == Outcome::rounded && !can_round ? Outcome::as_they_are : outcome;
}

bool is_dense(const Filter& filter) {
  return filter.kind == Filter::Kind::weighted ? !filter.separable : !filter.mask.empty();
}

/// Whether a tap with that weight changes a sum. Zero times a float may be NaN.
bool counts(const Filter& filter, std::uint32_t weight) {
  return weight != 0 || filter.input == DType::float32;
}

/// Null unless one routine takes the filter's windows whole.
Mix walker_of(const Filter& filter, bool writes_floats) {
  const int width = filter.window.width;
  if (filter.kind == Filter::Kind::median)
    return median_mixer(filter.input, width, outcome_of(filter, filter.input, writes_floats));
  const int height = filter.window.height;
  if (filter.kind == Filter::Kind::bilateral) return nullptr;
  const DType type = working_type(filter);
  if (filter.kind == Filter::Kind::sum) {
    // Longer sums of floats are added in another order, and those of integers may widen on the way.
    const bool widens = type == DType::uint16 && arithmetic_of(filter) != Arithmetic::pairs;
    if (widens || (!filter.exact && std::max(width, height) > kMaxDirect)) return nullptr;
  }
  const bool is_mirrored = filter.is_mirrored(false) && filter.is_mirrored(true);
  return walker({filter.kind, width, height, filter.input, type,
                 walked_outcome(filter, type, writes_floats), is_dense(filter), is_mirrored,
                 sums_halves(filter)});
}

int least_borrowed(const Filter& filter, int channels) {
  return kLeastBorrowed + 8 * filter.window.width * channels * size_of(filter.input);
}

class Walked final : public FilterRows {
 public:
  Walked(const Setup& setup, Mix routine)
      : FilterRows(setup, setup.filter.input, true), routine_(routine) {
    least_borrowed_ = 0;
    sum_type_ = working_type(filter_);
    outcome_ = walked_outcome(filter_, sum_type_, setup.writes_floats);
    set_weights(
        weight_bits(filter_, sum_type_ == DType::float32 ? Arithmetic::floats : Arithmetic::words));
  }

  void set_weights(const std::vector<std::uint32_t>& weights) override {
    numbers_.assign(is_dense(filter_) ? 2 : 0, 0);
    for (std::size_t k = 0; is_dense(filter_) && k < std::max(weights.size(), filter_.mask.size());
         ++k) {
      if (filter_.compares() ? filter_.mask[k] : counts(filter_, weights[k]))
        numbers_[k / 32] |= 1U << k % 32;
    }
    numbers_.insert(numbers_.end(), weights.begin(), weights.end());
    for (const std::uint32_t term : outcome_ == Outcome::scaled ? terms_ : fixed_terms(filter_))
      numbers_.push_back(term);
  }

 private:
  void give(int y, bool /*fresh*/, Rows out) override {
    aim_across(padded(y), window_.width);
    if (outcome_ != Outcome::as_they_are) return mix_results(routine_, numbers_.data(), out);
    mix_sums(routine_, numbers_.data(), out);
  }

  Mix routine_;
  Outcome outcome_;
  std::vector<std::uint32_t> numbers_;
};

/// Across, windows of 4, 16, 64 pixels add up to any other. Down, integer sums run on; for the
/// rest, blocks as tall as the window are scanned from both ends, as van Herk does.
class Rectangle final : public FilterRows {
 public:
  explicit Rectangle(const Setup& setup)
      : FilterRows(setup, working_type(setup.filter), keeps_rows(setup.filter)),
        outcome_(outcome_of(filter_, type_, setup.writes_floats)),
        mix_(mixer(filter_.kind, type_)),
        last_mix_(mixer(filter_.kind, type_, outcome_)) {
    least_borrowed_ = least_borrowed(filter_, channels_);
    if (filter_.exact && arithmetic_of(filter_) != Arithmetic::pairs) sum_type_ = DType::int32;
    if (!keeps_rows(filter_)) across_.emplace(make_ring());
    if (is_direct_) return;
    if (!filter_.compares() && filter_.exact) {
      so_far_.emplace(1, 2 * pitch_);
      return;
    }
    // A sum cannot be taken in place, as some positions are made twice.
    so_far_.emplace(filter_.compares() ? 1 : 2, pitch_, window_.height);
    const std::uint32_t neutral = neutral_bits();
    repeat_pixel(reinterpret_cast<const std::uint8_t*>(&neutral), neutral_.emplace(pitch_).data(),
                 pitch_ / size_of(type_), size_of(type_));
    prefixes_.push_back(neutral_->data());
    for (int row = 1; row < window_.height; ++row) prefixes_.push_back(so_far_->at(0)[row]);
  }

 private:
  static bool keeps_rows(const Filter& filter) {
    return filter.window.width == 1 && filter.window.height <= kMaxDirect;
  }

  /// Of the element that changes no mix.
  std::uint32_t neutral_bits() const {
    const std::uint32_t sign =
        type_ == DType::uint8 || type_ == DType::uint16 ? 0 : 1U << (8 * size_of(type_) - 1);
    return filter_.kind == Filter::Kind::minimum ? ~sign : sign;
  }

  Rows across(int y) const { return across_ ? across_->at(y) : padded(y); }

  void take(int y, bool is_last) override {
    if (!across_) return;
    const int most = filter_.compares() ? kJoinedTaps : kMaxDirect;
    const int radix = window_.width <= 9 ? 3 : 4;
    std::array<Rows, 4> levels{padded(y)};
    int level = 0;
    int span = 1;
    for (; window_.width > (level == 0 && !joins_ ? kMaxDirect : most) * span;
         ++level, span *= radix) {
      aim_across(levels[level], radix, span);
      levels[level + 1] = spare(level);
      mix(mix_, nullptr, levels[level + 1], padded_count_ - (radix * span - 1) * channels_);
    }
    taps_.clear();
    for (int x = 0; x < window_.width; x += span) {
      // The last window of a minimum or maximum may overlap the one before it.
      if (filter_.compares()) x = std::min(x, window_.width - span);
      for (; x + span > window_.width; span /= radix) --level;
      taps_.push_back(levels[level].right(1L * x * pixel_bytes_));
    }
    if (!is_last || !joins_) return mix(mix_, nullptr, across(y), count_);
    for (std::size_t k = 0; k < joined_.size(); ++k) joined_[k] = taps_[k % taps_.size()];
  }

  void give(int y, bool fresh, Rows out) override {
    if (!is_direct_)
      return prefixes_.empty() ? give_running_sums(y, fresh, out) : give_scanned(y, fresh, out);
    taps_.clear();
    for (int row = 0; row < window_.height; ++row) taps_.push_back(across(y).below(row));
    finish(out);
  }

  void finish(Rows out) {
    if (outcome_ == Outcome::as_they_are) return mix_sums(mix_, nullptr, out);
    mix_results(last_mix_, fixed_terms(filter_).data(), out);
  }

  /// A window is the end of one block and the start of the next. Blocks start at multiples of the
  /// height, so that a float sum does not depend on the bands.
  void give_scanned(int first, bool fresh, Rows out) {
    const int size = window_.height;
    const int end = first + height_;
    for (int y = first; y < end; y += height_, fresh = false) {
      const int phase = y % size;
      const Rows window = across(y);
      const Rows prefixes{prefixes_.data()};
      const auto aim_joined = [&] {
        taps_.clear();
        for (const Rows& tap : joined_) taps_.push_back(tap.below(y - first));
      };
      if (joins_ && phase == 0) {
        height_ = 1;
        aim_joined();
        mix(mix_, nullptr, window.below(size - 1), count_);
      }
      if (fresh || phase == 0) scan_upwards(window, size - phase);
      if (fresh && phase > 1) {
        height_ = phase - 1;
        taps_ = {prefixes, window.below(size - phase)};
        mix(mix_, nullptr, prefixes.below(1), count_);
      }
      height_ = phase == 0 ? 1 : std::min(end - y, size - phase);
      keeps_ = phase != 0;
      taps_.clear();
      if (keeps_) {
        if (joins_) aim_joined();
        taps_.insert(taps_.end(),
                     {window.below(size - 1), prefixes.below(phase - 1), prefixes.below(phase)});
      }
      taps_.push_back(window);
      finish(out.below(y - first));
    }
  }

  /// Mixes each of `count` rows with all below it.
  void scan_upwards(Rows rows, int count) {
    upwards_.resize(count);
    std::reverse_copy(rows.table, rows.table + count, upwards_.begin());
    const Rows lower{upwards_.data()};
    height_ = count - 1;
    taps_ = {lower.below(1), lower};
    mix(mix_, nullptr, lower.below(1), static_cast<int>(round_up(count_, kStageBlock)));
  }

  void give_running_sums(int y, bool fresh, Rows out) {
    const Mix slide = slider(type_, sum_type_);
    const Rows sums = so_far_->at(0);
    const Rows window = across(y);
    if (fresh) {
      const int height = std::exchange(height_, 1);
      const std::int64_t count = round_up(count_, kStageBlock);
      std::memset(sums[0], 0, count * size_of(sum_type_));
      std::memset(spare(1)[0], 0, count * size_of(type_));
      for (int row = 0; row < window_.height - 1; ++row) {
        taps_ = {sums, window.below(row), spare(1)};
        mix(slide, nullptr, spare(0), count_);
      }
      height_ = height;
    }
    taps_ = {sums, window.below(window_.height - 1), window};
    if (sum_type_ == DType::int32 && scales_words(filter_)) {
      if (const Mix routine = scaling_slider(type_, filter_.result))
        return mix_results(routine, terms_.data(), out);
    }
    mix_sums(slide, nullptr, out);
  }

  Outcome outcome_;
  Mix mix_;
  Mix last_mix_;
  bool is_direct_ = window_.height <= kMaxDirect;
  /// Whether a window's last row goes across in the pass down, from these taps.
  bool joins_ = !is_direct_ && filter_.compares();
  std::array<Rows, kJoinedTaps> joined_;
  std::optional<Ring> across_;
  /// The running sums, or the start of a block.
  std::optional<Ring> so_far_;
  std::optional<Workspace> neutral_;
  /// Entry k is where the mix of a block's first k rows goes.
  std::vector<std::uint8_t*> prefixes_;
  std::vector<std::uint8_t*> upwards_;
};

/// Keeps the extremes of 1, 2, 4, ... pixels, so that each chord of the mask is two taps.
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
      : FilterRows(setup, setup.filter.input, true),
        mix_(mixer(filter_.kind, type_)),
        last_mix_(mixer(filter_.kind, type_, outcome_of(filter_, type_, setup.writes_floats))),
        chords_(std::move(taps)) {
    least_borrowed_ = least_borrowed(filter_, channels_);
    for (int level = std::ranges::max(chords_, {}, &Tap::level).level; level > 0; --level)
      levels_.push_back(make_ring());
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

  Rows level_at(int level, int y) const {
    return level == 0 ? padded(y) : levels_[level - 1].at(y);
  }

  void take(int y, bool /*is_last*/) override {
    for (int level = 1; level <= std::ssize(levels_); ++level) {
      aim_across(level_at(level - 1, y), 2, 1 << (level - 1));
      mix(mix_, nullptr, level_at(level, y), padded_count_ - ((1 << level) - 1) * channels_);
    }
  }

  void give(int y, bool /*fresh*/, Rows out) override {
    taps_.clear();
    for (const auto [level, x, row] : chords_)
      taps_.push_back(level_at(level, y).below(row).right(1L * x * pixel_bytes_));
    mix_results(last_mix_, nullptr, out);
  }

  Mix mix_;
  Mix last_mix_;
  std::vector<Tap> chords_;
  std::vector<Ring> levels_;
};

class Weighted final : public FilterRows {
 public:
  explicit Weighted(const Setup& setup)
      : FilterRows(setup, working_type(setup.filter), !setup.filter.separable),
        across_(mixer(filter_.kind, type_)),
        down_(across_) {
    if (filter_.separable) ring_.emplace(make_ring());
    if (filter_.separable || window_.height <= kMaxDirect)
      least_borrowed_ = least_borrowed(filter_, channels_);
    const Outcome outcome = outcome_of(filter_, type_, false);
    if (is_dotted_) {
      offset_ = 128;
      to_results_ = dot_mixer();
    } else if (sums_halves(filter_)) {
      down_ = halves_mixer();
      finishing_.finish.shift /= 2;
      finishing_.finish.addend = 1U << (finishing_.finish.shift - 1);
    } else if (outcome != Outcome::as_they_are) {
      to_results_ = mixer(filter_.kind, type_, outcome, filter_.result);
    }
    if (!filter_.has_tables())
      set_weights(
          weight_bits(filter_, type_ == DType::float32 ? Arithmetic::floats : Arithmetic::words));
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
        if (!counts(filter_, weight)) continue;
        passes_[pass].taps.push_back({x, y});
        passes_[pass].weights.push_back(weight);
      }
    }
    auto& [taps, down] = passes_[1];
    if (is_dotted_ && taps.size() % 2 != 0) {
      taps.insert(taps.begin(), taps.front());
      down.insert(down.begin(), 0);
    }
    for (std::size_t k = 0; is_dotted_ && k < down.size(); k += 2) down[k] |= down[k + 1] << 16;
    for (const std::uint32_t term : fixed_terms(filter_)) down.push_back(term);
  }

 private:
  struct Pass {
    std::vector<stencil::Tap> taps;
    std::vector<std::uint32_t> weights;
  };

  void aim(const Pass& pass, Rows rows) {
    taps_.clear();
    for (const auto [x, y] : pass.taps) taps_.push_back(rows.below(y).right(1L * x * pixel_bytes_));
  }

  void take(int y, bool /*is_last*/) override {
    if (!ring_) return;
    aim(passes_[0], padded(y));
    mix(across_, passes_[0].weights.data(), ring_->at(y), count_);
  }

  void give(int y, bool /*fresh*/, Rows out) override {
    aim(passes_[1], ring_ ? ring_->at(y) : padded(y));
    if (to_results_) return mix_results(to_results_, passes_[1].weights.data(), out);
    mix_sums(down_, passes_[1].weights.data(), out);
  }

  Mix across_;
  Mix down_;
  /// Stands for `down_` and the finish, if there is such a routine.
  Mix to_results_ = nullptr;
  /// The second's weights are all the numbers of its routine.
  std::array<Pass, 2> passes_;
  bool is_dotted_ = sums_halves(filter_) && type_ == DType::uint16;
  /// What has gone across.
  std::optional<Ring> ring_;
};

}  // namespace

std::unique_ptr<FilterRows> make_filter_rows(const FilterRows::Setup& setup) {
  const Filter& filter = setup.filter;
  if (const Mix routine = walker_of(filter, setup.writes_floats))
    return std::make_unique<Walked>(setup, routine);
  if (filter.is_rectangle()) return std::make_unique<Rectangle>(setup);
  if (filter.kind == Filter::Kind::weighted) return std::make_unique<Weighted>(setup);
  if (filter.kind >= Filter::Kind::median) return make_nonlinear_rows(setup);
  return std::make_unique<Masked>(setup);
}

bool walks_down(const Filter& filter) { return walker_of(filter, false) != nullptr; }

int working_bytes(const Filter& filter) { return size_of(working_type(filter)); }

int ring_bytes(const Filter& filter) {
  if (filter.kind >= Filter::Kind::median) return nonlinear_ring_bytes(filter);
  const stencil::Window& window = filter.window;
  const int rows = window.height * size_of(working_type(filter));
  return filter.mask.empty() ? rows
                             : rows * static_cast<int>(std::bit_width<unsigned>(window.width));
}

}  // namespace foveal::cpu
