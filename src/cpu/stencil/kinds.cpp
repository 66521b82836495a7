// What the extremes and sums keep of a row, and how they make a result from those.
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
/// The same for the height of a minimum or maximum, whose other way takes three passes.
constexpr int kMaxDirectExtreme = 9;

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
        last_mix_(setup.writes_floats ? float_mixer(filter_.kind) : mix_),
        prefix_(2 * pitch_) {
    keeps_rows_ = window_.width == 1;
    borrows_rows_ = !keeps_rows_ || is_direct_;
    if (filter_.exact && arithmetic_of(filter_) != Arithmetic::pairs) sum_type_ = DType::int32;
  }

 private:
  void take(const std::uint8_t* row, std::uint8_t* slot) override {
    if (keeps_rows_) return rows_.assign(1, slot);
    const int most = filter_.compares() ? 4 : kMaxDirect;
    const int radix = window_.width <= 9 ? 3 : 4;
    std::array<const std::uint8_t*, 4> levels{row};
    int level = 0;
    int span = 1;
    for (; window_.width > (level == 0 ? kMaxDirect : most) * span; ++level, span *= radix) {
      aim_across(levels[level], radix, span);
      mix(mix_, nullptr, spare(level), padded_count_ - (radix * span - 1) * channels_);
      levels[level + 1] = spare(level);
    }
    rows_.clear();
    for (int x = 0; x < window_.width; x += span) {
      // The last window of a minimum or maximum may overlap the one before it.
      if (filter_.compares()) x = std::min(x, window_.width - span);
      for (; x + span > window_.width; span /= radix) --level;
      rows_.push_back(levels[level] + 1L * x * pixel_bytes_);
    }
    // The last row goes across in the pass down.
    if (slot != this->slot(window_.height - 1) || !(is_direct_ || filter_.compares())) {
      mix(mix_, nullptr, slot, count_);
    } else if (!filter_.compares()) {
      join();
    }
  }

  void give(int y, bool fresh, std::uint8_t* out) override {
    if (filter_.compares()) return give_extreme(y, fresh, out);
    if (is_direct_) {
      aim_down();
      if (sum_type_ == DType::uint16 && makes_bytes(filter_, stencil::Finish::Kind::fixed))
        return mix_results(fixed_mixer(filter_.kind), fixed_terms(filter_).data(), out);
      return mix_sums(mix_, nullptr, out);
    }
    if (filter_.exact) return give_running_sum(fresh, out);
    const std::uint8_t* prefix = scan_blocks(y, fresh, window_.height);
    rows_.assign(1, slot(0));
    if (prefix) rows_.push_back(prefix);
    mix_sums(mix_, nullptr, out);
  }

  /// Brings the block that ends in the window, and the next one up to row `end`, into slot 0 and
  /// the row that it gives, if any. Blocks start at multiples of the height, so that a float sum
  /// does not depend on the bands.
  const std::uint8_t* scan_blocks(int y, bool fresh, int end) {
    const int next_block = window_.height - y % window_.height;
    const auto combine = [&](const std::uint8_t* a, const std::uint8_t* b, std::uint8_t* to) {
      rows_ = {a, b};
      mix(mix_, nullptr, to, count_);
    };
    if (fresh || next_block == window_.height) {
      for (int row = next_block - 2; row >= 0; --row) combine(slot(row), slot(row + 1), slot(row));
    }
    const auto prefix = [&](int stop) {
      return stop == next_block + 1 ? slot(next_block) : prefix_.data();
    };
    for (int row = std::max(next_block + 1, fresh ? 0 : window_.height - 1); row < end; ++row)
      combine(prefix(row), slot(row), prefix_.data());
    return next_block < end ? prefix(end) : nullptr;
  }

  /// `rows_` are the last row's taps across. One pass takes them through all that they change.
  void give_extreme(int y, bool fresh, std::uint8_t* out) {
    const int last = window_.height - 1;
    std::uint32_t kept = 0;
    const auto keep = [&](const std::uint8_t* row) {
      kept |= 1U << rows_.size();
      rows_.push_back(row);
    };
    if (is_direct_) {
      if (!keeps_rows_ && last > 0) keep(slot(last));
      // Two windows share all their rows but one.
      is_next_ = !fresh && !is_next_ && last > 2;
      for (int row = 1; row < last && !is_next_; ++row) rows_.push_back(slot(row));
      if (!is_next_ && last > 2) keep(prefix_.data());
      if (last > 0) rows_.push_back(is_next_ ? prefix_.data() : slot(0));
    } else if (fresh || y % window_.height == 0) {
      if (!keeps_rows_) mix(mix_, nullptr, slot(last), count_);
      const std::uint8_t* prefix = scan_blocks(y, fresh, window_.height);
      rows_ = {slot(0), prefix ? prefix : slot(0)};
    } else {
      if (!keeps_rows_) keep(slot(last));
      if (const std::uint8_t* prefix = scan_blocks(y, false, last)) {
        rows_.push_back(prefix);
        keep(prefix_.data());
      }
      rows_.push_back(slot(0));
    }
    mix_results(last_mix_, &kept, out);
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
  Mix last_mix_;
  bool is_direct_ = window_.height <= (filter_.compares() ? kMaxDirectExtreme : kMaxDirect);
  bool is_next_ = false;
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
        last_mix_(setup.writes_floats ? float_mixer(filter_.kind) : mix_),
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
    mix_results(last_mix_, nullptr, out);
  }

  Mix mix_;
  Mix last_mix_;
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
    borrows_rows_ = filter_.separable || window_.height <= kMaxDirect;
    const bool is_fixed = makes_bytes(filter_, stencil::Finish::Kind::fixed);
    if (is_dotted_) {
      offset_ = 128;
      to_bytes_ = dot_mixer();
    } else if (sums_halves(filter_)) {
      down_ = halves_mixer();
      finishing_.finish.shift /= 2;
      finishing_.finish.addend = 1U << (finishing_.finish.shift - 1);
    } else if (type_ == DType::uint16 && is_fixed) {
      to_bytes_ = fixed_mixer(filter_.kind);
    } else if (type_ == DType::float32 && makes_bytes(filter_, stencil::Finish::Kind::as_it_is)) {
      to_bytes_ = byte_mixer();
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
        // Zero times a float may be NaN.
        if (weight == 0 && filter_.input != DType::float32) continue;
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
    joins_ = down_ == across_ && !passes_[0].taps.empty() && !taps.empty() &&
             taps.back().y == window_.height - 1;
    if (joins_) down.insert(down.begin(), passes_[0].weights.begin(), passes_[0].weights.end());
    for (const std::uint32_t term : fixed_terms(filter_)) down.push_back(term);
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
    if (joins_ && slot == this->slot(window_.height - 1)) return join();
    mix(across_, passes_[0].weights.data(), slot, count_);
  }

  void give(int /*y*/, bool /*fresh*/, std::uint8_t* out) override {
    begin_pass();
    for (const auto [x, y] : passes_[1].taps)
      rows_.push_back(slot(y) + skipped_ + 1L * x * pixel_bytes_);
    if (to_bytes_) return mix_results(to_bytes_, passes_[1].weights.data(), out);
    mix_sums(down_, passes_[1].weights.data(), out);
  }

  Mix across_;
  Mix down_;
  /// Stands for `down_` and the finish, if there is such a routine.
  Mix to_bytes_ = nullptr;
  /// The second's weights are all the numbers of its routine.
  std::array<Pass, 2> passes_;
  bool is_dotted_ = sums_halves(filter_) && type_ == DType::uint16;
  /// Whether the last row goes across in the pass down.
  bool joins_ = false;
  std::ptrdiff_t skipped_ = 0;
};

}  // namespace

std::unique_ptr<FilterRows> make_filter_rows(const FilterRows::Setup& setup) {
  const Filter& filter = setup.filter;
  if (filter.is_rectangle()) return std::make_unique<Rectangle>(setup);
  if (filter.kind == Filter::Kind::weighted) return std::make_unique<Weighted>(setup);
  if (filter.kind >= Filter::Kind::median) return make_nonlinear_rows(setup);
  return std::make_unique<Masked>(setup);
}

int ring_bytes(const Filter& filter) {
  if (filter.kind >= Filter::Kind::median) return nonlinear_ring_bytes(filter);
  const stencil::Window& window = filter.window;
  const int rows = window.height * size_of(working_type(filter));
  return filter.mask.empty() ? rows
                             : rows * static_cast<int>(std::bit_width<unsigned>(window.width));
}

}  // namespace foveal::cpu
