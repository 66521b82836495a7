#include "gpu/resample/shapes.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "core/arithmetic.hpp"
#include "core/fail.hpp"

namespace foveal::gpu {
namespace {

using dialect::Axis;
using dialect::Tiling;

// Measured on an H100.
/// Rows that a gathering thread walks, if that still leaves enough work-groups.
constexpr int kGatherRows = 4;
constexpr int kGroupsPerUnit = 10;
/// Asking for more source rows at once is slower than not asking.
constexpr int kMaxRowsAhead = 10;
constexpr int kRingGroupsPerUnit = 4;
constexpr int kMinRingSourceRows = 8;
constexpr int kMaxRingRows = 32;
constexpr int kSeparableArenaBytes = 36 << 10;
constexpr int kWindowArenaBytes = 48 << 10;
constexpr int kWindowSpanBytes = 64;
/// Batches of kLanes source rows in a window tile: the first rows of each tile are read twice.
constexpr int kWindowBatches = 8;
constexpr int kMaxWindowTileWidth = 128;
/// More would not fit the arena.
constexpr int kMaxWindowTaps = 193;

/// Past so many bytes from one window to the next, rows are staged.
constexpr int kStagedStep = 24;

constexpr int kTeams = kThreads / kLanes;
/// Staged rows start anywhere in a quad, and the last run of taps may pass their end.
constexpr int kRowSlack = 30;
constexpr int kPatchSlack = 96;

class Shaper {
 public:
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

  ResampleWork finish() {
    reserve_descriptors(kernel_, shape_);
    const Sampling sampling = resampling_.sampling();
    const bool bytes = resampling_.type == DType::uint8;
    const auto narrow = [&](const Image& image) {
      return std::max(taps(image.x), taps(image.y)) <= kMaxWindowTaps;
    };
    layout_ = bytes ? AS_INTS : AS_DOUBLES;
    if (sampling == Sampling::sums) layout_ = AS_FLOATS;
    if (sampling < Sampling::sums) {
      layout_ = AS_TAPS;
      shape_gather();
    } else if (const int taps = ring_taps(); taps != 0) {
      shape_ring(taps);
    } else if (sampling == Sampling::window && bytes && all_images(narrow)) {
      shape_window();
    } else {
      shape_separable();
    }
    if (std::max(shape_.table_quads, launch_.groups) > std::numeric_limits<int>::max()) {
      fail<OutOfMemory>("these images are too large to resample together; pass fewer at once");
    }
    add_options();
    const dialect::TableArguments how{
        shape_.tilings.front(), kernel_.ragged, layout_, weighting_, bytes, run_, ring_};
    const bool portable = bytes || resampling_.weighting != Weighting::lanczos3;
    ResampleWork work{std::move(shape_), std::move(launch_), {}};
    if (!resampling_.boxes) work.tables = {how, portable && traits_.float64};
    return work;
  }

 private:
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
  std::int64_t patch_bytes(std::int64_t columns, std::int64_t rows) const {
    std::int64_t bytes = kPatchSlack;
    for (const Operand* operand : dense_) {
      bytes += (((columns >> operand->shift_x) + operand->shift_x) * operand->pixel_bytes() +
                kRowSlack) *
                   ((rows >> operand->shift_y) + operand->shift_y) +
               16;
    }
    return bytes;
  }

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
    launch_.entry = entry;
    launch_.files = {"kernels/resample/weights.h", "kernels/resample/tile.h"};
    launch_.files.insert(launch_.files.end(), files);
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
      launch_.groups = std::max(launch_.groups, tile_count(tiling));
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

  void shape_gather() {
    shape_.span = channels_ * size_of(resampling_.type) <= 4 ? 4 : 2;
    align_operands(1, 1);
    add_tilings("gather", {"kernels/resample/columns.h", "kernels/resample/gather.h"},
                [&](const Image& image) { return tile_gather(image); });
  }

  Tiling tile_gather(const Image& image) const {
    const auto& [x, y] = image;
    const std::int64_t width = 1L * kLanes * shape_.span;
    const std::int64_t most = divide_up(y.count, kTeams) * divide_up(x.count, width);
    const std::int64_t rows = std::clamp<std::int64_t>(most / tiles_wanted_, 1, kGatherRows);
    Tiling tiling = tiles_of(image, width, kTeams * rows);
    // Whether a thread first asks for all its source rows.
    tiling.ring_groups = y.source <= 1L * taps(y) * y.target && reach(y, rows) <= kMaxRowsAhead;
    return tiling;
  }

  /// The fewest taps with which the ring kernel serves every image, or 0.
  int ring_taps() const {
    for (const int most : {4, 6, 8}) {
      const auto suits = [&](const Image& image) {
        // It reads every source row.
        return std::max(taps(image.x), taps(image.y)) <= most && image.x.source >= most &&
               image.y.source <= (taps(image.y) + 1L) * image.y.target;
      };
      if (all_images(suits)) return most;
    }
    return 0;
  }

  void shape_ring(int taps) {
    run_ = ring_ = taps;
    const int values = taps * channels_ * (layout_ == AS_DOUBLES ? 2 : 1);
    shape_.span = std::clamp(static_cast<int>(std::bit_floor(24U / values)), 1, 4);
    align_operands(1, 1);
    add_tilings(
        "walk_ring",
        {"kernels/resample/columns.h", "kernels/resample/products.h", "kernels/resample/ring.h"},
        [&](Image& image) {
          image.x.stride = image.y.stride = stride_for(taps);
          return tile_ring(image);
        });
  }

  /// Its work-groups run long, so they fill the device just twice; or once, if that would leave a
  /// thread too few rows.
  Tiling tile_ring(const Image& image) const {
    const auto& [x, y] = image;
    const std::int64_t width = 1L * kLanes * shape_.span;
    const auto rows_for = [&](std::int64_t waves) {
      const std::int64_t groups = waves * kRingGroupsPerUnit * traits_.compute_units;
      const std::int64_t tiles = groups / kernel_.batch / divide_up(x.count, width);
      return std::min<std::int64_t>(divide_up(y.count, kTeams * std::max<std::int64_t>(tiles, 1)),
                                    kMaxRingRows);
    };
    const std::int64_t rows =
        rows_for(2) * y.source < 1L * kMinRingSourceRows * y.target ? rows_for(1) : rows_for(2);
    return tiles_of(image, width, kTeams * rows);
  }

  /// Quads in an entry of single taps.
  int stride_for(int taps) const { return 1 + (taps + 3) / 4 * (layout_ == AS_DOUBLES ? 2 : 1); }

  void shape_window() {
    shape_.span = std::max(vector_span(kernel_.before.inputs, {}, kWindowSpanBytes), 4);
    // Unaligned rows load word by word, so long spans gain nothing, and leave threads idle.
    const auto is_aligned = [&](const Operand* operand) {
      return row_alignment(plan_, *operand) == 16;
    };
    if (!std::all_of(dense_.begin(), dense_.end(), is_aligned))
      shape_.span = std::min(shape_.span, 8);
    layout_ = AS_WORDS;
    use_arena(kWindowArenaBytes);
    align_operands(shape_.span, 1);
    add_tilings("window", {"kernels/resample/window.h"},
                [&](Image& image) { return tile_window(image); });
  }

  Tiling tile_window(Image& image) const {
    auto& [x, y] = image;
    // A window may start on the last pixel of a word.
    const int reach_x = taps(x) + 3;
    const int reach_y = taps(y) + 3;
    x.stride = static_cast<int>(divide_up(reach_x, 4));
    y.stride = static_cast<int>(divide_up(reach_y, 4));
    const int ring_groups = static_cast<int>(std::bit_ceil<unsigned>(y.stride + kLanes / 4));
    const auto stage_pitch = [&](std::int64_t width) {
      const std::int64_t pixels =
          divide_up((width - 1) * x.source, x.target) + reach_x + shape_.span - 4;
      return static_cast<int>(round_up(pixels, shape_.span) / 4 * channels_) | 1;
    };
    std::int64_t width = kMaxWindowTileWidth;
    while (width > 1 && 1L * kLanes * stage_pitch(width) +
                                width * ((ring_groups * channels_ | 1) + 4 * x.stride) >
                            shape_.arena_words) {
      width -= width > kLanes ? kLanes : 1;
    }
    const std::int64_t columns = divide_up(x.count, width);
    if (width < kLanes) width = divide_up(x.count, columns);

    // As many output rows as some whole number of batches covers.
    const std::int64_t source_rows = divide_up(1L * y.count * y.source, y.target);
    const std::int64_t work =
        std::max<std::int64_t>(source_rows, y.count) * columns / tiles_wanted_;
    const std::int64_t batches =
        std::clamp<std::int64_t>(divide_up(work, kLanes), 1, kWindowBatches);
    const std::int64_t rows = std::max(batches * kLanes, round_up(2L * reach_y, kLanes));
    const std::int64_t height =
        std::min((rows - reach_y) * y.target / y.source + 1, batches * kLanes);
    Tiling tiling = tiles_of(image, width, std::max<std::int64_t>(height, 1));
    tiling.stage_pitch = stage_pitch(width);
    tiling.ring_groups = ring_groups;
    return tiling;
  }

  void shape_separable() {
    int widest = 0;
    for (const Operand* operand : dense_) widest = std::max(widest, operand->pixel_bytes());
    use_arena(kSeparableArenaBytes);
    staged_ = all_images([&](const Image& image) {
      const Axis& x = image.x;
      return 1L * x.source * widest > 1L * kStagedStep * x.target &&
             x.source <= 2L * taps(x) * x.target && batch_capacity(image, 4) >= 1;
    });
    const auto has_room = [&](const Image& image) {
      return image.x.source >= round_up(taps(image.x), 4);
    };
    if (!staged_ && all_images(has_room)) run_ = 4;
    // Few staged rows fit, and then each needs threads of its own.
    rows_ = staged_ ? 1 : 2;
    align_operands(1, 1);
    add_tilings(
        "separable",
        {"kernels/resample/products.h", "kernels/resample/patch.h", "kernels/resample/separable.h"},
        [&](Image& image) {
          for (Axis* axis : {&image.x, &image.y}) axis->stride = stride_for(taps(*axis));
          return tile_separable(image);
        });
  }

  /// How many source rows of a tile fit the arena, both staged and weighed across.
  std::int64_t batch_capacity(const Image& image, std::int64_t width, bool staged = true) const {
    const std::int64_t columns = reach(image.x, width);
    const std::int64_t fixed = staged ? patch_bytes(columns, 0) : 0;
    const std::int64_t two_rows = (staged ? patch_bytes(columns, 2) : 0) - fixed;
    const std::int64_t rows = 2 * (arena_bytes() - fixed) / (two_rows + 8 * width * channels_);
    return rows / rows_ * rows_;
  }

  /// Takes the width with the least estimated time.
  Tiling tile_separable(const Image& image) const {
    const int taps_y = taps(image.y);
    const std::int64_t across = divide_up(taps(image.x), 4) * rows_ * (12 * channels_ + 10) + 30;
    const bool sparse = image.y.source > 1L * taps_y * image.y.target;
    Tiling best{};
    std::int64_t least = std::numeric_limits<std::int64_t>::max();
    // Threads that read the source themselves must read a row together.
    const int fewest =
        staged_ ? 2 : std::clamp<int>(std::bit_width<unsigned>(image.x.count - 1), 0, 5);
    for (int bits = fewest; bits <= 8; ++bits) {
      const std::int64_t width = 1 << bits;
      const std::int64_t at_once = kThreads * rows_ >> bits;
      std::int64_t batch = batch_capacity(image, width, staged_);
      if (batch < rows_) break;
      if (batch > at_once) batch = batch / at_once * at_once;
      const std::int64_t columns = divide_up(image.x.count, width);
      std::int64_t height = covered(image.y, batch);
      // A small image is spread over the whole device.
      height = std::min(height, std::max(image.y.count * columns / (tiles_wanted_ / 2 + 1),
                                         (2L * taps_y * image.y.target) / image.y.source));
      height = sparse ? 1 : std::max<std::int64_t>(height, 1);
      const std::int64_t rows = reach(image.y, height);
      const std::int64_t down = divide_up(width * height, kThreads) * (taps_y + 3) * 3 * channels_;
      const std::int64_t batches = divide_up(rows, batch);
      const std::int64_t each =
          300 + 200 * batches + down + batches * divide_up(std::min(rows, batch), at_once) * across;
      const std::int64_t time =
          each * std::max(columns * divide_up(image.y.count, height), tiles_wanted_ / 2);
      if (time >= least) continue;
      least = time;
      best = tiles_of(image, width, height);
      best.stage_pitch = bits;
      best.ring_groups = static_cast<int>(batch);
    }
    return best;
  }

  void add_options() {
    const auto& boxes = resampling_.boxes;
    // The weights themselves are in the tables, so most kernels serve several weightings.
    const Weighting weighting = resampling_.weighting;
    const bool curve = weighting == Weighting::cubic || weighting == Weighting::lanczos4;
    const int told = boxes || weighting == Weighting::halving ? weighting_ : curve ? BY_CUBIC : -1;
    launch_.options = fmt::format(
        "#define SAMPLING {}\n#define WEIGHTING {}\n#define FILLS {:d}\n#define STAGED {:d}\n"
        "#define ROWS {}\n#define IN_RUNS {:d}\n#define TAPS {}\n",
        static_cast<int>(resampling_.sampling()), told, resampling_.fill.has_value(), staged_,
        rows_, run_ != 0, ring_);
    for (const std::uint32_t bits : resampling_.fill.value_or(PixelBits{}))
      launch_.parameters.push_back(static_cast<int>(bits));
    if (!boxes) return;
    launch_.options +=
        fmt::format("#define BOXES {}, {}\n", fmt::join(boxes->sides, ", "), boxes->count);
    launch_.parameters.push_back(boxes->per_image);
  }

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
  PatternLaunch launch_;
  int layout_ = AS_TAPS;
  bool staged_ = false;
  /// See TableArguments.
  int run_ = 0;
  int ring_ = 0;
  /// Source rows that a thread of the separable kernel weighs together.
  int rows_ = 1;
};

}  // namespace

ResampleWork shape_resample(const Plan& plan, const Kernel& kernel, const Traits& traits) {
  return Shaper(plan, kernel, traits).finish();
}

bool needs_float64(const Resampling& resampling) {
  return resampling.boxes ||
         (resampling.sampling() == Sampling::window && resampling.type != DType::uint8);
}

KernelSource table_source(const dialect::TableArguments& how) {
  // A list's tables are built for each call, and wide windows are worth a kernel of their own.
  const bool own = how.ragged != 0 && how.layout == AS_WORDS;
  return {
      "fill_tables",
      own ? fmt::format("#define WEIGHTING {}\n", how.weighting) : "",
      {},
      "",
      {"kernels/resample/weights.h", "kernels/resample/entries.h", "kernels/resample/tables.h"}};
}

}  // namespace foveal::gpu
