// What the launches of all stencil kernels share; see kernels/stencil/tile.h.
#pragma once

#include <fmt/format.h>

#include <functional>

#include "plan/stencil/stencil.hpp"

namespace foveal::gpu {

class Tiles {
 public:
  Tiles(const Plan& plan, const Kernel& kernel, const Traits& traits, DType source);

  template <class T>
  void define(std::string_view name, const T& value) {
    launch.options += fmt::format("#define {} {}\n", name, value);
  }
  /// Appends the filter's border and finish to the parameters.
  void add_filter(const stencil::Filter& filter);
  /// Defines how the filter computes, with `suffix` after each name.
  void define_arithmetic(const stencil::Filter& filter, stencil::Arithmetic arithmetic,
                         std::string_view suffix);
  /// Defines how many of the filter's weights each table holds.
  void define_tables(const stencil::Filter& filter);

  /// A width, up to about `most`, that divides `width` evenly into multiples of `multiple`.
  int even_width(std::int64_t width, int most, int multiple) const;
  /// A height near `wanted` at which the tiles just fill whole waves, of so many `groups` on each
  /// compute unit.
  int even_height(const dialect::Tiling& tiling, int wanted, int groups) const;
  /// Each way, a power of two that no image passes, if they are many and small; or else no limit.
  Extent largest() const;
  /// `most` rows or, if that would leave compute units idle, a smaller multiple of `rows`.
  int busy_height(const dialect::Tiling& tiling, int most, int rows) const;
  /// Whether there are more tiles than the device runs at once.
  bool has_waves() const;
  /// Whether the source can be copied to local memory as it is.
  bool copies() const;
  /// Whether runs of so many elements can be stored as they are made.
  bool stores_runs(int run) const;

  /// `tile` sets the tile's size and whatever else the kernel wants in each image's tiling.
  PatternWork finish(int arena_bytes, int row_alignment,
                     const std::function<void(dialect::Tiling&)>& tile);

  const int channels;
  const int source_size;
  const int result_size;
  /// The most that an arena may take.
  const int most_bytes;
  /// Elements that are staged together.
  int unit;
  /// Tiles start at multiples of this many pixels.
  int unit_pixels;
  LaunchShape shape;
  PatternLaunch launch;

 private:
  int units_;
  const Plan& plan_;
  const Kernel& kernel_;
};

/// The bits of the weights, as a kernel with Tiles::define_arithmetic() wants them.
std::vector<std::uint32_t> kernel_weights(stencil::Filter filter, stencil::Arithmetic arithmetic);

/// Whether the filter's window is compiled into its kernel.
bool is_unrolled(const stencil::Filter& filter, int channels);
/// Nothing if local memory is too small.
std::optional<PatternWork> shape_stages(Tiles& tiles, const stencil::Chain& chain);
PatternWork shape_pieces(Tiles& tiles, const stencil::Filter& filter);
/// Of a filter that has_bands(); nothing if it is too wide.
std::optional<PatternWork> shape_matrices(Tiles& tiles, const stencil::Filter& filter);

}  // namespace foveal::gpu
