#include "cpu/shuffle.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/arithmetic.hpp"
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

/// How a vector gets its bytes: from a load for each block, or from loads of whole vectors.
enum class Way : std::uint8_t { blocks, reversed, permuted };

#if HWY_TARGET != HWY_SCALAR
/// Makes as many periods at once as a vector has blocks, so that each store is a whole vector.
/// Stores that overlap, or cross cache lines, take two or three times as long.
template <class Tag, int kBlocks, int kLoads, Way kWay>
class Periods {
  static constexpr int kBytes = hn::MaxLanes(Tag());
  static constexpr int kPeriods = kBytes / 16;

 public:
  HWY_INLINE explicit Periods(const ByteOrder& order)
      : from_step_(order.from_step),
        to_step_(order.to_step),
        pixels_(1L * kPeriods * order.pixels),
        reach_(pixels_ - order.pixels + order.reach) {
#pragma GCC unroll 12
    for (std::size_t i = 0; i < starts_.size(); ++i)
      starts_[i] = kWay == Way::permuted ? order.wide_starts[i % 6] : order.starts[i];
#pragma GCC unroll 3
    for (std::ptrdiff_t v = 0; v < kBlocks; ++v) {
      constants_[v] = hn::LoadU(Tag(), &order.constants[v * kBytes]);
      for (int k = 0; k < kLoads; ++k) picks_[k][v] = hn::LoadU(Tag(), &order.picks[k][v * kBytes]);
      if (kWay == Way::permuted) picks_[0][v] = hn::LoadU(Tag(), &order.wide_picks[v * kBytes]);
    }
  }

  /// Goes on from pixel `x` of the first row, and says how far it got.
  HWY_INLINE std::int64_t run(const RowPairs& row, std::int64_t x, std::int64_t count,
                              std::int64_t room, std::int64_t ahead) const {
    const std::int64_t last = std::min(room - reach_, count - 1);
    if (last < 0) return x;
    if (x == 0 && last >= 8 * pixels_) {
      make(row, 0);
      x = 1 + ((any_pixels_to_line(row.to, to_step_) - 1) & (pixels_ - 1));
    }
    constexpr int kRepeats = kBlocks == 1 ? 64 / kBytes : 1;
    constexpr int kStored = kRepeats * kBlocks * kBytes;
    while (x + (kRepeats - 1) * pixels_ <= last) {
      prefetch_ahead(row.from + ahead + x * std::abs(from_step_), kStored);
      prefetch_ahead(row.to + x * to_step_, kStored);
#pragma GCC unroll 4
      for (int i = 0; i < kRepeats; ++i, x += pixels_) make(row, x);
    }
    for (; x < count && x < last + pixels_; x += pixels_) {
      x = std::min(x, last);
      make(row, x);
    }
    return x;
  }

 private:
  HWY_INLINE hn::Vec<Tag> load(const std::uint8_t* from, std::ptrdiff_t vector) const {
    using Words = hn::Repartition<std::int32_t, Tag>;
    if constexpr (kWay == Way::reversed && kPeriods > 1) {
      const auto words = hn::BitCast(Words(), hn::LoadU(Tag(), from + starts_.back()));
      return hn::BitCast(Tag(), hn::ReverseBlocks(Words(), words));
    } else {
      return hn::BitCast(Tag(), load_blocks<Words>(from, &starts_[vector * kPeriods]));
    }
  }

  HWY_INLINE void make(const RowPairs& row, std::int64_t x) const {
    const std::uint8_t* from = row.from + x * from_step_;
    std::uint8_t* to = row.to + x * to_step_;
#pragma GCC unroll 3
    for (std::ptrdiff_t v = 0; v < kBlocks; ++v) {
      auto bytes = constants_[v];
      if constexpr (kWay == Way::permuted) {
        const auto picked =
            permute_bytes(hn::LoadU(Tag(), from + starts_[2 * v]),
                          hn::LoadU(Tag(), from + starts_[2 * v + 1]), picks_[0][v]);
        bytes = hn::IfThenElse(hn::MaskFromVec(picks_[0][v]), bytes, picked);
      } else {
#pragma GCC unroll 2
        for (std::ptrdiff_t k = 0; k < kLoads; ++k)
          bytes = hn::Or(bytes, hn::TableLookupBytesOr0(load(from + 16 * k, v), picks_[k][v]));
      }
      hn::StoreU(bytes, Tag(), to + v * kBytes);
    }
  }

  std::int64_t from_step_;
  std::int64_t to_step_;
  std::int64_t pixels_;
  std::int64_t reach_;
  std::array<std::int32_t, 1L * kBlocks * kPeriods> starts_;
  std::array<std::array<hn::Vec<Tag>, kBlocks>, kLoads> picks_;
  std::array<hn::Vec<Tag>, kBlocks> constants_;
};
#endif

/// What is left of a row after its whole vectors.
template <int kBlocks, int kLoads>
HWY_NOINLINE void finish_row(const ByteOrder& order, RowPairs row, std::int64_t x,
                             std::int64_t count, [[maybe_unused]] std::int64_t room) {
#if HWY_TARGET != HWY_SCALAR
  x = Periods<hn::Full128<std::uint8_t>, kBlocks, kLoads, Way::blocks>(order).run(row, x, count,
                                                                                  room, 0);
#endif
  const std::int64_t from_step = order.from_step;
  const std::int64_t to_step = order.to_step;
  for (int i = 0; x < count && i < to_step; ++i) {
    const std::uint8_t source = order.sources[i];
    const std::uint8_t constant = order.constants[i];
    for (std::int64_t at = x; at < count; ++at)
      row.to[at * to_step + i] =
          source == ByteOrder::kNone ? constant : row.from[at * from_step + source];
  }
}

template <int kBlocks, int kLoads, Way kWay = Way::blocks>
HWY_FLATTEN void shuffle_rows(const ByteOrder& order, const RowPairs& given, std::int64_t count,
                              std::int64_t room, [[maybe_unused]] std::int64_t ahead) {
#if HWY_TARGET != HWY_SCALAR
  const Periods<hn::ScalableTag<std::uint8_t>, kBlocks, kLoads, kWay> periods(order);
#endif
  for (RowPairs rows = given; rows.count > 0; rows.next()) {
    std::int64_t x = 0;
#if HWY_TARGET != HWY_SCALAR
    x = periods.run(rows, x, count, room, ahead);
#endif
    if (x < count) finish_row<kBlocks, kLoads>(order, rows, x, count, room);
  }
}

}  // namespace

Shuffle::Routine find_shuffle(const ByteOrder& order) {
#if HWY_TARGET == HWY_AVX3
  if (order.permutes)
    return order.loads == 2 ? shuffle_rows<3, 2, Way::permuted> : shuffle_rows<3, 1, Way::permuted>;
#endif
  if (order.blocks == 3) return order.loads == 2 ? shuffle_rows<3, 2> : shuffle_rows<3, 1>;
  if (order.loads == 2) return shuffle_rows<1, 2>;
  return order.from_step == -order.to_step ? shuffle_rows<1, 1, Way::reversed> : shuffle_rows<1, 1>;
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

/// Works out the rest from the steps and the sources.
void cut_into_blocks(ByteOrder& order, const std::array<std::uint8_t, 16>& constant) {
  const int from_bytes = std::abs(order.from_step);
  const int to_bytes = order.to_step;
  order.blocks = to_bytes % 3 == 0 ? 3 : 1;
  order.pixels = 16 * order.blocks / to_bytes;
  const auto is_constant = [&](int i) { return order.sources[i % to_bytes] == ByteOrder::kNone; };
  const auto source_of = [&](int i) {
    return i / to_bytes * order.from_step + (is_constant(i) ? 0 : order.sources[i % to_bytes]);
  };
  order.loads = 1;
  for (int block = 0; block < order.blocks; ++block) {
    std::array<int, 16> bytes;
    for (int i = 0; i < 16; ++i) bytes[i] = source_of(16 * block + i);
    const auto [first, last] = std::ranges::minmax(bytes);
    order.starts[block] = first;
    if (last - first >= 16) order.loads = 2;
  }
  order.reach = std::max<int>(order.pixels, divide_up(16 * order.loads, from_bytes));
  const int end = (order.from_step < 0 ? 1 : order.reach) * from_bytes;
  for (int block = 0; block < ByteOrder::kTableBlocks; ++block) {
    const int start = order.starts[block] =
        block < order.blocks ? std::min(order.starts[block], end - 16 * order.loads)
                             : order.starts[block - order.blocks] + order.pixels * order.from_step;
    for (int i = 16 * block; i < 16 * block + 16; ++i) {
      const int pick = source_of(i) - start;
      order.picks[0][i] = order.picks[1][i] = ByteOrder::kNone;
      if (is_constant(i)) {
        order.constants[i] = constant[i % to_bytes];
      } else {
        order.picks[pick / 16][i] = pick % 16;
      }
    }
  }
}

/// Only periods of three blocks gain. Each vector's two loads span those of its blocks.
bool cut_into_vectors(ByteOrder& order) {
  if (!permutes_bytes() || order.blocks != 3) return false;
  for (std::size_t v = 0; v < 3; ++v) {
    const auto [first, last] = std::ranges::minmax(std::span(order.starts).subspan(4 * v, 4));
    const int second = last + 16 * order.loads - 64;
    if (second < first || second > first + 64) return false;
    order.wide_starts[2 * v] = first;
    order.wide_starts[2 * v + 1] = second;
    for (std::size_t i = 64 * v; i < 64 * v + 64; ++i) {
      const int load = order.picks[0][i] == ByteOrder::kNone ? 1 : 0;
      const int at = order.starts[i / 16] + 16 * load + order.picks[load][i];
      order.wide_picks[i] = order.picks[load][i] == ByteOrder::kNone ? ByteOrder::kNone
                            : at < first + 64                        ? at - first
                                                                     : at - second + 64;
    }
  }
  return true;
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
  // Vectors split off one channel faster.
  if (output.channels == 1 && input.channels > 1) return std::nullopt;
  const int size = size_of(output.type);
  for (int i = 0; i < to_bytes; ++i) {
    const Value& value = program.values[program.results[i / size]];
    order.sources[i] =
        value.kind == Value::Kind::load ? value.channel * size + i % size : ByteOrder::kNone;
  }
  cut_into_blocks(order, constant_pixel(kernel));
  order.permutes = cut_into_vectors(order);
  shuffle.routine_ = FOVEAL_DISPATCH(find_shuffle)(order);
  return shuffle;
}

void Shuffle::run(RowPairs rows, std::int64_t x, std::int64_t count, std::int64_t width,
                  Streamer* streamer) const {
  rows.from += x * order_.from_step;
  rows.to += x * order_.to_step;
  // A mirror asks for its next row, from left to right.
  const std::int64_t ahead =
      order_.from_step > 0 ? 0 : rows.from_pitch + (width - 1 - 2 * x) * order_.from_step;
  if (routine_ != nullptr && streamer == nullptr && rows.from != rows.to)
    return routine_(order_, rows, count, count, ahead);
  const auto copy = [&](std::uint8_t* to, const std::uint8_t* from, std::int64_t pixels) {
    if (streamer != nullptr) return streamer->copy(to, from, pixels * order_.to_step);
    std::memmove(to, from, pixels * order_.to_step);
  };
  if (routine_ == nullptr) {
    for (; rows.count > 0; rows.next()) copy(rows.to, rows.from, count);
    return;
  }
  // It lies within a page, since a store across two is very slow.
  alignas(2048) std::array<std::uint8_t, 2048> made;
  const int most = streamed_run(order_.to_step);
  for (; rows.count > 0; rows.next()) {
    std::int64_t length = pixels_to_line(rows.to, order_.to_step);
    for (std::int64_t at = 0; at < count; at += std::exchange(length, most)) {
      length = std::min(length, count - at);
      routine_(order_, {rows.from + at * order_.from_step, 0, made.data(), 0, 1}, length,
               count - at, ahead + at * (std::abs(order_.from_step) - order_.from_step));
      copy(rows.to + at * order_.to_step, made.data(), length);
    }
  }
}

}  // namespace foveal::cpu
#endif
