#include "cpu/stencil/filter_rows.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/arithmetic.hpp"
#include "cpu/bands.hpp"
#include "gpu/kernels/border.h"

namespace foveal::cpu {
namespace {

using stencil::Finish;

constexpr int kStaged = 3;
constexpr int kFinished = 4;

/// An odd number of cache lines, so that rows do not share their cache sets.
std::int64_t plane_pitch(std::int64_t elements, int size) {
  return round_up((elements + 2 * kStageBlock) * size, 64) | 64;
}

/// Covers exactly `count` elements of each row, which are at least a block.
void run_stage(Stage stage, Rows from, DType from_type, Rows to, DType to_type, int height,
               int count) {
  const std::int64_t from_size = size_of(from_type);
  const std::int64_t to_size = size_of(to_type);
  for (int y = 0; y < height; ++y) {
    const auto run = [&](int first, int length) {
      const void* input = from[y] + first * from_size;
      void* result = to[y] + first * to_size;
      stage(&input, &result, length);
    };
    run(0, count / kStageBlock * kStageBlock);
    if (count % kStageBlock != 0) run(count - kStageBlock, kStageBlock);
  }
}

/// Leaves nothing wanted. It goes member by member, for the reason that GivenStretch has.
Wanted taken(Wanted& rows) {
  return {rows.start, rows.pitch, std::exchange(rows.element_size, 0), rows.adjacent};
}

}  // namespace

FilterRows::FilterRows(const Setup& setup, DType type, bool keeps_rows)
    : filter_(setup.filter),
      window_(filter_.window),
      channels_(setup.channels),
      chunk_(setup.chunk),
      type_(type),
      pixel_bytes_(channels_ * size_of(type)),
      pitch_(plane_pitch((setup.capacity + 2L * window_.reach_x()) * channels_, size_of(type))),
      finishing_{filter_.kind, filter_.input, filter_.result, {}},
      terms_{std::bit_cast<std::uint32_t>(filter_.finish.scale),
             std::bit_cast<std::uint32_t>(filter_.finish.delta)},
      ordering_(setup.reads_floats ? filter_.to_ordered->stage(false, false) : nullptr),
      converts_(ordering_ || size_of(filter_.input) != size_of(type) ||
                is_float(filter_.input) != is_float(type)),
      is_plain_(setup.is_plain),
      supply_(setup.supply),
      ahead_(setup.ahead),
      spare_pitch_(filter_.compares() ? pitch_ : plane_pitch(pitch_ / size_of(type), 4)),
      padded_(keeps_rows ? make_ring() : Ring(chunk_, pitch_)),
      found_(chunk_) {
  finishing_.finish = filter_.finish;
  if (filter_.exact) finishing_.exact = sum_range(filter_);
  if (filter_.steps.empty()) return;
  std::vector<Uniform> numbers;
  const Program program = program_of(filter_, numbers);
  steps_.emplace(
      chain_.emplace(program, std::array{Operand{0, filter_.result, 1, 0, 0, {}}}, numbers));
}

void FilterRows::start(const Strip& strip) {
  const int reach = window_.reach_x();
  strip_ = supplied_ = strip;
  // The same on both sides, so that it has whatever a border mirrors.
  supplied_.first = std::max(strip.first - reach, 0);
  supplied_.end = static_cast<int>(std::min<std::int64_t>(strip.end + reach, strip.size.width));
  supply_.start(supplied_);
  count_ = (strip.end - strip.first) * channels_;
  padded_count_ = count_ + (window_.width - 1) * channels_;
  next_row_ = -1;
  lead_ = static_cast<int>(round_up((supplied_.first - strip.first + reach) * pixel_bytes_, 64));
  skipped_ = lead_ + (strip.first - window_.left - supplied_.first) * pixel_bytes_;

  const auto first = static_cast<int>(round_up(std::max(reach * channels_, 1), kStageBlock));
  const int end =
      (count_ - std::max(padded_count_ - count_, kStageBlock)) / kStageBlock * kStageBlock;
  const bool borrows = least_borrowed_ && is_plain_ && !converts_ &&
                       (end - first) * size_of(type_) > *least_borrowed_;
  middle_ = borrows ? Stretch{first, end, 0} : Stretch{};
  if (borrows) middles_.resize(2L * padded_.slots());

  find_outside();
  if (window_.border != Border::constant || constant_) return;
  std::array<std::uint8_t, 16> pixel{};
  const std::int64_t size = size_of(filter_.input);
  for (int c = 0; c < channels_; ++c) std::memcpy(pixel.data() + c * size, &window_.value[c], size);
  if (converts_ && !ordering_) convert_pixel(pixel.data(), pixel.data());
  repeat_pixel(pixel.data(), constant_.emplace(pitch_).data(), pitch_ / pixel_bytes_, pixel_bytes_);
}

void FilterRows::find_outside() {
  outside_.clear();
  const auto width = static_cast<int>(strip_.size.width);
  const int reach = window_.reach_x();
  for (const auto& [from, to] :
       {std::pair(strip_.first - reach, 0), std::pair(width, strip_.end + reach)}) {
    for (int x = from; x < to; ++x)
      outside_.push_back({x, dialect::border_index(x, width, static_cast<int>(window_.border))});
  }
}

Rows FilterRows::spare(int k) {
  if (!spares_[k]) spares_[k].emplace(chunk_, spare_pitch_);
  return spares_[k]->at(0);
}

void FilterRows::copy(Rows from, Rows to, int height, std::int64_t first, std::int64_t end) const {
  copier_({&from, 1}, nullptr, to, {static_cast<int>(first), static_cast<int>(end), height});
}

void FilterRows::convert(Rows from, Rows to, int height, int count) {
  const DType input = filter_.input;
  if (count < kStageBlock) {
    copy(from, spare(kStaged), height, 0, 1L * count * size_of(input));
    from = spare(kStaged);
    count = kStageBlock;
  }
  if (size_of(type_) == 2) return byte_widener()({&from, 1}, &offset_, to, {0, count, height});
  run_stage(ordering_ ? ordering_ : widener(input, type_), from, input, to, type_, height, count);
}

void FilterRows::convert_pixel(const void* from, std::uint8_t* to) {
  std::array<std::uint8_t, 4 * kStageBlock> block;
  const std::array rows{static_cast<std::uint8_t*>(const_cast<void*>(from)), block.data()};
  if (converts_) convert({rows.data()}, {rows.data() + 1}, 1, channels_);
  std::memmove(to, rows[converts_ ? 1 : 0], pixel_bytes_);
}

void FilterRows::borrow(int y, int height, Rows rows) {
  const int slots = padded_.slots();
  for (int k = 0, slot = y % slots; k < height; ++k, slot = slot + 1 == slots ? 0 : slot + 1)
    middles_[slot] = middles_[slot + slots] = rows[k] - lead_;
}

/// Rows that are not the constant.
void FilterRows::fetch(int y, int height) {
  const Rows own = padded_.at(y).right(lead_);
  const Rows room = converts_ && !is_plain_ ? spare(kStaged) : own;
  const auto rows = static_cast<int>(strip_.size.height);
  const int count = supplied_.end - supplied_.first;
  for (int k = 0; k < height;) {
    const int wanted = y + k - window_.top;
    const int row = dialect::border_index(wanted, rows, static_cast<int>(window_.border));
    const int run = row == wanted ? std::min(height - k, rows - row) : 1;
    supply_.read(row, run, supplied_.first, count, room.below(k), &found_[k]);
    k += run;
  }
  const Rows found{found_.data()};
  const std::int64_t bytes = 1L * count * pixel_bytes_;
  if (converts_) {
    convert(found, own, height, count * channels_);
  } else if (middle_.end != 0) {
    const std::int64_t reach = 1L * window_.reach_x() * pixel_bytes_;
    copy(found, own, height, 0, 1L * middle_.first * size_of(type_) + 2 * reach);
    copy(found, own, height, 1L * middle_.end * size_of(type_) - reach, bytes);
    borrow(y, height, found);
  } else {
    copy(found, own, height, 0, bytes);
  }
  fill_outside(y, height);
}

void FilterRows::fill_outside(int y, int height) {
  const Rows own = padded_.at(y).right(lead_);
  const auto column_of = [&](int x) {
    return own.right(1L * (x - supplied_.first) * pixel_bytes_);
  };
  for (const auto [x, column] : outside_) {
    const Rows to = column_of(x);
    if (column >= 0 && (column < supplied_.first || column >= supplied_.end)) {
      for (int k = 0; k < height; ++k) {
        const int row =
            dialect::border_index(y + k - window_.top, static_cast<int>(strip_.size.height),
                                  static_cast<int>(window_.border));
        supply_.read(row, 1, column, 1, spare(kStaged), found_.data());
        convert_pixel(found_[0], to[k]);
      }
      continue;
    }
    const Rows from = column_of(column);
    const std::uint8_t* constant = column < 0 ? constant_->data() : nullptr;
    with_pixel_bytes(pixel_bytes_, [=]<std::int64_t kBytes>() {
      for (int k = 0; k < height; ++k) std::memcpy(to[k], constant ? constant : from[k], kBytes);
    });
  }
}

void FilterRows::arrive(int y, int height, bool is_last) {
  int first = y;
  int end = y + height;
  if (constant_) {
    first = std::clamp(window_.top, y, end);
    end = std::clamp(static_cast<int>(strip_.size.height) + window_.top, first, end);
    for (const auto& [from, to] : {std::pair(y, first), std::pair(end, y + height)}) {
      for (int row = from; row < to; ++row) {
        std::memcpy(padded(row)[0], constant_->data(), 1L * padded_count_ * size_of(type_));
        if (middle_.end != 0) borrow(row, 1, padded_.at(row).right(lead_));
      }
    }
  }
  if (first < end) fetch(first, end - first);
  height_ = height;
  take(y, is_last);
}

void FilterRows::read(int y, int height, int /*x*/, int /*count*/, Rows room,
                      std::uint8_t** found) {
  write(y, height, room, true);
  for (int k = 0; k < height; ++k) found[k] = room[k];
}

void FilterRows::write(int y, int height, Rows out, bool has_room) {
  const bool fresh = y != next_row_;
  next_row_ = y + height;
  const int above = window_.height - 1;
  for (int row = 0; fresh && row < above; row += chunk_)
    arrive(y + row, std::min(chunk_, above - row), false);
  arrive(y + above, height, true);
  height_ = height;
  if (!steps_ && (has_room || count_ >= kStageBlock)) return give(y, fresh, out);
  const Rows results = spare(kFinished);
  give(y, fresh, results);
  if (!steps_) return copy(results, out, height, 0, 1L * count_ * size_of(filter_.result));
  steps_->sample_pitch = spare_pitch_;
  out.for_each_run(height, [&](int first, int rows, std::int64_t pitch) {
    steps_->run_rows(0, count_, rows, [&](std::int64_t k) {
      steps_->samples[0] = results[first + k];
      steps_->outputs[0] = {out[first + k], size_of(filter_.result), 0, {pitch}};
    });
  });
}

void FilterRows::run(Mix routine, const std::uint32_t* numbers, Rows out, int count,
                     bool makes_results) {
  const int end = std::max(count, kStageBlock);
  if (room_.size() < taps_.size()) room_.resize(taps_.size());
  Stretch stretch{0,
                  end,
                  height_,
                  taken(ahead_.source),
                  makes_results ? taken(ahead_.target) : Wanted{},
                  room_.data(),
                  std::exchange(keeps_, false)};
  bool borrows = false;
  if (middle_.end != 0) {
    borrowed_.resize(taps_.size());
    const auto ring = reinterpret_cast<std::uintptr_t>(padded_.at(0).table);
    for (std::size_t k = 0; k < taps_.size(); ++k) {
      const Rows& tap = taps_[k];
      const std::size_t slot = (reinterpret_cast<std::uintptr_t>(tap.table) - ring) / sizeof(void*);
      borrowed_[k] = {slot < middles_.size() ? &middles_[slot] : tap.table, tap.offset};
      borrows |= slot < middles_.size();
    }
  }
  if (!borrows) return routine(taps_, numbers, out, stretch);
  const auto up_to = [&](int stop, Taps taps) {
    stretch.end = stop;
    routine(taps, numbers, out, stretch);
    stretch.first = stop;
  };
  up_to(middle_.first, taps_);
  up_to(middle_.end, borrowed_);
  up_to(end, taps_);
}

void FilterRows::mix(Mix routine, const std::uint32_t* numbers, Rows out, int count) {
  run(routine, numbers, out, count, false);
}

void FilterRows::mix_results(Mix routine, const std::uint32_t* numbers, Rows out) {
  run(routine, numbers, out, count_, true);
}

void FilterRows::mix_sums(Mix routine, const std::uint32_t* numbers, Rows out) {
  const Finish& finish = finishing_.finish;
  const DType result = filter_.result;
  const bool is_signed = finishing_.exact && finishing_.exact->low < 0;
  DType type = sum_type_ == DType::uint16 && is_signed ? DType::int16 : sum_type_;
  const bool fits = type == result || (type == DType::uint16 && result == DType::int16 &&
                                       finishing_.exact->high < 32768);
  if (filter_.compares() || (finish.kind == Finish::Kind::as_it_is && fits))
    return mix_results(routine, numbers, out);

  const int count = std::max(count_, kStageBlock);
  mix(routine, numbers, spare(0), count);
  taps_.assign(1, spare(0));
  if (finish.kind == Finish::Kind::fixed) {
    return mix_results(size_of(type) == 2
                           ? mixer(stencil::Filter::Kind::sum, DType::uint16, Outcome::fixed)
                           : fixer(result),
                       fixed_terms(finishing_).data(), out);
  }
  if (size_of(type) == 2) {
    run_stage(widener(type, DType::int32), spare(0), type, spare(1), DType::int32, height_, count);
    taps_[0] = spare(1);
    type = DType::int32;
  }
  if (finish.kind == Finish::Kind::scaled) {
    const Mix scale = scaler(type == DType::float32,
                             is_signed || finishing_.exact.value_or(ValueRange{}).high < 0x1p31);
    if (result == DType::float32) return mix_results(scale, terms_.data(), out);
    mix(scale, terms_.data(), spare(2), count);
    taps_[0] = spare(2);
    type = DType::float32;
  }
  run_stage(narrower(type, result), taps_[0], type, out, result, height_, count);
}

void FilterRows::aim_across(Rows rows, int count, int pixels) {
  taps_.clear();
  for (std::int64_t x = 0; x < count; ++x) taps_.push_back(rows.right(x * pixels * pixel_bytes_));
}

}  // namespace foveal::cpu
