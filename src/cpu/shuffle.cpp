#include "cpu/shuffle.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>

#include "cpu/highway.hpp"
#include "cpu/prefetch.hpp"
#include "cpu/strips.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/shuffle.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace foveal::cpu::HWY_NAMESPACE {

namespace {

/// Pixels of one row. The first `count` must be made, and `room` may be touched. Each block
/// overwrites the excess of the one before, so `to` is not `from`.
struct Stretch {
  const std::uint8_t* from;
  std::uint8_t* to;
  std::int64_t count;
  std::int64_t room;
  /// As many pixels are asked for from here on.
  const std::uint8_t* ahead;
};

/// Makes pixels from the start of a stretch, and says how many.
HWY_INLINE std::int64_t shuffle_blocks([[maybe_unused]] const ByteOrder& order,
                                       [[maybe_unused]] Stretch row) {
  std::int64_t x = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Full128<std::uint8_t> narrow;
  const hn::ScalableTag<std::uint8_t> wide;
  const auto block_picks = hn::Load(narrow, order.picks.data());
  const auto block_constants = hn::Load(narrow, order.constants.data());
  const auto picks = hn::LoadDup128(wide, order.picks.data());
  const auto constants = hn::LoadDup128(wide, order.constants.data());
  const auto words = hn::SetTableIndices(IntTag(), order.words.data());
  const std::int64_t from_step = order.from_step;
  const std::int64_t to_step = order.to_step;
  const std::int64_t pixels = order.pixels;
  // Blocks make whole vectors if they have no excess, or if dropping it is cheap.
  const std::int64_t each = kLanes == 16 ? order.word_pixels : pixels;
  const bool has_excess = each * to_step != 16;
  const auto apart = static_cast<std::int32_t>(each * from_step);
  const std::array<std::int32_t, 4> offsets{0, apart, 2 * apart, 3 * apart};

  // GCC would drop a call that only prefetches.
  const auto prefetch = [&]() __attribute__((always_inline)) {
    prefetch_ahead(row.ahead + x * std::abs(from_step));
    prefetch_ahead(row.to + x * to_step);
  };
  const auto make_block = [&]() HWY_ATTR {
    const auto v =
        hn::TableLookupBytesOr0(hn::LoadU(narrow, row.from + x * from_step), block_picks);
    hn::StoreU(hn::Or(v, block_constants), narrow, row.to + x * to_step);
    x += pixels;
  };
  // Four blocks. One load serves a vector of a mirror's, which then lie the wrong way round.
  const auto make_vectors = [&](bool mirrors, bool drops) HWY_ATTR {
    prefetch();
#pragma GCC unroll 4
    for (int k = 0; k < 4; k += kLanes / 4, x += kLanes / 4 * each) {
      const std::uint8_t* from = row.from + x * from_step;
      const auto bytes = mirrors ? hn::LoadU(wide, from + 16 - 4L * kLanes)
                                 : hn::BitCast(wide, load_blocks(from, offsets.data()));
      auto v = hn::BitCast(IntTag(), hn::Or(hn::TableLookupBytesOr0(bytes, picks), constants));
      if (mirrors) v = hn::ReverseBlocks(IntTag(), v);
      if (drops) v = hn::TableLookupLanes(v, words);
      hn::StoreU(hn::BitCast(wide, v), wide, row.to + x * to_step);
    }
  };

  // The last position at which four blocks may start.
  const std::int64_t last = std::min(row.room - order.wide_reach, row.count - 1);
  if (!has_excess && last >= 0) {
    make_vectors(false, false);
    // The next vector starts a cache line.
    x -= static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(row.to) % 64) * pixels / 16;
    while (kLanes == 16 && apart == -16 && x <= last) make_vectors(true, false);
    while (x <= last) make_vectors(false, false);
    if (x < row.count && order.reach == pixels) x = last, make_vectors(false, false);
  }
  while (kLanes == 16 && x <= last) make_vectors(false, true);
  while (x <= last) {
    prefetch();
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) make_block();
  }
  for (const auto end = std::min(row.room - order.reach + 1, row.count); x < end;) make_block();
#endif
  return x;
}

HWY_INLINE void shuffle_stretch(const ByteOrder& order, Stretch row) {
  const std::int64_t from_step = order.from_step;
  const std::int64_t to_step = order.to_step;
  if (from_step < 0) row.from -= from_step + 16;
  for (std::int64_t x = shuffle_blocks(order, row); x < row.count; ++x) {
    for (int i = 0; i < to_step; ++i) {
      const int pick = order.picks[i];
      row.to[x * to_step + i] =
          pick == ByteOrder::kConstant ? order.constants[i] : row.from[x * from_step + pick];
    }
  }
}

}  // namespace

HWY_FLATTEN void shuffle_rows(const ByteOrder& given, RowPairs rows, std::int64_t count,
                              std::int64_t ahead, Streamer* streamer) {
  const ByteOrder order = given;
  const std::int64_t from_step = order.from_step;
  const std::int64_t to_step = order.to_step;
  if (streamer == nullptr && rows.from != rows.to) {
    for (; rows.count > 0; rows.next())
      shuffle_stretch(order, {rows.from, rows.to, count, count, rows.from + ahead});
    return;
  }
  // It lies within a page, since a store across two is very slow.
  alignas(2048) std::array<std::uint8_t, 2048> made;
  const int most = streamed_run(order.to_step);
  for (; rows.count > 0; rows.next()) {
    std::int64_t length = pixels_to_line(rows.to, to_step);
    for (std::int64_t x = 0; x < count; x += std::exchange(length, most)) {
      length = std::min(length, count - x);
      shuffle_stretch(order, {rows.from + x * from_step, made.data(), length, count - x,
                              rows.from + ahead + x * std::abs(from_step)});
      if (streamer != nullptr) {
        streamer->copy(rows.to + x * to_step, made.data(), length * to_step);
      } else {
        std::memcpy(rows.to + x * to_step, made.data(), length * to_step);
      }
    }
  }
}

}  // namespace foveal::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foveal::cpu {
namespace {

bool steps_by(const Operand& operand, std::int64_t step) {
  return std::ranges::all_of(operand.places, [&](const Place& one) { return one.step == step; });
}

bool has_only_constant_steps(const Kernel& kernel) {
  const Program& program = kernel.after;
  const auto is_load = [&](int i) { return program.values[i].kind == Value::Kind::load; };
  const auto is_constant = [&](const Step& step) {
    return step.formula != nullptr && std::ranges::none_of(step.inputs, is_load);
  };
  return std::ranges::all_of(program.steps, is_constant) &&
         std::ranges::all_of(kernel.uniforms, [](const Uniform& one) { return one.period == 1; });
}

/// What the map makes of a pixel of zeros.
std::array<std::uint8_t, 16> constant_pixel(const Kernel& kernel) {
  std::array<std::uint8_t, 16> pixel{};
  const Chain chain(kernel.after, kernel.outputs, kernel.uniforms);
  Strips strips(chain);
  strips.inputs[0] = {pixel.data(), kernel.after.inputs[0].pixel_bytes(), 0};
  strips.outputs[0] = {pixel.data(), kernel.outputs[0].pixel_bytes(), 0};
  strips.run(0, 1);
  return pixel;
}

}  // namespace

std::optional<Shuffle> Shuffle::of(const Kernel& kernel) {
  const Program& program = kernel.after;
  if (program.inputs.size() != 1 || kernel.outputs.size() != 1 || !has_only_constant_steps(kernel))
    return std::nullopt;
  const Operand& input = program.inputs[0];
  const Operand& output = kernel.outputs[0];
  const int from_bytes = input.pixel_bytes();
  const int to_bytes = output.pixel_bytes();
  const bool mirrors = !steps_by(input, from_bytes);
  if (input.mosaic || input.shift_x + input.shift_y != 0 || !steps_by(output, to_bytes) ||
      (mirrors && !steps_by(input, -from_bytes))) {
    return std::nullopt;
  }
  Shuffle shuffle;
  ByteOrder& order = shuffle.order_;
  order.from_step = mirrors ? -from_bytes : from_bytes;
  order.to_step = to_bytes;
  if (program.input_holding(program.results) == 0) return shuffle;
  order.pixels = 16 / std::max(from_bytes, to_bytes);
  order.reach = 15 / std::min(from_bytes, to_bytes) + 1;
  order.word_pixels = order.pixels & -(4 / std::gcd(to_bytes, 4));
  order.wide_reach = std::max(3 * order.pixels + order.reach, 63 / to_bytes + 1);
  const int words = order.word_pixels * to_bytes / 4;
  for (int i = 0; i < 4 * words; ++i) order.words[i] = i / words * 4 + i % words;
  // Vectors split off one channel faster.
  if (output.channels == 1 && input.channels > 1) return std::nullopt;
  const int size = size_of(output.type);
  const std::array constant = constant_pixel(kernel);
  for (int i = 0; i < order.pixels * to_bytes; ++i) {
    const Value& value = program.values[program.results[i % to_bytes / size]];
    if (value.kind == Value::Kind::load) {
      const int pixel = (mirrors ? 16 - from_bytes : 0) + i / to_bytes * order.from_step;
      order.picks[i] = pixel + value.channel * size + i % size;
    } else {
      order.picks[i] = ByteOrder::kConstant;
      order.constants[i] = constant[i % to_bytes];
    }
  }
  shuffle.routine_ = FOVEAL_DISPATCH(shuffle_rows);
  return shuffle;
}

void Shuffle::run(RowPairs rows, std::int64_t x, std::int64_t count, std::int64_t width,
                  Streamer* streamer) const {
  rows.from += x * order_.from_step;
  rows.to += x * order_.to_step;
  // A mirror asks for its next row, from left to right.
  const std::int64_t ahead =
      order_.from_step > 0 ? 0 : rows.from_pitch + (width - 1 - 2 * x) * order_.from_step;
  if (routine_ != nullptr) return routine_(order_, rows, count, ahead, streamer);
  for (; rows.count > 0; rows.next()) {
    if (streamer != nullptr) {
      streamer->copy(rows.to, rows.from, count * order_.to_step);
    } else {
      std::memmove(rows.to, rows.from, count * order_.to_step);
    }
  }
}

}  // namespace foveal::cpu
#endif
