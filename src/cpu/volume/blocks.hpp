// What the CPU's patterns over four axes share: a task is one block of the result.
#pragma once

#include <algorithm>
#include <vector>

#include "core/arithmetic.hpp"
#include "cpu/threads.hpp"
#include "cpu/volume/loops.hpp"
#include "cpu/volume/tiles.hpp"
#include "plan/volume.hpp"

namespace foveal::cpu::volumes {

using volume::reach_of;

/// About the elements of a tile, so that a few of them stay in the nearest cache.
inline constexpr std::int64_t kTileElements = 2048;

struct Block {
  Dims start;
  Dims size;

  Tile tile(std::array<int, 3> axes) const {
    return {start, axes, {size[axes[0]], size[axes[1]], size[axes[2]]}};
  }
};

/// `block`, with each side 1 to that of `shape`.
inline Dims fitted(Dims block, const Dims& shape) {
  for (int axis = 0; axis < 4; ++axis)
    block[axis] = std::clamp<std::int64_t>(block[axis], 1, shape[axis]);
  return block;
}

/// One thread's access to a kernel's sources and results.
struct Ports {
  std::vector<TileMover> sources;
  TileMover result;

  float read_one(int source, const Dims& position) {
    float value = 0;
    sources[source].read({position, {1, 2, 3}, {1, 1, 1}}, &value);
    return value;
  }
};

/// `Worker` is one thread's state. It has `static Dims block_of(kernel, shape, how)`, and `run()`
/// for each block of at most that size.
template <class Worker, class How>
class Blocks final : public Pattern {
 public:
  Blocks(const Kernel& kernel, const Dims& shape, const How& how)
      : Blocks(kernel, shape, how, shape) {}
  /// For blocks that count something else than the positions of the `result`.
  Blocks(const Kernel& kernel, const Dims& shape, const How& how, const Dims& result)
      : kernel_(kernel),
        how_(how),
        shape_(shape),
        block_(fitted(Worker::block_of(kernel, shape, how), shape)),
        result_(kernel, result, std::is_same_v<How, volume::Slide> && loops().has_halves) {
    for (int k = 0; k < std::ssize(kernel.before.results); ++k) sources_.emplace_back(kernel, k);
    for (int axis = 0; axis < 4; ++axis) counts_.push_back(divide_up(shape[axis], block_[axis]));
  }

  void run(const Memory& memory) const override { run_with(memory); }

  /// Each worker also gets `shared`.
  void run_with(const Memory& memory, auto... shared) const {
    const std::int64_t total = counts_.product();
    const std::int64_t each = divide_up(kTaskBytes / 8, Worker::work_of(block_, how_));
    run_tasks(divide_up(total, each), [&](Tasks& tasks) {
      Ports ports{{}, {result_, memory}};
      ports.sources.reserve(sources_.size());
      for (const TileChain& source : sources_) ports.sources.emplace_back(source, memory);
      Worker worker(kernel_, shape_, how_, ports, shared...);
      for (std::int64_t task = 0; tasks.next(task);) {
        for (std::int64_t i = task * each; i < std::min(total, (task + 1) * each); ++i)
          worker.run(block_at(i));
      }
    });
  }

 private:
  Block block_at(std::int64_t number) const {
    Block block{block_, block_};
    for (int axis = 3; axis >= 0; number /= counts_[axis--]) {
      block.start[axis] *= number % counts_[axis];
      block.size[axis] = std::min(block_[axis], shape_[axis] - block.start[axis]);
    }
    return block;
  }

  const Kernel& kernel_;
  How how_;
  Dims shape_;
  Dims block_;
  Dims counts_;
  std::vector<TileChain> sources_;
  TileChain result_;
};

/// The source positions under the windows of `count` results from `first` on.
struct Reach {
  Reach(const dialect::Taps& taps, std::int64_t first, std::int64_t count)
      : start(first * taps.stride - taps.before),
        length(reach_of(taps, count)),
        skipped(std::clamp<std::int64_t>(-start, 0, length)),
        inside(std::clamp<std::int64_t>(taps.source - start - skipped, 0, length - skipped)) {}

  std::int64_t start;
  std::int64_t length;
  /// How many lie before the source, and then in it.
  std::int64_t skipped;
  std::int64_t inside;
};

}  // namespace foveal::cpu::volumes
