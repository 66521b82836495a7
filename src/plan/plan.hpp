// What a back end is asked to run: kernels over buffers. No operator appears here.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "foveal/fuse.hpp"
#include "gpu/kernels/layout.h"
#include "plan/formula.hpp"
#include "plan/resampling.hpp"

namespace foveal {

class Pattern;
using dialect::Place;

/// Pixels of `channels` adjacent elements in one buffer. Each plane of planar data is an operand.
struct Operand {
  int buffer = 0;
  DType type = DType::uint8;
  int channels = 1;
  /// 1 where a pixel serves two positions, as chroma does.
  int shift_x = 0;
  int shift_y = 0;
  /// One for the batch, or one per image if the kernel is ragged.
  std::vector<Place> places;
  /// Bytes from one plane to the next, for a pattern over four axes.
  std::int64_t plane = 0;
  /// Memory holds adjacent single samples, from which the pixels are interpolated as they are read.
  /// The phases are then those of gpu/kernels/mosaic_pixel.h.
  bool mosaic = false;

  int pixel_bytes() const { return channels * size_of(type); }
  /// Whether its rows have no gaps between their pixels.
  bool is_dense() const;
};

/// A kernel argument, as int32 or float32 bits: `bits[x % period]` at position x.
struct Uniform {
  std::array<std::uint32_t, 4> bits;
  int period;
};

/// One element per position.
struct Value {
  enum class Kind : std::uint8_t { load, uniform, sample, computed };
  Kind kind;
  DType type;
  int index = 0;    ///< of the input or the uniform
  int channel = 0;  ///< of the input or the resampled pixel
};

/// Where a lookup finds its table. The rest are numbers of uniforms.
struct Table {
  /// The input whose first element, in each image, is the first entry.
  int input;
  /// Bytes from one entry to the next.
  int stride;
  /// The last index; or -1, if the type of the indices keeps them within the table.
  int last;
  /// The first of two that a back end may fill with the table's address.
  int address;
};

/// A formula or, if that is null, a lookup of one index.
struct Step {
  const Formula* formula;
  std::vector<int> inputs;
  std::vector<int> results;
  Table table{};
};

/// Straight-line arithmetic at one position. Steps and `results` refer to `values`.
struct Program {
  std::vector<Operand> inputs;
  std::vector<Value> values;
  std::vector<Step> steps;
  std::vector<int> results;

  /// The input whose dense pixels are just these values, or -1.
  int input_holding(std::span<const int> wanted) const;
};

struct Extent {
  std::int64_t width;
  std::int64_t height;
};

/// One pass over `batch` images: a map, a resampling with a map folded into each side, or another
/// pattern.
struct Kernel {
  /// At source positions; its results are the channels that are resampled.
  Program before;
  std::optional<Resampling> resampling;
  /// If set, plan/pattern.hpp says what the other members mean.
  std::shared_ptr<const Pattern> pattern;
  /// At output positions; its results are the channels of `outputs`, in order.
  Program after;
  std::vector<Operand> outputs;
  std::vector<Uniform> uniforms;

  std::int64_t batch = 1;
  /// Each image has its own extent, places and resampling.
  bool ragged = false;
  std::vector<Extent> extents;
  /// This kernel and so many after it walk one further loop. They differ only in their operands'
  /// offsets, which are evenly spaced.
  std::int64_t later_layers = 0;

  // Only for the patterns that steps fuse after.
  /// The type and channels of each of the pattern's results.
  std::vector<Operand> samples;
  /// Their sizes, which the outputs share.
  std::vector<Extent> result_extents;
  /// How many of `after.inputs`, the first ones, are the pattern's tables.
  int tables = 0;

  /// Whether the sources are the dense pixels of one input, as they lie in memory.
  bool reads_plainly() const;
  /// Whether each output is the dense pixels of one of `samples`, in order.
  bool writes_plainly() const;

  /// The operators whose work it does.
  std::vector<std::string_view> origins;

  template <class Self, class Visit>
  static void for_each_operand(Self& kernel, Visit visit) {
    for (auto& operand : kernel.before.inputs) visit(operand);
    for (auto& operand : kernel.after.inputs) visit(operand);
    for (auto& operand : kernel.outputs) visit(operand);
  }
  /// In that order.
  std::vector<const Operand*> operands() const;
  /// The greatest width and the greatest height among `extents`.
  Extent largest() const;
};

// The planner splits work so that back ends can count in 32 bits and pass operands as arguments.
inline constexpr std::int64_t kMaxKernelBatch = 65535;
inline constexpr std::int64_t kMaxMapPositions = std::int64_t{1} << 30;
inline constexpr int kMaxKernelInputs = 12;
inline constexpr int kMaxKernelUniforms = 32;

/// A tensor of the call, or the scratch memory.
struct Buffer {
  /// Where its addresses lie among the call's: a list has one per image.
  int first_address;
  int address_count;
  /// The low four bits of its addresses, or-ed together.
  unsigned misalignment;

  int address(std::size_t image) const {
    return first_address + (address_count == 1 ? 0 : static_cast<int>(image));
  }
};

struct Plan {
  /// The inputs, the outputs, the constants, and last the scratch memory.
  std::vector<Buffer> buffers;
  int input_count = 0;
  std::vector<Kernel> kernels;
  std::int64_t scratch_bytes = 0;
  /// The buffer and offset of each end of a scratch image that lies within a word.
  std::vector<std::pair<int, std::int64_t>> loose_ends;
  /// The arrays of numbers that kernels read.
  std::vector<std::uint32_t> constants;

  int constant_buffer() const { return scratch_buffer() - 1; }
  int scratch_buffer() const { return static_cast<int>(buffers.size()) - 1; }
  bool ragged() const;
  /// Whether the only output may start at the very address of `input`.
  bool allows_in_place(int input) const;
};

PlanSummary summarize(const Plan& plan);

}  // namespace foveal
