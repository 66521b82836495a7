// How a kernel's work is divided among threads. Tuning for a GPU changes only this.
#pragma once

#include <span>
#include <vector>

#include "gpu/gpu_backend.hpp"
#include "plan/plan.hpp"

namespace foveal::gpu {

/// Threads that work along one row of a tile. Kernels do not assume that they are a warp.
inline constexpr int kLanes = 32;

struct LaunchShape {
  /// Pixels of a row that a thread loads or stores together.
  int span = 1;
  /// How many spans it loads before it computes, in the patterns that take several.
  int spans = 1;
  /// Local memory, for resampling.
  int arena_words = 0;
  /// Whether a map's spans start at multiples of `span` in every row.
  bool aligned = true;
  /// For each operand, the alignment that the kernel may assume.
  std::vector<int> alignments;

  /// One, or one per image.
  std::vector<dialect::Tiling> tilings;
  std::int64_t groups = 0;
  /// Of the tilings and places of a ragged kernel, and then the resampling tables.
  std::int64_t descriptor_quads = 0;
  std::int64_t table_quads = 0;
};

/// That of a map.
LaunchShape choose_launch_shape(const Plan& plan, const Kernel& kernel, const Traits& traits);

/// Starts the tables of a ragged kernel with room for each image's tiling and places.
void reserve_descriptors(const Kernel& kernel, LaunchShape& shape);

/// The power of two, up to 16, that the start of each row and each strided pixel is a multiple of.
int row_alignment(const Plan& plan, const Operand& operand);

/// The fewest pixels that fill whole words in every operand.
int word_span(std::span<const Operand> operands);

/// The span at which the widest operand is read in whole vectors, and the others in whole words.
int vector_span(std::span<const Operand> inputs, std::span<const Operand> outputs, int most_bytes);

/// Gives `operands` the alignment of `pixels` of their pixels if all have it, and otherwise that of
/// their elements. One answer for them all keeps the number of kernels small.
bool align(const Plan& plan, std::span<const Operand> operands, int pixels, bool allowed,
           std::vector<int>& alignments);

/// An image with `columns` tiles or spans in a row, which row_of() divides by.
dialect::Tiling tiling_of(const Extent& size, std::int64_t columns);

enum class Stepping : std::uint8_t { dense, still, strided, mosaic };
Stepping stepping_of(const Operand& operand);

}  // namespace foveal::gpu
