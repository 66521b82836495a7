// The shapes of the kernels for windows of many taps.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "gpu/resample/shaper.hpp"

namespace foveal::gpu {
namespace {

// Measured on an H100.
constexpr int kSeparableArenaBytes = 36 << 10;
constexpr int kWindowArenaBytes = 48 << 10;
constexpr int kWindowSpanBytes = 64;
/// Batches of kLanes source rows in a window tile: the first rows of each tile are read twice.
constexpr int kWindowBatches = 8;
constexpr int kMinWindowTileWidth = 16;
constexpr int kMaxWindowTileWidth = 128;
/// More would not fit the arena.
constexpr int kMaxWindowTaps = 193;

/// From so many taps on, each pass may have a kernel of its own; across, only from so many.
constexpr int kLongAreaTaps = 96;
constexpr int kLongWindowTaps = 40;
constexpr int kLeastTapsAcross = 24;
constexpr int kRowThreads = 64;
constexpr int kRowSpans = 4;

/// Past so many bytes from one window to the next, rows are staged.
constexpr int kStagedStep = 24;
constexpr int kStagedStepOfDoubles = 16;

/// Staged rows start anywhere in a quad, and the last run of taps may pass their end.
constexpr int kRowSlack = 30;
constexpr int kPatchSlack = 96;

}  // namespace

std::int64_t Shaper::patch_bytes(std::int64_t columns, std::int64_t rows) const {
  std::int64_t bytes = kPatchSlack;
  for (const Operand* operand : dense_) {
    bytes +=
        (((columns >> operand->shift_x) + operand->shift_x) * operand->pixel_bytes() + kRowSlack) *
            ((rows >> operand->shift_y) + operand->shift_y) +
        16;
  }
  return bytes;
}

bool Shaper::fits_window() const {
  return all_images(
      [&](const Image& image) { return std::max(taps(image.x), taps(image.y)) <= kMaxWindowTaps; });
}

void Shaper::shape_window() {
  shape_.span = std::max(vector_span(kernel_.before.inputs, {}, kWindowSpanBytes), 4);
  // Unaligned rows load word by word, so long spans gain nothing, and leave threads idle.
  const auto is_aligned = [&](const Operand* operand) {
    return row_alignment(plan_, *operand) == 16;
  };
  if (!std::all_of(dense_.begin(), dense_.end(), is_aligned))
    shape_.span = std::min(shape_.span, channels_ == 1 ? 16 : 8);
  layout_ = AS_WORDS;
  use_arena(kWindowArenaBytes);
  align_operands(shape_.span, 1);
  add_tilings("window", {"kernels/resample/window.h"},
              [&](Image& image) { return tile_window(image); });
}

dialect::Tiling Shaper::tile_window(Image& image) const {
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
  const std::int64_t source_rows = divide_up(1L * y.count * y.source, y.target);
  const std::int64_t bands = divide_up(std::max<std::int64_t>(source_rows, y.count), kLanes);
  // Tiles get narrower until they fill the device.
  std::int64_t width = kMaxWindowTileWidth;
  while (width > kMinWindowTileWidth && divide_up(x.count, width) * bands < tiles_wanted_)
    width /= 2;
  while (width > 1 &&
         1L * kLanes * stage_pitch(width) + width * ((ring_groups * channels_ | 1) + 4 * x.stride) >
             shape_.arena_words) {
    width -= width > kLanes ? kLanes : 1;
  }
  const std::int64_t columns = divide_up(x.count, width);
  if (width < kLanes) width = divide_up(x.count, columns);

  // As many output rows as some whole number of batches covers.
  const std::int64_t work = std::max<std::int64_t>(source_rows, y.count) * columns / tiles_wanted_;
  const std::int64_t batches = std::clamp<std::int64_t>(divide_up(work, kLanes), 1, kWindowBatches);
  const std::int64_t rows = std::max(batches * kLanes, round_up(2L * reach_y, kLanes));
  const std::int64_t height =
      std::min((rows - reach_y) * y.target / y.source + 1, batches * kLanes);
  Tiling tiling = tiles_of(image, width, std::max<std::int64_t>(height, 1));
  tiling.stage_pitch = stage_pitch(width);
  tiling.ring_groups = ring_groups;
  return tiling;
}

void Shaper::shape_separable() {
  int widest = 0;
  for (const Operand* operand : dense_) widest = std::max(widest, operand->pixel_bytes());
  use_arena(kSeparableArenaBytes);
  const int step = layout_ == AS_DOUBLES ? kStagedStepOfDoubles : kStagedStep;
  staged_ = all_images([&](const Image& image) {
    const Axis& x = image.x;
    return 1L * x.source * widest > 1L * step * x.target && x.source <= 2L * taps(x) * x.target &&
           batch_capacity(image, 4) >= 1;
  });
  const auto has_room = [&](const Image& image) {
    return image.x.source >= round_up(taps(image.x), 4);
  };
  if (!staged_ && all_images(has_room)) run_ = 4;
  // Few staged rows fit, and then each needs threads of its own.
  rows_ = staged_ ? 1 : 2;
  align_operands(1, 1);
  add_tilings("separable",
              {"kernels/local.h", "kernels/resample/products.h", "kernels/resample/patch.h",
               "kernels/resample/separable.h"},
              [&](Image& image) {
                for (Axis* axis : {&image.x, &image.y}) axis->stride = stride_for(taps(*axis));
                return tile_separable(image);
              });
}

std::int64_t Shaper::batch_capacity(const Image& image, std::int64_t width, bool staged) const {
  const std::int64_t columns = reach(image.x, width);
  const std::int64_t fixed = staged ? patch_bytes(columns, 0) : 0;
  const std::int64_t two_rows = (staged ? patch_bytes(columns, 2) : 0) - fixed;
  const std::int64_t rows = 2 * (arena_bytes() - fixed) / (two_rows + 8 * width * channels_);
  return rows / rows_ * rows_;
}

dialect::Tiling Shaper::tile_separable(const Image& image) const {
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

const Shaper::Image& Shaper::largest_image() const {
  const auto pixels = [](const Image& image) {
    return image.x.count == 0 ? 0 : 1L * image.x.source * image.y.source;
  };
  return *std::max_element(images_.begin(), images_.end(),
                           [&](const Image& a, const Image& b) { return pixels(a) < pixels(b); });
}

bool Shaper::has_long_windows() const {
  const auto& [x, y] = largest_image();
  if (x.count == 0) return false;
  return std::max(taps(x), taps(y)) >=
         (resampling_.sampling() == Sampling::window ? kLongWindowTaps : kLongAreaTaps);
}

void Shaper::shape_lines() {
  const bool across = taps(largest_image().x) >= kLeastTapsAcross;
  const bool down =
      !across || !all_images([&](const Image& image) { return image.y.source == image.y.target; });
  if (across) start_span_ = shape_.span = std::max(span_range(kernel_.before.inputs).most, 4);
  shape_.spans = kRowSpans;
  align_operands(shape_.span, 1);
  add_tilings("weigh_columns", {"kernels/resample/products.h", "kernels/resample/lines.h"},
              [&](Image& image) {
                image.x.stride = stride_for(
                    static_cast<int>(round_up(taps(image.x) + shape_.span - 1, shape_.span)));
                image.y.stride = stride_for(taps(image.y));
                return tile_columns(image);
              });
  PatternLaunch columns = std::move(launches_.back());
  launches_.clear();
  const auto options = [&](bool is_across) {
    return fmt::format("#define ACROSS {:d}\n#define BOTH_PASSES {:d}\n", is_across,
                       across && down);
  };
  if (across) {
    const std::int64_t teams = reserve_rows(down);
    launches_.push_back({"weigh_rows",
                         columns.files,
                         options(true),
                         divide_up(teams, kRowThreads / kLanes),
                         {},
                         kRowThreads});
  }
  columns.options = options(false);
  if (down) launches_.push_back(std::move(columns));
}

dialect::Tiling Shaper::tile_columns(const Image& image) const {
  int bits = std::min<int>(std::bit_width<unsigned>(image.x.count - 1), 5);
  while (bits > 0 && divide_up(image.x.count, 1 << bits) * image.y.count < tiles_wanted_ / 4)
    --bits;
  Tiling tiling = tiles_of(image, 1 << bits, 1);
  tiling.stage_pitch = bits;
  return tiling;
}

std::int64_t Shaper::reserve_rows(bool kept) {
  std::int64_t teams = 0;
  for (Tiling& tiling : shape_.tilings) {
    if (tiling.width == 0) continue;
    const Axis& y = tiling.y;
    const std::int64_t rows = kept ? std::min<std::int64_t>(reach(y, y.count), y.source) : y.count;
    tiling.ring_groups = static_cast<int>(rows);
    tiling.edge_groups = static_cast<int>(shape_.table_quads);
    const std::int64_t images = kernel_.ragged ? 1 : kernel_.batch;
    if (kept) shape_.table_quads += divide_up(images * rows * tiling.width * channels_, 4);
    teams = std::max(teams, divide_up(rows, kLanes) * tiling.width);
  }
  return teams;
}

}  // namespace foveal::gpu
