// Runs a chain over short rows as if they were one. Setting up a strip takes as long as the work on
// a hundred pixels, and far longer than copying them.
#include <algorithm>
#include <cstdlib>

#include "core/small_vector.hpp"
#include "cpu/row_copies.hpp"
#include "cpu/strips.hpp"

namespace foveal::cpu {
namespace {

/// Room for the rows of an operand that do not lie end to end already.
constexpr std::int64_t kJoinedBytes = 6144;
/// With a block to spare, and so that operands do not share their cache sets.
constexpr std::int64_t kRoomBytes = kJoinedBytes + 5L * kStageBlock;
/// If a row needs more copied than this, it is quicker by itself.
constexpr std::int64_t kMostCopiedBytes = 1024;

bool lies_end_to_end(const Cursor& cursor, std::int64_t pixels) {
  return cursor.down.pitch == pixels * cursor.step && (cursor.down.shift == 0 || cursor.step == 0);
}

/// Lays `rows` of `pixels` from `first` on end to end in `room`, and gives where the first now is.
std::uint8_t* join_rows(const Cursor& cursor, const std::uint8_t* first, std::int64_t pixels,
                        std::int64_t pixel_bytes, std::int64_t rows, std::uint8_t* room) {
  const std::int64_t line = pixels * cursor.step;
  // A mirrored row goes down in memory, and so do the rows after it.
  const std::int64_t lowest = std::min<std::int64_t>(line - cursor.step, 0);
  const std::int64_t bytes = std::abs(line - cursor.step) + pixel_bytes;
  std::uint8_t* const start = line < 0 ? room + cursor.step - rows * line : room;
  const auto [pitch, shift, phase] = cursor.down;
  for (std::int64_t k = 0; k <= shift; ++k) {
    copy_rows({first + ((k + phase) >> shift) * pitch + lowest, pitch, start + k * line + lowest,
               line * (1 + shift), (rows - k + shift) >> shift},
              bytes);
  }
  return start;
}

}  // namespace

std::int64_t Strips::rows_at_once(std::int64_t x, std::int64_t count, std::int64_t rows) const {
  const auto repeats = [=](const Chain::Fixed& fixed) { return count % fixed.uniform.period == 0; };
  if (!std::ranges::all_of(chain_.periodic_, repeats)) return 1;
  std::int64_t copied = 0;
  std::int64_t longest = 0;
  const auto copy = [&](std::int64_t bytes) {
    copied += bytes, longest = std::max(longest, bytes);
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Chain::Transfer& load = chain_.loads_[i];
    const Cursor& from = inputs[i];
    if (!load.used) continue;
    if (from.mosaic.phase != 0 || (((x + from.phase) | count) & load.shift) != 0) return 1;
    if (lies_end_to_end(from, count >> load.shift)) continue;
    if (std::abs(from.step) < load.pixel_bytes()) return 1;
    copy((count >> load.shift) * std::abs(from.step));
  }
  for (const Chain::Sample& sample : chain_.samples_) {
    if (sample_pitch != count * sample.size) copy(count * sample.size);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (lies_end_to_end(outputs[i], count)) continue;
    if (outputs[i].step != chain_.stores_[i].pixel_bytes() || !streamers_.empty()) return 1;
    copy(count * outputs[i].step);
  }
  return copied == 0 ? rows : copied > kMostCopiedBytes ? 1 : kJoinedBytes / longest;
}

void Strips::run_joined(std::int64_t x, std::int64_t count, std::int64_t rows) {
  std::int64_t taken = 0;
  const auto take_room = [&] {
    const std::size_t most = inputs.size() + chain_.samples_.size() + outputs.size();
    if (!joined_) joined_.emplace(most * kRoomBytes);
    return joined_->data() + taken++ * kRoomBytes;
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Chain::Transfer& load = chain_.loads_[i];
    Cursor& from = inputs[i];
    if (!load.used || lies_end_to_end(from, count >> load.shift)) continue;
    const std::int64_t skipped = ((x + from.phase) >> load.shift) * from.step;
    from.row = join_rows(from, from.row + skipped, count >> load.shift, load.pixel_bytes(), rows,
                         take_room()) -
               skipped;
  }
  const auto given = samples;
  for (const auto& [slot, channel, size] : chain_.samples_) {
    if (sample_pitch == count * size) continue;
    samples[channel] = join_rows({nullptr, size, 0, {sample_pitch}}, given[channel] + x * size,
                                 count, size, rows, take_room()) -
                       x * size;
  }
  SmallVector<RowPairs, 4> partings;
  for (Cursor& to : outputs) {
    if (lies_end_to_end(to, count)) continue;
    std::uint8_t* room = take_room();
    partings.emplace_back(
        RowPairs{room, count * to.step, to.row + x * to.step, to.down.pitch, rows});
    to.row = room - x * to.step;
  }
  run(x, rows * count);
  for (const RowPairs& parting : partings) copy_rows(parting, parting.from_pitch);
}

}  // namespace foveal::cpu
