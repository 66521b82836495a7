// The fused sources and results of a pattern over four axes (plan/volume.hpp), as tiles of floats.
#pragma once

#include <optional>
#include <vector>

#include "cpu/volume/grids.hpp"

namespace foveal::cpu::volumes {

/// A box of positions from `start`, with `counts` along three of the axes.
struct Tile {
  Dims start;
  std::array<int, 3> axes;
  Triple counts;

  std::int64_t count() const { return product(counts); }
};

/// The elements from one plane of a tile of floats to the next, and from one row to the next.
struct Pitches {
  std::int64_t plane;
  std::int64_t row;
};

/// The only axis along which the operand moves, or -1.
int sole_axis(const Operand& operand);

/// The steps that give one source, or those after the pattern.
class TileChain {
 public:
  TileChain(const Kernel& kernel, int source);
  /// For a result of `shape`, from a pattern that may offer to round it to float16.
  TileChain(const Kernel& kernel, const Dims& shape, bool offers_halves);

 private:
  friend class TileMover;

  void translate(Program program, std::span<const Operand> outputs, const Kernel& kernel);

  const std::vector<Operand>& inputs_;
  std::span<const Operand> outputs_;
  /// Of the source, or of the pattern's result.
  DType type_;
  bool takes_halves_ = false;
  bool streamed_ = false;
  /// Zeros for a source.
  Dims shape_{0, 0, 0, 0};
  /// The inputs that `chain_` loads, or that is the source.
  std::vector<int> loaded_;
  /// Absent if there are no steps.
  std::optional<Chain> chain_;
  /// The steps whose values change only along `steady_axis_`, as those for each channel do. They
  /// run once for each position there, and their results are the last inputs of `chain_`.
  std::optional<Chain> steady_;
  int steady_axis_ = -1;
  std::vector<Operand> steady_results_;
};

/// One thread's memory for running such a chain. Results are complete once it is gone.
class TileMover {
 public:
  TileMover(const TileChain& chain, const Memory& memory);

  /// Nothing but the tile's elements is written. Without pitches, they are packed.
  void read(const Tile& tile, float* to, std::optional<Pitches> pitches = {});
  /// `from` comes from Floats. It is null for a map.
  void write(const Tile& tile, const float* from, std::optional<Pitches> pitches = {});
  /// Where a source that has no steps lies.
  Grid grid_of(const Tile& tile) const { return inputs_[chain_.loaded_[0]].grid_of(tile); }
  /// Where the tile's floats lie, if no steps or conversions come between and they are adjacent
  /// along axis 3. Otherwise null.
  float* plain_floats(const Tile& tile) const;
  /// Whether the floats for write() must be rounded to the values of float16 already.
  bool takes_halves() const { return chain_.takes_halves_; }

 private:
  struct Port {
    std::uint8_t* origin;
    std::array<std::int64_t, 4> strides;
    int size;
    Floats packed{};

    Grid grid_of(const Tile& tile) const;
    Grid packed_grid(const Tile& tile) {
      return Grid::packed(packed.reserve(tile.count()), tile.counts, size);
    }
  };

  /// Steady values as the steps read them: `length` positions from `first` on, each `each` times,
  /// and all that until there are `count`.
  struct Repetition {
    std::int64_t first, length, each, count;
    bool operator==(const Repetition&) const = default;
  };

  void run_steps(const Tile& tile);
  void run_steady(std::int64_t first, std::int64_t length);
  void repeat_steady(const Tile& tile);
  /// Where to make an output's tile, which deliver() then takes to its place.
  Grid target_of(std::size_t output, const Tile& tile);
  void deliver(std::size_t output, const Tile& tile, const Grid& made);

  const TileChain& chain_;
  Converter converter_;
  std::optional<Strips> strips_;
  std::optional<Strips> steady_strips_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Streamer> streamers_;
  Floats narrow_;
  /// Each steady result for the positions in `steady_range_`, and as `repeated_`.
  std::vector<std::array<Floats, 2>> steady_;
  std::pair<std::int64_t, std::int64_t> steady_range_;
  Repetition repeated_{};
};

}  // namespace foveal::cpu::volumes
