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

/// Fewer bytes are copied sooner than a pass is split in three.
constexpr int kLeastBorrowed = 1024;

/// An odd number of cache lines, so that rows do not share their cache sets.
std::int64_t plane_pitch(std::int64_t elements, int size) {
  return round_up((elements + 2 * kStageBlock) * size, 64) | 64;
}

/// Covers exactly `count` elements, which are at least a block, with `run(first, end)`.
template <class Run>
void in_blocks(int count, Run run) {
  run(0, count / kStageBlock * kStageBlock);
  if (count % kStageBlock != 0) run(count - kStageBlock, count);
}

void run_stage(Stage stage, const std::uint8_t* from, DType from_type, std::uint8_t* to,
               DType to_type, int count) {
  in_blocks(count, [&](std::int64_t first, int end) {
    const void* input = from + first * size_of(from_type);
    void* result = to + first * size_of(to_type);
    stage(&input, &result, static_cast<int>(end - first));
  });
}

/// Leaves nothing wanted. It goes member by member, for the reason that GivenStretch has.
Wanted taken(Wanted& row) {
  return {std::exchange(row.start, &Wanted::kNothing), std::exchange(row.element_size, 0)};
}

}  // namespace

FilterRows::FilterRows(const Setup& setup, DType type, int planes, int more_rows)
    : filter_(setup.filter),
      window_(filter_.window),
      channels_(setup.channels),
      type_(type),
      pixel_bytes_(channels_ * size_of(type)),
      pitch_(plane_pitch((setup.capacity + 2L * window_.reach_x()) * channels_, size_of(type))),
      finishing_{filter_.kind, filter_.input, filter_.result, {}},
      terms_{std::bit_cast<std::uint32_t>(filter_.finish.scale),
             std::bit_cast<std::uint32_t>(filter_.finish.delta)},
      ordering_(setup.reads_floats ? filter_.to_ordered->stage(false, false) : nullptr),
      supply_(setup.supply),
      ahead_(setup.ahead),
      slots_(window_.height + more_rows),
      slot_bytes_(planes * pitch_),
      spare_pitch_(plane_pitch(pitch_ / size_of(type), 4)),
      ring_(slots_ * slot_bytes_),
      spare_(4 * spare_pitch_),
      result_(spare_pitch_),
      shifts_(slots_) {
  finishing_.finish = filter_.finish;
  if (filter_.exact) finishing_.exact = sum_range(filter_);
  if (filter_.steps.empty()) return;
  std::vector<Uniform> numbers;
  const Program program = program_of(filter_, numbers);
  steps_.emplace(
      chain_.emplace(program, std::array{Operand{0, filter_.result, 1, 0, 0, {}}}, numbers));
}

void FilterRows::start(const Strip& strip) {
  strip_ = supplied_ = strip;
  // The same on both sides, so that it has whatever a border mirrors.
  supplied_.first = std::max(strip.first - window_.reach_x(), 0);
  supplied_.end = static_cast<int>(
      std::min<std::int64_t>(strip.end + window_.reach_x(), strip.last() + strip.size.width));
  supply_.start(supplied_);
  count_ = (strip.end - strip.first) * channels_;
  padded_count_ = count_ + (window_.width - 1) * channels_;
  next_row_ = -1;
  lead_ = -(supplied_.first - strip.first + window_.reach_x()) * pixel_bytes_ & 63;
  const auto end = static_cast<int>(round_up(window_.reach_x() * channels_, kStageBlock));
  const int last = (count_ - (window_.width - 1) * channels_) / kStageBlock * kStageBlock;
  const bool borrows =
      borrows_rows_ && !converts() &&
      (last - end) * size_of(type_) >= kLeastBorrowed + 8 * window_.width * pixel_bytes_;
  middle_ = borrows ? Stretch{end, last} : Stretch{};

  find_outside();
  if (window_.border != Border::constant) return;
  std::array<std::uint8_t, 4 * kStageBlock> given{};
  const std::int64_t size = size_of(filter_.input);
  for (int c = 0; c < channels_; ++c) std::memcpy(given.data() + c * size, &window_.value[c], size);
  if (ordering_) {
    std::ranges::copy(given, constant_.begin());
  } else {
    convert(given.data(), constant_.data(), kStageBlock);
  }
}

void FilterRows::find_outside() {
  outside_.clear();
  const auto width = static_cast<int>(strip_.size.width);
  const int reach = window_.reach_x();
  for (const auto& [from, to] :
       {std::pair(strip_.first - reach, 0), std::pair(width, strip_.end - strip_.last() + reach)}) {
    for (int x = from; x < to; ++x) {
      const int column = dialect::border_index(x, width, static_cast<int>(window_.border));
      for (int k = 0; k < strip_.images; ++k)
        outside_.push_back({x + k * strip_.apart, column < 0 ? -1 : column + k * strip_.apart});
    }
  }
}

void FilterRows::convert(const std::uint8_t* from, std::uint8_t* to, int count) {
  const DType input = filter_.input;
  if (!converts()) {
    std::memcpy(to, from, 1L * count * size_of(input));
    return;
  }
  std::array<std::uint8_t, 4 * kStageBlock> block;
  if (count < kStageBlock) {
    block.fill(0);
    std::memcpy(block.data(), from, 1L * count * size_of(input));
    from = block.data();
    count = kStageBlock;
  }
  if (size_of(type_) == 4)
    return run_stage(ordering_ ? ordering_ : widener(input, type_), from, input, to, type_, count);
  static const Mix widen = byte_widener();
  in_blocks(count, [&](int first, int end) { widen({&from, 1}, &offset_, to, {first, end}); });
}

/// Row `y`, which may lie outside the image, from reach_x() pixels before the strip.
void FilterRows::fetch(int y, std::uint8_t* row) {
  const auto border = static_cast<int>(window_.border);
  const int first = strip_.first - window_.reach_x();
  const int end = strip_.end + window_.reach_x();
  const auto pixel = [&](std::int64_t x) { return row + (x - first) * pixel_bytes_; };
  y = dialect::border_index(y, static_cast<int>(strip_.size.height), border);
  std::intptr_t& shift = shifts_[keeps_rows_ ? (row - ring_.data()) / slot_bytes_ : 0];
  shift = 0;
  if (y < 0) return repeat_pixel(constant_.data(), row, end - first, pixel_bytes_);
  const int count = supplied_.end - supplied_.first;
  const std::uint8_t* given =
      supply_.read(y, supplied_.first, count, converts() ? nullptr : pixel(supplied_.first));
  std::uint8_t* own = pixel(supplied_.first);
  if (given != own && middle_.end != 0) {
    const std::int64_t size = size_of(type_);
    const std::int64_t tail = middle_.end * size - 1L * window_.reach_x() * pixel_bytes_;
    std::memcpy(own, given, middle_.first * size + 2L * window_.reach_x() * pixel_bytes_);
    std::memcpy(own + tail, given + tail, 1L * count * pixel_bytes_ - tail);
    shift = reinterpret_cast<std::intptr_t>(given) - reinterpret_cast<std::intptr_t>(own);
  } else if (given != own) {
    convert(given, own, count * channels_);
  }
  with_pixel_bytes(pixel_bytes_, [&]<std::int64_t kBytes>() {
    for (const auto [x, column] : outside_) {
      const std::uint8_t* source = column < 0 ? constant_.data() : row + (column - first) * kBytes;
      if (column >= 0 && (column < supplied_.first || column >= supplied_.end)) {
        convert(supply_.read(y, column, 1, nullptr), result_.data(), channels_);
        source = result_.data();
      }
      std::memcpy(row + (x - first) * kBytes, source, kBytes);
    }
  });
}

const std::uint8_t* FilterRows::read(int y, int /*x*/, int /*count*/, std::uint8_t* room) {
  std::uint8_t* row = room ? room : result_.data();
  write(y, row, true);
  return row;
}

void FilterRows::write(int y, std::uint8_t* out, bool has_room) {
  const bool fresh = y != next_row_;
  next_row_ = y + 1;
  first_slot_ = fresh || first_slot_ + 1 == slots_ ? 0 : first_slot_ + 1;
  const int skipped = (window_.reach_x() - window_.left) * pixel_bytes_;
  for (int row = fresh ? 0 : slots_ - 1; row < slots_; ++row) {
    std::uint8_t* padded = keeps_rows_ ? slot(row) : spare(3) + lead_;
    fetch(y - window_.top + row, padded);
    take(padded + skipped, slot(row));
  }
  const bool is_direct = !steps_ && (has_room || count_ >= kStageBlock);
  room_ = is_direct && !has_room ? count_ : static_cast<int>(round_up(count_, kStageBlock));
  if (is_direct) return give(y, fresh, out);
  give(y, fresh, result_.data());
  if (steps_) {
    steps_->samples[0] = result_.data();
    steps_->outputs[0] = {out, size_of(filter_.result), 0};
    return steps_->run(0, count_);
  }
  std::memmove(out, result_.data(), 1L * count_ * size_of(filter_.result));
}

bool FilterRows::borrow_rows() {
  if (middle_.end == 0) return false;
  const auto first = reinterpret_cast<std::uintptr_t>(keeps_rows_ ? ring_.data() : spare(3));
  const std::uint64_t bytes = keeps_rows_ ? slots_ * slot_bytes_ : pitch_;
  std::intptr_t any = 0;
  borrowed_.resize(std::max(borrowed_.size(), rows_.size()));
  for (std::size_t k = 0; k < rows_.size(); ++k) {
    const std::uint64_t at = reinterpret_cast<std::uintptr_t>(rows_[k]) - first;
    const std::intptr_t shift = at < bytes ? shifts_[keeps_rows_ ? at / slot_bytes_ : 0] : 0;
    borrowed_[k] = rows_[k] + shift;
    any |= shift;
  }
  return any != 0;
}

void FilterRows::run(Mix routine, const std::uint32_t* numbers, std::uint8_t* out, int end,
                     bool makes_results) {
  Stretch stretch{0, end, taken(ahead_.source), makes_results ? taken(ahead_.target) : Wanted{},
                  std::exchange(joined_, 0)};
  if (!borrow_rows()) return routine(rows_, numbers, out, stretch);
  const auto up_to = [&](int stop, RowList rows) {
    stretch.end = stop;
    routine(rows, numbers, out, stretch);
    stretch.first = stop;
  };
  up_to(middle_.first, rows_);
  up_to(middle_.end, {borrowed_.data(), rows_.size()});
  up_to(end, rows_);
}

void FilterRows::mix(Mix routine, const std::uint32_t* numbers, std::uint8_t* out, int count) {
  run(routine, numbers, out, static_cast<int>(round_up(count, kStageBlock)), false);
}

void FilterRows::mix_results(Mix routine, const std::uint32_t* numbers, std::uint8_t* out) {
  const int whole = room_ / kStageBlock * kStageBlock;
  const int joined = joined_;
  run(routine, numbers, out, whole, true);
  if (whole == room_) return;
  routine(rows_, numbers, spare(2), {whole, whole + kStageBlock, {}, {}, joined});
  const std::int64_t size = size_of(filter_.result);
  std::memcpy(out + whole * size, spare(2) + whole * size, (room_ - whole) * size);
}

void FilterRows::mix_sums(Mix routine, const std::uint32_t* numbers, std::uint8_t* out) {
  const Finish& finish = finishing_.finish;
  const DType result = filter_.result;
  const bool is_signed = finishing_.exact && finishing_.exact->low < 0;
  DType type = sum_type_ == DType::uint16 && is_signed ? DType::int16 : sum_type_;
  const bool fits = type == result || (type == DType::uint16 && result == DType::int16 &&
                                       finishing_.exact->high < 32768);
  if (filter_.compares() || (finish.kind == Finish::Kind::as_it_is && fits))
    return mix_results(routine, numbers, out);

  const int count = room_;
  mix(routine, numbers, spare(0), count);
  rows_.assign(1, spare(0));
  if (finish.kind == Finish::Kind::fixed) {
    return mix_results(size_of(type) == 2 ? fixed_mixer(stencil::Filter::Kind::sum) : fixer(result),
                       fixed_terms(finishing_).data(), out);
  }
  if (size_of(type) == 2) {
    run_stage(widener(type, DType::int32), spare(0), type, spare(1), DType::int32, count);
    rows_[0] = spare(1);
    type = DType::int32;
  }
  if (finish.kind == Finish::Kind::scaled) {
    const Mix scale = scaler(type == DType::float32,
                             is_signed || finishing_.exact.value_or(ValueRange{}).high < 0x1p31);
    if (result == DType::float32) return mix_results(scale, terms_.data(), out);
    mix(scale, terms_.data(), spare(0), count);
    rows_[0] = spare(0);
    type = DType::float32;
  }
  run_stage(narrower(type, result), rows_[0], type, out, result, count);
}

void FilterRows::aim_across(const std::uint8_t* row, int count, int pixels) {
  rows_.clear();
  for (std::int64_t x = 0; x < count; ++x) rows_.push_back(row + x * pixels * pixel_bytes_);
}

void FilterRows::aim_down() {
  begin_pass();
  for (int y = 0; y < slots_; ++y) rows_.push_back(slot(y));
}

}  // namespace foveal::cpu
