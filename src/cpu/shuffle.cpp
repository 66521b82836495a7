#include "cpu/shuffle.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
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

/// Each block overwrites the excess of the one before, so `to` is not `from`.
void shuffle_pixels(const ByteOrder& given, const std::uint8_t* from, std::uint8_t* to,
                    std::int64_t count, [[maybe_unused]] std::int64_t room,
                    [[maybe_unused]] const std::uint8_t* ahead) {
  const ByteOrder order = given;
  const int from_bytes = std::abs(order.from_step);
  std::ptrdiff_t block = order.from_step < 0 ? from_bytes - 16 : 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Full128<std::uint8_t> tag;
  const auto picks = hn::Load(tag, order.picks.data());
  const auto constants = hn::Load(tag, order.constants.data());
  const std::ptrdiff_t pixels = order.pixels;
  const auto step = [&]() HWY_ATTR {
    const auto picked = hn::TableLookupBytesOr0(hn::LoadU(tag, from + block), picks);
    hn::StoreU(hn::Or(picked, constants), tag, to);
    block += pixels * order.from_step;
    to += pixels * order.to_step;
    count -= pixels;
  };
  // A step needs so many pixels to be left.
  const std::int64_t least = std::max<std::int64_t>(order.reach - (room - count), 1);
  if (pixels * order.to_step == 16) {
    // Blocks with no excess make whole vectors.
    const hn::ScalableTag<std::uint8_t> wide;
    const auto apart = static_cast<std::int32_t>(pixels * order.from_step);
    const std::array<std::int32_t, 4> offsets{0, apart, 2 * apart, 3 * apart};
    const auto all_picks = hn::LoadDup128(wide, order.picks.data());
    const auto all_constants = hn::LoadDup128(wide, order.constants.data());
    for (; count >= least + 3 * pixels; count -= 4 * pixels, ahead += 4 * pixels * from_bytes) {
      prefetch_ahead(ahead);
      prefetch_ahead(to);
#pragma GCC unroll 4
      for (int k = 0; k < 4; k += kLanes / 4, block += 1L * kLanes / 4 * apart, to += 4L * kLanes) {
        const auto bytes = hn::BitCast(wide, load_blocks(from + block, offsets.data()));
        hn::StoreU(hn::Or(hn::TableLookupBytesOr0(bytes, all_picks), all_constants), wide, to);
      }
    }
  }
  for (; count >= least + 3 * pixels; ahead += 4 * pixels * from_bytes) {
    prefetch_ahead(ahead);
    prefetch_ahead(to);
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) step();
  }
  while (count >= least) step();
#endif
  for (; count > 0; --count, block += order.from_step) {
    for (int i = 0; i < order.to_step; ++i) {
      const int pick = order.picks[i];
      *to++ = pick == ByteOrder::kConstant ? order.constants[i] : from[block + pick];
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
  if (input.mosaic || input.shift_x != 0 || !steps_by(output, to_bytes) ||
      (mirrors && !steps_by(input, -from_bytes))) {
    return std::nullopt;
  }
  Shuffle shuffle;
  ByteOrder& order = shuffle.order_;
  order = {mirrors ? -from_bytes : from_bytes,      to_bytes, 16 / std::max(from_bytes, to_bytes),
           15 / std::min(from_bytes, to_bytes) + 1, {},       {}};
  if (program.input_holding(program.results) == 0) return shuffle;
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
  shuffle.routine_ = FOVEAL_DISPATCH(shuffle_pixels);
  return shuffle;
}

void Shuffle::run(const Cursor& from, const Cursor& to, const Piece& piece,
                  Streamer* streamer) const {
  const std::uint8_t* source = from.row + piece.x * from.step;
  std::uint8_t* target = to.row + piece.x * to.step;
  if (routine_ == nullptr) {
    if (streamer != nullptr) return streamer->copy(target, source, piece.count * to.step);
    std::memmove(target, source, piece.count * to.step);
    return;
  }
  // A mirror asks for its next row, from left to right.
  const std::int64_t from_bytes = std::abs(from.step);
  const std::uint8_t* ahead =
      from.step > 0 ? source : from.row + piece.pitch + (piece.x + 1 - piece.width) * from_bytes;
  if (streamer == nullptr && source != target)
    return routine_(order_, source, target, piece.count, piece.count, ahead);
  // It lies within a page, since a store across two is very slow.
  alignas(2048) std::array<std::uint8_t, 2048> made;
  const int most = streamed_run(order_.to_step);
  std::int64_t length = pixels_to_line(target, to.step);
  for (std::int64_t x = 0; x < piece.count; x += std::exchange(length, most)) {
    const std::int64_t left = piece.count - x;
    length = std::min(length, left);
    routine_(order_, source + x * from.step, made.data(), length, left, ahead + x * from_bytes);
    if (streamer != nullptr) {
      streamer->copy(target + x * to.step, made.data(), length * to.step);
    } else {
      std::memcpy(target + x * to.step, made.data(), length * to.step);
    }
  }
}

}  // namespace foveal::cpu
#endif
