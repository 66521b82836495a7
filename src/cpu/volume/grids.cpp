#include "cpu/volume/grids.hpp"

#include <cstring>

#include "core/arithmetic.hpp"

namespace foveal::cpu::volumes {
namespace {

/// With its rows as long, and then as many, as both grids allow.
Move move_of(const Grid& from, const Grid& to, const Triple& counts) {
  Move move{from.start, {0, 0, from.size}, to.start, {0, 0, to.size}, {1, 1, 1}};
  int next = 2;
  for (int axis = 2; axis >= 0; --axis) {
    if (counts[axis] == 1) continue;
    const std::int64_t length = move.counts[next];
    if (length != 1 && (from.strides[axis] != move.from_strides[next] * length ||
                        to.strides[axis] != move.to_strides[next] * length)) {
      --next;
    }
    if (move.counts[next] == 1) {
      move.from_strides[next] = from.strides[axis];
      move.to_strides[next] = to.strides[axis];
    }
    move.counts[next] *= counts[axis];
  }
  return move;
}

bool has_dense_rows(const Move& move, int from_size, int to_size) {
  return move.from_strides[2] == from_size && move.to_strides[2] == to_size;
}

template <int kSize>
void copy_elements(const Move& move) {
  move.for_each_row([length = move.counts[2], from_step = move.from_strides[2],
                     to_step = move.to_strides[2]](const std::uint8_t* from, std::uint8_t* to) {
#pragma GCC unroll 4
    for (std::int64_t x = 0; x < length; ++x)
      std::memcpy(to + x * to_step, from + x * from_step, kSize);
  });
}

/// The last block of a row overlaps the one before.
void convert_row(Stage stage, const std::uint8_t* from, int from_size, std::uint8_t* to,
                 int to_size, std::int64_t length) {
  const auto convert = [&](std::int64_t first, std::int64_t count) {
    const void* source = from + first * from_size;
    void* target = to + first * to_size;
    stage(&source, &target, static_cast<int>(count));
  };
  convert(0, length / kStageBlock * kStageBlock);
  if (length % kStageBlock != 0) convert(length - kStageBlock, kStageBlock);
}

}  // namespace

float* Floats::reserve(std::int64_t count) {
  if (count > capacity_) {
    capacity_ = count;
    const std::int64_t bytes = 4 * (count + kStageBlock);
    memory_ = Workspace(bytes);
    std::memset(memory_.data(), 0, bytes);
  }
  return memory_.data<float>();
}

Grid Grid::packed(const void* start, const Triple& counts, int size) {
  return {static_cast<std::uint8_t*>(const_cast<void*>(start)),
          {counts[1] * counts[2] * size, counts[2] * size, size},
          size};
}

bool Grid::is_packed(const Triple& counts) const {
  const Triple wanted = packed(start, counts, size).strides;
  for (int axis = 0; axis < 3; ++axis) {
    if (counts[axis] != 1 && strides[axis] != wanted[axis]) return false;
  }
  return true;
}

void copy(const Grid& from, const Grid& to, const Triple& counts) {
  const Move move = move_of(from, to, counts);
  const int size = from.size;
  if (has_dense_rows(move, size, size)) return copy_rows(move, size);
  if (size == 4 && has_dense_rows(move, 0, size)) return loops().fill_rows(move);
  (size == 1 ? copy_elements<1> : size == 2 ? copy_elements<2> : copy_elements<4>)(move);
}

void stream(Streamer& streamer, const Grid& from, const Grid& to, const Triple& counts) {
  const Move move = move_of(from, to, counts);
  const std::int64_t bytes = move.counts[2] * from.size;
  // Short rows gain only if they are whole lines of the cache.
  const auto start = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(move.to) % 64);
  const bool in_lines = (start | bytes | move.to_strides[0] | move.to_strides[1]) % 64 == 0;
  if (!has_dense_rows(move, from.size, to.size) || bytes < (in_lines ? 256 : 512))
    return copy(from, to, counts);
  move.for_each_row([&](const std::uint8_t* source, std::uint8_t* target) {
    streamer.copy(target, source, bytes);
  });
}

void Converter::run(const Grid& from, const Grid& to, const Triple& counts) {
  const Move move = move_of(from, to, counts);
  const std::int64_t length = move.counts[2];
  if (has_dense_rows(move, from.size, to.size) &&
      (length % kStageBlock == 0 || length > 3L * kStageBlock)) {
    return move.for_each_row([&](const std::uint8_t* source, std::uint8_t* target) {
      convert_row(stage_, source, from.size, target, to.size, length);
    });
  }
  const std::int64_t count = product(counts);
  const auto packed = [&](const Grid& grid, Floats& memory) {
    const bool serves = count >= kStageBlock && grid.is_packed(counts);
    return serves ? grid : Grid::packed(memory.reserve(count), counts, grid.size);
  };
  const Grid source = packed(from, before_);
  const Grid target = packed(to, after_);
  if (source.start != from.start) copy(from, source, counts);
  convert_row(stage_, source.start, from.size, target.start, to.size,
              std::max<std::int64_t>(count, kStageBlock));
  if (target.start != to.start) copy(target, to, counts);
}

}  // namespace foveal::cpu::volumes
