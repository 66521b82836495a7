// Chooses the kernels of one resampling, and their tiles.
#pragma once

#include <algorithm>

#include "core/arithmetic.hpp"
#include "gpu/resample/shapes.hpp"

namespace foveal::gpu {

class Shaper {
 public:
  using Axis = dialect::Axis;
  using Tiling = dialect::Tiling;

  Shaper(const Plan& plan, const Kernel& kernel, const Traits& traits)
      : plan_(plan),
        kernel_(kernel),
        traits_(traits),
        resampling_(*kernel.resampling),
        weighting_(static_cast<int>(resampling_.weighting)),
        channels_(static_cast<int>(kernel.before.results.size())),
        tiles_wanted_(divide_up(1L * kGroupsPerUnit * traits.compute_units, kernel.batch)) {
    for (std::size_t i = 0; i < kernel.extents.size(); ++i) {
      const auto axis = [](const ResampledAxis& along, std::int64_t count) {
        return Axis{along.source, along.target, along.first, static_cast<int>(count), 0, 1};
      };
      images_.push_back({axis(resampling_.x[i], kernel.extents[i].width),
                         axis(resampling_.y[i], kernel.extents[i].height)});
    }
    for (const Operand& operand : kernel.before.inputs) {
      if (stepping_of(operand) == Stepping::dense) dense_.push_back(&operand);
    }
  }

  ResampleWork finish();

 private:
  /// Measured on an H100.
  static constexpr int kGroupsPerUnit = 10;

  struct Image {
    Axis x, y;
    Extent size() const { return {x.count, y.count}; }
  };

  int taps(const Axis& axis) const {
    if (resampling_.sampling() >= Sampling::sums) return dialect::window_taps(axis, weighting_);
    return resampling_.sampling() == Sampling::nearest ? 1 : 2;
  }

  /// Outputs a distance d apart, and those between, need at most floor(d + extent) + 1 pixels.
  double extent(const Axis& axis) const {
    // Positions may be rounded to float32, and weights to 11 bits.
    const double slack = 1e-3 + axis.source * 0x1p-22;
    if (axis.source == axis.target || weighting_ < BY_AREA) return taps(axis) + slack;
    if (weighting_ >= BY_BOX) return 2 * dialect::window_reach(axis, weighting_) + slack;
    return 1.0 * axis.source / axis.target + (weighting_ == BY_AREA ? 1 + slack : -0.5);
  }

  /// How many source pixels `outputs` neighbours need at most.
  std::int64_t reach(const Axis& axis, std::int64_t outputs) const {
    const double distance = static_cast<double>(outputs - 1) * axis.source / axis.target;
    return static_cast<std::int64_t>(distance + extent(axis)) + 1;
  }

  /// The most outputs that need no more than `pixels`; at least 1.
  std::int64_t covered(const Axis& axis, std::int64_t pixels) const {
    const double distance = static_cast<double>(pixels) - extent(axis) - 1e-6;
    return static_cast<std::int64_t>(std::max(distance, 0.0) * axis.target / axis.source) + 1;
  }

  /// Leaves out the images that the kernel skips.
  template <class Test>
  bool all_images(Test test) const {
    return std::all_of(images_.begin(), images_.end(),
                       [&](const Image& image) { return image.x.count == 0 || test(image); });
  }

  /// Local memory for staging a region of the source.
  std::int64_t patch_bytes(std::int64_t columns, std::int64_t rows) const;

  void use_arena(int bytes) { shape_.arena_words = std::min(bytes, traits_.local_bytes) / 16 * 4; }
  std::int64_t arena_bytes() const { return 4L * shape_.arena_words; }

  void align_operands(int source_span, int result_span) {
    align(plan_, kernel_.before.inputs, source_span, true, shape_.alignments);
    align(plan_, kernel_.after.inputs, 1, true, shape_.alignments);
    align(plan_, kernel_.outputs, result_span, true, shape_.alignments);
  }

  /// Gives each image its tiling, and its room in the tables.
  template <class Tile>
  void add_tilings(const char* entry, std::initializer_list<std::string_view> files, Tile tile) {
    PatternLaunch& launch = launches_.emplace_back();
    launch.entry = entry;
    launch.files = {"kernels/resample/weights.h", "kernels/resample/tile.h"};
    launch.files.insert(launch.files.end(), files);
    shape_.tilings.reserve(images_.size());
    int longest = 0;
    for (Image& image : images_) {
      Tiling tiling = image.x.count == 0 ? tiles_of(image, 1, 1) : tile(image);
      for (Axis* axis : {&image.x, &image.y}) {
        axis->table = static_cast<int>(shape_.table_quads);
        if (resampling_.boxes) continue;
        shape_.table_quads +=
            layout_ == AS_TAPS ? divide_up(axis->count, 2) : 1L * axis->count * axis->stride;
      }
      tiling.x = image.x;
      tiling.y = image.y;
      shape_.tilings.push_back(tiling);
      launch.groups = std::max(launch.groups, tile_count(tiling));
      longest = std::max(longest, image.y.stride);
    }
    // Kernels read an entry ahead, and those with no tile the first two of a table that has none.
    if (!resampling_.boxes) shape_.table_quads += longest + 2;
  }

  static Tiling tiles_of(const Image& image, std::int64_t width, std::int64_t height) {
    Tiling tiling = tiling_of(image.size(), divide_up(image.x.count, width));
    tiling.tile_width = static_cast<int>(width);
    tiling.tile_height = static_cast<int>(height);
    return tiling;
  }

  static std::int64_t tile_count(const Tiling& tiling) {
    return tiling.columns * divide_up(tiling.height, tiling.tile_height);
  }

  /// Such results would leave most of a usual team idle.
  bool has_many_narrow(int columns) const;

  void shape_gather();
  bool has_large_samples() const;
  Tiling tile_gather(const Image& image) const;

  /// Whether four adjacent results find their taps in eight plain bytes.
  bool has_taps_in_words() const;
  void shape_in_words();

  /// The fewest taps with which the ring kernel serves every image, or 0.
  int ring_taps() const;
  void shape_ring(int taps);

  /// Its work-groups run long, so they fill the device just twice; or once, if that would leave a
  /// thread too few rows.
  Tiling tile_ring(const Image& image) const;

  /// Quads in an entry of single taps.
  int stride_for(int taps) const { return 1 + (taps + 3) / 4 * (layout_ == AS_DOUBLES ? 2 : 1); }

  bool fits_window() const;
  void shape_window();

  Tiling tile_window(Image& image) const;
  void shape_separable();

  /// How many source rows of a tile fit the arena, both staged and weighed across.
  std::int64_t batch_capacity(const Image& image, std::int64_t width, bool staged = true) const;
  /// Takes the width with the least estimated time.
  Tiling tile_separable(const Image& image) const;

  const Image& largest_image() const;
  bool has_long_windows() const;

  void shape_lines();
  /// Tiles get narrower until they fill the device.
  Tiling tile_columns(const Image& image) const;

  /// Sets how many rows of each image are weighed across and, if they are `kept`, where they lie in
  /// the tables. Gives the most teams that one image needs.
  std::int64_t reserve_rows(bool kept);
  void add_options(PatternLaunch& launch) const;

  const Plan& plan_;
  const Kernel& kernel_;
  const Traits& traits_;
  const Resampling& resampling_;
  const int weighting_;
  const int channels_;
  const std::int64_t tiles_wanted_;
  std::vector<Image> images_;
  /// The sources that can be staged.
  std::vector<const Operand*> dense_;

  LaunchShape shape_;
  std::vector<PatternLaunch> launches_;
  int layout_ = AS_TAPS;
  bool staged_ = false;
  /// See kernels/resample/columns.h.
  bool narrow_ = false;
  /// See TableArguments.
  int run_ = 0;
  int ring_ = 0;
  int start_span_ = 0;
  /// Rows that a thread works on together, where the kernel fixes that.
  int rows_ = 1;
};

}  // namespace foveal::gpu
