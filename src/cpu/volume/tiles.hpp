// The fused sources and results of a pattern over four axes (plan/volume.hpp), as tiles of floats.
#pragma once

#include <optional>
#include <vector>

#include "cpu/strips.hpp"

namespace foveal::cpu::volumes {

/// Positions from `start`: `rows` along axis `down`, each with `columns` along axis `across`.
struct Tile {
  Dims start;
  int down;
  std::int64_t rows;
  int across;
  std::int64_t columns;

  std::int64_t count() const { return rows * columns; }
};

/// Memory that grows as needed, starts as zeros, and has room for whole vectors past its end.
class Floats {
 public:
  float* reserve(std::int64_t count);

 private:
  Workspace memory_;
  std::int64_t capacity_ = -1;
};

/// The steps that give one source, or those after the pattern.
class TileChain {
 public:
  TileChain(const Kernel& kernel, int source);
  explicit TileChain(const Kernel& kernel);

 private:
  friend class TileMover;

  const std::vector<Operand>& inputs_;
  std::span<const Operand> outputs_;
  /// Of the source, or of the pattern's result.
  DType type_;
  /// The inputs that the steps read.
  std::vector<int> used_;
  /// Absent if there are no steps.
  std::optional<Chain> chain_;
};

/// One thread's memory for running such a chain.
class TileMover {
 public:
  TileMover(const TileChain& chain, const Memory& memory);

  /// Rows of `to` are `pitch` elements apart. Nothing else is written.
  void read(const Tile& tile, float* to, std::int64_t pitch);
  /// `from` is packed, and comes from Floats.
  void write(const Tile& tile, const float* from);

 private:
  /// A tile in memory.
  struct Grid {
    std::uint8_t* start;
    std::int64_t row;
    std::int64_t step;
    bool operator==(const Grid&) const = default;
  };
  /// An operand's tile, packed into one row.
  struct Packed {
    Floats memory;
    Grid from{};
    std::int64_t rows = 0;
    std::int64_t columns = 0;
  };

  static Grid packed_grid(Floats& memory, const Tile& tile, int size);
  static void copy(const Grid& from, const Grid& to, const Tile& tile, int size);
  Grid grid_of(const Operand& operand, const Tile& tile) const;
  void open_inputs(const Tile& tile);

  const TileChain& chain_;
  const Memory& memory_;
  std::optional<Strips> strips_;
  std::vector<Packed> inputs_;
  std::vector<Floats> outputs_;
  Floats narrow_;
  Floats wide_;
};

}  // namespace foveal::cpu::volumes
