// A kernel's loops and how its operands move with them, before they are reduced to three.
#pragma once

#include <vector>

#include "plan/index.hpp"
#include "plan/planner.hpp"

namespace foveal {

/// An operand with a stride per loop.
struct Walk {
  struct Item {
    std::int64_t offset = 0;
    std::array<std::int64_t, kMaxRank> strides{};
    unsigned phases = 0;  ///< a bit per loop
    std::array<int, 2> mosaic_phases{};
    bool operator==(const Item&) const = default;
  };
  int buffer = 0;
  DType type = DType::uint8;
  int channels = 1;
  unsigned shifts = 0;  ///< a bit per loop
  std::vector<Item> items;
  bool mosaic = false;

  bool operator==(const Walk&) const = default;
};

/// The operands of one program, or a kernel's outputs.
class Walks {
 public:
  struct Element {
    int operand;
    int channel;
  };

  /// Adds the elements of `node` at `index`. Elements of one packed pixel share an operand.
  Element add(const Node& node, const Location& location, const Index& index, int inner_loop);

  /// Adds the `colours` of the mosaic `samples`, whose first channel lies at `cell`, and gives
  /// their operand. `index` must take whole images.
  int add_mosaic(const Node& colours, const Node& samples, const Location& location,
                 const Index& index, std::array<int, 2> cell);

  std::vector<Walk> list;

 private:
  int find_or_add(Walk walk);
};

/// The loops of a kernel, outermost first.
struct Loops {
  /// Their lengths: once, or per image.
  std::vector<Dims> lengths;
  /// Loop 0 counts the images of a list.
  bool ragged = false;

  int count() const { return lengths.front().size(); }
};

/// Joins neighbouring loops that every operand walks as one.
void join_loops(Loops& loops, const std::vector<Walk*>& walks);

/// `walk` over the three loops `chosen` as batch, rows and columns; -1 stands for none.
Operand to_operand(const Walk& walk, const Loops& loops, const std::array<int, 3>& chosen);

/// Cuts a kernel into ones within kMaxKernelBatch and kMaxMapPositions.
void split_to_limits(Kernel kernel, std::vector<Kernel>& pieces);

}  // namespace foveal
