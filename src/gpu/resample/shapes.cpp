// The choice of a kernel, and the shapes of those for windows of a few taps.
#include "gpu/resample/shapes.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "core/fail.hpp"
#include "gpu/resample/shaper.hpp"

namespace foveal::gpu {
namespace {

// Measured on an H100.
/// Rows that a gathering thread walks, if that still leaves enough work-groups.
constexpr int kGatherRows = 4;
/// With large samples, more would ask for more than the cache keeps.
constexpr int kLargeGatherRows = 2;
/// Work-groups that a unit has registers for, with gray bytes and with large samples.
constexpr int kGrayGroups = 5;
constexpr int kLargeGroups = 3;
/// Asking for more source rows at once is slower than not asking.
constexpr int kMaxRowsAhead = 10;
constexpr int kManyImages = 32;
constexpr int kRingGroupsPerUnit = 4;
constexpr int kMinRingSourceRows = 8;
constexpr int kMaxRingRows = 32;

constexpr int kTeams = kThreads / kLanes;

}  // namespace

ResampleWork Shaper::finish() {
  reserve_descriptors(kernel_, shape_);
  const Sampling sampling = resampling_.sampling();
  const bool bytes = resampling_.type == DType::uint8;
  layout_ = bytes ? AS_INTS : AS_DOUBLES;
  if (sampling == Sampling::sums) layout_ = AS_FLOATS;
  if (sampling < Sampling::sums) {
    layout_ = AS_TAPS;
    has_taps_in_words() ? shape_in_words() : shape_gather();
  } else if (const int taps = ring_taps(); taps != 0) {
    shape_ring(taps);
  } else if (sampling == Sampling::window && bytes && fits_window()) {
    shape_window();
  } else if (has_long_windows()) {
    shape_lines();
  } else {
    shape_separable();
  }
  if (shape_.table_quads > std::numeric_limits<int>::max() ||
      std::any_of(launches_.begin(), launches_.end(), [](const PatternLaunch& launch) {
        return launch.groups > std::numeric_limits<int>::max();
      })) {
    fail<OutOfMemory>("these images are too large to resample together; pass fewer at once");
  }
  for (PatternLaunch& launch : launches_) add_options(launch);
  const dialect::TableArguments how{
      shape_.tilings.front(), kernel_.ragged, layout_, weighting_, bytes, run_, ring_, start_span_};
  const bool portable = bytes || resampling_.weighting != Weighting::lanczos3;
  ResampleWork work{std::move(shape_), std::move(launches_), {}};
  if (!resampling_.boxes) work.tables = {how, portable && traits_.float64};
  return work;
}

bool Shaper::has_many_narrow(int columns) const {
  return kernel_.batch >= kManyImages &&
         all_images([&](const Image& image) { return image.x.count <= columns; });
}

void Shaper::shape_gather() {
  shape_.span = channels_ * size_of(resampling_.type) <= 4 ? 4 : 2;
  // A mosaic's pixel takes nine loads.
  for (const Operand& operand : kernel_.before.inputs) {
    if (operand.mosaic) shape_.span = 2;
  }
  while (shape_.span > 1 && has_many_narrow(kLanes * shape_.span / 2)) shape_.span /= 2;
  align_operands(1, 1);
  add_tilings(
      "gather",
      {"kernels/resample/columns.h", "kernels/resample/taps.h", "kernels/resample/gather.h"},
      [&](const Image& image) { return tile_gather(image); });
  const bool gray = channels_ == 1 && resampling_.type == DType::uint8 && !resampling_.boxes &&
                    kernel_.before.steps.empty() && kernel_.after.inputs.empty() &&
                    kernel_.outputs.size() == 1;
  launches_.back().options +=
      fmt::format("#define LEAST_GROUPS {}\n", gray                  ? kGrayGroups
                                               : has_large_samples() ? kLargeGroups
                                                                     : 0);
}

bool Shaper::has_large_samples() const {
  return size_of(resampling_.type) == 4 || channels_ * size_of(resampling_.type) > 4;
}

dialect::Tiling Shaper::tile_gather(const Image& image) const {
  const auto& [x, y] = image;
  const std::int64_t width = 1L * kLanes * shape_.span;
  const std::int64_t most = divide_up(y.count, kTeams) * divide_up(x.count, width);
  // Half the wanted tiles run at once. A second row pays where that leaves just one wave.
  const std::int64_t fewest = 2 * most > tiles_wanted_ && most <= tiles_wanted_ ? 2 : 1;
  const std::int64_t rows = std::clamp<std::int64_t>(
      most / tiles_wanted_, fewest, has_large_samples() ? kLargeGatherRows : kGatherRows);
  Tiling tiling = tiles_of(image, width, kTeams * rows);
  // What a thread first asks for. Single taps pay only while the kernel before this one ends.
  if (y.source > 1L * taps(y) * y.target) {
    tiling.ring_groups = most <= tiles_wanted_ ? ASKS_FOR_TAPS : ASKS_FOR_NOTHING;
  } else {
    tiling.ring_groups = reach(y, rows) <= kMaxRowsAhead ? ASKS_FOR_STRIP : ASKS_FOR_NOTHING;
  }
  return tiling;
}

bool Shaper::has_taps_in_words() const {
  return channels_ == 1 && resampling_.type == DType::uint8 && !resampling_.boxes &&
         kernel_.reads_plainly() && !has_many_narrow(2 * kLanes) &&
         all_images(
             [&](const Image& image) { return image.x.source >= 8 && reach(image.x, 4) <= 8; });
}

void Shaper::shape_in_words() {
  shape_.span = 4;
  rows_ = kGatherRows;
  align_operands(1, shape_.span);
  add_tilings("gather_in_words",
              {"kernels/result_span.h", "kernels/resample/taps.h", "kernels/resample/in_words.h"},
              [&](const Image& image) {
                return tiles_of(image, 1L * kLanes * shape_.span, 1L * kTeams * rows_);
              });
  launches_.back().options +=
      "#define RESULTS 1\n#define RESULT_CHANNELS 1\n#define RESULT_TYPE UINT8\n";
}

int Shaper::ring_taps() const {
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

void Shaper::shape_ring(int taps) {
  run_ = ring_ = taps;
  const int values = taps * channels_ * (layout_ == AS_DOUBLES ? 2 : 1);
  shape_.span = std::clamp(static_cast<int>(std::bit_floor(24U / values)), 1, 2);
  narrow_ = has_many_narrow(2 * kLanes);
  if (narrow_) shape_.span = 1;
  align_operands(1, 1);
  add_tilings(
      "walk_ring",
      {"kernels/resample/columns.h", "kernels/resample/products.h", "kernels/resample/ring.h"},
      [&](Image& image) {
        image.x.stride = image.y.stride = stride_for(taps);
        return tile_ring(image);
      });
}

dialect::Tiling Shaper::tile_ring(const Image& image) const {
  const auto& [x, y] = image;
  const std::int64_t width = narrow_ ? x.count : 1L * kLanes * shape_.span;
  const std::int64_t teams = narrow_ ? kThreads / width : kTeams;
  const auto rows_for = [&](std::int64_t waves) {
    const std::int64_t groups = waves * kRingGroupsPerUnit * traits_.compute_units;
    const std::int64_t tiles = groups / kernel_.batch / divide_up(x.count, width);
    return std::min<std::int64_t>(divide_up(y.count, teams * std::max<std::int64_t>(tiles, 1)),
                                  kMaxRingRows);
  };
  const std::int64_t rows =
      rows_for(2) * y.source < 1L * kMinRingSourceRows * y.target ? rows_for(1) : rows_for(2);
  Tiling tiling = tiles_of(image, width, teams * rows);
  tiling.stage_pitch = static_cast<int>(rows);
  return tiling;
}

void Shaper::add_options(PatternLaunch& launch) const {
  const auto& boxes = resampling_.boxes;
  // The weights themselves are in the tables, so most kernels serve several weightings.
  const Weighting weighting = resampling_.weighting;
  const bool curve = weighting == Weighting::cubic || weighting == Weighting::lanczos4;
  const int told = boxes || weighting == Weighting::halving ? weighting_ : curve ? BY_CUBIC : -1;
  launch.options += fmt::format(
      "#define SAMPLING {}\n#define WEIGHTING {}\n#define FILLS {:d}\n#define STAGED {:d}\n"
      "#define ROWS {}\n#define IN_RUNS {:d}\n#define TAPS {}\n#define NARROW {:d}\n",
      static_cast<int>(resampling_.sampling()), told, resampling_.fill.has_value(), staged_, rows_,
      run_ != 0, ring_, narrow_);
  for (const std::uint32_t bits : resampling_.fill.value_or(PixelBits{}))
    launch.parameters.push_back(static_cast<int>(bits));
  if (!boxes) return;
  launch.options +=
      fmt::format("#define BOXES {}, {}\n", fmt::join(boxes->sides, ", "), boxes->count);
  launch.parameters.push_back(boxes->per_image);
}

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
